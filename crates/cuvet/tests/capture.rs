//! Graph capture. A program of its own, as a wait for the whole device would spoil any capture.

#[path = "library/rig.rs"]
mod rig;

use cuvet::{Error, Space, Stream};
use cuvet_driver::*;

#[test]
fn a_capture_keeps_what_it_uses() {
    for rig in rig::rigs() {
        let (driver, stream) = (rig.driver(), &rig.stream);
        let (pool, other) =
            (rig.device.pool("graphs").build().unwrap(), rig.device.stream().unwrap());
        let scratch = pool.allocate(4000, 0, stream).unwrap();
        let (address, raw) = (scratch.address(), CUstream(stream.raw() as usize));
        let (mut context, mut graph, mut runnable) =
            (CUcontext::NULL, CUgraph::NULL, CUgraphExec::NULL);
        // SAFETY: the stream is alive, and the block is live when the fill is captured.
        unsafe {
            assert_eq!(driver.cuDevicePrimaryCtxRetain(&mut context, 0), CUDA_SUCCESS);
            assert_eq!(driver.cuCtxSetCurrent(context), CUDA_SUCCESS);
            assert_eq!(
                driver.cuStreamBeginCapture_v2(raw, CU_STREAM_CAPTURE_MODE_GLOBAL),
                CUDA_SUCCESS
            );
            assert_eq!(driver.cuMemsetD32Async(address, 7, 1000, raw), CUDA_SUCCESS);
        }
        drop(scratch);
        assert_eq!(pool.buffer::<u8>(4000).uninit(stream).unwrap_err(), Error::Capturing);
        assert_eq!(stream.synchronize(), Err(Error::Capturing));
        let empty = rig.add.launch(1, 1).arg(0u64).arg(0u64).arg(0u32).arg(0u32).arg(0u32);
        // SAFETY: with a count of 0 the kernel touches nothing.
        assert_eq!(unsafe { empty.run(stream) }, Err(Error::Capturing));

        // Other streams go on as usual, and the driver calls that they need do not spoil the capture.
        pool.buffer::<u8>(5 << 20).zeroed(&other).unwrap();
        rig.device
            .pool("staging")
            .space(Space::Pinned)
            .build()
            .unwrap()
            .allocate(1, 0, &other)
            .unwrap();
        pool.trim(0).unwrap();

        // SAFETY: the pointers are to locals.
        unsafe {
            assert_eq!(driver.cuStreamEndCapture(raw, &mut graph), CUDA_SUCCESS);
            assert_eq!(driver.cuGraphInstantiateWithFlags(&mut runnable, graph, 0), CUDA_SUCCESS);
        }
        let later = pool.buffer(1000).filled(1u32, stream).unwrap();
        // SAFETY: the pool keeps the block that the graph fills.
        assert_eq!(unsafe { driver.cuGraphLaunch(runnable, raw) }, CUDA_SUCCESS);
        assert_eq!(later.to_vec(stream).unwrap(), [1; 1000]);
        assert_eq!(pool.stats().withheld_blocks, 1);

        // SAFETY: the graph has finished, and is not launched again.
        unsafe { pool.release_captured() };
        assert_eq!(pool.allocate(4000, 0, stream).unwrap().address(), address);

        the_default_stream_grows_beside_a_capture(&rig);
        blocks_from_a_capture_belong_to_its_graph(&rig, false);
        blocks_from_a_capture_belong_to_its_graph(&rig, true);
        buffers_are_ordered_against_a_graphs_launches(&rig);
        a_failed_capture_leaves_the_stream_usable(&rig);
        a_capture_that_runs_out_names_a_remedy_that_works(&rig);
    }
}

fn a_capture_that_runs_out_names_a_remedy_that_works(rig: &rig::Rig) {
    let pool = rig.device.pool("tight").limit(16 << 20).build().unwrap();
    let stream = rig.device.stream().unwrap();
    let allocate = || pool.buffer::<u8>(12 << 20).uninit(&stream).map(drop);
    // SAFETY: the graph is never launched.
    let capture = || unsafe { stream.capture(allocate) }.map(drop);
    allocate().unwrap();
    let message = capture().unwrap_err().to_string();
    assert!(message.ends_with("trim the pool before the capture begins"), "{message}");
    pool.trim(0).unwrap();
    assert_eq!(capture(), Ok(()));
}

