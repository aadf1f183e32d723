"""Checkpoints of private pools, which `torch.compile(mode="reduce-overhead")` needs.

A replay allocates nothing, and its results are tensors that own no memory. Before PyTorch records
another graph after it, the allocator must take those results to be live, and free each when its
storage dies. A plug-in allocator has no hooks for that, so these functions replace PyTorch's.
"""

import weakref
from collections.abc import Callable
from typing import Any

import torch

from ._native import Checkpoint


class RestoredBlocks:
    """The blocks that checkpoints have made live, of which PyTorch's plug-in knows nothing."""

    def __init__(self) -> None:
        self._checkpoints: dict[int, Checkpoint] = {}
        # By the address of the storage that owns the block.
        self._finalizers: dict[int, Any] = {}

    def restore(
        self, _device: int, checkpoint: Checkpoint, stale: list[int], storages: list[int]
    ) -> None:
        if stale:
            raise NotImplementedError("cuvet's pool cannot restore a checkpoint over stale tensors")
        restored = set(checkpoint.restore())
        self._checkpoints.update(dict.fromkeys(restored, checkpoint))
        for pointer in storages:
            # A storage's Python object lives as long as the storage does.
            storage = torch.UntypedStorage._new_with_weak_ptr(pointer)
            address = storage.data_ptr()
            if address in restored:
                restored.remove(address)
                finalizer = weakref.finalize(storage, self._storage_died, pointer, address)
                finalizer.atexit = False
                self._finalizers[pointer] = finalizer

    def _storage_died(self, pointer: int, address: int) -> None:
        del self._finalizers[pointer]
        self.free(address)

    def free(self, address: int) -> bool:
        """Returns false if the block is not a restored one."""
        checkpoint = self._checkpoints.pop(address, None)
        if checkpoint is not None:
            checkpoint.free_restored(address)
        return checkpoint is not None

    def is_owner(self, storage: int) -> bool:
        return storage in self._finalizers

    def free_early(self, storage: int) -> bool:
        """Frees a storage's block while it lives. Returns false if that is not a restored one."""
        finalizer = self._finalizers.get(storage)
        if finalizer is not None:
            finalizer()
        return finalizer is not None


def _are_live_blocks(device: int, pool: tuple[int, int], expected: set[int]) -> bool:
    return set(Checkpoint(device, pool).addresses()) == expected


def _try_first(name: str, ours: Callable[[int], bool]) -> None:
    theirs = getattr(torch._C, name)
    setattr(torch._C, name, lambda pointer: ours(pointer) or theirs(pointer))


def install() -> None:
    blocks = RestoredBlocks()
    torch._C._cuda_getCheckpointState = Checkpoint
    torch._C._cuda_setCheckpointPoolState = blocks.restore
    torch._C._cuda_checkPoolLiveAllocations = _are_live_blocks
    _try_first("_cuda_cudaCachingAllocator_raw_delete", blocks.free)
    _try_first("_has_Standard_Deleter", blocks.is_owner)
    _try_first("_free_And_Remove_DeleterFn", blocks.free_early)
