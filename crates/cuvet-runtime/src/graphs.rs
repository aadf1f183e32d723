//! Stream capture, and making and launching graphs.

use std::ffi::c_void;

use cuvet_driver::*;

use crate::boundary::{Out, Stream};
use crate::c::*;
use crate::context::{current, validate};

entry_points! {
    fn cudaStreamBeginCapture(stream: Stream, mode: cudaStreamCaptureMode) {
        in_context!(cuStreamBeginCapture_v2(stream.handle(), mode))
    }

    fn cudaStreamBeginCaptureToGraph(
        stream: Stream, graph: CUgraph, after: *const CUgraphNode, edges: *const CUgraphEdgeData, count: usize,
        mode: cudaStreamCaptureMode,
    ) {
        in_context!(cuStreamBeginCaptureToGraph(stream.handle(), graph, after, edges, count, mode))
    }

    fn cudaGraphConditionalHandleCreate(
        out: Out<cudaGraphConditionalHandle>, graph: CUgraph, default: u32 = 0, flags: u32 = 0,
    ) {
        driver!(cuGraphConditionalHandleCreate(out.pointer()?, graph, current()?, default, flags))
    }

    fn cudaStreamEndCapture(stream: Stream, graph: *mut CUgraph) {
        in_context!(cuStreamEndCapture(stream.handle(), graph))
    }

    fn cudaStreamIsCapturing(stream: Stream, status: Out<cudaStreamCaptureStatus>) {
        in_context!(cuStreamIsCapturing(stream.handle(), status.pointer()?))
    }

    fn cudaGraphExecUpdate(exec: CUgraphExec, graph: CUgraph, outcome: Out<CUgraphExecUpdateResultInfo>) {
        in_context!(cuGraphExecUpdate_v2(exec, graph, outcome.pointer()?))
    }

    fn cudaGraphInstantiate(out: Out<CUgraphExec>, graph: CUgraph, flags: u64 = 0) {
        in_context!(cuGraphInstantiateWithFlags(out.pointer()?, graph, flags))
    }

    fn cudaGraphLaunch(executable: CUgraphExec, stream: Stream) {
        in_context!(cuGraphLaunch(executable, stream.handle()))
    }

    fn cudaGraphDestroy(graph: CUgraph) {
        in_context!(cuGraphDestroy(graph))
    }

    fn cudaGraphExecDestroy(executable: CUgraphExec) {
        in_context!(cuGraphExecDestroy(executable))
    }

    fn cudaGraphCreate(out: Out<CUgraph>, flags: u32) {
        in_context!(cuGraphCreate(out.pointer()?, flags))
    }

    fn cudaGraphClone(out: Out<CUgraph>, graph: CUgraph) {
        in_context!(cuGraphClone(out.pointer()?, graph))
    }

    fn cudaGraphUpload(executable: CUgraphExec, stream: Stream) {
        in_context!(cuGraphUpload(executable, stream.handle()))
    }

    fn cudaStreamGetCaptureInfo(
        stream: Stream, status: Out<cudaStreamCaptureStatus>, id: *mut u64 = 0, graph: *mut CUgraph = 0,
        nodes: *mut *const CUgraphNode = 0, edges: *mut *const CUgraphEdgeData = 0, count: *mut usize = 0,
    ) {
        in_context!(cuStreamGetCaptureInfo_v3(stream.handle(), status.pointer()?, id, graph, nodes, edges, count))
    }

    fn cudaStreamUpdateCaptureDependencies(
        stream: Stream, nodes: *mut CUgraphNode, edges: *const CUgraphEdgeData, count: usize, flags: u32 = 0,
    ) {
        in_context!(cuStreamUpdateCaptureDependencies_v2(stream.handle(), nodes, edges, count, flags))
    }

    fn cudaThreadExchangeStreamCaptureMode(mode: Out<cudaStreamCaptureMode>) {
        driver!(cuThreadExchangeStreamCaptureMode(mode.pointer()?))
    }

    fn cudaDeviceGetGraphMemAttribute(device: i32, attribute: cudaGraphMemAttributeType, value: *mut c_void) {
        in_context!(cuDeviceGetGraphMemAttribute(validate(device)?, attribute, value))
    }

    fn cudaDeviceGraphMemTrim(device: i32) {
        in_context!(cuDeviceGraphMemTrim(validate(device)?))
    }
}
