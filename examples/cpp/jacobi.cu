// A 2-D Jacobi solver on RAJA. Each loop's lambda captures views, and the arrays move by themselves.
//
// With the argument `overrun` or `stale`, it makes a mistake for `cuvet run` to find.
#include <RAJA/RAJA.hpp>
#include <cuvet/raja.hpp>
#include <string>

#ifdef RAJA_ENABLE_CUDA
using DevicePolicy = RAJA::cuda_exec<64>;
#else
using DevicePolicy = RAJA::seq_exec;
#endif

constexpr int side = 16;
using Grid = cuvet::Array<double, 2>;

// Updates `width` cells of each inner row.
void sweep(const Grid& old_grid, Grid& new_grid, int width) {
  const auto from = old_grid.const_view();
  const auto to = new_grid.view();
  const RAJA::RangeSegment cells(0, (side - 2) * width);
  RAJA::forall<DevicePolicy>(cells, [=] RAJA_HOST_DEVICE(int cell) {
    const int i = 1 + cell / width, j = 1 + cell % width;
    to(i, j) = (from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1)) / 4;
  });
}

int main(int count, char** words) {
  const std::string mistake = count > 1 ? words[1] : "";
  const cuvet::Device device;
  const cuvet::Arrays arrays(device, cuvet::Arrays::traced);
  Grid even(arrays, "even", {side, side}), odd(arrays, "odd", {side, side});
  const auto first = even.view(), second = odd.view();
  RAJA::forall<RAJA::seq_exec>(RAJA::RangeSegment(0, side),
                               [=](int j) { first(0, j) = second(0, j) = 100; });
  const double* const kept = &even.read(cuvet::on_host())(1, side / 2);

  const int width = mistake == "overrun" ? side - 1 : side - 2;
  for (int step = 0; step < 20; ++step) {
    sweep(even, odd, width);
    sweep(odd, even, width);
  }
  const double heat = mistake == "stale" ? *kept : even.read(cuvet::on_host())(1, side / 2);
  std::printf("%.4f\n%s\n", heat, arrays.summary().c_str());
}
