// Shows whether the checker's memory grows with the number of launches. Run it under `cuvet run`,
// whose own process is then its parent.
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <unistd.h>

constexpr long REPORTS = 10, LAUNCHES_PER_BUFFER = 10;

static void must(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

static double resident_mib(pid_t process) {
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/statm", process);
  long pages;
  FILE* file = fopen(path, "r");
  if (!file || fscanf(file, "%*d %ld", &pages) != 1) {
    perror(path);
    exit(1);
  }
  fclose(file);
  return pages * (double)getpagesize() / (1 << 20);
}

__global__ void store(long* place, long value) { *place = value; }

int main(int argc, char** argv) {
  long launches = argc > 1 ? atol(argv[1]) : 10'000'000;
  if (launches < REPORTS * LAUNCHES_PER_BUFFER) {
    fprintf(stderr, "usage: %s [LAUNCHES, at least %ld]\n", argv[0], REPORTS * LAUNCHES_PER_BUFFER);
    return 2;
  }
  puts("  launches  program MiB  cuvet MiB");
  for (long report = 1, done = 0; report <= REPORTS; report++) {
    while (done < launches / REPORTS * report) {
      long* place;
      must(cudaMallocAsync(&place, sizeof *place, 0));
      for (long launch = 0; launch < LAUNCHES_PER_BUFFER; launch++) store<<<1, 1>>>(place, done++);
      must(cudaGetLastError());
      must(cudaFreeAsync(place, 0));
    }
    must(cudaDeviceSynchronize());
    printf("%10ld %12.1f %10.1f\n", done, resident_mib(getpid()), resident_mib(getppid()));
  }
}
