//! Hands an operation to the function for its kind.

use cuvet_driver::{CUDA_ERROR_NOT_READY, CUresult};

use super::{
    allocate, block, context, failure, free, graph, launch, module, order, pool, query, setup,
    tensor_map, texture, transfer,
};
use crate::agent::Agent;
use crate::invocation::Invocation;
use crate::operation::{Free, Operation, Setup};

pub fn perform(agent: &Agent, mut operation: Operation, call: &mut Invocation) -> CUresult {
    if let Operation::Transfer(transfer) = &mut operation {
        transfer::measure_in_bytes(agent.cuda, transfer);
    }
    let result = match agent.watch {
        Some(watch) => watch.around(&operation, call, &|call| route(agent, &operation, call)),
        None => route(agent, &operation, call),
    };
    let result = crate::assertion::native_result(result);
    // The runtime looks up calls that the driver may lack.
    let is_probe = matches!(operation, Operation::Setup(Setup::LookUp { .. }));
    if !result.is_ok() && result != CUDA_ERROR_NOT_READY && !is_probe {
        failure::record(agent.tracker, call, result);
    }
    result
}

fn route(agent: &Agent, operation: &Operation, call: &mut Invocation) -> CUresult {
    let Agent { tracker, contexts, kernels, .. } = *agent;
    match operation {
        Operation::Nothing(_) => call.forward(),
        Operation::Unfollowed(_) => setup::unfollowed(tracker, call),
        Operation::Setup(it) => setup::perform(agent, it, call),
        Operation::Runtime(it) => setup::note_runtime(agent, it),
        Operation::Context(it) => context::perform(agent, it, call),
        Operation::Module(it) => module::perform(kernels, contexts, it, call),
        Operation::Allocate(it) => allocate::perform(agent, *it, call),
        Operation::Free(Free::InStream { stream, .. }) if tracker.is_capturing(*stream) => {
            call.forward_then(|call| graph::note_captured(agent.graphs, *stream, call))
        }
        Operation::Free(it) => free::perform(tracker, contexts, *it, call),
        Operation::Share(it) => free::share(tracker, *it, call),
        Operation::Pool(it) => pool::perform(tracker, it, call),
        Operation::Block(it) => block::perform(tracker, contexts, it, call),
        Operation::Query(it) => query::perform(tracker, it, call),
        Operation::Texture(it) => texture::perform(tracker, contexts, it, call),
        Operation::TensorMap(it) => tensor_map::perform(tracker, it, call),
        Operation::Transfer(it) => transfer::perform(agent, it, call),
        Operation::Launch(it) => launch::perform(agent, it, call),
        Operation::OpaqueLaunch(_) => launch::opaque(agent, call),
        Operation::Order(it) => order::perform(kernels, contexts, *it, call),
        Operation::Graph(it) => graph::perform(agent.graphs, it, call),
    }
}
