//! The allocators that are measured, behind one interface.

use cuvet::{Block, Device, Pool, Select, Space, Stream, Uninit};
use cuvet_c::abi::*;
use cuvet_driver::*;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::Path;

pub const STREAMS: usize = 8;

/// An allocator with [`STREAMS`] streams, which calls name by index.
pub trait Subject: Sync {
    type Block: Send;

    fn enter_thread(&self) {}
    fn allocate(&self, size: usize, stream: usize) -> Self::Block;
    fn free(&self, block: Self::Block, home: usize, on: usize);
}

fn streams(device: &Device) -> [Stream; STREAMS] {
    std::array::from_fn(|_| device.stream().unwrap())
}

pub struct Cuvet {
    pub pool: Pool,
    streams: [Stream; STREAMS],
}

impl Cuvet {
    /// With `shared`, the streams' handles count as known to other code, so that each call has to
    /// ask the driver about graph capture.
    pub fn new(device: &Device, shared: bool) -> Self {
        let streams = streams(device);
        streams.iter().filter(|_| shared).for_each(|stream| _ = stream.raw());
        Self { pool: device.pool("benchmark").build().unwrap(), streams }
    }
}

impl Subject for Cuvet {
    type Block = Block;

    #[inline]
    fn allocate(&self, size: usize, stream: usize) -> Block {
        self.pool.allocate(size, 0, &self.streams[stream]).unwrap()
    }

    #[inline]
    fn free(&self, block: Block, home: usize, on: usize) {
        if home == on { drop(block) } else { block.free_on(&self.streams[on]) }
    }
}

/// The same pool through safe buffers, which also keep track of the work that uses them.
pub struct Typed(pub Cuvet);

impl Subject for Typed {
    type Block = Uninit<u8>;

    #[inline]
    fn allocate(&self, size: usize, stream: usize) -> Uninit<u8> {
        self.0.pool.buffer(size).uninit(&self.0.streams[stream]).unwrap()
    }

    /// A buffer has no free on another stream, only a use there, which costs an event.
    #[inline]
    fn free(&self, mut buffer: Uninit<u8>, home: usize, on: usize) {
        if home != on {
            drop(buffer.write_on(&self.0.streams[on]).unwrap());
        }
    }
}

/// Which streams the C ABI is given.
#[derive(Clone, Copy)]
pub enum CStreams {
    /// The legacy default stream, for every thread.
    Default,
    /// Streams from `cuvet_stream_create`.
    Created,
    /// Those, after `cuvet_stream_assume_never_captured`.
    NeverCaptured,
    /// Streams that the C ABI is never told of, as RMM and CCCL pass them.
    Foreign,
}

/// The pool through `cuvet_allocate` and `cuvet_free`, which is all that the C++ adapters call.
pub struct CAbi {
    pool: cuvet_c::Allocator,
    handles: [usize; STREAMS],
    _foreign: RawStreams,
}

impl CAbi {
    pub fn new(device: &Device, kind: CStreams) -> Self {
        let foreign = RawStreams::new(device);
        let device = cuvet_c::Device::open(Select::Any, 0).unwrap();
        let handles = foreign.handles.map(|handle| match kind {
            CStreams::Default => 0,
            CStreams::Created => device.create_stream().unwrap().pointer() as usize,
            CStreams::NeverCaptured => {
                let stream = device.create_stream().unwrap();
                // SAFETY: the benchmark captures nothing.
                unsafe { device.assume_never_captured(stream) }.unwrap();
                stream.pointer() as usize
            }
            CStreams::Foreign => handle.0,
        });
        let pool = cuvet_c::Allocator::pooled(&device, "benchmark", Space::Device, None, false);
        Self { pool: pool.unwrap(), handles, _foreign: foreign }
    }
}

impl Subject for CAbi {
    type Block = usize;

    fn allocate(&self, size: usize, stream: usize) -> usize {
        let (mut block, stream) = (MaybeUninit::uninit(), self.handles[stream] as *mut c_void);
        // SAFETY: the stream is alive, and a call that succeeds writes the block.
        unsafe {
            let name = std::ptr::null();
            let status = cuvet_allocate(Some(&self.pool), size, 0, name, stream, Some(&mut block));
            assert_eq!(status, CUVET_OK);
            block.assume_init() as usize
        }
    }

    fn free(&self, block: usize, _: usize, on: usize) {
        // SAFETY: the stream is alive.
        let status = unsafe { cuvet_free(Some(&self.pool), block as _, self.handles[on] as _) };
        assert_eq!(status, CUVET_OK);
    }
}

