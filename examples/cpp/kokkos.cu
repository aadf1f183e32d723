// Kokkos's loops on both sides, with captured views. Each array moves only when the other side wants it.
#include <cuvet/kokkos.hpp>

void run() {
  const cuvet::Device device;
  const cuvet::Arrays arrays(device, cuvet::Arrays::traced);
  cuvet::Array<long> counts(arrays, "counts", 100), sums(arrays, "sums", 100);
  const auto count = counts.view(), sum = sums.view();
  const auto counted = counts.const_view(), summed = sums.const_view();
  const Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace> on_host(0, 100);

  Kokkos::parallel_for(on_host, [=](int i) { count[i] = i; });
  Kokkos::parallel_for(100, KOKKOS_LAMBDA(int i) { count[i] += 1; });
  Kokkos::parallel_scan(100, KOKKOS_LAMBDA(int i, long& so_far, bool is_final) {
    so_far += counted[i];
    if (is_final) sum[i] = so_far;
  });
  long total = 0;
  Kokkos::parallel_reduce(on_host, [=](int i, long& part) { part += summed[i]; }, total);
  std::printf("%ld\n%s\n", total, arrays.summary().c_str());
}

int main(int count, char** words) {
  const Kokkos::ScopeGuard kokkos(count, words);
  const cuvet::KokkosPlugin plugin;
  run();
}
