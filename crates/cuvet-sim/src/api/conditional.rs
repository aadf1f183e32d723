//! Conditional nodes and their handles.

use std::sync::Arc;

use cuvet_driver::*;

use crate::abi::Out;
use crate::call::Call;
use crate::failure::{Failure, Outcome, valid};
use crate::graph::Action;
use crate::machine::new_handle;
use crate::queue::{Condition, Conditional, Control};

const MAX_BODIES: u32 = 1 << 16;

pub fn create_handle(
    call: &mut Call,
    handle: Out<u64>,
    graph: CUgraph,
    context: CUcontext,
    default: u32,
    flags: u32,
) -> Outcome {
    call.graphs.nodes_of(graph)?;
    call.context(context)?;
    valid(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT)?;
    let new = new_handle() as u64;
    handle.set(new)?;
    let condition = Condition::new(Some(default).filter(|_| flags != 0));
    call.graphs.conditions.insert(new, Arc::new(condition));
    Ok(())
}

/// Makes the node's empty bodies, and tells the program where their handles are.
pub fn action(call: &mut Call, parameters: Out<CUDA_CONDITIONAL_NODE_PARAMS>) -> Outcome<Action> {
    let given = parameters.get()?;
    let control = match (given.type_, given.size) {
        (CU_GRAPH_COND_TYPE_IF, 1 | 2) => Control::If,
        (CU_GRAPH_COND_TYPE_WHILE, 1) => Control::While,
        (CU_GRAPH_COND_TYPE_SWITCH, 1..=MAX_BODIES) => Control::Switch,
        _ => {
            return Err(Failure::invalid("no conditional node has this type and number of bodies"));
        }
    };
    let condition = call.graphs.conditions.get(&given.handle).cloned();
    let condition =
        condition.ok_or_else(|| Failure::invalid("the conditional handle is unknown"))?;
    let bodies: Arc<[_]> = (0..given.size).map(|_| call.graphs.create()).collect();
    parameters
        .set(CUDA_CONDITIONAL_NODE_PARAMS { phGraph_out: bodies.as_ptr().cast_mut(), ..given })?;
    Ok(Action::Conditional(Conditional { condition, control, bodies }))
}
