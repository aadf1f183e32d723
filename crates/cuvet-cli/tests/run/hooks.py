"""Imports stand-ins for CuPy, Numba and JAX, and fails unless cuvet's hooks treat them rightly."""

import cProfile
import os
import sys
import threading

profiler = cProfile.Profile()
profiler.enable()

import cupy
import jaxlib  # noqa: F401
from numba.cuda.dispatcher import _Kernel


def after_the_import():
    pass


after_the_import()
profiler.disable()
assert any(entry.code is after_the_import.__code__ for entry in profiler.getstats())

compile_module = cupy.cuda.compiler._compile_module_with_cache
(source, options, *rest), named = compile_module("in a script", ("-O2",), 3, 4, 5, 6, jitify=True)
line = sys._getframe().f_lineno - 1
assert source == f'#line {line} "{os.path.abspath(__file__)}"\nin a script'
assert (options, rest, named) == (("-O2", "--generate-line-info"), [3, 4, 5, 6], {"jitify": True})
assert compile_module("code", options=("-O2",))[0][1] == options
for text, suffix in [("in no script".upper(), ".cu"), ("#include <cupy/carray.cuh>", ".cuh")]:
    marker, kept = compile_module(text, ())[0][0].split("\n")
    with open(marker.split('"')[1]) as copy:
        assert marker.endswith(f'{suffix}"') and copy.read() == kept == text
assert compile_module(text="code") == ((), {"text": "code"})

cupy.hooks.clear()
thread = threading.Thread(target=lambda: None)
thread.start()
thread.join()
assert "cuvet" in cupy.hooks

assert _Kernel(1, lineinfo=False, other=2).named == {"lineinfo": True, "other": 2}
assert _Kernel(1, lineinfo=False, debug=True).named == {"lineinfo": False, "debug": True}
assert os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] == "cuda_async"
print("all is well", file=sys.stderr)
