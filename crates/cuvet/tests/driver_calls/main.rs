//! Which driver calls the library makes, and what it does when they fail.
//!
//! A program of its own: `locate` on another thread could be the last to hold a watched device.

mod raw_streams;
#[path = "../library/rig.rs"]
mod rig;
mod spy;

use cuvet::{Advice, Device, Location, Result, Space};
use rig::{MIB, Rig};
use spy::{FAILURES, RECORD, Record, observe};

/// The calls that take something from the driver, with the call that gives it back.
const PAIRS: [(&[&str], &str); 10] = [
    (&["cuDevicePrimaryCtxRetain"], "cuDevicePrimaryCtxRelease_v2"),
    (&["cuCtxPushCurrent_v2"], "cuCtxPopCurrent_v2"),
    (&["cuModuleLoadDataEx"], "cuModuleUnload"),
    (&["cuMemAlloc_v2", "cuMemAllocManaged"], "cuMemFree_v2"),
    (&["cuMemHostAlloc"], "cuMemFreeHost"),
    (&["cuMemAddressReserve"], "cuMemAddressFree"),
    (&["cuMemCreate"], "cuMemRelease"),
    (&["cuMemMap"], "cuMemUnmap"),
    (&["cuStreamCreate"], "cuStreamDestroy_v2"),
    (&["cuEventCreate"], "cuEventDestroy_v2"),
];

/// Everything taken must have been offered back. If that very call is refused, no more can be done.
fn assert_balanced(record: &Record) {
    let failed = record.failure.and_then(|(index, _)| record.calls.get(index)).map(|call| call.0);
    for (takers, giver) in PAIRS {
        let taken =
            record.calls.iter().filter(|(name, done)| *done && takers.contains(name)).count();
        let given = record.calls.iter().filter(|(name, done)| *done && *name == giver).count();
        let stuck =
            failed == Some(giver) || (failed, giver) == (Some("cuMemUnmap"), "cuMemAddressFree");
        assert!(
            taken == given || stuck && taken == given + 1,
            "{giver} after {failed:?}, {:?}",
            record.failure
        );
    }
}

fn tour(device: Device) -> Result<()> {
    let rig = Rig::on(device.clone(), false)?;
    let (stream, other) = (&rig.stream, device.stream()?);
    let pool = device.pool("tour").limit(8 << 20).build()?;
    let pinned = device.pool("staging").space(Space::Pinned).build()?;
    let hole = pool.allocate(2 * MIB, 0, stream)?;
    let mut sum = pool.buffer::<u32>(4).zeroed(stream)?;
    drop(hole);
    let _remapped = pool.allocate(5 * MIB, 0, stream)?;
    for allocator in
        [device.allocator(Space::Shared), device.allocator(Space::Device), pinned.allocator()]
    {
        let input = allocator.buffer(4).filled(0x0102u32, stream)?;
        input.prefetch(Location::Device, stream)?;
        input.advise(Advice::ReadMostly)?;
        rig.add(&mut sum, &input, 1, &other)?;
    }
    assert_eq!(sum.to_vec(&other)?, [0x0103; 4]);
    pool.allocate(100, 0, &other)?.free_on(stream);
    pool.trim(0).map(drop)
}

#[test]
fn with_each_call_failing_in_turn_nothing_leaks_and_nothing_panics() {
    let (outcome, clean) = observe(false, None, tour);
    assert_eq!(outcome, Ok(()));
    assert_balanced(&clean);
    let mut reported = 0;
    for index in 0..clean.calls.len() {
        // Only calls that allocate have a separate path for running out of memory.
        let allocates = clean.calls[index].0.starts_with("cuMem");
        for failure in &FAILURES[..1 + usize::from(allocates)] {
            let (outcome, record) = observe(false, Some((index, *failure)), tour);
            assert_balanced(&record);
            reported += usize::from(outcome.is_err());
        }
    }
    assert!(reported > clean.calls.len() / 3);
}

#[test]
fn a_warm_pool_makes_no_driver_call() {
    let program = |device: Device, shared: bool| {
        let (pool, stream) = (device.pool("warm").build()?, device.stream()?);
        if shared {
            stream.raw();
            // SAFETY: nothing here captures a graph.
            unsafe { stream.assume_never_captured() };
            stream.raw();
        }
        drop(pool.allocate(16 * MIB, 0, &stream)?);
        let calls = || RECORD.with_borrow(|record| record.calls.len());
        let (before, mut blocks) = (calls(), std::collections::VecDeque::new());
        for index in 0..10_000 {
            blocks.push_back(pool.allocate(index * 7919 % 100_000, 0, &stream)?);
            blocks.truncate(100);
            blocks.swap_remove_front(index % 150);
            drop(pool.buffer::<f32>(index).uninit(&stream)?);
        }
        assert_eq!(calls(), before);
        Ok(())
    };
    for shared in [false, true] {
        assert_eq!(observe(false, None, |device| program(device, shared)).0, Ok(()));
    }
}

#[test]
fn only_a_pinned_pool_is_filled_page_by_page() {
    for (space, expected) in [(Space::Pinned, 3), (Space::Device, 1)] {
        let (outcome, record) = observe(false, None, |device| {
            let pool = device.pool("wide").space(space).build()?;
            pool.buffer(5 * MIB).filled(1u8, &device.stream()?).map(drop)
        });
        let memsets = record.calls.iter().filter(|(name, _)| name.starts_with("cuMemset"));
        assert_eq!((outcome, memsets.count()), (Ok(()), expected));
    }
}

#[test]
fn the_checker_is_told_of_each_block_and_blocks_do_not_touch() {
    let mut addresses = [0; 2];
    let (outcome, record) = observe(true, None, |device| {
        let (pool, stream) = (device.pool("grid").build()?, device.stream()?);
        let first = pool.buffer::<u32>(64).name("left").uninit(&stream)?;
        let second = pool.allocate(10, 0, &stream)?;
        addresses = [first.address(), second.address()];
        Ok(())
    });
    let [first, second] = addresses;
    assert_eq!(outcome, Ok(()));
    assert!(second > first + 256);
    let expected = [
        "range".to_owned(),
        format!(r#"block {first:#x} 256 Some("grid") Some("left")"#),
        format!(r#"block {second:#x} 10 Some("grid") None"#),
        format!("release {second:#x}"),
        format!("release {first:#x}"),
    ];
    assert_eq!(record.announcements, expected);
}

#[test]
fn the_checker_is_told_which_bytes_of_a_copy_are_stale() {
    let (outcome, record) = observe(true, None, |device| {
        let (arrays, stream) = (device.arrays().build()?, device.stream()?);
        let mut array = arrays.copied("field", &[1u32; 100], &stream)?;
        array.write_range(10..20, &stream)?;
        array.write_range(10..20, &stream)?;
        array.read_range(15..30, cuvet::Cpu(&stream)).map(drop)
    });
    let mut told = record.announcements;
    told.retain(|it| it.starts_with("stale") || it.starts_with("current"));
    let before_the_frees =
        ["current 0..400", "current 40..80", "stale 40..80 on host", "current 60..120"];
    assert_eq!(outcome, Ok(()));
    assert_eq!(told, [&before_the_frees[..], &["current 0..400"; 2]].concat());
}
