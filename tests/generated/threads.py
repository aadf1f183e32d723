"""Small kernels whose threads share memory, and a brute-force model of which of their accesses race."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from random import Random

WARP = 32
BLOCKS = 2
WORDS = 256
STEPS = 14
# How often a step is drawn again because it would add a race.
TRIES = 30

PRELUDE = r"""#include <cstdio>
#include <cuda_runtime.h>
// In assembly, so that the compiler keeps each access.
#define READ(space, at) ({ int value; asm volatile("ld." space ".b32 %0, [%1];" : "=r"(value) : "l"(at) : "memory"); value; })
#define WRITE(space, at, value) asm volatile("st." space ".b32 [%0], %1;" ::"l"(at), "r"(value) : "memory")
#define ADD(space, at) asm volatile("red." space ".add.u32 [%0], 1;" ::"l"(at) : "memory")
#define NAMED(id, threads) asm volatile("bar.sync " #id ", " #threads ";" ::: "memory")
"""


@dataclass
class Step:
    """One line. It has accesses, or groups of each block's threads that meet."""

    code: str
    # A block, a thread, a place, and "read", "write" or "add".
    accesses: list[tuple[int, int, tuple[int, int], str]] = field(default_factory=list)
    groups: list[range] = field(default_factory=list)


@dataclass
class Kernel:
    name: str
    threads: int
    # The pairs of lines that race.
    races: set[tuple[int, int]]


def racing_steps(steps: list[Step], threads: int) -> set[tuple[int, int]]:
    """Compares every two accesses to one place, with a whole vector clock for each thread."""
    # For each thread, the step before which it follows each other thread of its block.
    clocks = [[0] * threads for _ in range(threads)]
    history = defaultdict(list)
    for number, step in enumerate(steps):
        for group in step.groups:
            joined = [number if other in group else max(clocks[it][other] for it in group) for other in range(threads)]
            for thread in group:
                clocks[thread] = joined
        for block, thread, place, how in step.accesses:
            history[place].append((number, block, thread, how, clocks[thread]))
    races = set()
    for accesses in history.values():
        for (first, block, thread, how, _), (second, other_block, other, other_how, known) in combinations(accesses, 2):
            is_ordered = block == other_block and (thread == other or first < known[thread])
            if not is_ordered and (how != other_how or how == "write"):
                races.add((first, second))
    return races


def meeting(random: Random, threads: int) -> Step:
    def parts(size: int) -> list[range]:
        return [range(start, min(start + size, threads)) for start in range(0, threads, size)]

    warp = random.randrange(2)
    pair = range(WARP * warp, min(WARP * (warp + 2), threads))
    return random.choice(
        [
            Step("__syncthreads();", groups=[range(threads)]),
            Step("__syncwarp();", groups=parts(WARP)),
            Step("__syncwarp(0xffffu << (t & 16));", groups=parts(WARP // 2)),
            Step(f"if (t >= {pair.start} && t < {pair.stop}) NAMED({warp + 1}, 64);", groups=[pair]),
        ]
    )


def access(random: Random, threads: int, number: int) -> Step:
    first = random.choice([0, 0, random.randrange(threads)])
    count = random.choice([1, 2, 20, threads, threads])
    flip = random.choice([0, 0, 1, 8, 16, 32, 64])
    shift = random.choice([0, 0, 0, 0, 3])
    is_shared = random.random() < 0.6
    stride = 0 if is_shared else random.choice([128, 128, 128, 0, 64])
    how = random.choice(["read", "read", "write", "write", "add"])

    accesses = []
    for block in range(BLOCKS):
        for thread in range(first, min(first + count, threads)):
            index = (((thread ^ flip) >> shift) + block * stride) % WORDS
            accesses.append((block, thread, (block if is_shared else -1, index), how))
    index_code = f"(((t ^ {flip}) >> {shift}) + b * {stride}) % {WORDS}"
    at = f'"shared", __cvta_generic_to_shared(tile + {index_code})' if is_shared else f'"global", cells + {index_code}'
    code = {"read": f"sum += READ({at})", "write": f"WRITE({at}, {number << 10} + b * 128 + t)", "add": f"ADD({at})"}
    return Step(f"if (t >= {first} && t < {first + count}) {code[how]};", accesses)


def steps_of(random: Random, threads: int) -> list[Step]:
    """About half of all kernels get one step that may race."""
    steps: list[Step] = []
    careless = random.randrange(2 * STEPS)
    for number in range(STEPS):
        if number != careless and random.random() < 0.35:
            steps.append(meeting(random, threads))
            continue
        known = racing_steps(steps, threads)
        for _ in range(TRIES):
            step = access(random, threads, number)
            races = racing_steps([*steps, step], threads) - known
            # A race with another step says more than one of a step with itself.
            is_wanted = bool(races) and all(first != second for first, second in races)
            if is_wanted if number == careless else not races:
                steps.append(step)
                break
    return steps


def program(seed: int, count: int) -> tuple[str, list[Kernel]]:
    random, lines, kernels = Random(seed), PRELUDE.splitlines(), []
    for number in range(count):
        name, threads = f"kernel{number}", random.choice([80, 96, 128])
        lines += [
            f'extern "C" __global__ void {name}(int* cells, int* sums) {{',
            f"  __shared__ int tile[{WORDS}];",
            "  int t = threadIdx.x, b = blockIdx.x, sum = 0;",
        ]
        steps, start = steps_of(random, threads), len(lines) + 1
        races = {(start + first, start + second) for first, second in racing_steps(steps, threads)}
        lines += [*(f"  {step.code}" for step in steps), "  sums[b * 128 + t] = sum;", "}"]
        kernels.append(Kernel(name, threads, races))
    lines += ["int main() {", "  int *cells, *sums;", f"  cudaMalloc(&cells, {4 * WORDS});", "  cudaMalloc(&sums, 1024);"]
    lines += [f"  {kernel.name}<<<{BLOCKS}, {kernel.threads}>>>(cells, sums);" for kernel in kernels]
    return "\n".join([*lines, '  puts(cudaDeviceSynchronize() ? "failed" : "ok");', "}", ""]), kernels
