//! What the pool does, and avoids doing, in particular situations.

use super::model::Model;
use super::{Engine, Failure, Held, PAGE};
use crate::error::Shortage;
use std::sync::atomic::AtomicBool;

type Pool = Engine<Model<AtomicBool>>;

fn pool(limit_pages: u64) -> Pool {
    Engine::new(Model::new(true, PAGE, 1000 * PAGE), limit_pages * PAGE)
}

fn busy(pool: &Pool, pages: u64, stream: usize) -> Held {
    let mut held = pool.take(pages * PAGE, 0, stream).unwrap();
    pool.use_on(&mut held, stream);
    held
}

#[test]
fn a_stream_reuses_its_own_busy_memory_with_no_driver_call() {
    let pool = pool(1000);
    pool.give(busy(&pool, 8, 0));
    let calls = pool.backend.machine().calls;
    for pages in 1..=8 {
        pool.give(busy(&pool, pages, 0));
    }
    assert_eq!(pool.backend.machine().calls, calls);
}

#[test]
fn scattered_idle_pages_are_remapped_without_waiting() {
    let pool = pool(1000);
    let blocks: Vec<_> = (0..20).map(|_| busy(&pool, 2, 0)).collect();
    blocks.into_iter().step_by(2).for_each(|held| _ = pool.give(held));
    busy(&pool, 20, 0);
    assert_eq!(pool.stats().peak_reserved, 40 * PAGE);
    assert_eq!(pool.stats().remapped, 20 * PAGE);
    assert_eq!(pool.backend.machine().waits, 0);
}

#[test]
fn another_streams_memory_is_taken_once_that_stream_is_idle() {
    let pool = pool(1000);
    pool.give(busy(&pool, 10, 0));
    busy(&pool, 10, 1);
    assert_eq!(pool.stats().reserved, 20 * PAGE);
    pool.backend.machine().advance(0, u64::MAX);
    busy(&pool, 10, 2);
    assert_eq!((pool.stats().reserved, pool.stats().remapped), (20 * PAGE, 0));
    assert_eq!(pool.backend.machine().waits, 0);
}

#[test]
fn a_block_used_elsewhere_comes_back_when_its_event_passes() {
    let pool = pool(1000);
    let mut shared = busy(&pool, 10, 0);
    pool.use_on(&mut shared, 1);
    let start = shared.raw.start;
    pool.give(shared);
    let mut second = busy(&pool, 10, 0);
    assert_ne!(second.raw.start, start);
    // The other stream never becomes idle.
    pool.use_on(&mut second, 1);
    pool.backend.machine().advance(1, 1);
    assert_eq!(busy(&pool, 10, 0).raw.start, start);
    pool.give(second);
}

#[test]
fn at_the_limit_the_pool_waits_rather_than_fails() {
    let pool = pool(10);
    pool.give(busy(&pool, 10, 0));
    busy(&pool, 10, 1);
    assert!(pool.backend.machine().waits > 0);
    assert!(matches!(pool.take(1, 0, 0), Err(Failure::Short(Shortage::Limit))));
}

#[test]
fn a_large_alignment_costs_addresses_and_not_memory() {
    let pool = pool(2);
    pool.take(1, 0, 0).unwrap();
    pool.take(1, 256 * PAGE, 0).unwrap();
}

/// Leaves `stream` with no memory, and with a long history of replacing its blocks.
fn make_steady(pool: &Pool, stream: usize) {
    (0..1000).for_each(|_| _ = pool.give(pool.take(1, 0, stream).unwrap()));
    pool.trim(0).unwrap();
}

#[test]
fn a_steady_stream_takes_from_one_that_has_emptied_and_leaves_others_their_headroom() {
    for (idle_pages, grown) in [(30, 20), (60, 0)] {
        let pool = pool(1000);
        make_steady(&pool, 1);
        let _kept = pool.take((100 - idle_pages) * PAGE, 0, 0).unwrap();
        pool.give(pool.take(idle_pages * PAGE, 0, 0).unwrap());
        (0..10).for_each(|_| _ = pool.take(2 * PAGE, 0, 1).unwrap());
        assert_eq!(pool.stats().reserved, (100 + grown) * PAGE);
    }
}

#[test]
fn a_loop_stops_remapping_and_holds_little_more() {
    let pool = pool(1000);
    // Each round leaves scattered holes, and then wants them in one piece.
    let round = || {
        let small: Vec<_> = (0..20).map(|_| pool.take(2 * PAGE, 0, 0).unwrap()).collect();
        let (gone, kept): (Vec<_>, Vec<_>) =
            small.into_iter().enumerate().partition(|(index, _)| index % 4 == 0);
        gone.into_iter().for_each(|(_, held)| _ = pool.give(held));
        pool.give(pool.take(10 * PAGE, 0, 0).unwrap());
        kept.into_iter().for_each(|(_, held)| _ = pool.give(held));
        pool.stats().remapped
    };
    let remapped: Vec<_> = (0..40).map(|_| round()).collect();
    assert!(remapped[1] > remapped[0] && remapped[39] == remapped[20], "{remapped:?}");
    assert!(pool.stats().peak_reserved <= 50 * PAGE);
}

#[test]
fn a_hole_is_borrowed_only_when_its_stream_has_finished_with_it() {
    let pool = pool(1);
    let _kept = pool.take(256, 0, 0).unwrap();
    let mut scratch = pool.take(PAGE - 256, 0, 0).unwrap();
    pool.use_on(&mut scratch, 0);
    pool.give(scratch);
    let request = super::Request::new(PAGE - 256, 0, 0);
    let mut held = Held { raw: pool.borrow_hole(&request).unwrap().unwrap(), others: vec![1] };
    pool.backend.machine().allocated(&held.span(), 1);
    assert!(pool.borrow_hole(&request).unwrap().is_none());
    pool.use_on(&mut held, 1);
    pool.give(held);
    pool.take(PAGE - 256, 0, 0).unwrap();
}
