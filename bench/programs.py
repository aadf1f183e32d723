#!/usr/bin/env python3
"""Time any CUDA programs natively, under cuvet and under compute-sanitizer.

LIST is a TOML file with a table for each program. Commands run in that file's folder.

    [nbody]
    command = ["./nbody", "-benchmark"]
    time = 'iterations: ([0-9.]+) ms'

`time` is optional. Its first group finds the program's own figure for its steady kernel time, in any
unit, in the program's output. Several matches are added up.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import tomllib

COLUMNS = ["Program", "Checked", "Steady: cuvet", "compute-sanitizer", "Process: native", "cuvet, warm", "cold", "compute-sanitizer"]


class Failure(Exception):
    """A program cannot be timed."""


@dataclass
class Program:
    command: list[str]
    timer: re.Pattern[str] | None
    folder: Path


@dataclass
class Times:
    process: float
    steady: float | None


def read_list(path: Path) -> dict[str, Program]:
    programs = {}
    for name, table in tomllib.loads(path.read_text(encoding="utf-8-sig")).items():
        command = table.get("command") if isinstance(table, dict) else None
        if not isinstance(command, list) or not command or not all(isinstance(it, str) for it in command):
            raise ValueError(f"`{name}` needs a `command` that is a list of strings")
        if unknown := table.keys() - {"command", "time"}:
            raise ValueError(f"`{name}` has the unknown key `{min(unknown)}`")
        timer = re.compile(str(table["time"])) if "time" in table else None
        if timer and timer.groups != 1:
            raise ValueError(f"the `time` of `{name}` needs exactly one group")
        programs[name] = Program(command, timer, path.parent)
    if not programs:
        raise ValueError("it names no program")
    return programs


def run(program: Program, launcher: list[str], cache: Path, timeout: float) -> Times:
    command, variables = [*launcher, *program.command], {**os.environ, "CUVET_CACHE": str(cache)}
    start = time.perf_counter()
    try:
        done = subprocess.run(
            command, cwd=program.folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True,
            text=True, errors="replace", timeout=timeout, check=False,
        )
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            raise Failure(f"`{' '.join(command)}` gave status {done.returncode}:\n{done.stderr}")
        steady = sum(map(float, program.timer.findall(done.stdout + done.stderr))) if program.timer else None
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise Failure(error) from error
    if steady is not None and steady <= 0:
        raise Failure(f"`{' '.join(command)}` printed no time that `time` finds")
    return Times(seconds, steady)


def median(runs: tuple[Times, ...]) -> Times:
    steady = [it.steady for it in runs if it.steady is not None]
    return Times(statistics.median(it.process for it in runs), statistics.median(steady) if steady else None)


def steady_ratio(checked: Times | None, native: Times) -> float | None:
    return checked.steady / native.steady if checked and checked.steady and native.steady else None


def measure(program: Program, options: argparse.Namespace) -> tuple[list[str], float | None]:
    """Its cells of the table, and its steady time under cuvet over native."""
    with tempfile.TemporaryDirectory() as folder:
        report, cache = Path(folder, "report.json"), Path(folder, "cache")
        cuvet = [str(options.cuvet.resolve()), "run", *options.flag, "--json", str(report), "--"]

        def under(launcher: list[str]) -> Times:
            return run(program, launcher, cache, options.timeout)

        # This fills the caches of the disk and the driver, so that only cuvet's is cold.
        under([])
        cold = under(cuvet)
        turns = [(under([]), under(cuvet)) for _ in range(options.runs)]
        native, warm = (median(runs) for runs in zip(*turns, strict=True))
        peer = under(["compute-sanitizer"]) if options.sanitizer else None
        coverage = json.loads(report.read_text())["coverage"]
    ratios = [steady_ratio(it, native) for it in (warm, peer)]
    return [
        f"{coverage['checked'] + coverage['checked_at_call']:,} of {coverage['launches']:,}",
        *(f"{it:.2f}x" if it else "" for it in ratios),
        f"{native.process:.2f} s",
        *(f"{it.process - native.process:+.2f} s" if it else "" for it in (warm, cold, peer)),
    ], ratios[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("list", type=Path, metavar="LIST")
    parser.add_argument("--cuvet", type=Path, default=Path(__file__).parent.parent / "target/release/cuvet")
    parser.add_argument("--flag", action="append", default=[], help="one more for `cuvet run`, as --flag=--uninit")
    parser.add_argument("--runs", type=int, default=3, help="native and warm runs, of which the median counts")
    parser.add_argument("--timeout", type=float, default=600, help="for each run, in seconds")
    parser.add_argument("--no-sanitizer", dest="sanitizer", action="store_false")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        programs = read_list(options.list)
    except (OSError, ValueError, re.error) as error:
        parser.error(f"{options.list}: {error}")

    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|", flush=True)
    ratios, failed = [], 0
    for name, program in programs.items():
        try:
            cells, ratio = measure(program, options)
        except Failure as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            failed += 1
            continue
        ratios += [ratio] if ratio else []
        print("|", " | ".join([name.replace("|", "\\|"), *cells]), "|", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nSteady time of {len(ratios)} under cuvet: {mean:.2f}x in the geometric mean, {max(ratios):.2f}x at worst")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
