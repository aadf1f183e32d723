#!/usr/bin/env python3
"""Time PyTorch's training steps and their kernels: natively, under cuvet and compute-sanitizer.

The native process and the checked one take turns on the GPU. cuvet starts with an empty cache, so
its first step includes the self-test and the patching of every kernel.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
WORKLOADS = HERE.parent / "tests/gpu/frameworks/workloads.py"
ROUNDS, STEPS = 5, 4
# A kernel with less time than this in a step is left out of the mean.
LEAST_MICROSECONDS = 20


class Worker:
    """A process that imports its packages, and then waits to be asked."""

    def __init__(self, launcher: list[str], name: str, cache: str, *arguments: str) -> None:
        command = [*launcher, sys.executable, str(WORKLOADS), name, "--turns", *arguments]
        pipe, variables = subprocess.PIPE, {**os.environ, "CUVET_CACHE": cache}
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=variables)

    def await_imports(self) -> None:
        while self.read() != "ready":
            pass

    def start(self) -> float:
        """The seconds that it takes to build its model and take the first step."""
        start = time.perf_counter()
        self.ask("")
        return time.perf_counter() - start

    def read(self) -> str:
        assert self.process.stdout
        # compute-sanitizer's own lines come between the program's.
        line: str = next((it for it in self.process.stdout if not it.startswith("=====")), "")
        return (line or sys.exit(f"{self.process.args!r} ended early")).strip()

    def ask(self, question: str) -> str:
        print(question, file=self.process.stdin, flush=True)
        return self.read()

    def end(self) -> None:
        self.process.communicate()
        if self.process.returncode != 0:
            sys.exit(f"{self.process.args!r} gave status {self.process.returncode}")


def is_in_library(kernel: str) -> bool:
    marks = ["cudnn", "cublas", "cutlass", "nvjet", "xmma", "gemm", "gemv", "Memcpy", "Memset"]
    return any(mark in kernel for mark in marks) and "at::" not in kernel


def compare(name: str, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as cache:
        spare, *workers = [Worker(it, name, cache) for it in ([], [], [options.cuvet, "run", "--"])]
        peers = [Worker(["compute-sanitizer"], name, cache)] if options.sanitizer else []
        for worker in [spare, *workers, *peers]:
            worker.await_imports()
        # It fills the caches of the disk, the driver and PyTorch's compiler.
        spare.start()
        spare.end()
        starts = [worker.start() for worker in workers]
        turns = [[float(it.ask(str(STEPS))) for it in workers] for _ in range(ROUNDS)]
        own, patched = (json.loads(it.ask("kernels")) for it in workers)
        for worker in workers:
            worker.end()
    native, checked = (statistics.median(times) for times in zip(*turns, strict=True))
    print(f"{name}: {1000 * native:.1f} ms a step natively, and {checked / native:.2f}x under cuvet")
    print(f"  until the first step ends: {starts[0]:.2f} s, and {starts[1] - starts[0]:+.2f} s")
    timed = [it for it in own if own[it] >= LEAST_MICROSECONDS and not is_in_library(it)]
    ratios = {it: patched[it] / own[it] for it in timed if it in patched}
    mean = statistics.geometric_mean(ratios.values())
    print(f"  {len(ratios)} kernels: geometric mean {mean:.2f}x, worst {max(ratios.values()):.2f}x")
    for kernel in sorted(ratios, key=lambda it: -ratios[it]) if options.verbose else []:
        print(f"    {ratios[kernel]:.2f}x of {own[kernel]:6.0f} us: {kernel[:200]}")
    for peer in peers:
        peer.start()
        print(f"  compute-sanitizer: {float(peer.ask('1')) / native:.0f}x a step")
        peer.end()


def compare_hazards(name: str, options: argparse.Namespace) -> None:
    """Each step also has work in a second stream, so that every launch is recorded."""
    flags = ["--uninit", "--races"]
    launchers = [[], *([options.cuvet, "run", flag, "--"] for flag in flags)]
    initcheck = ["compute-sanitizer", "--tool", "initcheck", "--print-limit", "1"]
    with tempfile.TemporaryDirectory() as cache:
        workers = [Worker(it, name, cache, "--side-stream") for it in launchers]
        peers = [Worker(initcheck, name, cache, "--side-stream")] if options.sanitizer else []
        for worker in [*workers, *peers]:
            worker.await_imports()
        for worker in workers:
            worker.start()
        turns = [[float(it.ask(str(STEPS))) for it in workers] for _ in range(ROUNDS)]
        native, *checked = (statistics.median(times) for times in zip(*turns, strict=True))
        ratios = [f"{it / native:.2f}x under {flag}" for it, flag in zip(checked, flags, strict=True)]
        print(f"{name}: {1000 * native:.1f} ms a step natively, {' and '.join(ratios)}", flush=True)
        if options.verbose:
            own, recorded = (json.loads(it.ask("kernels")) for it in workers[:2])
            for kernel in sorted(recorded, key=lambda it: own.get(it, 0) - recorded[it])[:20]:
                print(f"    {own.get(kernel, 0):6.0f} to {recorded[kernel]:6.0f} us: {kernel[:200]}")
        for worker in workers:
            worker.end()
        for peer in peers:
            peer.start()
            print(f"  initcheck: {float(peer.ask('1')) / native:.0f}x a step")
            peer.process.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["gpt2", "resnet"], help="of workloads")
    parser.add_argument("--cuvet", default=str(HERE.parent / "target/release/cuvet"))
    parser.add_argument("--no-sanitizer", dest="sanitizer", action="store_false")
    parser.add_argument("--verbose", action="store_true", help="list each kernel")
    parser.add_argument("--hazards", action="store_true", help="time --uninit and --races instead")
    options = parser.parse_args()
    for name in options.names:
        (compare_hazards if options.hazards else compare)(name, options)


if __name__ == "__main__":
    main()
