//! Capturing a stream's work into a graph.

use cuvet_driver::*;

use super::edge;
use crate::abi::{In, Out};
use crate::call::Call;
use crate::failure::{Failure, Outcome, require, valid};

/// `CU_STREAM_SET_CAPTURE_DEPENDENCIES`. The other choice adds to them.
const REPLACE: u32 = 1;

pub fn begin_global(call: &mut Call, stream: CUstream) -> Outcome {
    begin(call, stream, CU_STREAM_CAPTURE_MODE_GLOBAL)
}

pub fn begin(call: &mut Call, stream: CUstream, mode: u32) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    valid(mode <= CU_STREAM_CAPTURE_MODE_RELAXED)?;
    call.begin_capture(stream, mode, None)
}

pub fn begin_in_graph(
    call: &mut Call,
    stream: CUstream,
    graph: CUgraph,
    after: In<CUgraphNode>,
    data: In<CUgraphEdgeData>,
    count: usize,
    mode: u32,
) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    let edges = edge::read(after, data, count)?;
    call.graphs.nodes_of(graph)?;
    valid(mode <= CU_STREAM_CAPTURE_MODE_RELAXED)?;
    for edge in &edges {
        valid(call.graphs.node(edge.from)?.graph == graph)?;
    }
    if call.captures.contains_key(&graph) {
        return Err(Failure::lacks("two captures into one graph at a time"));
    }
    call.begin_capture(stream, mode, Some((graph, edges)))
}

pub fn end(call: &mut Call, stream: CUstream, graph: Out<CUgraph>) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    graph.set_if_wanted(CUgraph::NULL);
    graph.set_if_wanted(call.end_capture(stream, !graph.is_null())?);
    Ok(())
}

pub fn status(call: &mut Call, stream: CUstream, status: Out<u32>) -> Outcome {
    id(call, stream, status, Out::NULL)
}

pub fn id(call: &mut Call, stream: CUstream, status: Out<u32>, id: Out<usize>) -> Outcome {
    info(call, stream, status, id, Out::NULL, Out::NULL, Out::NULL)
}

pub fn info(
    call: &mut Call,
    stream: CUstream,
    status: Out<u32>,
    id: Out<usize>,
    graph: Out<CUgraph>,
    nodes: Out<*const CUgraphNode>,
    count: Out<usize>,
) -> Outcome {
    info_with_edges(call, stream, status, id, graph, nodes, Out::NULL, count)
}

#[expect(clippy::too_many_arguments, reason = "the C signature")]
pub fn info_with_edges(
    call: &mut Call,
    stream: CUstream,
    status: Out<u32>,
    id: Out<usize>,
    graph: Out<CUgraph>,
    nodes: Out<*const CUgraphNode>,
    data: Out<*const CUgraphEdgeData>,
    count: Out<usize>,
) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    require(call.implied_captures(stream)?.is_empty(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?;
    let Some(frontier) = &mut call.queues.get(stream)?.capture else {
        return status.set(CU_STREAM_CAPTURE_STATUS_NONE);
    };
    if !nodes.is_null() {
        let is_whole = !data.is_null() || frontier.edges.iter().all(|edge| edge.is_plain());
        require(is_whole, CUDA_ERROR_LOSSY_QUERY)?;
        // Refilled in place, so that an earlier answer stays good while the edges are the same.
        frontier.listed.0.clear();
        frontier.listed.1.clear();
        frontier.listed.extend(frontier.edges.iter().map(|edge| (edge.from, edge.data())));
        nodes.set(frontier.listed.0.as_ptr())?;
        data.set_if_wanted(frontier.listed.1.as_ptr());
    }
    let captured = frontier.graph;
    id.set_if_wanted(captured.0);
    graph.set_if_wanted(captured);
    count.set_if_wanted(frontier.edges.len());
    let is_sound = call.captures.get(&captured).is_some_and(|capture| !capture.invalidated);
    status.set(if is_sound {
        CU_STREAM_CAPTURE_STATUS_ACTIVE
    } else {
        CU_STREAM_CAPTURE_STATUS_INVALIDATED
    })
}

pub fn update_dependencies(
    call: &mut Call,
    stream: CUstream,
    nodes: In<CUgraphNode>,
    data: In<CUgraphEdgeData>,
    count: usize,
    flags: u32,
) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    let edges = edge::read(nodes, data, count)?;
    let graph = call.captured_graph(stream)?.ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
    valid(flags <= REPLACE)?;
    for edge in &edges {
        valid(call.graphs.node(edge.from)?.graph == graph)?;
    }
    if let Some(frontier) = &mut call.queues.get(stream)?.capture {
        if flags == REPLACE {
            frontier.edges.clear();
        }
        frontier.extend(edges);
    }
    Ok(())
}

pub fn update_plain_dependencies(
    call: &mut Call,
    stream: CUstream,
    nodes: In<CUgraphNode>,
    count: usize,
    flags: u32,
) -> Outcome {
    update_dependencies(call, stream, nodes, In::NULL, count, flags)
}

pub fn exchange_mode(call: &mut Call, mode: Out<u32>) -> Outcome {
    let wanted = mode.get()?;
    valid(wanted <= CU_STREAM_CAPTURE_MODE_RELAXED)?;
    mode.set(std::mem::replace(&mut call.thread().capture_mode, wanted))
}
