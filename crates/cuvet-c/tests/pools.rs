//! Allocation by address, on the paths that the checker turns off and so `behaviour.cu` never takes.

use cuvet::{Select, Space};
use cuvet_c::{Allocator, Device, Error, GraphPools, RawStream};

const MIB: usize = 1 << 20;

fn open() -> (Device, Allocator) {
    let device = Device::open(Select::Simulated, 0).unwrap();
    let pool = Allocator::pooled(&device, "test", Space::Device, None, false).unwrap();
    (device, pool)
}

fn reserved_after_trim(pool: &Allocator) -> u64 {
    pool.pool().unwrap().trim(0).unwrap();
    pool.pool().unwrap().stats().reserved
}

#[test]
fn a_block_is_freed_once_on_any_stream() {
    let (device, pool) = open();
    let owner = device.library().stream().unwrap();
    // SAFETY: `owner` outlives every call.
    let foreign = unsafe { RawStream::new(owner.raw() as usize) };
    let streams = [RawStream::DEFAULT, device.create_stream().unwrap(), foreign];
    for home in streams {
        // After this one, the stream has memory for its fast path.
        let first = pool.allocate(1, 0, None, Some(home)).unwrap();
        for other in streams.map(Some).into_iter().chain([None]) {
            let block = pool.allocate(1000, 0, None, Some(home)).unwrap();
            assert_eq!(cuvet::locate(block + 1).unwrap().size, 1000);
            pool.free(block, other).unwrap();
            assert!(matches!(pool.free(block, Some(home)), Err(Error::NotLive { .. })));
        }
        let block = pool.allocate(1000, 0, None, Some(home)).unwrap();
        assert!(pool.holds(block) && !pool.holds(block + 256));
        [block, first].into_iter().for_each(|it| pool.free(it, Some(home)).unwrap());
    }
    assert_eq!(reserved_after_trim(&pool), 0);
}

#[test]
fn many_blocks_on_a_busy_foreign_stream_are_each_found_again() {
    let (device, pool) = open();
    let owner = device.library().stream().unwrap();
    // SAFETY: `owner` outlives every call.
    let stream = Some(unsafe { RawStream::new(owner.raw() as usize) });
    for count in [3000, 20_000] {
        let blocks: Vec<u64> =
            (0..count).map(|_| pool.allocate(1, 0, None, stream).unwrap()).collect();
        blocks.iter().for_each(|&block| pool.free(block, stream).unwrap());
        assert!(blocks.iter().all(|&block| !pool.holds(block)));
    }
    assert_eq!(reserved_after_trim(&pool), 0);
}

#[test]
fn a_block_of_a_destroyed_stream_is_freed_on_its_successor() {
    let (device, pool) = open();
    let mut survivor = None;
    for _ in 0..3 {
        let owner = device.library().stream().unwrap();
        // SAFETY: `owner` outlives every call that names it.
        let stream = Some(unsafe { RawStream::new(owner.raw() as usize) });
        let allocate = || pool.allocate(1, 0, None, stream).unwrap();
        survivor.into_iter().for_each(|block| pool.free(block, stream).unwrap());
        (0..1100).for_each(|_| pool.free(allocate(), stream).unwrap());
        survivor = Some(allocate());
    }
    pool.free(survivor.unwrap(), None).unwrap();
    assert_eq!(reserved_after_trim(&pool), 0);
}

#[test]
fn dropping_an_allocator_frees_its_live_blocks() {
    let (_device, pool) = open();
    let library_pool = pool.pool().unwrap().clone();
    (0..3).for_each(|_| _ = pool.allocate(8, 0, None, Some(RawStream::DEFAULT)).unwrap());
    drop(pool);
    assert_eq!(library_pool.stats().live_blocks, 0);
}

#[test]
fn each_of_many_streams_is_known_until_its_release() {
    let (device, pool) = open();
    let block = pool.allocate(8, 0, None, Some(RawStream::DEFAULT)).unwrap();
    let owners: Vec<_> = (0..600).map(|_| device.library().stream().unwrap()).collect();
    // SAFETY: the owners outlive the adoptions, and no other thread uses the streams.
    unsafe {
        let streams: Vec<_> = owners.iter().map(|it| RawStream::new(it.raw() as usize)).collect();
        streams.iter().for_each(|&stream| device.adopt(stream).unwrap());
        streams.iter().step_by(2).for_each(|&stream| device.release(stream).unwrap());
        for (index, &stream) in streams.iter().enumerate() {
            device.adopt(stream).unwrap();
            device.release(stream).unwrap();
            assert!(pool.record_use(block, stream).is_err(), "stream {index} is still known");
        }
    }
}

#[test]
fn a_private_pool_is_shared_by_its_graphs_and_by_nothing_else() {
    let (device, pool) = open();
    let (pools, stream, id) = (GraphPools::new(pool), device.create_stream().unwrap(), (0, 1));
    let in_pool = |size| {
        pools.begin(id, Box::new(move |it| it == stream)).unwrap();
        let blocks = [stream, RawStream::DEFAULT].map(|on| pools.allocate(size, on).unwrap());
        pools.end(id).unwrap();
        pools.free(blocks[1], RawStream::DEFAULT).unwrap();
        blocks[0]
    };
    let scratch = in_pool(4 * MIB);
    pools.free(scratch, stream).unwrap();
    let outside = pools.allocate(4 * MIB, stream).unwrap();
    assert_ne!(outside, scratch);
    pools.free(outside, stream).unwrap();
    let result = in_pool(MIB);
    assert_eq!(result, scratch);

    pools.release(id);
    assert!(!pools.release_unused().unwrap());
    assert_eq!(reserved_after_trim(pools.ordinary()), 4 * MIB as u64);
    pools.release(id);
    assert!(pools.release_unused().unwrap());
    assert_eq!(reserved_after_trim(pools.ordinary()), 2 * MIB as u64);
    pools.free(result, stream).unwrap();
    assert_eq!(reserved_after_trim(pools.ordinary()), 0);
}

#[test]
fn a_restored_checkpoint_keeps_its_blocks_from_later_graphs() {
    let (device, pool) = open();
    let (pools, stream, id) = (GraphPools::new(pool), device.create_stream().unwrap(), (0, 1));
    pools.begin(id, Box::new(|_| true)).unwrap();
    let blocks = [1000, MIB, 3 * MIB, 50_000].map(|size| pools.allocate(size, stream).unwrap());
    pools.free(blocks[1], stream).unwrap();
    let checkpoint = pools.checkpoint(id);
    [0, 2].into_iter().for_each(|index| pools.free(blocks[index], stream).unwrap());

    let stray = pools.allocate(8, stream).unwrap();
    assert!(matches!(pools.restore(id, &checkpoint), Err(Error::InUse(_))));
    pools.free(stray, stream).unwrap();
    assert_eq!(pools.restore(id, &checkpoint).unwrap(), [blocks[0], blocks[2]]);
    assert_eq!(pools.checkpoint(id), checkpoint);
    for size in [1000, MIB / 2, 3 * MIB] {
        let start = pools.allocate(size, stream).unwrap();
        let is_apart = |it: &cuvet_c::PrivateBlock| {
            start + size as u64 <= it.address || it.address + it.size as u64 <= start
        };
        assert!(checkpoint.iter().all(is_apart));
    }
}
