"""Ordinary programs, as people write them. `workloads.py NAME` prints a hash of one's results.

With `--turns`, one of PyTorch's instead answers `bench/frameworks.py`: the first line of input by
building its model and taking a step, a number with the seconds that each of so many steps took, and
`kernels` with the microseconds that each kernel took in a step. `--side-stream` adds work in a
second stream to each step.
"""

import atexit
import hashlib
import json
import os
import sys
import time

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
IS_TIMED = "--turns" in sys.argv


def start_torch():
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(2)
    torch.use_deterministic_algorithms(not IS_TIMED)
    # Otherwise all memory is written, and `--uninit` has nothing to look at.
    torch.utils.deterministic.fill_uninitialized_memory = False
    if IS_TIMED:
        print("ready", flush=True)
        input()
    return torch


def training(torch, model, loss_of, optimizer):
    side = torch.cuda.Stream() if "--side-stream" in sys.argv else None

    def step():
        if side:
            with torch.cuda.stream(side):
                torch.randn(1 << 24, device="cuda").square().sum()
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = loss_of()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        sums = [] if IS_TIMED else [it.sum() for it in model.parameters()]
        return torch.stack([loss, *sums]).detach().cpu()

    return step


def gpt2(is_compiled=False):
    from transformers import GPT2Config, GPT2LMHeadModel

    torch = start_torch()
    config = GPT2Config(n_layer=12 if IS_TIMED and not is_compiled else 2)
    with torch.device("cuda"):
        model = GPT2LMHeadModel(config)
    words = torch.randint(config.vocab_size, (16 if IS_TIMED else 2, 1024), device="cuda")
    # Tuning by the clock may choose another order of additions in each run.
    run = torch.compile(model, options={"deterministic": True}) if is_compiled else model
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=is_compiled or None)
    return training(torch, model, lambda: run(words, labels=words).loss, optimizer)


