#!/usr/bin/env python3
"""Time a ResNet-18 training step natively and under cuvet.

The step is bound by the CPU, and one process may be a tenth slower than the next. So several of
each kind take turns on the GPU.
"""

import argparse
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).parent
PAIRS, ROUNDS = 6, 9


def ask(worker: subprocess.Popen[str]) -> float:
    """Its median time for a step, in milliseconds, in one more turn."""
    assert worker.stdin and worker.stdout
    print(file=worker.stdin, flush=True)
    return float(worker.stdout.readline() or sys.exit(f"{worker.args!r} ended early"))


def in_turns(cuvet: str, pairs: int = PAIRS, rounds: int = ROUNDS) -> tuple[float, float]:
    """The median process's time for a step in milliseconds, natively and under cuvet."""
    native = [sys.executable, str(HERE / "python_workloads.py"), "turns"]
    commands = [native, [cuvet, "run", "--device", "gpu", "--", *native]] * pairs
    with ExitStack() as stack:
        pipe = subprocess.PIPE
        workers = [
            stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
            for command in commands
        ]
        turns = [[ask(worker) for worker in workers] for _ in range(1 + rounds)]
    for worker in workers:
        if worker.returncode != 0:
            sys.exit(f"{worker.args!r} gave status {worker.returncode}")
    # The first round loads kernels.
    times = [statistics.median(own) for own in zip(*turns[1:], strict=True)]
    for title, own in {"native": times[::2], "cuvet": times[1::2]}.items():
        print(f"{title:7}{statistics.median(own):.2f} ms a step ({min(own):.2f} to {max(own):.2f})")
    return statistics.median(times[::2]), statistics.median(times[1::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuvet", default=str(HERE.parent / "target/release/cuvet"))
    parser.add_argument("--pairs", type=int, default=PAIRS, help="of processes")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    native, checked = in_turns(options.cuvet, options.pairs, options.rounds)
    print(f"ratio  {checked / native:.2f}x")


if __name__ == "__main__":
    main()
