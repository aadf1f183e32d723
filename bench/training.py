#!/usr/bin/env python3
"""Trains two models on cuvet's pool and on PyTorch's own allocator, plain and expandable.

Each model and allocator has a process, as an allocator cannot be changed. They take turns on the
GPU. Every round has new sequence lengths, the same for each allocator.

With --graphs, only the transformer is trained, at one length and with mode="reduce-overhead".
"""

import argparse
import multiprocessing
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

ALLOCATORS = ["cuvet", "native", "expandable"]
MODELS = ["resnet18", "transformer"]
WORDS, WIDTH = 8000, 512


def build(name: str, device: str, options: argparse.Namespace) -> tuple[Any, Callable[[], Any]]:
    """A model, and a function that gives its loss on a new batch."""
    import torch
    from torch import nn

    batch = options.batch

    def mean_loss(scores: Any, wanted: Any) -> Any:
        return -scores.log_softmax(-1).gather(-1, wanted.unsqueeze(-1)).mean()

    if name == "resnet18":
        import torchvision

        resnet = torchvision.models.resnet18().to(device)

        def image_loss() -> Any:
            images = torch.randn(batch, 3, 224, 224, device=device)
            return mean_loss(resnet(images), torch.randint(1000, (batch,), device=device))

        return resnet, image_loss

    # With compiled dropout, losses differ between processes even on PyTorch's own allocators.
    dropout = 0.0 if options.graphs else 0.1
    layer = nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout, batch_first=True)
    encoder = nn.TransformerEncoder(layer, options.layers, enable_nested_tensor=False)
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), encoder, nn.Linear(WIDTH, WORDS)).to(device)
    lengths = random.Random(options.seed)
    forward = torch.compile(model, mode="reduce-overhead") if options.graphs else model

    def text_loss() -> Any:
        length = 256 if options.graphs else lengths.randint(32, 512)
        words = torch.randint(WORDS, (batch, length), device=device)
        return mean_loss(forward(words), words)

    return model, text_loss


def work(name: str, allocator: str, options: argparse.Namespace, parent: Connection) -> None:
    os.environ["PYTORCH_ALLOC_CONF"] = f"expandable_segments:{allocator == 'expandable'}"
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    if allocator == "cuvet":
        import cuvet.torch

        cuvet.torch.use_pool(peers=False)
    torch.set_num_threads(2)
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    if options.graphs:
        import torch._inductor.config

        # Otherwise each process times its own kernels, and may choose others.
        torch._inductor.config.deterministic = True
        torch._inductor.config.triton.autotune_pointwise = False
    torch.backends.cuda.matmul.allow_tf32 = True
    model, next_loss = build(name, "cuda", options)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    if options.graphs:
        # Compiling and tuning draw random numbers and run kernels again, as each process finds the
        # cache. So training starts afresh once the graphs are recorded.
        start_values = {key: value.cpu() for key, value in model.state_dict().items()}
        for _ in range(3):
            optimizer.zero_grad()
            next_loss().backward()
        model.load_state_dict(start_values)
        torch.manual_seed(0)
    while steps := parent.recv():
        start, losses = time.perf_counter(), []
        for _ in range(steps):
            optimizer.zero_grad()
            loss = next_loss()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        values, seconds = torch.stack(losses).tolist(), time.perf_counter() - start
        if allocator == "cuvet":
            reserved = cuvet.torch.pool().statistics().peak_reserved
        else:
            reserved = torch.cuda.max_memory_reserved()
        parent.send((seconds, values, reserved))
    if options.graphs:
        from torch._inductor.cudagraph_trees import get_manager

        manager = get_manager(0, create_if_none_exists=False)
        if manager is None or not any(manager.get_roots()):
            raise SystemExit(f"{allocator}: no graph was recorded")
    if allocator == "cuvet":
        print(f"{name:12}cuvet remapped {cuvet.torch.pool().statistics().remapped >> 20} MiB")


def first_difference(losses: dict[str, list[float]]) -> str:
    step = next(step for step, row in enumerate(zip(*losses.values())) if len(set(row)) > 1)
    return f"at step {step}, " + ", ".join(f"{name} {it[step]}" for name, it in losses.items())


def compare(name: str, workers: dict[str, Connection], options: argparse.Namespace) -> bool:
    """Prints a model's figures, and says whether the losses were the same."""
    losses = {allocator: worker.recv()[1] for allocator, worker in workers.items()}
    times: dict[str, list[float]] = {allocator: [] for allocator in workers}
    reserved = {}
    for turn in range(options.rounds):
        for allocator in ALLOCATORS[turn % 3 :] + ALLOCATORS[: turn % 3]:
            workers[allocator].send(options.steps)
            seconds, values, reserved[allocator] = workers[allocator].recv()
            times[allocator].append(seconds)
            losses[allocator] += values
    for allocator in ALLOCATORS:
        ratios = [ours / theirs for ours, theirs in zip(times["cuvet"], times[allocator])]
        step = 1e3 * sum(times[allocator]) / (options.rounds * options.steps)
        print(
            f"{name:12}{allocator:11}{step:6.2f} ms a step, {reserved[allocator] >> 20:6} MiB;"
            f" cuvet's time over this: {sum(times['cuvet']) / sum(times[allocator]):.3f} in all,"
            f" by round {statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
        )
    ours = losses["cuvet"]
    same = all(values == ours for values in losses.values())
    verdict = "equal" if same else f"DIFFERENT: {first_difference(losses)}"
    print(f"{name:12}{len(ours)} losses, {ours[0]:.4f} to {ours[-1]:.4f}: {verdict}", flush=True)
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--steps", type=int, default=8, help="in each round")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0, help="of the sequence lengths")
    parser.add_argument("--layers", type=int, default=6, help="of the transformer")
    parser.add_argument("--graphs", action="store_true")
    options = parser.parse_args()
    models = ["transformer"] if options.graphs else MODELS
    spawn = multiprocessing.get_context("spawn")
    workers: dict[str, dict[str, Connection]] = {name: {} for name in models}
    processes = []
    for name in models:
        for allocator in ALLOCATORS:
            workers[name][allocator], end = spawn.Pipe()
            arguments = (name, allocator, options, end)
            processes.append(spawn.Process(target=work, args=arguments, daemon=True))
            processes[-1].start()
            end.close()
            # The first round loads kernels, and is not timed.
            workers[name][allocator].send(options.steps)
    for group in workers.values():
        for worker in group.values():
            worker.poll(None)
    same = [compare(name, workers[name], options) for name in models]
    for group in workers.values():
        for worker in group.values():
            worker.send(0)
    for process in processes:
        process.join()
    return int(not all(same) or any(process.exitcode for process in processes))


if __name__ == "__main__":
    sys.exit(main())
