//! Virtual memory: reserved addresses, physical memory, and mappings between them.

use std::fs::File;
use std::ops::Range;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::sync::Arc;

use cuvet_driver::*;

use crate::abi::{In, Out};
use crate::call::Call;
use crate::failure::{Failure, Outcome, require, valid};
use crate::machine::new_handle;
use crate::memory::{Allocation, BLOCK, Backing, Grants, Kind, Physical, READ_WRITE, Reach};

type Handle = CUmemGenericAllocationHandle;

/// The device at a location, or `None` for the host.
pub fn locate(call: &Call, location: CUmemLocation) -> Outcome<Option<CUdevice>> {
    match location.type_ {
        CU_MEM_LOCATION_TYPE_DEVICE => call.check_device(location.id).map(|()| Some(location.id)),
        CU_MEM_LOCATION_TYPE_HOST | CU_MEM_LOCATION_TYPE_HOST_NUMA => Ok(None),
        _ => Err(Failure::invalid("the location has no valid type")),
    }
}

/// Checks that `device` can be given `flags` on memory that lives on `owner`.
pub fn check_grant(call: &Call, owner: Option<CUdevice>, device: CUdevice, flags: u32) -> Outcome {
    valid(matches!(
        flags,
        CU_MEM_ACCESS_FLAGS_PROT_NONE
            | CU_MEM_ACCESS_FLAGS_PROT_READ
            | CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    ))?;
    let reachable =
        owner.is_none_or(|owner| owner == device || call.can_access_peer(device, owner));
    require(reachable, CUDA_ERROR_INVALID_DEVICE)
}

fn is_in_blocks(address: u64, size: u64) -> bool {
    size > 0 && (address | size).is_multiple_of(BLOCK) && address.checked_add(size).is_some()
}

pub fn granularity(
    _: &mut Call,
    granularity: Out<u64>,
    properties: In<CUmemAllocationProp>,
    option: u32,
) -> Outcome {
    properties.get()?;
    valid(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)?;
    granularity.set(BLOCK)
}

pub fn reserve(
    call: &mut Call,
    address: Out<u64>,
    size: u64,
    alignment: u64,
    hint: u64,
    flags: u64,
) -> Outcome {
    address.check()?;
    valid(
        is_in_blocks(hint, size) && flags == 0 && (alignment == 0 || alignment.is_power_of_two()),
    )?;
    let (addresses, alignment) = (&mut call.memory.addresses, alignment.max(BLOCK));
    let is_granted = hint.is_multiple_of(alignment) && addresses.take_exactly(hint..hint + size);
    let start = if is_granted { hint } else { addresses.take(size, alignment)? };
    call.memory.reservations.insert(start, start + size);
    address.set(start)
}

pub fn free_addresses(call: &mut Call, address: u64, size: u64) -> Outcome {
    let range = address..address.saturating_add(size);
    let memory = &mut call.memory;
    valid(
        memory.reservations.get(&address) == Some(&range.end)
            && !memory.overlaps_allocation(&range),
    )?;
    memory.reservations.remove(&address);
    memory.addresses.give(range);
    Ok(())
}

pub fn create(
    call: &mut Call,
    handle: Out<Handle>,
    size: u64,
    properties: In<CUmemAllocationProp>,
    flags: u64,
) -> Outcome {
    let properties = properties.get()?;
    handle.check()?;
    valid(
        is_in_blocks(0, size) && flags == 0 && properties.type_ == CU_MEM_ALLOCATION_TYPE_PINNED,
    )?;
    let handle_types = properties.requestedHandleTypes;
    require(handle_types <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED)?;
    let on_host =
        call.profile.attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
    let budget = match locate(call, properties.location)? {
        Some(device) => &call.memory.device_budgets[device as usize],
        None if on_host != 0 => &call.memory.host_budget,
        None => return Err(CUDA_ERROR_NOT_SUPPORTED.into()),
    };
    let backing = Backing::private(size, budget)?;
    let is_compressible = properties.allocFlags[0] != 0
        && call.profile.attribute(CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED) != 0;
    let new = add_physical(call, backing, properties.location, handle_types);
    held(call, new)?.is_compressible = is_compressible;
    handle.set(new)
}

