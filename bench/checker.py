#!/usr/bin/env python3
"""Time the same CUDA program natively, under cuvet and under compute-sanitizer.

Needs a GPU, nvcc and a release build of cuvet. Prints a Markdown table, and exits with 1 if a
checker changed a result, or if cuvet found an error or left one of the CUDA C++ kernels unchecked.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import step

HERE = Path(__file__).parent
STARTS = 3
RACECHECK_ORDER = 512
REBUILT = "-fdevice-sanitize=memcheck"
INSTRUMENTERS = {"patched": ["--instrument=sass"], "cuvet": []}


@dataclass
class Result:
    milliseconds: dict[str, float]
    checksums: dict[str, int]
    # What was measured beside the kernels, by its key in `OTHERS`.
    others: dict[str, float]


# A row's title, how it shows the native figure, and how it compares a checker's with that.
OTHERS: dict[str, tuple[str, str, Callable[[float, float], str]]] = {
    "launch_us": ("one launch", "{:.2f} us", lambda it, native: f"{it - native:+.2f} us"),
    "start_s": ("warm start", "{:.2f} s", lambda it, native: f"{it - native:+.2f} s"),
    "device_mib": ("device memory", "{:.0f} MiB", lambda it, native: f"{it / native - 1:+.1%}"),
    "first_write_ms": ("first write", "{:.3f} ms", lambda it, native: f"{it / native:.2f}x"),
    "resnet_ms": ("ResNet-18 step", "{:.2f} ms", lambda it, native: f"{it / native:.2f}x"),
}


def run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"`{' '.join(command)}` gave status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def build(program: Path, architecture: str, *flags: str) -> str:
    common = ["-O2", "-g", "-lineinfo", "--extended-lambda", f"-arch=sm_{architecture}"]
    run(["nvcc", *common, *flags, str(HERE / "kernels.cu"), "-o", str(program)])
    return str(program)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def measure(command: list[str], repeats: int, starts: int) -> Result:
    # The first start fills cuvet's cache and the driver's.
    times = [seconds(command) for _ in range(starts and starts + 1)]
    lines = run([*command, str(repeats)]).splitlines()
    output = json.loads(next(line for line in lines if line.startswith("{")))
    if starts:
        output["start_s"] = statistics.median(times[1:])
    print(f"{Path(command[0]).name}: {output}", file=sys.stderr)
    others = {key: output.pop(key) for key in OTHERS if key in output}
    milliseconds = {name: kernel["ms"] for name, kernel in output.items()}
    return Result(milliseconds, {name: it["checksum"] for name, it in output.items()}, others)


def table(native: Result, checkers: dict[str, Result]) -> list[list[str]]:
    def ratios(result: Result) -> dict[str, float]:
        return {name: result.milliseconds[name] / own for name, own in native.milliseconds.items()}

    results = checkers.values()
    rows = [["", "native", *checkers], ["---"] * (2 + len(checkers))]
    for name, own in native.milliseconds.items():
        rows.append([name, f"{own:.3f} ms", *(f"{ratios(it)[name]:.2f}x" for it in results)])
    means = (statistics.geometric_mean(ratios(it).values()) for it in results)
    rows.append(["geometric mean", "", *(f"{mean:.2f}x" for mean in means)])
    for key, own in native.others.items():
        title, form, compare = OTHERS[key]
        rows.append([title, form.format(own), *(compare(it.others[key], own) for it in results)])
    return rows


def programs(folder: Path, architecture: str) -> dict[str, list[str]]:
    """The plain program, and the one rebuilt for compute-sanitizer where nvcc can do that."""
    flags = {"compute-sanitizer": [], REBUILT: [REBUILT]}
    if "device-sanitize" not in run(["nvcc", "--help"]):
        print("This nvcc has no -fdevice-sanitize, which came with CUDA 13.1.")
        del flags[REBUILT]
    with ThreadPoolExecutor() as pool:
        built = pool.map(lambda it: [build(folder / f"kernels{it}", architecture, *flags[it])], flags)
        return dict(zip(flags, built, strict=True))


def hazards(
    cuvet: list[str], report: Path, program: list[str], repeats: int, starts: int
) -> dict[str, Result]:
    """Each flag twice: where it can spare most launches their record, and where it can spare none."""

    def under(flag: str, *setting: str) -> Result:
        result = measure([*cuvet, flag, "--", "env", *setting, *program], repeats, starts)
        for limitation in json.loads(report.read_text())["coverage"].get("limitations", []):
            print(f"{' '.join([flag, *setting])}: {limitation}")
        return result

    return {
        "--uninit": under("--uninit"),
        "--uninit, unwritten tails": under("--uninit", "UNWRITTEN_TAIL=1"),
        "initcheck": measure(["compute-sanitizer", "--tool=initcheck", *program], 1, min(starts, 1)),
        "--races=streams": under("--races=streams"),
        "--races=streams, two streams": under("--races=streams", "SECOND_STREAM=1"),
    }


def inside(cuvet: list[str], report: Path, program: list[str], repeats: int) -> dict[str, Result]:
    """The checks inside kernels, which must cover every launch whole."""
    result = measure([*cuvet, "--races=kernels", "--", *program], repeats, 0)
    for limitation in json.loads(report.read_text())["coverage"]["coded_limitations"]:
        if limitation["code"] in ("not-looked-into", "looked-into-partly"):
            sys.exit(limitation["message"])
    return {"--races=kernels": result, "synccheck": measure(["compute-sanitizer", "--tool=synccheck", *program], 1, 0)}


def beside_racecheck(cuvet: list[str], program: list[str], repeats: int) -> str:
    """racecheck would take minutes for each run of the whole benchmark, so it gets one small product."""

    def milliseconds(checker: list[str], runs: int) -> float:
        command = ["env", f"ONLY_MATMUL={RACECHECK_ORDER}", *checker, *program]
        return measure(command, runs, 0).milliseconds["matmul"]

    native = milliseconds([], repeats)
    own = milliseconds([*cuvet, "--races=kernels", "--"], repeats)
    peer = milliseconds(["compute-sanitizer", "--tool=racecheck"], 1)
    return (
        f"The tiled product of order {RACECHECK_ORDER}: {native:.3f} ms natively, {own / native:.1f}x under cuvet "
        f"and {peer / native:,.0f}x under racecheck, which is {peer / own:,.0f} times cuvet's time."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuvet", default=str(HERE.parent / "target/release/cuvet"))
    parser.add_argument("--repeats", type=int, default=21, help="timed runs of each kernel")
    parser.add_argument("--python", action="store_true", help="time Triton and PyTorch instead")
    parser.add_argument("--hazards", action="store_true", help="time --uninit and --races instead")
    parser.add_argument("--inside", action="store_true", help="time --races=kernels instead")
    arguments = parser.parse_args()
    for tool in ("nvcc", "nvidia-smi", "compute-sanitizer", arguments.cuvet):
        if not shutil.which(tool):
            sys.exit(f"{tool} was not found")
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version,compute_cap"]
    name, driver, capability = run([*query, "--format=csv,noheader"]).strip().split(", ")

    with tempfile.TemporaryDirectory() as folder:
        if arguments.python:
            commands = {"compute-sanitizer": [sys.executable, str(HERE / "python_workloads.py")]}
        else:
            commands = programs(Path(folder), capability.replace(".", ""))
        program, report = commands["compute-sanitizer"], Path(folder, "report.json")
        starts, remark = 0 if arguments.python or arguments.inside else STARTS, ""
        native = measure(program, arguments.repeats, starts)
        cuvet = [arguments.cuvet, "run", "--device", "gpu", "--json", str(report)]
        if arguments.hazards:
            checkers = hazards(cuvet, report, program, arguments.repeats, starts)
        elif arguments.inside:
            remark = beside_racecheck(cuvet, program, arguments.repeats)
            checkers = inside(cuvet, report, program, arguments.repeats)
        else:
            checkers = {
                title: measure([*cuvet, *flags, "--", *program], arguments.repeats, starts)
                for title, flags in INSTRUMENTERS.items()
            }
            for title, command in commands.items():
                checkers[title] = measure(["compute-sanitizer", *command], 1, min(starts, 1))
            if arguments.python:
                times = step.in_turns(arguments.cuvet)
                native.others["resnet_ms"] = times[0]
                for title in INSTRUMENTERS:
                    checkers[title].others["resnet_ms"] = times[1]
        unchecked = json.loads(report.read_text())["coverage"]["unchecked"]

    print(f"{name}, driver {driver}\n")
    for row in table(native, checkers):
        print(f"| {' | '.join(row)} |")
    if remark:
        print(f"\n{remark}")
    for kernel in unchecked:
        if not arguments.python:
            sys.exit(f"cuvet did not check {kernel}")
        if "NVIDIA's libraries" not in kernel["reason"]:
            print(f"{kernel['kernel']}: {kernel['reason']}")
    for title, result in checkers.items():
        if result.checksums != native.checksums:
            sys.exit(f"{title} changed a result: {result.checksums}, not {native.checksums}")


if __name__ == "__main__":
    main()
