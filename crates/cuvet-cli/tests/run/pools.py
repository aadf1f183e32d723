"""A program that carves up one allocation. Its arguments are a kind of pool, and steps to take."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, addressof, byref, c_uint64
from functools import partial

KERNEL = b"""
.version 7.8 .target sm_80 .address_size 64
.visible .entry _ZN4grid4fillIiEEvPT_l(.param .u64 data, .param .u64 first) {
    .reg .b64 %a, %b; .reg .b32 %i;
    ld.param.u64 %a, [data]; ld.param.u64 %b, [first]; cvta.to.global.u64 %a, %a;
    mov.u32 %i, %tid.x; mad.wide.u32 %a, %i, 4, %a; mad.lo.s64 %a, %b, 4, %a;
    st.global.u32 [%a], %i; ret;
}"""
driver = ctypes.CDLL("libcuda.so.1")
pool, *steps = sys.argv[1:]


def words(*values):
    return (c_uint64 * len(values))(*values)


def call(name, *arguments):
    arguments = [c_uint64(it) if isinstance(it, int) else it for it in arguments]
    return getattr(driver, name)(*arguments)


def ask(name, *arguments):
    answer = c_uint64()
    assert call(name, byref(answer), *arguments) == 0, name
    return answer.value


def prepared(data, first, count):
    """A launch that adds no frame of this file's."""
    pointers = words(0, 0, data, first % 2**64)
    pointers[:2] = addressof(pointers) + 16, addressof(pointers) + 24
    shape = map(c_uint64, [fill, 1, 1, 1, count, 1, 1, 0, stream])
    return partial(driver.cuLaunchKernel, *shape, pointers, None)


def launch(data, first, count):
    assert prepared(data, first, count)() == 0  # launch


def tell_pool(address, size):
    """A negative size gives the block back."""
    if pool == "pytorch":
        report = ctypes.CDLL(None)._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
        report(c_uint64(address), ctypes.c_int64(size), 0, 0, 1)  # pytorch
    elif pool == "cupy":
        name = "cuvetBlockAnnounce" if size > 0 else "cuvetBlockRelease"
        getattr(driver, name)(c_uint64(address), c_uint64(abs(size)))  # cupy
    else:
        item = words(size, address) if size > 0 else words(address)
        listed = [0, 1, 16, addressof(item), 0] if size > 0 else [1, 8, addressof(item)]
        batch, slots = words(1 << 32, *listed), words(*[0] * 8)
        segment = words(1, 8, addressof(slots))
        tool = ctypes.CDLL(os.environ["NVTX_INJECTION64_PATH"])
        assert tool.InitializeInjectionNvtxExtension(words(0x01020001 << 32, 1, addressof(segment)))
        CFUNCTYPE(None, c_uint64, c_uint64)(slots[3 if size > 0 else 5])(0, addressof(batch))  # nvtx


def become_autograd():
    with open("/proc/thread-self/comm", "w") as name:
        name.write("pt_autograd_0")
    call("cuCtxSetCurrent", context)


call("cuInit", 0)
context = ask("cuDevicePrimaryCtxRetain", 0)
call("cuCtxSetCurrent", context)
fill = ask("cuModuleGetFunction", ask("cuModuleLoadData", KERNEL), b"_ZN4grid4fillIiEEvPT_l")
stream, arena = ask("cuStreamCreate", 0), ask("cuMemAlloc_v2", 64 << 20)
if steps == ["unannounced"]:
    for piece in range(20):
        launch(arena + 512 * piece, 0, 128)
    steps = []
for block in range(3 * bool(steps)):
    tell_pool(arena + 512 * block, 512)
middle = arena + 512
for step in steps:
    if step == "overrun":
        launch(middle, 0, 129)
    elif step == "underrun":
        launch(middle, -1, 128)
    elif step in ("made", "computed", "bare"):
        import cupy

        cupy.places += [arena + 4096, arena + 8192]
        array = cupy.ndarray((4, 8)) if step == "made" else cupy.result((32,))
        launch(cupy.alloc(array.nbytes) if step == "bare" else array.data, 0, 33)
    elif step == "stale":
        tell_pool(middle, -512)
        launch(middle, 0, 128)
    elif step == "backward":
        # As in PyTorch, the caller makes the first gradient and then waits for another thread.
        source = "lambda work: (first_gradient(), engine.submit(work).result())"
        backward = eval(compile(source, "/site-packages/torch/autograd/__init__.py", "eval"))
        first_gradient = prepared(middle, 0, 1)
        with ThreadPoolExecutor(1, initializer=become_autograd) as engine:
            backward(prepared(middle, 0, 128))
            backward(prepared(middle, 0, 129))  # backward
    elif step == "correct":
        launch(middle, 0, 128)
        launch(middle, -128, 128)
        launch(middle + 256, 0, 64)
    elif step == "captured":
        graph, scratch = c_uint64(), arena + 4096
        assert call("cuStreamBeginCapture_v2", stream, 0) == 0
        tell_pool(scratch, 512)
        launch(scratch, 0, 128)
        launch(middle, 0, 128)
        tell_pool(scratch, -512)
        assert call("cuStreamEndCapture", stream, byref(graph)) == 0
        replay = ask("cuGraphInstantiateWithFlags", graph, 0)
        # As with the inputs of PyTorch's compiled graphs, the pool lends their memory out again.
        tell_pool(middle, -512)
        tell_pool(middle, 128)
        assert call("cuMemsetD8Async", middle, 0, 512, stream) == 0
        assert call("cuGraphLaunch", replay, stream) == 0
    elif step.startswith("replayed"):
        # Two blocks have the same address in turn, and each kernel is held to its own.
        graph, scratch = c_uint64(), arena + 4096
        launch(middle, 0, 128)
        assert call("cuStreamBeginCapture_v2", stream, 0) == 0
        tell_pool(scratch, 256)
        launch(scratch, 0, 65 if step == "replayed_overrun" else 64)
        tell_pool(scratch, -256)
        tell_pool(scratch, 512)
        tell_pool(scratch + 512, 512)
        launch(scratch, 0, 128)
        launch(scratch + 512, -128, 128)
        launch(middle, 0, 129 if step == "replayed_into_next" else 128)
        tell_pool(scratch + 512, -512)
        tell_pool(scratch, -512)
        # The pool has this memory, and a graph may use all of it as a view that owns nothing.
        launch(scratch, 0, 256)
        assert call("cuStreamEndCapture", stream, byref(graph)) == 0
        replay = ask("cuGraphInstantiateWithFlags", graph, 0)
        tell_pool(scratch, 128)
        if step == "replayed_after_free":
            assert call("cuMemFree_v2", arena) == 0
        assert call("cuGraphLaunch", replay, stream) == 0
assert call("cuCtxSynchronize") == 0