fn add_physical(
    call: &mut Call,
    backing: Arc<Backing>,
    location: CUmemLocation,
    handle_types: u32,
) -> Handle {
    let handle = new_handle() as Handle;
    let physical = Physical {
        backing,
        location,
        handle_types,
        is_compressible: false,
        references: 1,
        mappings: 0,
    };
    call.memory.physical.insert(handle, physical);
    handle
}

/// The physical memory behind a handle that the program still holds.
fn held(call: &mut Call, handle: Handle) -> Outcome<&mut Physical> {
    let physical = call.memory.physical.get_mut(&handle).filter(|found| found.references > 0);
    Ok(physical.ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

fn drop_if_unused(call: &mut Call, handle: Handle) {
    if call.memory.physical.get(&handle).is_some_and(|found| found.references + found.mappings == 0)
    {
        call.memory.physical.remove(&handle);
    }
}

pub fn release(call: &mut Call, handle: Handle) -> Outcome {
    held(call, handle)?.references -= 1;
    drop_if_unused(call, handle);
    Ok(())
}

fn check_reserved(call: &Call, mut range: Range<u64>) -> Outcome {
    while !range.is_empty() {
        range.start = call.memory.reservation_at(range.start).ok_or(CUDA_ERROR_INVALID_VALUE)?.end;
    }
    Ok(())
}

pub fn map(
    call: &mut Call,
    address: u64,
    size: u64,
    offset: u64,
    handle: Handle,
    flags: u64,
) -> Outcome {
    valid(is_in_blocks(address, size) && flags == 0)?;
    let range = address..address + size;
    check_reserved(call, range.clone())?;
    valid(!call.memory.overlaps_allocation(&range))?;
    let physical = held(call, handle)?;
    require(offset == 0 && size == physical.backing.length, CUDA_ERROR_NOT_SUPPORTED)?;
    physical.mappings += 1;
    let (backing, location) = (physical.backing.clone(), physical.location);
    let device = locate(call, location)?;
    let kind = Kind::Mapped { handle, on_host: device.is_none() };
    let allocation = Allocation::new(range, kind, CUcontext::NULL, device.unwrap_or(0));
    call.memory.attach(allocation, Some(backing), Reach::Granted(Grants::default()));
    Ok(())
}

/// The start and handle of each of the whole mappings that exactly make up a range.
fn mappings_in(call: &Call, address: u64, size: u64) -> Outcome<Vec<(u64, Handle)>> {
    valid(is_in_blocks(address, size))?;
    let (mut found, mut next) = (Vec::new(), address);
    while next < address + size {
        let Some(Allocation { range, kind: Kind::Mapped { handle, .. }, .. }) =
            call.memory.allocations.get(&next)
        else {
            return Err(Failure::invalid("the range is not made of whole mappings"));
        };
        found.push((next, *handle));
        next = range.end;
    }
    valid(next == address + size)?;
    Ok(found)
}

/// The range may have gaps, but may not cut a mapping.
pub fn unmap(call: &mut Call, address: u64, size: u64) -> Outcome {
    valid(is_in_blocks(address, size))?;
    let (memory, end) = (&call.memory, address + size);
    check_reserved(call, address..end)?;
    if [address, end]
        .iter()
        .any(|&at| memory.allocation_at(at).is_some_and(|cut| cut.range.start < at))
    {
        return Err(Failure::invalid("the range holds only a part of a mapping"));
    }
    let mappings =
        memory.allocations.range(address..end).filter_map(|(&start, found)| match found.kind {
            Kind::Mapped { handle, .. } => Some((start, handle)),
            _ => None,
        });
    for (start, handle) in mappings.collect::<Vec<_>>() {
        call.memory.remove(start);
        call.memory.physical.entry(handle).and_modify(|physical| physical.mappings -= 1);
        drop_if_unused(call, handle);
    }
    Ok(())
}

pub fn set_access(
    call: &mut Call,
    address: u64,
    size: u64,
    access: In<CUmemAccessDesc>,
    count: usize,
) -> Outcome {
    valid(count > 0)?;
    for CUmemAccessDesc { location, flags } in access.all(count)? {
        let device = locate(call, location)?;
        if device.is_none() {
            call.pause_device();
        }
        for (start, handle) in mappings_in(call, address, size)? {
            let owner = locate(call, call.memory.physical[&handle].location)?;
            match device {
                Some(device) => check_grant(call, owner, device, flags)?,
                None => require(owner.is_none(), CUDA_ERROR_NOT_SUPPORTED)?,
            }
            grant(call, start, device, flags)?;
        }
    }
    Ok(())
}

fn grant(call: &mut Call, start: u64, device: Option<CUdevice>, flags: u32) -> Outcome {
    let memory = &mut call.memory;
    let segment = memory.segments.get_mut(&start).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    match (device, &mut segment.reach, &segment.backing) {
        (Some(device), Reach::Granted(grants), _) => grants[device as usize] = flags,
        (None, _, Some(backing)) => {
            // The access flags have the values of `PROT_NONE`, `PROT_READ` and both with `PROT_WRITE`.
            memory.addresses.expose(
                segment.range.clone(),
                &*backing.share()?,
                0,
                flags as i32 & READ_WRITE,
            )?;
            segment.exposed = true;
        }
        _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
    }
    Ok(())
}

pub fn access(
    call: &mut Call,
    flags: Out<u64>,
    location: In<CUmemLocation>,
    address: u64,
) -> Outcome {
    let device = locate(call, location.get()?)?;
    let segment = call.memory.segment_at(address).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    let Reach::Granted(grants) = segment.reach else { return valid(false) };
    let for_host = if segment.exposed { CU_MEM_ACCESS_FLAGS_PROT_READWRITE } else { 0 };
    flags.set(device.map_or(for_host, |device| grants[device as usize]).into())
}

pub fn retain(call: &mut Call, retained: Out<Handle>, address: u64) -> Outcome {
    let kind = call.memory.allocation_at(address).map(|allocation| allocation.kind);
    let Some(Kind::Mapped { handle, .. }) = kind else { return valid(false) };
    retained.set(handle)?;
    call.memory.physical.entry(handle).and_modify(|physical| physical.references += 1);
    Ok(())
}

pub fn properties(
    call: &mut Call,
    properties: Out<CUmemAllocationProp>,
    handle: Handle,
) -> Outcome {
    let physical = held(call, handle)?;
    properties.set(CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: physical.handle_types,
        location: physical.location,
        allocFlags: u64::from(physical.is_compressible).to_le_bytes(),
        ..Default::default()
    })
}

pub fn system_failure(error: std::io::Error) -> Failure {
    Failure::because(CUDA_ERROR_OPERATING_SYSTEM, error.to_string())
}

pub fn export(
    call: &mut Call,
    descriptor: Out<i32>,
    handle: Handle,
    kind: u32,
    flags: u64,
) -> Outcome {
    descriptor.check()?;
    call.pause_device();
    let physical = held(call, handle)?;
    valid(flags == 0 && kind != CU_MEM_HANDLE_TYPE_NONE && kind == physical.handle_types)?;
    descriptor.set(physical.backing.share()?.try_clone().map_err(system_failure)?.into_raw_fd())
}

/// The file behind a shareable handle of this `CU_MEM_HANDLE_TYPE_`.
pub fn shared_file(descriptor: usize, kind: u32) -> Outcome<File> {
    let descriptor = descriptor as i32;
    valid(descriptor >= 0 && kind == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)?;
    // SAFETY: the descriptor is only duplicated, which fails cleanly if it is not open.
    let owned = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
    Ok(File::from(owned.map_err(system_failure)?))
}

pub fn import(call: &mut Call, handle: Out<Handle>, descriptor: usize, kind: u32) -> Outcome {
    handle.check()?;
    let backing = Backing::imported(shared_file(descriptor, kind)?)?;
    let device = call.current_mut().map_or(0, |context| context.device);
    handle.set(add_physical(call, backing, CUmemLocation::device(device), kind))
}