/// Streams for a peer, with their handles.
struct RawStreams {
    handles: [CUstream; STREAMS],
    owners: [Stream; STREAMS],
}

impl RawStreams {
    fn new(device: &Device) -> Self {
        let owners = streams(device);
        Self { handles: owners.each_ref().map(|stream| CUstream(stream.raw() as usize)), owners }
    }

    fn finish(&self) {
        self.owners.iter().for_each(|stream| stream.synchronize().unwrap());
    }
}

/// The driver's calls under `cudaMallocAsync` and `cudaFreeAsync`, on a pool that never shrinks.
pub struct MallocAsync {
    driver: Driver,
    context: CUcontext,
    pool: CUmemoryPool,
    streams: RawStreams,
}

impl MallocAsync {
    pub fn new(device: &Device) -> Self {
        let driver = Driver::open_default().unwrap();
        let (mut context, mut pool, mut keep) = (CUcontext::NULL, CUmemoryPool::NULL, u64::MAX);
        let threshold = CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pointers are to locals of the types that the calls expect.
        unsafe {
            assert_eq!(driver.cuDevicePrimaryCtxRetain(&mut context, 0), CUDA_SUCCESS);
            assert_eq!(driver.cuDeviceGetDefaultMemPool(&mut pool, 0), CUDA_SUCCESS);
            assert_eq!(
                driver.cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()),
                CUDA_SUCCESS
            );
        }
        Self { driver, context, pool, streams: RawStreams::new(device) }
    }
}

impl Subject for MallocAsync {
    type Block = u64;

    fn enter_thread(&self) {
        // SAFETY: the context is retained.
        assert_eq!(unsafe { self.driver.cuCtxSetCurrent(self.context) }, CUDA_SUCCESS);
    }

    fn allocate(&self, size: usize, stream: usize) -> u64 {
        let mut address = 0;
        // SAFETY: `address` is writable and the stream is alive.
        let result = unsafe {
            self.driver.cuMemAllocAsync(&mut address, size, self.streams.handles[stream])
        };
        assert_eq!(result, CUDA_SUCCESS);
        address
    }

    fn free(&self, address: u64, _: usize, on: usize) {
        // SAFETY: the address came from `allocate`, and no work uses it.
        let result = unsafe { self.driver.cuMemFreeAsync(address, self.streams.handles[on]) };
        assert_eq!(result, CUDA_SUCCESS);
    }
}

impl Drop for MallocAsync {
    fn drop(&mut self) {
        self.streams.finish();
        // SAFETY: the default pool always exists.
        assert_eq!(unsafe { self.driver.cuMemPoolTrimTo(self.pool, 0) }, CUDA_SUCCESS);
    }
}

/// A shared library with the interface of `peers/peer.h`.
pub struct Peer {
    handle: usize,
    allocate: unsafe extern "C" fn(usize, usize, CUstream) -> usize,
    free: unsafe extern "C" fn(usize, usize, usize, CUstream, CUstream),
    close: unsafe extern "C" fn(usize),
    streams: RawStreams,
}

/// # Safety
/// `F` must be the type of the function.
unsafe fn function<F>(library: Library, name: &str) -> F {
    let address: *const c_void = library.symbol(name).expect(name);
    // SAFETY: a function pointer is an address.
    unsafe { std::mem::transmute_copy(&address) }
}

impl Peer {
    pub fn new(device: &Device, path: &Path, variant: &CStr) -> Self {
        let library = Library::open(path).unwrap();
        // SAFETY: the signatures are those of `peer.h`, with pointers as integers.
        unsafe {
            let open: unsafe extern "C" fn(*const c_char) -> usize = function(library, "peer_open");
            Self {
                handle: open(variant.as_ptr()),
                allocate: function(library, "peer_allocate"),
                free: function(library, "peer_free"),
                close: function(library, "peer_close"),
                streams: RawStreams::new(device),
            }
        }
    }
}

impl Subject for Peer {
    type Block = (usize, usize);

    fn allocate(&self, size: usize, stream: usize) -> Self::Block {
        // SAFETY: the peer is open and the stream is alive.
        (unsafe { (self.allocate)(self.handle, size, self.streams.handles[stream]) }, size)
    }

    fn free(&self, (address, size): Self::Block, home: usize, on: usize) {
        let handles = &self.streams.handles;
        // SAFETY: the block came from `allocate`, and no work uses it.
        unsafe { (self.free)(self.handle, address, size, handles[home], handles[on]) }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.streams.finish();
        // SAFETY: the peer is not used again.
        unsafe { (self.close)(self.handle) }
    }
}
