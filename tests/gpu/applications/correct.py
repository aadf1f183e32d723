"""Correct programs. Each prints results that must not change under cuvet."""

import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"


def train(model, inputs, steps):
    import torch

    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (model(inputs) - 1).square().mean()
        loss.backward()
        optimizer.step()
        print(f"{loss.item():.5g}")


def resnet():
    import torch
    import torchvision

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    train(torchvision.models.resnet18().cuda(), torch.randn(8, 3, 96, 96, device="cuda"), 4)


def transformer(mode=None):
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True).cuda()
    train(torch.compile(layer, mode=mode), torch.randn(4, 50, 64, device="cuda"), 5)


def transformer_in_graphs():
    transformer("reduce-overhead")


def transformer_in_expandable_graphs():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    transformer("reduce-overhead")


def emptied_cache():
    """Segments go back to the driver, which may hand their addresses out again."""
    import torch

    halve = torch.compile(lambda values: values / 2, dynamic=True)
    for count in [100, 300_000, 6_000_000, 20_000_000] * 3:
        print(halve(torch.ones(count, device="cuda"))[-1].item())
        torch.cuda.empty_cache()


def profiler_and_nccl():
    import torch
    import torch.distributed as dist

    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    values = torch.arange(1000.0, device="cuda")
    with torch.profiler.profile() as profile:
        dist.all_reduce(values)
        print(values.sum().item())
    print(any(event.device_type.name == "CUDA" for event in profile.events()))
    dist.destroy_process_group()


def sharing():
    import torch

    tensor = torch.ones(100, device="cuda")
    torch.multiprocessing.spawn(double_from_child, (tensor,))
    print(tensor.sum().item())


def double_from_child(_, tensor):
    tensor *= 2
    tensor.cpu()


def cupy():
    from concurrent.futures import ThreadPoolExecutor

    import cupy as cp

    def work(size):
        values = cp.arange(size, dtype="float64") * 7 % 101
        grid = values[: size // 10 * 10].reshape(-1, 10)
        results = [values.cumsum()[-1], cp.sort(values)[5], values[values > 50].size]
        return [float(it) for it in [*results, (grid.T @ grid).max(), grid[::-2, 3:].sum()]]

    with ThreadPoolExecutor(2) as threads:
        print(work(1001), list(threads.map(work, [77, 5000, 100_003])))


def jax():
    import jax
    import jax.numpy as jnp

    def loss(weights, inputs):
        return jnp.sort(jax.nn.softmax(jnp.tanh(inputs @ weights)), axis=1)[:, -3:].sum()

    inputs, weights = jnp.sin(jnp.arange(3700.0)).reshape(100, 37), jnp.eye(37)
    step = jax.jit(jax.value_and_grad(loss))
    for _ in range(3):
        value, gradient = step(weights, inputs)
        weights -= 0.1 * gradient
        print(f"{value:.5g}")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
