#!/usr/bin/env python3
"""Measure how cuvet's time and memory grow with a program's buffers, threads, kernels and libraries.

Needs a C++ compiler. Prints a Markdown table, and exits with 1 if ten times the job took over twelve
times as long, or if cuvet needs over 100 KiB of host memory for each item. On a GPU, what the program
needs without cuvet is taken off that memory; on the simulated device it is included.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

MAX_RATIO = 12
MAX_KIB = 100
# A job of growth.cpp, cuvet's flags, and the smaller count.
JOBS = [
    ("buffers-loaded", [], 100_000),
    ("buffers-interior", [], 100_000),
    ("threads", [], 1000),
    ("threads", ["--uninit", "--races"], 1000),
    ("kernels", [], 1000),
    ("kernels", ["--uninit"], 200),
    ("libraries", [], 1000),
    ("unloaded-libraries", [], 1000),
    ("half-written", ["--uninit"], 2000),
    ("half-written-pinned", ["--uninit"], 2000),
]


@dataclass
class Result:
    seconds: float
    program_kib: int
    parent_kib: int


def measure(command: list[str], runs: int) -> Result:
    """The fastest run. All but the first find the kernels cached."""
    results = []
    for _ in range(runs):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"`{' '.join(command)}` gave status {done.returncode}:\n{done.stderr}")
        seconds, program, parent = done.stdout.split()
        results.append(Result(float(seconds), int(program), int(parent)))
    return min(results, key=lambda result: result.seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuvet", help="the cuvet executable")
    parser.add_argument("jobs", nargs="*", help="default: all")
    parser.add_argument("--device", choices=["gpu", "sim"], default="sim")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--divide", type=int, default=1, help="divide each count by this")
    args = parser.parse_intermixed_args()
    print("| Job | Count | Time | Ten times as many | Ratio | KiB for each, in the program | In cuvet |")
    print("|---|---|---|---|---|---|---|")
    is_within = True
    with tempfile.TemporaryDirectory() as folder:
        program, source = str(Path(folder, "growth")), Path(__file__).with_suffix(".cpp")
        subprocess.run(["c++", "-O2", "-pthread", source, "-o", program, "-ldl"], check=True)
        for job, flags, full_count in JOBS:
            if args.jobs and job not in args.jobs:
                continue
            count = max(full_count // args.divide, 1)
            checker = [args.cuvet, "run", "--device", args.device, *flags, "--"]
            small, large = (measure([*checker, program, job, str(it)], args.runs) for it in (count, 10 * count))
            native = measure([program, job, str(10 * count)], 1).program_kib if args.device == "gpu" else 0
            ratio = large.seconds / small.seconds
            in_program, in_cuvet = (kib / (10 * count) for kib in (large.program_kib - native, large.parent_kib))
            is_within &= ratio <= MAX_RATIO and in_program + in_cuvet <= MAX_KIB
            print(
                f"| {' '.join([job, *flags])} | {count:,} | {small.seconds:.3f} s | {large.seconds:.3f} s "
                f"| {ratio:.1f} | {in_program:.1f} | {in_cuvet:.1f} |",
                flush=True,
            )
    return 0 if is_within else 1


if __name__ == "__main__":
    sys.exit(main())
