// Breaks one rule of the arrays, chosen by the argument. `check_faults` expects each marked line.
#define CUVET_CHECK_HOST_INDICES

#include <cuda_runtime.h>

#include <cstring>
#include <cuvet/jagged.hpp>
#include <vector>

using cuvet::on_device, cuvet::on_host;
using Grid = cuvet::Array<double, 2>;

__global__ void shift(cuvet::View<double, 2> grid, int down, int right) {
  const int i = threadIdx.y + down, j = threadIdx.x + right;
  grid(i, j) = 1;  // finds row-overrun, past-the-end and negative-index
}

__global__ void walk(cuvet::View<double, 2> grid, int count) {
  for (int j = 0; j < count; ++j) grid(0, j) = j;  // finds long-walk
}

__global__ void first_of_row(cuvet::View<double, 2> grid, int index) {
  grid.fix(0, 3)(index) = 1;  // finds in-a-slice
}

__global__ void top_of_column(cuvet::View<double, 2> grid, int dimension, int index) {
  grid.fix(dimension, index)(0) = 1;  // finds fixed-outside
}

__global__ void fill_columns(cuvet::View<double, 2> grid, int begin, int end, int step) {
  const auto part = grid.slice(1, begin, end, step);  // finds slice-too-long and slice-too-early
  for (int j = 0; j < part.extent(1); ++j) part(1, j) = 1;
}

__global__ void sum(const double* values, int count, double* total) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i];  // finds stale-on-device and stale-part
  *total = sum;
}

int main(int, char** words) {
  const auto is = [&](const char* name) { return !std::strcmp(words[1], name); };
  const cuvet::Device device;
  const cuvet::Arrays arrays(device);
  Grid grid(arrays, "grid", {8, 16}), wide(arrays, "wide", {200, 16});
  cuvet::Array<double> line(arrays, "line", 2000), total(arrays, "total", 1);
  const auto add_up = [&](const double* values, int count) {
    sum<<<1, 1>>>(values, count, total.write(on_device()).data());
    return total.read(on_host())[0];
  };

  if (is("row-overrun")) shift<<<1, dim3(16, 7)>>>(grid.write(on_device()), 0, 1);
  if (is("past-the-end")) shift<<<1, dim3(16, 8)>>>(grid.write(on_device()), 1, 0);
  if (is("negative-index")) shift<<<1, dim3(16, 7)>>>(grid.write(on_device()), 1, -1);
  if (is("in-a-slice")) first_of_row<<<1, 1>>>(grid.write(on_device()), 16);
  if (is("fixed-outside")) top_of_column<<<1, 1>>>(grid.write(on_device()), 1, 16);
  if (is("slice-too-long")) fill_columns<<<1, 1>>>(grid.write(on_device()), 4, 20, 1);
  if (is("slice-too-early")) fill_columns<<<1, 1>>>(grid.write(on_device()), -1, 4, 1);
  if (is("long-walk")) {
    walk<<<1, 1>>>(wide.write(on_device()), 3200);
    std::printf("%g\n", wide.read(on_host())(199, 15));
  }
  if (is("host-index")) grid.write(on_host())(2, 16) = 1;  // finds host-index
  if (is("host-flat-index")) grid.write(on_host())[128] = 1;  // finds host-flat-index
  if (is("host-row")) {
    const cuvet::JaggedArray<int> rows(arrays, "rows", {2, 0, 3});
    rows.read(on_host())[3];  // finds host-row
  }

  // Both copies are current, and a pointer to each is kept.
  double* const host = line.write(on_host()).data();
  host[0] = 1;
  const double* const kept = line.read(on_device()).data();
  if (is("stale-on-device") || is("stale-in-a-copy")) {
    line.write(on_host())[0] = 2;  // changes stale-on-device and stale-in-a-copy
    std::vector<double> copy(1);
    if (is("stale-on-device")) copy[0] = add_up(kept, 2000);
    else cudaMemcpy(copy.data(), kept, 8, cudaMemcpyDeviceToHost);  // finds stale-in-a-copy
    std::printf("%g\n", copy[0]);
  }
  if (is("stale-part")) {
    line.write({1000, 1001}, on_host())[0] = 2;  // changes stale-part
    std::printf("%g\n", add_up(kept, 2000));
  }
  if (is("stale-on-host")) {
    cudaMemset(line.write(on_device()).data(), 0, 8);  // changes stale-on-host
    device.synchronize();
    std::printf("%g\n", host[0]);  // finds stale-on-host
  }
  if (is("stale-in-a-file")) {
    cudaMemset(line.write(on_device()).data(), 0, 8);  // changes stale-in-a-file
    std::printf("%zu\n", std::fwrite(host, 8, 2000, std::tmpfile()));  // finds stale-in-a-file
  }
  if (is("none")) {
    // A kept pointer may reach what is still current, and may be passed while it is stale.
    line.write({1000, 1001}, on_host())[0] = 2;
    double seen = add_up(kept, 1000) + add_up(kept + 1001, 999) + add_up(kept + 1000, 0);
    cudaMemset(line.write({0, 1}, on_device()).data(), 0, 8);
    seen += host[1000] + add_up(line.read(on_device()).data(), 2000) + add_up(kept, 2000);
    shift<<<1, dim3(16, 8)>>>(grid.write(on_device()), 0, 0);
    // A slice may be empty, and may end outside if its last step does not get there.
    fill_columns<<<1, 1>>>(grid.write(on_device()), 16, 16, 1);
    fill_columns<<<1, 1>>>(grid.write(on_device()), 3, 19, 4);
    top_of_column<<<1, 1>>>(grid.write(on_device()), 1, 15);
    std::printf("%g\n", seen + grid.read(on_host())(7, 15));
  }
  device.synchronize();
}
