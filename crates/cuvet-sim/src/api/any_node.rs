//! The calls that take a node of any type, as a `CUgraphNodeParams`.

use std::mem::offset_of;

use cuvet_driver::*;

use super::node::{self, KernelParameters, Parameters};
use super::{conditional, edge, event, graph, graph_memory};
use crate::abi::{In, Out};
use crate::call::Call;
use crate::failure::{Failure, Outcome, valid};
use crate::graph::Action;
use crate::queue::Work;

/// The member of the union that has this type.
fn member<T: Copy>(parameters: Out<CUgraphNodeParams>) -> Out<T> {
    parameters.field(offset_of!(CUgraphNodeParams, reserved1))
}

/// The action of a node that holds neither memory nor a graph.
fn plain_action(call: &mut Call, parameters: Out<CUgraphNodeParams>) -> Outcome<Action> {
    fn of<P: Parameters>(call: &mut Call, parameters: Out<CUgraphNodeParams>) -> Outcome<Action> {
        member::<P>(parameters).get()?.action(call)
    }
    let own_event = |call| {
        let handle = member(parameters).get()?;
        event::find(call, handle).map(|_| handle)
    };
    match parameters.get()?.type_ {
        CU_GRAPH_NODE_TYPE_KERNEL => of::<KernelParameters>(call, parameters),
        CU_GRAPH_NODE_TYPE_MEMCPY => {
            member::<CUDA_MEMCPY_NODE_PARAMS>(parameters).get()?.copyParams.action(call)
        }
        CU_GRAPH_NODE_TYPE_MEMSET => of::<CUDA_MEMSET_NODE_PARAMS>(call, parameters),
        CU_GRAPH_NODE_TYPE_HOST => of::<CUDA_HOST_NODE_PARAMS>(call, parameters),
        CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => of::<CUDA_BATCH_MEM_OP_NODE_PARAMS>(call, parameters),
        CU_GRAPH_NODE_TYPE_EMPTY => Ok(Action::Work(Work::Nothing)),
        CU_GRAPH_NODE_TYPE_EVENT_RECORD => own_event(call).map(Action::Record),
        CU_GRAPH_NODE_TYPE_WAIT_EVENT => own_event(call).map(Action::Wait),
        CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL | CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
            Err(Failure::lacks("external semaphores"))
        }
        _ => Err(Failure::invalid("the call does not take this type of node")),
    }
}

pub fn add(
    call: &mut Call,
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    data: In<CUgraphEdgeData>,
    count: usize,
    parameters: Out<CUgraphNodeParams>,
) -> Outcome {
    node.check()?;
    let edges = edge::read(after, data, count)?;
    let action = match parameters.get()?.type_ {
        CU_GRAPH_NODE_TYPE_MEM_ALLOC => graph_memory::allocation(call, member(parameters))?,
        CU_GRAPH_NODE_TYPE_MEM_FREE => graph_memory::free(call, graph, member(parameters).get()?)?,
        CU_GRAPH_NODE_TYPE_CONDITIONAL => conditional::action(call, member(parameters))?,
        CU_GRAPH_NODE_TYPE_GRAPH => {
            let [child, ownership] = member::<[usize; 2]>(parameters).get()?;
            if ownership as u32 != 0 {
                return Err(Failure::lacks("child graphs that are moved into their parent"));
            }
            valid(CUgraph(child) != graph)?;
            call.graphs.forbid_memory_nodes(CUgraph(child))?;
            Action::Child(call.graphs.duplicate(CUgraph(child))?)
        }
        _ => plain_action(call, parameters)?,
    };
    node.set(call.graphs.add(graph, &edges, action)?)
}

pub fn add_after_nodes(
    call: &mut Call,
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    parameters: Out<CUgraphNodeParams>,
) -> Outcome {
    add(call, node, graph, after, In::NULL, count, parameters)
}

pub fn set(call: &mut Call, node: CUgraphNode, parameters: Out<CUgraphNodeParams>) -> Outcome {
    let action = plain_action(call, parameters)?;
    node::replace(call, node, action)
}

pub fn set_in_executable(
    call: &mut Call,
    executable: CUgraphExec,
    node: CUgraphNode,
    parameters: Out<CUgraphNodeParams>,
) -> Outcome {
    if parameters.get()?.type_ == CU_GRAPH_NODE_TYPE_GRAPH {
        return graph::update_child(call, executable, node, member(parameters).get()?);
    }
    let node = graph::node_in(call, executable, node)?;
    set(call, node, parameters)
}
