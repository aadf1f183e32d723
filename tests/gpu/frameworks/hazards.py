"""Unwritten values and races between streams in PyTorch's own kernels and in NVIDIA's libraries.

A comment gives the severity and the kind of each finding. No other line may have one.
"""

import torch
from torch.nn import functional


def half_written(*shape, dtype=torch.float32):
    tensor = torch.empty(shape, dtype=dtype, device="cuda")
    tensor.view(-1)[: tensor.numel() // 2] = 1
    return tensor


def ones(*shape):
    return torch.ones(shape, device="cuda")


def unwritten_values():
    half_written(4096).exp()  # error uninitialized-read
    half_written(100) * 2  # error uninitialized-read
    half_written(1 << 22, dtype=torch.bfloat16).add_(1)  # error uninitialized-read
    half_written(64, 300).sum(1)  # error uninitialized-read
    half_written(64, 100).t() + ones(100, 64)  # error uninitialized-read
    half_written(16, 128).softmax(1)  # error uninitialized-read
    half_written(64).index_add_(0, torch.arange(64, device="cuda"), ones(64))  # error uninitialized-read
    half_written(64, 64) @ ones(64, 64)  # error uninitialized-read
    half_written(64, 64).addmm_(ones(64, 64), ones(64, 64))  # error uninitialized-read
    functional.conv2d(half_written(2, 8, 16, 16), ones(8, 8, 3, 3))  # error uninitialized-read
    torch.fft.fft(half_written(256, dtype=torch.complex64))  # error uninitialized-read
    last_missing = torch.empty(4096, device="cuda")
    last_missing[:-1] = 1
    last_missing.sin()  # error uninitialized-read
    columns = torch.empty(512, 512, device="cuda")
    columns[:, :500] = 1
    columns[:, :500].exp().sum()
    columns.exp()  # error uninitialized-read
    product = torch.empty(64, 64, device="cuda")
    torch.mm(ones(32, 64), ones(64, 64), out=product[:32])
    product[:32].exp()
    product.exp()  # error uninitialized-read
    half_written(4096).clone().exp()  # error uninitialized-read


def unwritten_values_that_are_not_used():
    half_written(4096)[:2048].exp()
    half_written(64, 64).t().contiguous()
    half_written(64, 64).addmm_(ones(64, 64), ones(64, 64), beta=0).exp()
    torch.where(torch.arange(4096, device="cuda") < 2048, half_written(4096), 0).exp()
    torch.empty(4096, device="cuda").normal_().exp()


def missing_waits(side):
    values, weights, pinned = ones(1 << 20), ones(256, 256), torch.ones(256).pin_memory()
    torch.cuda.synchronize()
    values.add_(1)
    with torch.cuda.stream(side):
        values * 2  # error stream-race
    torch.cuda.synchronize()
    product = weights @ weights
    with torch.cuda.stream(side):
        product.sum()  # error stream-race
    torch.cuda.synchronize()
    weights.mul_(2)
    with torch.cuda.stream(side):
        weights @ weights  # error stream-race
    torch.cuda.synchronize()
    torch._foreach_add_([values, weights], 1)
    with torch.cuda.stream(side):
        weights[7].exp()  # error stream-race
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        values.exp()
    del values
    torch.ones(1 << 20, device="cuda")  # error stream-race
    torch.cuda.synchronize()
    pinned.cuda(non_blocking=True)
    pinned[5] = 3  # error stream-race
    torch.cuda.synchronize()


def streams_that_share_no_bytes(side):
    matrix, weights = ones(256, 256), ones(256, 256)
    side.wait_stream(torch.cuda.current_stream())
    matrix[:, ::2].add_(weights[:, ::2])
    with torch.cuda.stream(side):
        matrix[:, 1::2].add_(weights[:, ::2])
    torch.cuda.synchronize()
    torch.mm(weights, weights[:, :128], out=matrix[:, :128])
    with torch.cuda.stream(side):
        torch.mm(weights, weights[:, :128], out=matrix[:, 128:])
    torch.cuda.current_stream().wait_stream(side)
    matrix.sum().item()


def graph_with_random_numbers():
    values, graph = ones(256), torch.cuda.CUDAGraph()
    functional.dropout(values)
    with torch.cuda.graph(graph):
        functional.dropout(values)
    graph.replay()
    torch.cuda.synchronize()


unwritten_values()
unwritten_values_that_are_not_used()
missing_waits(torch.cuda.Stream())
streams_that_share_no_bytes(torch.cuda.Stream())
graph_with_random_numbers()
