"""cuvet's pool as PyTorch's allocator."""

import ctypes

import torch

from . import _native, _torch_graphs
from ._device import Pool


def use_pool(limit: int | None = None, peers: bool | None = None) -> None:
    """Call it before PyTorch first uses CUDA. `limit` caps each device's pool, in bytes.

    `peers` is as in `Device.pool`. By default it is on when several devices are visible.
    """
    if torch.cuda.is_initialized():
        raise _native.Error("call cuvet.torch.use_pool before PyTorch first uses CUDA")
    _native.torch_prepare(limit, torch.cuda.device_count() > 1 if peers is None else peers)
    library = ctypes.CDLL(_native.__file__)

    def address(name: str) -> int | None:
        return ctypes.cast(library[f"cuvet_torch_{name}"], ctypes.c_void_p).value

    plugged = torch.cuda.CUDAPluggableAllocator(
        _native.__file__, "cuvet_torch_allocate", "cuvet_torch_free"
    )
    hooks = plugged.allocator()
    hooks.set_record_stream_fn(address("record_stream"))
    hooks.set_reset_fn(address("empty_cache"))
    hooks.set_memory_fraction_fn(address("refuse_fraction"))
    hooks.set_begin_allocate_to_pool(address("begin_pool"))
    hooks.set_end_allocate_to_pool_fn(address("end_pool"))
    hooks.set_release_pool(address("release_pool"))
    torch.cuda.change_current_allocator(plugged)
    _torch_graphs.install()


def pool(device: int | None = None) -> Pool:
    """The pool of a device, by default PyTorch's current one, for its statistics."""
    return Pool(_native.torch_pool(torch.cuda.current_device() if device is None else device))
