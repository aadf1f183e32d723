//! Pools on streams that they know only by handle.

use crate::rig::MIB;
use crate::spy::{RECORD, Record, observe};
use cuvet::{Device, Pool, Result, Stream};
use std::collections::VecDeque;
use std::ffi::c_void;

fn count(record: &Record, name: &str) -> usize {
    record.calls.iter().filter(|(call, _)| *call == name).count()
}

/// Keeps 200 blocks live, and replaces the oldest so many times. Returns those that are left.
fn churn(pool: &Pool, raw: *mut c_void, steps: usize) -> Result<VecDeque<cuvet::Block>> {
    let mut blocks = VecDeque::new();
    for index in 0..200 + steps {
        // SAFETY: the stream is alive, and no work uses the blocks.
        unsafe {
            if index >= 200 {
                pool.free_on_raw(blocks.pop_front().unwrap(), raw)?;
            }
            blocks.push_back(pool.allocate_on_raw(None, 50_000 + index % 7 * 256, 0, raw)?);
        }
    }
    Ok(blocks)
}

fn calls_of(program: impl FnOnce(Device) -> Result<()> + Send) -> Record {
    let (outcome, record) = observe(false, None, program);
    assert_eq!(outcome, Ok(()));
    record
}

#[test]
fn a_busy_raw_stream_is_asked_two_questions_in_a_call_and_records_no_event() {
    let calls = |steps| {
        calls_of(move |device| {
            let (pool, stream) = (device.pool("raw").build()?, device.stream()?);
            churn(&pool, stream.raw(), steps).map(drop)
        })
    };
    let (short, long) = (calls(2000), calls(3000));
    assert_eq!(long.calls.len() - short.calls.len(), 4 * 1000);
    assert_eq!(count(&long, "cuEventRecord"), count(&short, "cuEventRecord"));
}

#[test]
fn the_default_stream_is_asked_nothing() {
    calls_of(|device| {
        // SAFETY: the default stream is always alive.
        let stream = unsafe { Stream::borrow_raw(&device, std::ptr::null_mut()) }?;
        let (pool, calls) =
            (device.pool("legacy").build()?, || RECORD.with_borrow(|it| it.calls.len()));
        drop(pool.allocate(MIB, 0, &stream)?);
        let before = calls();
        pool.allocate(1000, 0, &stream)?.free_on(&stream);
        drop(pool.buffer::<f32>(1000).uninit(&stream)?);
        assert_eq!(calls(), before);
        Ok(())
    });
}

#[test]
fn streams_that_come_and_go_leave_their_memory_to_others_with_no_wait() {
    let record = calls_of(|device| {
        let pool = device.pool("tasks").build()?;
        // More than a device can have at once.
        for _ in 0..5000 {
            let stream = device.stream()?;
            // SAFETY: the stream is alive, and no work uses the block.
            unsafe {
                pool.free_on_raw(
                    pool.allocate_on_raw(None, 3 * MIB, 0, stream.raw())?,
                    stream.raw(),
                )?
            };
        }
        assert_eq!(pool.stats().peak_reserved, 4 * MIB as u64);
        Ok(())
    });
    assert_eq!(count(&record, "cuCtxSynchronize"), 0);
    crate::assert_balanced(&record);
}

#[test]
fn a_stream_that_goes_with_unfenced_frees_is_waited_for_only_at_the_limit() {
    calls_of(|device| {
        let pool = device.pool("stranded").limit(28 << 20).build()?;
        let (gone, other) = (device.stream()?, device.stream()?);
        drop(churn(&pool, gone.raw(), 2000)?);
        drop(gone);
        let waits = || RECORD.with_borrow(|record| count(record, "cuCtxSynchronize"));
        let held = pool.stats().reserved;
        let _first = pool.allocate(10 * MIB, 0, &other)?;
        assert_eq!((pool.stats().reserved, waits()), (held + 10 * MIB as u64, 0));
        let _second = pool.allocate(10 * MIB, 0, &other)?;
        assert_eq!(waits(), 1);
        Ok(())
    });
}

#[test]
fn busy_streams_that_free_a_large_block_and_go_leave_their_memory_to_others_with_no_wait() {
    let record = calls_of(|device| {
        let (pool, lasting) = (device.pool("phases").build()?, device.stream()?);
        for _ in 0..8 {
            let stream = device.stream()?;
            let raw = stream.raw();
            // SAFETY: the stream is alive, and no work uses the blocks.
            unsafe {
                let allocate = |size| pool.allocate_on_raw(None, size, 0, raw);
                let churn =
                    |steps| (0..steps).try_for_each(|_| pool.free_on_raw(allocate(256)?, raw));
                let (result, scratch) = (allocate(40 * MIB)?, allocate(20 * MIB)?);
                churn(1100)?;
                pool.free_on_raw(scratch, raw)?;
                churn(10)?;
                drop(stream);
                result.free_on(&lasting);
            }
        }
        assert!(pool.stats().peak_reserved <= 64 * MIB as u64, "{:?}", pool.stats());
        Ok(())
    });
    assert_eq!(count(&record, "cuCtxSynchronize"), 0);
}

#[test]
fn streams_that_each_leave_a_small_block_share_pages_at_the_limit() {
    calls_of(|device| {
        let (pool, lasting) = (device.pool("results").limit(8 << 20).build()?, device.stream()?);
        let mut results = Vec::new();
        for _ in 0..300 {
            let stream = device.stream()?;
            // SAFETY: the stream is alive, and no work uses the block.
            results.push(unsafe { pool.allocate_on_raw(None, 4096, 0, stream.raw()) }?);
        }
        results.sort_by_key(cuvet::Block::address);
        assert!(results.windows(2).all(|pair| pair[0].address() + 4096 <= pair[1].address()));
        results.into_iter().for_each(|block| block.free_on(&lasting));
        assert_eq!(pool.trim(0)?, 8 << 20);
        Ok(())
    });
}
