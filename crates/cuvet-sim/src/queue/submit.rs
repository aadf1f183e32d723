//! Putting work into streams.

use std::time::Instant;

use cuvet_driver::*;

use super::{Mark, Record, Signal, Stamp, Stream, StreamKind, Task, Work};
use crate::call::{Call, thread_id};
use crate::failure::{Outcome, require};

impl Call {
    /// The stream that a handle stands for, and its context, if that can still work.
    pub fn stream(&mut self, handle: CUstream) -> Outcome<(CUstream, CUcontext)> {
        if handle > CU_STREAM_PER_THREAD {
            let &mut Stream { context, green, .. } = self.queues.get(handle)?;
            let exists = green.is_null() || self.greens.contains_key(&green);
            require(exists, CUDA_ERROR_CONTEXT_IS_DESTROYED)?;
            self.check_health(context)?;
            return Ok((handle, context));
        }
        let context = self.current()?;
        let is_legacy = handle == CU_STREAM_LEGACY || (handle.is_null() && !self.per_thread);
        if let Some(green) = self.greens.get(&self.bound_green()) {
            require(is_legacy, CUDA_ERROR_INVALID_HANDLE)?;
            return Ok((green.default_stream, context));
        }
        if is_legacy {
            return Ok((self.context(context)?.legacy_stream, context));
        }
        if let Some(own) = self.context(context)?.thread_streams.get(&thread_id()) {
            return Ok((*own, context));
        }
        let own = self.queues.add(Stream::new(context, StreamKind::Blocking, 0));
        self.context(context)?.thread_streams.insert(thread_id(), own);
        Ok((own, context))
    }

    /// Queues work, or adds it to the graph that the stream captures, which gives no mark.
    pub fn submit(&mut self, stream: CUstream, work: Work) -> Outcome<Option<Mark>> {
        if self.is_capturing(stream)? {
            self.capture(stream, work)?;
            return Ok(None);
        }
        self.enqueue(stream, work, None).map(Some)
    }

    pub fn enqueue(&mut self, handle: CUstream, work: Work, after: Option<Mark>) -> Outcome<Mark> {
        if let Work::Signals(operations) = &work {
            let mut end = self.enqueue(handle, Work::Nothing, after)?;
            for operation in operations.iter() {
                if let Some(signal) = Signal::of(operation)? {
                    end = self.enqueue(handle, Work::Signal(signal), None)?;
                }
            }
            return Ok(end);
        }
        let mut marks = self.queues.predecessors(handle);
        marks.extend(after.filter(|mark| !self.queues.has_passed(*mark)));
        let is_kernel = work.may_run_kernels();
        let stream = self.queues.get(handle)?;
        if marks.is_empty() && work.is_instant() {
            if let Work::Stamp(stamp) = &work {
                stamp.get_or_init(Instant::now);
            }
            return Ok(Mark { stream: handle, count: stream.submitted });
        }
        stream.waiting.push_back(Task { after: marks, work });
        stream.submitted += 1;
        let mark = Mark { stream: handle, count: stream.submitted };
        self.queues.busy.insert(handle);
        self.queues.unfinished += 1;
        if is_kernel {
            self.queues.unawaited_launches.insert(handle, mark);
            self.guard_managed_memory();
        }
        self.keep_work_moving();
        Ok(mark)
    }

    pub fn record_event(&mut self, event: CUevent, stream: CUstream) -> Outcome {
        let stamp = Stamp::default();
        let mark = self.enqueue(stream, Work::Stamp(stamp.clone()), None)?;
        if let Some(event) = self.events.get_mut(&event) {
            event.record = Record::Queued(mark, stamp);
        }
        Ok(())
    }
}
