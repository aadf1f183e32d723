//! Events.

use std::time::Instant;

use cuvet_driver::*;

use crate::abi::Out;
use crate::call::Call;
use crate::failure::{Outcome, require, valid};
use crate::graph::Action;
use crate::machine::new_handle;
use crate::queue::{Event, Mark, Record, Work};

/// The flag of a record or a wait that becomes a node of the captured graph.
const EXTERNAL: u32 = 1;

pub fn find(call: &Call, event: CUevent) -> Outcome<&Event> {
    let event = call.events.get(&event).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
    call.check_health(event.context)?;
    Ok(event)
}

pub fn create(call: &mut Call, event: Out<CUevent>, flags: u32) -> Outcome {
    let context = call.current()?;
    valid(flags < 2 * CU_EVENT_INTERPROCESS)?;
    valid(flags & CU_EVENT_INTERPROCESS == 0 || flags & CU_EVENT_DISABLE_TIMING != 0)?;
    let handle = CUevent(new_handle());
    event.set(handle)?;
    call.events.insert(handle, Event { context, flags, record: Record::Never });
    Ok(())
}

pub fn destroy(call: &mut Call, event: CUevent) -> Outcome {
    find(call, event)?;
    call.events.remove(&event);
    Ok(())
}

pub fn record(call: &mut Call, event: CUevent, stream: CUstream) -> Outcome {
    record_with_flags(call, event, stream, 0)
}

pub fn record_with_flags(call: &mut Call, event: CUevent, stream: CUstream, flags: u32) -> Outcome {
    let (stream, context) = call.stream(stream)?;
    require(find(call, event)?.context == context, CUDA_ERROR_INVALID_HANDLE)?;
    valid(flags <= EXTERNAL)?;
    if !call.is_capturing(stream)? {
        require(flags == 0, CUDA_ERROR_ILLEGAL_STATE)?;
        call.record_event(event, stream)?;
        // Another process cannot run this one's queues. With no record left pending, it need not wait.
        if find(call, event)?.flags & CU_EVENT_INTERPROCESS != 0 {
            let mark = mark_of(call, event)?;
            call.wait(mark.as_slice());
        }
        return Ok(());
    }
    if flags == EXTERNAL {
        return call.capture_action(stream, Action::Record(event));
    }
    let record = call.queues.get(stream)?.capture.clone().map_or(Record::Never, Record::Captured);
    call.events.entry(event).and_modify(|event| event.record = record);
    Ok(())
}

pub fn wait(call: &mut Call, stream: CUstream, event: CUevent, flags: u32) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    let record = find(call, event)?.record.clone();
    valid(flags <= EXTERNAL)?;
    match (record, call.is_capturing(stream)?) {
        (_, true) if flags == EXTERNAL => call.capture_action(stream, Action::Wait(event)),
        (Record::Never, _) => Ok(()),
        (Record::Captured(frontier), _) => call.join_capture(stream, frontier),
        (Record::Queued(mark, _), false) => {
            call.enqueue(stream, Work::Nothing, Some(mark)).map(drop)
        }
        (Record::Queued(..), true) => {
            let graph = call.queues.get(stream)?.capture.as_ref().map(|frontier| frontier.graph);
            Err(call.invalidate(graph.unwrap_or_default(), CUDA_ERROR_STREAM_CAPTURE_ISOLATION))
        }
    }
}

/// What the host has to wait for, if anything.
fn mark_of(call: &mut Call, event: CUevent) -> Outcome<Option<Mark>> {
    match find(call, event)?.record.clone() {
        Record::Never => Ok(None),
        Record::Queued(mark, _) => Ok(Some(mark)),
        Record::Captured(frontier) => {
            valid(call.captures.contains_key(&frontier.graph))?;
            Err(call.invalidate(frontier.graph, CUDA_ERROR_CAPTURED_EVENT))
        }
    }
}

pub fn query(call: &mut Call, event: CUevent) -> Outcome {
    let context = find(call, event)?.context;
    let mark = mark_of(call, event)?;
    call.forbid_unsafe_call()?;
    let has_happened = call.poll(mark.as_slice());
    call.check_health(context)?;
    require(has_happened, CUDA_ERROR_NOT_READY)
}

pub fn synchronize(call: &mut Call, event: CUevent) -> Outcome {
    let context = find(call, event)?.context;
    let mark = mark_of(call, event)?;
    call.forbid_unsafe_call()?;
    call.wait(mark.as_slice());
    call.check_health(context)
}

pub fn elapsed(call: &mut Call, milliseconds: Out<f32>, start: CUevent, end: CUevent) -> Outcome {
    let timed = |event| match find(call, event)? {
        Event { flags, record: Record::Queued(mark, stamp), .. }
            if flags & CU_EVENT_DISABLE_TIMING == 0 =>
        {
            Outcome::Ok((*mark, stamp.clone()))
        }
        _ => Err(CUDA_ERROR_INVALID_HANDLE.into()),
    };
    let (start, end) = (timed(start)?, timed(end)?);
    // On a GPU, waiting for the later event is in practice enough, even across streams.
    if call.poll(&[end.0]) {
        call.wait(&[start.0]);
    }
    let (Some(start), Some(end)) = (start.1.get(), end.1.get()) else {
        return Err(CUDA_ERROR_NOT_READY.into());
    };
    let between = |from: &Instant, to: &Instant| to.saturating_duration_since(*from).as_secs_f32();
    milliseconds.set(1e3 * (between(start, end) - between(end, start)))
}
