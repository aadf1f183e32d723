//! The driver's stream-ordered pools.

use std::io::Write;

use cuvet_driver::*;

use super::graph_memory;
use super::mapping::{check_grant, locate, system_failure};
use crate::abi::{In, Out};
use crate::call::Call;
use crate::failure::{Failure, Outcome, require, valid};
use crate::machine::{Machine, PoolChoice, new_handle};
use crate::memory::{Home, Kind, Pool, memory_file};
use crate::queue::Work;

pub fn find(call: &mut Call, pool: CUmemoryPool) -> Outcome<&mut Pool> {
    Ok(call.pools.get_mut(&pool).filter(|pool| !pool.destroyed).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

fn reserved(call: &mut Call, pool: CUmemoryPool) -> Outcome<u64> {
    let device = find(call, pool)?.device;
    Ok(call.memory.mapped_for(Home::Pool(pool, device)))
}

pub fn allocate(call: &mut Call, address: Out<u64>, size: u64, stream: CUstream) -> Outcome {
    let (_, context) = call.stream(stream)?;
    let device = call.context(context)?.device;
    let pool = call.device(device)?.pools.current;
    allocate_from(call, address, size, pool, stream)
}

pub fn allocate_from(
    call: &mut Call,
    address: Out<u64>,
    size: u64,
    pool: CUmemoryPool,
    stream: CUstream,
) -> Outcome {
    let (stream, context) = call.stream(stream)?;
    let &mut Pool { device, limit, used, grants, is_imported, .. } = find(call, pool)?;
    require(!is_imported, CUDA_ERROR_NOT_PERMITTED)?;
    address.set(0)?;
    if size == 0 {
        return Ok(());
    }
    require(limit == 0 || used.saturating_add(size) <= limit, CUDA_ERROR_OUT_OF_MEMORY)?;
    if call.is_capturing(stream)? {
        let action = graph_memory::allocate(call, device, size, grants, address)?;
        return call.capture_action(stream, action);
    }
    let kind = Kind::Pooled { pool, on_host: device.is_none() };
    let device = device.unwrap_or(call.context(context)?.device);
    let place = |call: &mut Call| call.memory.allocate(size, kind, CUcontext::NULL, device);
    let start = place(call).or_else(|_| {
        // The memory that is missing may be waiting in a queued free.
        call.finish_everything();
        place(call)
    })?;
    let reserved = reserved(call, pool)?;
    let pool = find(call, pool)?;
    pool.used += size;
    pool.used_high = pool.used_high.max(pool.used);
    pool.reserved_high = pool.reserved_high.max(reserved);
    address.set(start)
}

pub fn free(call: &mut Call, address: u64, stream: CUstream) -> Outcome {
    let (stream, _) = call.stream(stream)?;
    if address == 0 {
        return Ok(());
    }
    if let Some(graph) = call.captured_graph(stream)? {
        let action = graph_memory::free(call, graph, address)?;
        return call.capture_action(stream, action);
    }
    if let Some(allocation) = call.memory.graph_allocations.get(&address) {
        valid(allocation.is_live())?;
        allocation.set_live(false);
        let work = Work::Free(Some(allocation.storage.clone()));
        call.memory.release_graph_allocations();
        return call.submit(stream, work).map(drop);
    }
    let found = call.memory.allocations.get(&address).map(|own| (own.kind, own.size()));
    match found {
        Some((Kind::Pooled { pool, .. }, size)) => {
            call.pools.entry(pool).and_modify(|pool| pool.used -= size);
        }
        Some((Kind::Device, _)) => {}
        // Its mapping goes at once, so the work before this call must be over.
        Some((Kind::Imported { .. }, _)) if call.memory.allocations[&address].context.is_null() => {
            let earlier = call.queues.predecessors(stream);
            call.wait(&earlier);
        }
        _ => return Err(Failure::invalid("the address is not the start of a device allocation")),
    }
    let storage = call.memory.remove(address).and_then(|allocation| allocation.storage);
    call.submit(stream, Work::Free(storage)).map(drop)
}

pub fn create(call: &mut Call, pool: Out<CUmemoryPool>, properties: In<CUmemPoolProps>) -> Outcome {
    let properties = properties.get()?;
    valid(properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    choice(call, properties.location, properties.allocType)?;
    let device = locate(call, properties.location)?;
    let mut new = Pool::new(device, properties.maxSize as u64);
    if properties.handleTypes != CU_MEM_HANDLE_TYPE_NONE {
        let supported = call.profile.limit(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES)
            & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        let device = device.filter(|_| properties.handleTypes == supported);
        let number = device.ok_or(CUDA_ERROR_NOT_SUPPORTED)?.to_le_bytes();
        new.file.insert(memory_file(0)?).write_all(&number).map_err(system_failure)?;
    }
    let handle = CUmemoryPool(new_handle());
    pool.set(handle)?;
    call.pools.insert(handle, new);
    Ok(())
}

pub fn destroy(call: &mut Call, pool: CUmemoryPool) -> Outcome {
    find(call, pool)?;
    let machine: &mut Machine = call;
    let of_devices = machine.devices.iter_mut().map(|device| &mut device.pools);
    for choice in of_devices.chain(&mut machine.host_pools) {
        valid(pool != choice.default)?;
        if choice.current == pool {
            choice.current = choice.default;
        }
    }
    if reserved(call, pool)? == 0 {
        call.pools.remove(&pool);
    } else {
        find(call, pool)?.destroyed = true;
    }
    Ok(())
}

/// A pool here keeps no idle blocks, so there is nothing to give back.
pub fn trim(call: &mut Call, pool: CUmemoryPool, _keep: usize) -> Outcome {
    find(call, pool).map(drop)
}

pub fn attribute(call: &mut Call, pool: CUmemoryPool, attribute: u32, value: Out<u8>) -> Outcome {
    let reserved = reserved(call, pool)?;
    let pool = find(call, pool)?;
    let bytes = match attribute {
        1..CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => {
            return value.typed().set(pool.reuse_policies[attribute as usize - 1]);
        }
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.release_threshold,
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => reserved,
        CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => pool.reserved_high,
        CU_MEMPOOL_ATTR_USED_MEM_CURRENT => pool.used,
        CU_MEMPOOL_ATTR_USED_MEM_HIGH => pool.used_high,
        _ => return valid(false),
    };
    value.typed().set(bytes)
}

pub fn set_attribute(
    call: &mut Call,
    pool: CUmemoryPool,
    attribute: u32,
    value: In<u8>,
) -> Outcome {
    let reserved = reserved(call, pool)?;
    let pool = find(call, pool)?;
    let bytes = || value.typed::<u64>().get();
    match attribute {
        1..CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => {
            pool.reuse_policies[attribute as usize - 1] = value.typed().get()?
        }
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.release_threshold = bytes()?,
        CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH if bytes()? == 0 => pool.reserved_high = reserved,
        CU_MEMPOOL_ATTR_USED_MEM_HIGH if bytes()? == 0 => pool.used_high = pool.used,
        _ => return valid(false),
    }
    Ok(())
}

pub fn access(
    call: &mut Call,
    flags: Out<u32>,
    pool: CUmemoryPool,
    location: In<CUmemLocation>,
) -> Outcome {
    let (device, pool) = (locate(call, location.get()?)?, find(call, pool)?);
    flags.set(match (device, pool.device) {
        (Some(device), _) => pool.grants[device as usize],
        (None, None) => CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        (None, Some(_)) => return valid(false),
    })
}

pub fn set_access(
    call: &mut Call,
    pool: CUmemoryPool,
    access: In<CUmemAccessDesc>,
    count: usize,
) -> Outcome {
    let owner = find(call, pool)?.device;
    for CUmemAccessDesc { location, flags } in access.all(count)? {
        let Some(device) = locate(call, location)? else {
            valid(owner.is_none() && flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)?;
            continue;
        };
        check_grant(call, owner, device, flags)?;
        require(
            Some(device) != owner || flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            CUDA_ERROR_INVALID_DEVICE,
        )?;
        find(call, pool)?.grants[device as usize] = flags;
    }
    Ok(())
}

/// The pools for memory of this `CU_MEM_ALLOCATION_TYPE_` at a location.
fn choice(call: &mut Call, location: CUmemLocation, kind: u32) -> Outcome<&mut PoolChoice> {
    if kind == CU_MEM_ALLOCATION_TYPE_MANAGED {
        return Err(Failure::lacks("pools of managed memory"));
    }
    valid(kind == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    if let Some(device) = locate(call, location)? {
        return Ok(&mut call.device(device)?.pools);
    }
    let has_host_pools =
        call.profile.attribute(CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED) != 0;
    require(has_host_pools, CUDA_ERROR_NOT_SUPPORTED)?;
    let is_numa_node = location.type_ == CU_MEM_LOCATION_TYPE_HOST_NUMA;
    valid(!is_numa_node || location.id == 0)?;
    Ok(&mut call.host_pools[usize::from(is_numa_node)])
}

pub fn default(call: &mut Call, pool: Out<CUmemoryPool>, device: CUdevice) -> Outcome {
    pool.set(call.device(device)?.pools.default)
}

pub fn default_at(
    call: &mut Call,
    pool: Out<CUmemoryPool>,
    location: In<CUmemLocation>,
    kind: u32,
) -> Outcome {
    pool.set(choice(call, location.get()?, kind)?.default)
}

pub fn current(call: &mut Call, pool: Out<CUmemoryPool>, device: CUdevice) -> Outcome {
    pool.set(call.device(device)?.pools.current)
}

pub fn current_at(
    call: &mut Call,
    pool: Out<CUmemoryPool>,
    location: In<CUmemLocation>,
    kind: u32,
) -> Outcome {
    pool.set(choice(call, location.get()?, kind)?.current)
}

pub fn set_current(call: &mut Call, device: CUdevice, pool: CUmemoryPool) -> Outcome {
    valid(find(call, pool)?.device == Some(device))?;
    call.device(device)?.pools.current = pool;
    Ok(())
}

pub fn set_current_at(
    call: &mut Call,
    location: In<CUmemLocation>,
    kind: u32,
    pool: CUmemoryPool,
) -> Outcome {
    let location = location.get()?;
    valid(locate(call, location)? == find(call, pool)?.device)?;
    choice(call, location, kind)?.current = pool;
    Ok(())
}
