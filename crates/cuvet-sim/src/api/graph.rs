//! The shape of graphs, and their launches.

use cuvet_driver::*;

use super::edge::list;
use crate::abi::Out;
use crate::call::Call;
use crate::failure::{Failure, Outcome, require, valid};
use crate::graph::{Action, Executable};
use crate::machine::{Machine, new_handle};
use crate::queue::{Record, Work};
use crate::random::Random;

pub fn create(call: &mut Call, graph: Out<CUgraph>, flags: u32) -> Outcome {
    valid(flags == 0 && !graph.is_null())?;
    graph.set(call.graphs.create())
}

pub fn destroy(call: &mut Call, graph: CUgraph) -> Outcome {
    call.graphs.nodes_of(graph)?;
    require(!call.captures.contains_key(&graph), CUDA_ERROR_ILLEGAL_STATE)?;
    valid(!call.graphs.is_child(graph))?;
    call.graphs.destroy(graph);
    call.memory.release_graph_allocations();
    Ok(())
}

pub fn clone(call: &mut Call, clone: Out<CUgraph>, original: CUgraph) -> Outcome {
    clone.check()?;
    call.graphs.forbid_memory_nodes(original)?;
    clone.set(call.graphs.duplicate(original)?)
}

pub fn find_in_clone(
    call: &mut Call,
    node: Out<CUgraphNode>,
    original: CUgraphNode,
    clone: CUgraph,
) -> Outcome {
    node.set(call.graphs.find_in_clone(clone, original).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

pub fn nodes(
    call: &mut Call,
    graph: CUgraph,
    nodes: Out<CUgraphNode>,
    count: Out<usize>,
) -> Outcome {
    list(nodes, count, call.graphs.nodes_of(graph)?.to_vec())
}

pub fn roots(
    call: &mut Call,
    graph: CUgraph,
    nodes: Out<CUgraphNode>,
    count: Out<usize>,
) -> Outcome {
    let is_root = |node: &CUgraphNode| call.graphs.node(*node).is_ok_and(|it| it.after.is_empty());
    list(nodes, count, call.graphs.nodes_of(graph)?.iter().copied().filter(is_root).collect())
}

pub fn executable(call: &mut Call, handle: CUgraphExec) -> Outcome<&mut Executable> {
    Ok(call.graphs.executables.get_mut(&handle).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

/// The log that follows these arguments stays empty.
pub fn instantiate_with_log(
    call: &mut Call,
    executable: Out<CUgraphExec>,
    graph: CUgraph,
) -> Outcome {
    instantiate(call, executable, graph, 0)
}

pub fn instantiate(
    call: &mut Call,
    executable: Out<CUgraphExec>,
    source: CUgraph,
    flags: u64,
) -> Outcome {
    call.current()?;
    executable.check()?;
    if call.graphs.executables.values().any(|other| other.source == source) {
        call.graphs.forbid_memory_nodes(source)?;
    }
    let frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH != 0;
    let graph = call.graphs.duplicate(source)?;
    call.graphs.linearise(graph, &mut Random(0)).inspect_err(|_| call.graphs.destroy(graph))?;
    let (handle, copies) = (CUgraphExec(new_handle()), call.graphs.copies_in(graph));
    call.graphs
        .executables
        .insert(handle, Executable { graph, source, copies, frees_on_launch, last_launch: None });
    executable.set(handle)
}

pub fn instantiate_with_parameters(
    call: &mut Call,
    executable: Out<CUgraphExec>,
    graph: CUgraph,
    parameters: Out<CUDA_GRAPH_INSTANTIATE_PARAMS>,
) -> Outcome {
    let given = parameters.get()?;
    let outcome = instantiate(call, executable, graph, given.flags);
    let (result_out, node) = (outcome.is_err().into(), CUgraphNode::NULL);
    parameters.set(CUDA_GRAPH_INSTANTIATE_PARAMS { result_out, hErrNode_out: node, ..given })?;
    outcome
}

pub fn destroy_executable(call: &mut Call, handle: CUgraphExec) -> Outcome {
    let executable = call.graphs.executables.remove(&handle).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    call.graphs.destroy(executable.graph);
    call.memory.release_graph_allocations();
    Ok(())
}

fn try_update(call: &mut Call, handle: CUgraphExec, graph: CUgraph) -> Outcome<(u32, CUgraphNode)> {
    let old = executable(call, handle)?.graph;
    copy_actions(call, old, graph)
}

/// The executable graph's own copy of one of its source's nodes.
pub fn node_in(call: &mut Call, handle: CUgraphExec, node: CUgraphNode) -> Outcome<CUgraphNode> {
    Ok(*executable(call, handle)?.copies.get(&node).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

pub fn update_child(
    call: &mut Call,
    handle: CUgraphExec,
    node: CUgraphNode,
    graph: CUgraph,
) -> Outcome {
    let node = node_in(call, handle, node)?;
    let Action::Child(old) = call.graphs.node(node)?.action else { return valid(false) };
    valid(copy_actions(call, old, graph)?.0 == CU_GRAPH_EXEC_UPDATE_SUCCESS)
}

pub fn set_enabled(call: &mut Call, handle: CUgraphExec, node: CUgraphNode, is_on: u32) -> Outcome {
    let node = node_in(call, handle, node)?;
    let node = call.graphs.node_mut(node)?;
    valid(node.action.node_type() <= CU_GRAPH_NODE_TYPE_MEMSET)?;
    node.is_enabled = is_on != 0;
    Ok(())
}

fn copy_actions(call: &mut Call, old: CUgraph, graph: CUgraph) -> Outcome<(u32, CUgraphNode)> {
    call.graphs.nodes_of(graph)?;
    match call.graphs.pair_nodes(old, graph) {
        Ok(pairs) => {
            for (node, action) in pairs {
                call.graphs.node_mut(node)?.action = action;
            }
            Ok((CU_GRAPH_EXEC_UPDATE_SUCCESS, CUgraphNode::NULL))
        }
        Err(refusal) => Ok(refusal),
    }
}

pub fn update(
    call: &mut Call,
    handle: CUgraphExec,
    graph: CUgraph,
    info: Out<CUgraphExecUpdateResultInfo>,
) -> Outcome {
    info.check()?;
    let (result, node) = try_update(call, handle, graph)?;
    info.set(CUgraphExecUpdateResultInfo { result, errorNode: node, ..Default::default() })?;
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
}

pub fn update_with_node(
    call: &mut Call,
    handle: CUgraphExec,
    graph: CUgraph,
    at: Out<CUgraphNode>,
    outcome: Out<u32>,
) -> Outcome {
    let (result, node) = try_update(call, handle, graph)?;
    at.set_if_wanted(node);
    outcome.set_if_wanted(result);
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
}

pub fn upload(call: &mut Call, handle: CUgraphExec, stream: CUstream) -> Outcome {
    call.stream(stream)?;
    executable(call, handle).map(drop)
}

pub fn launch(call: &mut Call, handle: CUgraphExec, stream: CUstream) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    let &mut Executable { graph, last_launch, frees_on_launch, .. } = executable(call, handle)?;
    call.forbid_capture(stream)?;
    let machine: &mut Machine = call;
    let actions = machine.graphs.linearise(graph, &mut machine.queues.random)?;
    let is_unfreed = |action: &Action| matches!(action, Action::Allocate(it) if it.is_live());
    if !frees_on_launch && actions.iter().any(is_unfreed) {
        return Err(Failure::invalid(
            "an allocation of the graph's last launch has not been freed",
        ));
    }
    call.enqueue(stream, Work::Nothing, last_launch)?;
    for action in &actions {
        if let Action::Work(work) = action {
            for condition in work.conditions() {
                call.enqueue(stream, Work::Reset(condition), None)?;
            }
        }
    }
    for action in actions {
        match action {
            Action::Work(work) => drop(call.enqueue(stream, work, None)?),
            Action::Record(event) => call.record_event(event, stream)?,
            Action::Wait(event) => {
                if let Record::Queued(mark, _) = super::event::find(call, event)?.record {
                    call.enqueue(stream, Work::Nothing, Some(mark))?;
                }
            }
            Action::Allocate(allocation) => allocation.set_live(true),
            Action::Free(allocation) => {
                allocation.set_live(false);
                call.enqueue(stream, Work::Free(Some(allocation.storage.clone())), None)?;
            }
            Action::Child(_) | Action::Conditional(_) => {
                unreachable!("inner graphs have become work")
            }
        }
    }
    let end = call.enqueue(stream, Work::Nothing, None)?;
    executable(call, handle)?.last_launch = Some(end);
    Ok(())
}
