"""A raw kernel overruns an array inside CuPy's pool. It is shown at its line in this file."""

import sys

import cupy

SOURCE = """
extern "C" __global__ void fill(float* data, int count) {
  if (threadIdx.x < count) data[threadIdx.x] = 1;  // FAULT out-of-bounds
}
"""

# SAYS `float32[100]`
data = cupy.zeros(100, dtype="float32")  # NAMED
count = 100 if "mended" in sys.argv else 101
cupy.RawKernel(SOURCE, "fill")((1,), (128,), (data, cupy.int32(count)))  # NAMED
print(data.sum())
