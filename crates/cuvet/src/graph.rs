//! Capturing buffers' work into a graph.

use crate::Stream;
use crate::device::call;
use crate::error::{Error, Result};
use crate::pool::capture_id;
use cuvet_driver::*;

/// Work that was captured once and can be queued many times, from [`Stream::capture`].
///
/// While it lives, every other use of its buffers is ordered against its launches. Dropping it waits
/// for its stream, and gives the memory of the buffers that its capture made and dropped back to
/// their pools.
#[derive(Debug)]
pub struct Graph {
    stream: Stream,
    capture_id: u64,
    /// Null until the capture has succeeded.
    executable: CUgraphExec,
}

/// Ends the capture even if the body panics.
struct Recording<'a>(&'a Stream);

impl Recording<'_> {
    /// The caller owns the result. It is an error if the capture was spoilt.
    fn end(&self) -> Result<CUgraph> {
        let (stream, mut graph) = (self.0, CUgraph::NULL);
        // SAFETY: the stream is alive, and `graph` is writable.
        let outcome = unsafe {
            call!(stream.device().context(), cuStreamEndCapture(stream.handle(), &mut graph))
        };
        stream.state().set_recording(false);
        outcome.map(|()| graph)
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        if self.0.state().is_recording()
            && let Ok(graph) = self.end()
        {
            destroy(self.0, graph);
        }
    }
}

fn destroy(stream: &Stream, graph: CUgraph) {
    // SAFETY: the graph is ours, and is not used again.
    let destroy = |driver: &Driver| unsafe { driver.cuGraphDestroy(graph) };
    stream.device().context().release("cuGraphDestroy", destroy);
}

impl Stream {
    /// Records the work that `body` queues on this stream, and runs none of it.
    ///
    /// `body` may make, fill, copy and drop buffers, and launch kernels. What needs the host, such as
    /// a copy from a slice, returns [`Error::Capturing`]. So does any use of a migrating array.
    ///
    /// # Safety
    /// No other thread may use the stream meanwhile. What `body` writes must not be read outside the
    /// graph before a launch.
    pub unsafe fn capture<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<(Graph, T)> {
        let context = self.device().context();
        if self.is_capturing()? {
            return Err(Error::Capturing);
        }
        let mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is alive.
        unsafe { call!(context, cuStreamBeginCapture_v2(self.handle(), mode)) }?;
        self.state().set_recording(true);
        // It is declared first so that, after a failure, it is dropped once the capture has ended.
        let mut graph;
        let recording = Recording(self);
        let capture_id = capture_id(self.device(), self.handle())?;
        self.state().graphs.add();
        graph = Graph { stream: self.clone(), capture_id, executable: CUgraphExec::NULL };

        let value = body()?;
        let captured = recording.end()?;
        // SAFETY: the graph is alive, and `executable` is writable.
        let outcome = unsafe {
            call!(context, cuGraphInstantiateWithFlags(&mut graph.executable, captured, 0))
        };
        destroy(self, captured);
        outcome.map(|()| (graph, value))
    }
}

impl Graph {
    /// Queues the work on the stream that captured it, after earlier work on its buffers.
    ///
    /// # Safety
    /// Each buffer and kernel that it uses must be alive, unless the capture both made and dropped
    /// it. The host must hold no slice of one. The promises of each captured launch must still hold.
    pub unsafe fn launch(&self) -> Result<()> {
        let (stream, context) = (&self.stream, self.stream.device().context());
        stream.state().refuse_capture(context)?;
        stream.state().graphs.follow_other_uses(|epoch| stream.follow(epoch))?;
        // SAFETY: the graph and the stream are alive, and the caller vouches for the memory.
        unsafe { call!(context, cuGraphLaunch(self.executable, stream.handle())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let (device, state) = (self.stream.device(), self.stream.state());
        // A stream that is capturing again cannot be waited for, so the memory stays the graph's.
        if state.drain_to_release(device.context()) {
            state.graphs.remove();
            for pool in device.0.registry.pools() {
                pool.backend.release_capture(self.capture_id);
            }
        }
        if !self.executable.is_null() {
            // SAFETY: it is ours, and the driver lets a running graph finish.
            let destroy = |driver: &Driver| unsafe { driver.cuGraphExecDestroy(self.executable) };
            device.context().release("cuGraphExecDestroy", destroy);
        }
    }
}