def resnet():
    import torchvision

    torch = start_torch()
    model = torchvision.models.resnet50().cuda().to(memory_format=torch.channels_last)
    images = torch.randn(256 if IS_TIMED else 8, 3, 224, 224, device="cuda")
    images = images.to(memory_format=torch.channels_last)
    classes = torch.randint(1000, (len(images),), device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    loss = torch.nn.functional.cross_entropy
    return training(torch, model, lambda: loss(model(images), classes), optimizer)


def small_resnet(is_compiled=False):
    import torchvision

    torch = start_torch()
    model = torchvision.models.resnet18().cuda()
    images, classes = torch.randn(8, 3, 96, 96, device="cuda"), torch.arange(8, device="cuda")
    run = torch.compile(model, options={"deterministic": True}) if is_compiled else model
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    loss = torch.nn.functional.cross_entropy
    return training(torch, model, lambda: loss(run(images), classes), optimizer)


def perceptron(torch):
    layers = [torch.nn.Linear(256, 512), torch.nn.GELU(), torch.nn.Linear(512, 10)]
    return torch.nn.Sequential(*layers).cuda()


def data_loader():
    torch = start_torch()
    data = torch.utils.data.TensorDataset(torch.randn(1024, 256), torch.arange(1024) % 10)
    batches = iter(torch.utils.data.DataLoader(data, 64, num_workers=2, pin_memory=True))
    model, side = perceptron(torch), torch.cuda.Stream()

    def loss():
        with torch.cuda.stream(side):
            inputs, classes = (it.cuda(non_blocking=True) for it in next(batches))
        torch.cuda.current_stream().wait_stream(side)
        for tensor in inputs, classes:
            tensor.record_stream(torch.cuda.current_stream())
        return torch.nn.functional.cross_entropy(model(inputs), classes)

    return training(torch, model, loss, torch.optim.AdamW(model.parameters()))


def distributed():
    torch = start_torch()
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    atexit.register(torch.distributed.destroy_process_group)
    model = torch.nn.parallel.DistributedDataParallel(perceptron(torch))
    inputs = torch.randn(64, 256, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    return training(torch, model, lambda: model(inputs).square().mean(), optimizer)


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    torch = start_torch()
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 4}
    with torch.device("cuda"):
        model = LlamaForCausalLM(LlamaConfig(**sizes, num_attention_heads=16, num_key_value_heads=4))
    model, prompt = model.bfloat16().eval(), torch.randint(1000, (2, 37), device="cuda")
    return lambda: model.generate(prompt, max_new_tokens=16, do_sample=True, top_k=20).cpu()


def graph_network():
    from torch_geometric.nn import GAT, GCN, global_mean_pool

    torch = start_torch()
    model = torch.nn.ModuleList([GCN(64, 64, 2), GAT(64, 64, 2, heads=4)]).cuda()
    nodes = torch.randn(20_000, 64, device="cuda")
    edges = torch.randint(len(nodes), (2, 200_000), device="cuda")
    graphs = torch.arange(len(nodes), device="cuda") // 500

    def loss():
        return global_mean_pool(model[1](model[0](nodes, edges), edges), graphs).square().mean()

    return training(torch, model, loss, torch.optim.Adam(model.parameters()))


def cupy():
    import cupy as cp
    from cupyx.scipy import ndimage, sparse

    image = cp.sin(cp.arange(1 << 20, dtype=cp.float32)).reshape(1024, 1024)

    def step():
        smooth = ndimage.gaussian_filter(image, 2)
        order, levels = cp.argsort(smooth.ravel()), (smooth * 100).astype(cp.int32)
        matrix = sparse.csr_matrix(cp.where(image > 0.9, image, 0))
        parts = [
            smooth.sum(0), smooth.max(), cp.cumsum(levels), cp.unique(levels), order[:100],
            cp.histogram(smooth, 32)[0], cp.abs(cp.fft.rfft2(smooth)).mean(1),
            cp.nonzero(levels > 3)[0], matrix.indices, cp.linalg.norm(smooth @ image),
        ]  # fmt: skip
        return cp.concatenate([it.ravel().astype(cp.float64) for it in parts]).get()

    return step


def numba():
    import numpy as np

    np.row_stack = np.vstack  # NumPy 2.5 lacks it, and numba-cuda still asks for it.
    from numba import cuda, float32

    @cuda.jit
    def diffuse(old, new):
        row, column = cuda.grid(2)
        if 0 < row < old.shape[0] - 1 and 0 < column < old.shape[1] - 1:
            around = old[row - 1, column] + old[row + 1, column] + old[row, column - 1]
            new[row, column] = 0.2 * (around + old[row, column + 1]) + 0.2 * old[row, column]

    @cuda.jit
    def sum_rows(grid, sums, counts):
        parts, lane, row = cuda.shared.array(128, float32), cuda.threadIdx.x, cuda.blockIdx.x
        parts[lane] = 0
        for column in range(lane, grid.shape[1], 128):
            parts[lane] += grid[row, column]
            cuda.atomic.add(counts, int(abs(grid[row, column]) * 15), 1)
        cuda.syncthreads()
        if lane == 0:
            for other in range(128):
                sums[row] += parts[other]

    start = np.sin(np.arange(500 * 700, dtype=np.float32)).reshape(500, 700)
    grids = [cuda.to_device(start), cuda.to_device(start)]
    sums, counts = cuda.to_device(np.zeros(500, np.float32)), cuda.to_device(np.zeros(16, np.int32))

    def step():
        for turn in range(10):
            diffuse[(32, 44), (16, 16)](grids[turn % 2], grids[1 - turn % 2])
        sum_rows[500, 128](grids[0], sums, counts)
        return np.concatenate([sums.copy_to_host(), counts.copy_to_host()])

    return step


def jax():
    import jax
    import jax.numpy as jnp

    keys = jax.random.split(jax.random.key(0), 4)
    shapes = [(1000, 128), (128, 512), (512, 1000)]
    weights = [0.05 * jax.random.normal(key, shape) for key, shape in zip(keys, shapes)]
    words = jax.random.randint(keys[3], (16, 65), 0, 1000)

    def loss(weights):
        hidden = jnp.cumsum(weights[0][words[:, :-1]], axis=1)
        scores = jax.nn.log_softmax(jax.nn.gelu(hidden @ weights[1]) @ weights[2])
        return -jnp.take_along_axis(scores, words[:, 1:, None], axis=2).mean()

    @jax.jit
    def update(weights):
        return [it - 0.1 * slope for it, slope in zip(weights, jax.grad(loss)(weights))]

    def step():
        weights[:] = update(weights)
        return jax.device_get(jnp.sort(weights[1].ravel()))

    return step


WORKLOADS = {
    "gpt2": gpt2,
    "gpt2_compiled": lambda: gpt2(is_compiled=True),
    "resnet": resnet,
    "small_resnet": small_resnet,
    "small_resnet_compiled": lambda: small_resnet(is_compiled=True),
    "data_loader": data_loader,
    "distributed": distributed,
    "llama": llama,
    "graph_network": graph_network,
    "cupy": cupy,
    "numba": numba,
    "jax": jax,
}


def kernel_times(step, steps=3):
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for _ in range(steps):
            step()
    return {it.key: it.device_time_total / steps for it in profiler.key_averages()}


def main():
    step = WORKLOADS[sys.argv[1]]()
    if not IS_TIMED:
        import numpy

        results = b"".join(numpy.asarray(step()).tobytes() for _ in range(3))
        print(hashlib.sha256(results).hexdigest())
        return
    step()
    print("started", flush=True)
    for line in sys.stdin:
        if line == "kernels\n":
            print(json.dumps(kernel_times(step)), flush=True)
            continue
        start = time.perf_counter()
        for _ in range(int(line)):
            step()
        print((time.perf_counter() - start) / int(line), flush=True)


if __name__ == "__main__":
    main()
