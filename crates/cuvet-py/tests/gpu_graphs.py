"""Graph capture on the pool. It needs PyTorch, CuPy and a GPU: `pytest gpu_graphs.py`."""

import gc

import cupy
import pytest
import torch
from torch._inductor.cudagraph_trees import get_manager

import cuvet.cupy
import cuvet.torch

cuvet.torch.use_pool(peers=False)
cuvet.cupy.use_pool(peers=False)
COUNT = 4 << 20
BYTES = 4 * COUNT


def reserved() -> int:
    gc.collect()
    torch.cuda.empty_cache()
    return cuvet.torch.pool().statistics().reserved


def test_a_graph_keeps_its_memory_until_it_is_deleted() -> None:
    source = torch.ones(COUNT, device="cuda")
    before, graph = reserved(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = source
        for _ in range(20):
            total = total + source
    assert BYTES < reserved() - before <= 3 * BYTES
    others = [torch.full((COUNT,), 7.0, device="cuda") for _ in range(4)]
    source.fill_(2)
    graph.replay()
    assert (total == 42).all() and all((other == 7).all() for other in others)
    del graph, total, others
    assert reserved() == before


def test_graphs_with_one_private_pool_share_their_scratch_memory() -> None:
    source, shared = torch.ones(COUNT, device="cuda"), torch.cuda.graph_pool_handle()
    graphs, results, sizes = [torch.cuda.CUDAGraph() for _ in range(5)], [], []
    for factor, graph in enumerate(graphs):
        with torch.cuda.graph(graph, pool=shared):
            results.append((source * factor + 1).max())
        sizes.append(reserved())
    assert sizes[-1] - sizes[0] < BYTES
    for graph in graphs:
        graph.replay()
    assert [result.item() for result in results] == [1, 2, 3, 4, 5]


def test_a_block_that_a_side_stream_uses_is_not_reused_in_the_capture() -> None:
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        first = torch.full((COUNT,), 1.0, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(10_000_000)
            copy = first.clone()
        first.record_stream(side)
        del first
        torch.full((COUNT,), 2.0, device="cuda")
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    assert (copy == 1).all()


def test_captured_decoding_gives_the_same_words() -> None:
    torch.manual_seed(0)
    table = torch.nn.Embedding(500, 64).cuda()
    layer = torch.nn.TransformerEncoderLayer(64, 4, batch_first=True).cuda().eval()
    start = torch.randint(500, (2, 16), device="cuda")
    words = start.clone()

    @torch.no_grad()
    def step() -> None:
        word = (layer(table(words))[:, -1] @ table.weight.T).argmin(-1, keepdim=True)
        words.copy_(torch.cat([words[:, 1:], word], 1))

    for _ in range(12):
        step()
    expected, graph = words.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    words.copy_(start)
    for _ in range(12):
        graph.replay()
    assert torch.equal(words, expected)


@pytest.mark.parametrize("keeps_both", [True, False])
def test_a_branch_is_recorded_after_a_replay_without_spoiling_its_results(keeps_both: bool) -> None:
    torch.compiler.reset()

    def graphed(function):
        return torch.compile(function, backend="cudagraphs")

    first = graphed(lambda x: (x + 1, x + 2))
    left, right = graphed(lambda x: (x * 2) * 3), graphed(lambda x: (x * 5 - 1) * 2)
    source = torch.ones(COUNT, device="cuda")
    for branch, expected in [(left, 12)] * 4 + [(right, 18)] * 4 + [(left, 12)]:
        torch.compiler.cudagraph_mark_step_begin()
        with torch.no_grad():
            two, three = first(source)
            if not keeps_both:
                del three
            assert (branch(two) == expected).all() and (two == 2).all()
        assert not keeps_both or (three == 3).all()
    assert get_manager(0).debug_checkpointing_counter > 0


def test_cupy_captures_kernels_that_allocate() -> None:
    with cupy.cuda.Stream(non_blocking=True) as stream:
        source = cupy.ones(COUNT, cupy.float32)
        total = source + source
        stream.begin_capture()
        for _ in range(20):
            total = total + source
        graph = stream.end_capture()
        assert cuvet.cupy.pool().statistics().reserved <= 5 * BYTES
        others = [cupy.full(COUNT, 7, cupy.float32) for _ in range(4)]
        source.fill(2)
        graph.launch()
        assert (total == 42).all() and all((other == 7).all() for other in others)
        stream.synchronize()
        del graph, total, others, source
    cuvet.cupy.pool().release_captured()
    cuvet.cupy.pool().trim()
    assert cuvet.cupy.pool().statistics().reserved == 0