/// With `is_raw`, the pool is only ever given the stream's handle.
fn blocks_from_a_capture_belong_to_its_graph(rig: &rig::Rig, is_raw: bool) {
    const BYTES: usize = 1 << 20;
    let (driver, stream) = (rig.driver(), &rig.device.stream().unwrap());
    let (pool, raw) =
        (rig.device.pool("captured").build().unwrap(), CUstream(stream.raw() as usize));
    let allocate = || {
        if is_raw {
            // SAFETY: the stream is alive, and `free` frees the block.
            unsafe { pool.allocate_on_raw(None, BYTES, 0, stream.raw()) }.unwrap()
        } else {
            pool.allocate(BYTES, 0, stream).unwrap()
        }
    };
    let free = |block| {
        if is_raw {
            // SAFETY: the stream is alive.
            unsafe { pool.free_on_raw(block, stream.raw()) }.unwrap();
        }
    };
    let (mut graph, mut runnable) = (CUgraph::NULL, CUgraphExec::NULL);
    let result = rig.device.allocator(Space::Pinned).buffer::<u32>(1).zeroed(stream).unwrap();
    stream.synchronize().unwrap();
    free(allocate());
    // SAFETY: each block is live when its use is captured, and the pointers are to locals.
    let (output, graphs_own) = unsafe {
        assert_eq!(
            driver.cuStreamBeginCapture_v2(raw, CU_STREAM_CAPTURE_MODE_GLOBAL),
            CUDA_SUCCESS
        );
        let (scratch, output) = (allocate(), allocate());
        let graphs_own = [scratch.address(), output.address()];
        assert_eq!(driver.cuMemsetD32Async(scratch.address(), 7, BYTES / 4, raw), CUDA_SUCCESS);
        assert_eq!(driver.cuMemcpyAsync(output.address(), scratch.address(), 4, raw), CUDA_SUCCESS);
        assert_eq!(driver.cuMemcpyAsync(result.address(), output.address(), 4, raw), CUDA_SUCCESS);
        free(scratch);
        let reused = allocate();
        assert_eq!(reused.address(), graphs_own[0]);
        free(reused);
        assert_eq!(driver.cuStreamEndCapture(raw, &mut graph), CUDA_SUCCESS);
        assert_eq!(driver.cuGraphInstantiateWithFlags(&mut runnable, graph, 0), CUDA_SUCCESS);
        (output, graphs_own)
    };
    free(output);

    pool.trim(0).unwrap();
    assert_eq!(pool.stats().reserved, 2 * BYTES as u64);
    let later = pool.buffer(BYTES / 2).filled(1u32, stream).unwrap();
    assert!(!graphs_own.contains(&later.address()));
    // SAFETY: the pool keeps the graph's memory.
    assert_eq!(unsafe { driver.cuGraphLaunch(runnable, raw) }, CUDA_SUCCESS);
    assert_eq!(later.to_vec(stream).unwrap(), [1; BYTES / 2]);
    assert_eq!(result.as_slice().unwrap(), [7]);

    drop(later);
    // SAFETY: the graph has finished, and is not launched again.
    unsafe { pool.release_captured() };
    pool.trim(0).unwrap();
    assert_eq!(pool.stats().reserved, 0);
}

