//! A launch: its twin runs in the kernel's place, or the launch is captured or refused.

use cuvet_driver::*;
use cuvet_ledger::event::Event;

use crate::agent::Agent;
use crate::context::Context;
use crate::graph::{Captured, captured_node};
use crate::invocation::Invocation;
use crate::kernel::{Arguments, Kernel, Kernels, Request, Shape};
use crate::operation::Launch;
use crate::runtime::refusal::{self, Attempt};

pub fn perform(agent: &Agent, launch: &Launch, call: &mut Invocation) -> CUresult {
    let (stream, handle) = (call.stream(launch.stream), launch.function.get().0);
    let shape = Shape { grid: launch.grid, block: launch.block, shared_bytes: launch.shared_bytes };
    let result = if agent.tracker.is_capturing(stream) {
        call.forward_then(|call| note_captured(agent, launch, stream, call))
    } else {
        checked(agent, launch, shape, stream, call).unwrap_or_else(|| opaque(agent, call))
    };
    if !result.is_ok() {
        let attempt = Some(Attempt { handle, shape });
        refusal::report(
            agent.kernels,
            call.described(),
            attempt,
            result.0 as u32,
            result.to_string(),
        );
    }
    result
}

/// Forwards a launch of which nothing is known.
pub fn opaque(agent: &Agent, call: &mut Invocation) -> CUresult {
    call.forward_then(|call| {
        agent.tracker.send(Event::OpaqueLaunch { call: call.described() });
        if let Some(watch) = agent.watch {
            watch.note_unseen();
        }
    })
}

fn gather<'a>(kernel: &Kernel, launch: &Launch, bytes: &'a mut Arguments) -> Option<&'a [u8]> {
    let (parameters, extra) = launch.lists();
    // SAFETY: these are the launch's own arguments, and the layout is its kernel's.
    unsafe { kernel.gather(parameters, extra, bytes) }
}

/// `None`, with the call not made, if the kernel or its arguments are unknown.
fn checked(
    agent: &Agent,
    launch: &Launch,
    shape: Shape,
    stream: CUstream,
    call: &mut Invocation,
) -> Option<CUresult> {
    let (kernels, handle) = (agent.kernels, launch.function.get().0);
    let context = agent.contexts.enter_stream(stream)?;
    if context.is_pushed() && kernels.is_foreign(&context, handle) {
        return None;
    }
    let cell = kernels.kernel(&context, handle, || call.described())?;
    let (kernel, mut bytes) = (cell.get()?, Arguments::new());
    let request = Request {
        kernels,
        context: &context,
        kernel,
        arguments: gather(kernel, launch, &mut bytes)?,
        shape,
        stream,
        is_alone: true,
        is_replayed: false,
        settled: &[],
        marks: None,
    };
    call.frameworks_kernel = kernel.is_frameworks.then_some(kernel.id);
    let described = call.described();
    let mut submit = |twin: Option<(CUfunction, &[_])>| {
        call.restore();
        if let Some((twin, arguments)) = twin {
            call.replace(launch.function, twin.0 as u64);
            call.replace(launch.parameters, arguments.as_ptr() as u64);
            if let Some(extra) = launch.extra {
                call.replace(extra, 0);
            }
        }
        call.forward()
    };
    Some(match agent.watch {
        Some(watch) => watch.launch(&request, &described, |it| it.start(&described, &mut submit)),
        None => request.start(&described, submit).result,
    })
}

fn note_captured(agent: &Agent, launch: &Launch, stream: CUstream, call: &mut Invocation) {
    let Some(node) = captured_node(agent.cuda, stream) else { return };
    let context = agent.contexts.enter_stream(stream).map(|entered| entered.clone());
    let blocks = context.as_ref().and_then(|context| blocks_given(agent.kernels, context, launch));
    agent.graphs.reader.note_kernel(node, call.described(), context, blocks);
}

/// A kernel is not prepared during a capture, which loading its twin could break. So this is known
/// only for one that has been launched before.
fn blocks_given(kernels: &Kernels, context: &Context, launch: &Launch) -> Option<Captured> {
    let cell = kernels.known(context, launch.function.get().0)?;
    let kernel = cell.get()?;
    Captured::new(kernels.tracker, kernel, gather(kernel, launch, &mut Arguments::new())?.to_vec())
}
