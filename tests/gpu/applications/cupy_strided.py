"""A view reaches past its storage, in a kernel that CuPy generates."""

import sys

import cupy
from cupy.lib.stride_tricks import as_strided

# SAYS `float32[20]`
storage = cupy.ones(20, dtype="float32")  # NAMED
view = as_strided(storage, shape=(10, 2), strides=(8 if "mended" in sys.argv else 12, 4))
result = view * 2  # FAULT out-of-bounds
print(result.get().sum())
