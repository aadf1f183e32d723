//! The way from an exported function to its operation, and back.

use cuvet_driver::{CUDA_ERROR_NOT_INITIALIZED, CUresult};

use super::start::start;
use super::threads;
use crate::agent::{Agent, outermost};
use crate::host::thread::note_call;
use crate::invocation::frame::Frame;
use crate::invocation::{Arguments, Callee, Export, Interest, Invocation};
use crate::operation::{Operation, Unfollowed};
use crate::perform::perform;

pub type Decoder = fn(&mut Arguments) -> Operation;

pub struct Table {
    pub exports: &'static [Export],
    /// One for each export's row.
    pub decoders: &'static [Decoder],
    pub spare_stub: fn(usize) -> usize,
}

/// `number` is the export's, and `frame` has its arguments.
#[inline]
pub fn dispatch(table: &'static Table, number: usize, frame: &Frame) -> CUresult {
    let agent = Agent::get_or_start(|| start(table.exports, table.spare_stub));
    let Some((agent, callee)) = agent.and_then(|it| Some((it, it.callees.get(number)?))) else {
        return CUDA_ERROR_NOT_INITIALIZED;
    };
    match (table.exports.get(number / 2), callee.address) {
        // SAFETY: it is the driver's function of that name, and no question has over four arguments.
        (Some(Export { interest: Interest::None, .. }), Some(address)) => unsafe {
            frame.ask(address)
        },
        _ => run(agent, callee, table.decoders.get(number / 2).copied(), frame),
    }
}

#[inline(never)]
fn run(agent: &Agent, callee: &Callee, decoder: Option<Decoder>, frame: &Frame) -> CUresult {
    let call = &mut Invocation::new(agent.tracker, callee, frame);
    let result = outermost(|| {
        threads::note_thread();
        note_call(callee.name);
        // SAFETY: the decoder is that of this call's row, and the operation ends with this closure.
        let mut arguments = unsafe { Arguments::new(&frame.words, callee.default_stream) };
        let operation = decoder.map_or(Unfollowed.into(), |decode| decode(&mut arguments));
        if matches!(operation, Operation::Allocate(_) | Operation::Module(_)) {
            crate::library::rebind();
        }
        perform(agent, operation, call)
    });
    // The call came from inside the agent, or the agent failed before it had forwarded it.
    result.or(call.forwarded).unwrap_or_else(|| {
        call.restore();
        call.forward()
    })
}
