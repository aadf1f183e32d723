//! Allocations, pools and events shared between processes that both simulate a device.

use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};

use cuvet_driver::*;

use super::mapping::{shared_file, system_failure};
use super::{event, pool};
use crate::abi::{In, Out};
use crate::call::Call;
use crate::failure::{Failure, Outcome, require, valid};
use crate::machine::new_handle;
use crate::memory::{Allocation, BLOCK, Backing, Kind, Pool, Reach};
use crate::signature::StandsFor;

const MAGIC: u64 = u64::from_le_bytes(*b"cuvetip1");
const EVENT_MAGIC: [u8; 8] = *b"cuvetev1";

/// The 64 bytes of a `CUipcMemHandle` or a `CUmemPoolPtrExportData`. It
/// names the exporter's open file of the whole block.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Export {
    magic: u64,
    process: u64,
    descriptor: u64,
    inode: u64,
    offset: u64,
    size: u64,
    id: u64,
    /// The inode of its pool's file, or 0.
    pool: u64,
}

impl StandsFor<CUipcMemHandle> for Export {}
impl StandsFor<CUmemPoolPtrExportData> for Export {}

impl Export {
    fn of(call: &mut Call, address: u64, pool: u64) -> Outcome<Self> {
        call.pause_device();
        let allocation = call.memory.allocation_at(address).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let segment = call.memory.segment_at(address).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let file = segment.backing.as_ref().ok_or(CUDA_ERROR_INVALID_VALUE)?.share()?;
        Ok(Self {
            magic: MAGIC,
            process: std::process::id().into(),
            descriptor: file.as_raw_fd() as u64,
            inode: file.metadata().map_err(|_| CUDA_ERROR_MAP_FAILED)?.ino(),
            offset: allocation.range.start - segment.range.start,
            size: allocation.size(),
            id: allocation.id,
            pool,
        })
    }

    /// Maps the exporter's block, and gives the allocation's address.
    fn map(
        self,
        call: &mut Call,
        owner: CUcontext,
        device: CUdevice,
        reach: Reach,
    ) -> Outcome<u64> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let file = std::fs::File::options().read(true).write(true).open(path).ok();
        let file = file.filter(|file| file.metadata().is_ok_and(|found| found.ino() == self.inode));
        let backing = Backing::imported(file.ok_or(CUDA_ERROR_INVALID_HANDLE)?)?;
        valid(self.offset.saturating_add(self.size) <= backing.length)?;
        let base = call.memory.addresses.take(backing.length, BLOCK)?;
        let start = base + self.offset;
        let kind = Kind::Imported { origin: (self.process, self.id), opened: 1 };
        let allocation = Allocation::new(start..start + self.size, kind, owner, device);
        call.memory.attach_within(base..base + backing.length, allocation, Some(backing), reach);
        Ok(start)
    }
}

pub fn export(call: &mut Call, handle: Out<Export>, address: u64) -> Outcome {
    call.current()?;
    if call.memory.allocation_at(address).is_none_or(|found| found.kind != Kind::Device) {
        return Err(Failure::invalid("only memory from cuMemAlloc has such a handle"));
    }
    handle.set(Export::of(call, address, 0)?)
}

pub fn open(call: &mut Call, address: Out<u64>, export: Export, flags: u32) -> Outcome {
    let context = call.current()?;
    address.check()?;
    valid(
        export.magic == MAGIC && export.pool == 0 && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS,
    )?;
    require(export.process != u64::from(std::process::id()), CUDA_ERROR_INVALID_CONTEXT)?;
    let origin = (export.process, export.id);
    for allocation in call.memory.allocations.values_mut().filter(|own| own.context == context) {
        if let Kind::Imported { origin: own, opened } = &mut allocation.kind
            && *own == origin
        {
            *opened += 1;
            return address.set(allocation.range.start);
        }
    }
    let device = call.context(context)?.device;
    address.set(export.map(call, context, device, Reach::Context(context))?)
}

pub fn close(call: &mut Call, address: u64) -> Outcome {
    valid(address != 0)?;
    let kind = call.memory.allocations.get_mut(&address).map(|allocation| &mut allocation.kind);
    if let Some(Kind::Imported { opened: opened @ 2.., .. }) = kind {
        *opened -= 1;
        return Ok(());
    }
    super::allocate::release(call, address, |kind| matches!(kind, Kind::Imported { .. }))
}

/// The handle says only that it is one: see [`event::record_with_flags`].
pub fn export_event(call: &mut Call, handle: Out<CUipcEventHandle>, event: CUevent) -> Outcome {
    valid(event::find(call, event)?.flags & CU_EVENT_INTERPROCESS != 0)?;
    let mut reserved = [0; _];
    reserved[..EVENT_MAGIC.len()].copy_from_slice(&EVENT_MAGIC);
    handle.set(CUipcEventHandle { reserved })
}

pub fn open_event(call: &mut Call, event: Out<CUevent>, handle: CUipcEventHandle) -> Outcome {
    valid(handle.reserved.starts_with(&EVENT_MAGIC))?;
    event::create(call, event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING)
}

fn file_of(call: &mut Call, pool: CUmemoryPool) -> Outcome<&std::fs::File> {
    let file = pool::find(call, pool)?.file.as_ref();
    file.ok_or_else(|| Failure::invalid("the pool was not made to be shared"))
}

fn inode_of(call: &mut Call, pool: CUmemoryPool) -> Outcome<u64> {
    Ok(file_of(call, pool)?.metadata().map_err(system_failure)?.ino())
}

pub fn export_pool(
    call: &mut Call,
    descriptor: Out<i32>,
    pool: CUmemoryPool,
    kind: u32,
    flags: u64,
) -> Outcome {
    descriptor.check()?;
    valid(kind == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0)?;
    descriptor.set(file_of(call, pool)?.try_clone().map_err(system_failure)?.into_raw_fd())
}

pub fn import_pool(
    call: &mut Call,
    pool: Out<CUmemoryPool>,
    descriptor: usize,
    kind: u32,
    flags: u64,
) -> Outcome {
    valid(flags == 0)?;
    let (file, mut number) = (shared_file(descriptor, kind)?, [0; _]);
    valid(file.read_exact_at(&mut number, 0).is_ok())?;
    let device = CUdevice::from_le_bytes(number);
    call.check_device(device)?;
    let handle = CUmemoryPool(new_handle());
    pool.set(handle)?;
    call.pools
        .insert(handle, Pool { file: Some(file), is_imported: true, ..Pool::new(Some(device), 0) });
    Ok(())
}

pub fn export_pooled(call: &mut Call, data: Out<Export>, address: u64) -> Outcome {
    let kind = call.memory.allocation_at(address).map(|found| found.kind);
    let Some(Kind::Pooled { pool, .. }) = kind else {
        return Err(Failure::invalid("the address is in no pool"));
    };
    let inode = inode_of(call, pool)?;
    data.set(Export::of(call, address, inode)?)
}

pub fn import_pooled(
    call: &mut Call,
    address: Out<u64>,
    pool: CUmemoryPool,
    data: In<Export>,
) -> Outcome {
    address.check()?;
    let export = data.get()?;
    valid(export.magic == MAGIC && export.pool == inode_of(call, pool)?)?;
    let device = pool::find(call, pool)?.device.ok_or(CUDA_ERROR_INVALID_VALUE)?;
    address.set(export.map(call, CUcontext::NULL, device, Reach::Pool(pool))?)
}