/// Even when its allocations do not ask, the pool leaves it alone while a blocking stream captures.
fn the_default_stream_grows_beside_a_capture(rig: &rig::Rig) {
    let (driver, pool) = (rig.driver(), rig.device.pool("default").build().unwrap());
    let (mut blocking, mut graph) = (CUstream::NULL, CUgraph::NULL);
    // SAFETY: the default stream is always alive, and the graph uses no block.
    let default = unsafe { Stream::borrow_raw(&rig.device, std::ptr::null_mut()) }.unwrap();
    // SAFETY: as above, and the pointer is to a local.
    unsafe {
        default.assume_never_captured();
        assert_eq!(driver.cuStreamCreate(&mut blocking, 0), CUDA_SUCCESS);
        let mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
        assert_eq!(driver.cuStreamBeginCapture_v2(blocking, mode), CUDA_SUCCESS);
    }
    let hole = pool.allocate(4 << 20, 0, &default).unwrap();
    let _after_hole = pool.allocate(1, 0, &default).unwrap();
    drop(hole);
    pool.allocate(6 << 20, 0, &default).unwrap();
    assert_eq!((pool.stats().remapped, pool.trim(0)), (0, Ok(0)));
    // SAFETY: the stream is alive until here, and the pointer is to a local.
    unsafe {
        assert_eq!(driver.cuStreamEndCapture(blocking, &mut graph), CUDA_SUCCESS);
        assert_eq!(driver.cuStreamDestroy_v2(blocking), CUDA_SUCCESS);
    }
}

fn buffers_are_ordered_against_a_graphs_launches(rig: &rig::Rig) {
    const COUNT: usize = 1 << 18;
    let (stream, other) = (&rig.device.stream().unwrap(), &rig.device.stream().unwrap());
    let pool = rig.device.pool("typed").build().unwrap();
    let mut input = pool.buffer(COUNT).filled(1u32, other).unwrap();
    let body = || {
        let mut value = pool.buffer(COUNT).uninit(stream)?.copy_from(&input, stream)?;
        for _ in 0..8 {
            let mut sum = pool.buffer(COUNT).zeroed(stream)?;
            let launch = rig.add.launch_for(4).arg(&mut sum).arg(&value);
            // SAFETY: these are the kernel's parameters, and it stays within four elements.
            unsafe { launch.arg(2u32).arg(4u32).arg(0u32).run(stream) }?;
            value = sum;
        }
        Ok(value)
    };
    // SAFETY: only this thread has the stream, and the output is read after a launch.
    let (graph, output) = unsafe { stream.capture(body) }.unwrap();
    assert_eq!(pool.stats().reserved, 4 << 20, "the capture reuses its scratch buffers");
    for start in [1, 100, 200] {
        let bystander = pool.buffer(COUNT).filled(7u32, stream).unwrap();
        // SAFETY: the input, the output and the kernel are alive.
        unsafe { graph.launch() }.unwrap();
        input.fill(start / 100 * 100 + 100, other).unwrap();
        let mut seen = [0; 5];
        output.read(0, &mut seen, other).unwrap();
        assert_eq!(seen, [start + 16, start + 16, start + 16, start + 16, 0]);
        assert!(bystander.to_vec(stream).unwrap().iter().all(|&it| it == 7));
        // This write is still queued at the next launch.
        input.fill(start / 100 * 100 + 100, other).unwrap();
    }
    // SAFETY: nothing is captured.
    let elsewhere = unsafe { other.capture(|| input.fill(0, other)) };
    assert!(matches!(elsewhere, Err(Error::Unsupported { .. })));

    drop((graph, input, output));
    pool.trim(0).unwrap();
    assert_eq!(pool.stats().reserved, 0);
}

fn a_failed_capture_leaves_the_stream_usable(rig: &rig::Rig) {
    let (stream, pool) =
        (&rig.device.stream().unwrap(), rig.device.pool("failed").build().unwrap());
    let arrays = rig.device.arrays().build().unwrap();
    let (mut resident, unused) =
        (arrays.zeroed::<u32>("resident", 4).unwrap(), arrays.zeroed::<u32>("unused", 4).unwrap());
    resident.write(stream).unwrap();
    let body = || {
        assert_eq!(unused.read(stream).err(), Some(Error::Capturing));
        assert_eq!(resident.write(stream)?.address_on(stream).err(), Some(Error::Capturing));
        pool.buffer(2).copied(&[1u32, 2], stream)
    };
    // SAFETY: only this thread has the stream, and no graph is made.
    assert_eq!(unsafe { stream.capture(body) }.unwrap_err(), Error::Capturing);
    assert_eq!(pool.buffer(2).filled(3u32, stream).unwrap().to_vec(stream).unwrap(), [3, 3]);
    pool.trim(0).unwrap();
    assert_eq!(pool.stats().reserved, 0);
}
