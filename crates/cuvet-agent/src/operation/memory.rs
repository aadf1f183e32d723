//! Operations that give the program memory, take it back, or ask about it.

use std::ffi::c_void;

use cuvet_driver::*;
use cuvet_ledger::event::{Memory, Release};

use crate::invocation::{Argument, Place, Text};

#[derive(Clone, Copy)]
pub enum Allocate {
    Plain {
        address: Place<u64>,
        bytes: Argument<usize>,
        memory: Memory,
    },
    Pitched {
        address: Place<u64>,
        pitch: Place<u64>,
        width: u64,
        height: u64,
    },
    /// From the device's current pool, unless one is named.
    InStream {
        address: Place<u64>,
        bytes: Argument<usize>,
        pool: Option<CUmemoryPool>,
        stream: CUstream,
    },
    /// The program names the address.
    InPlace {
        address: u64,
        bytes: u64,
        memory: Memory,
    },
    /// Another process's allocation.
    Import {
        address: Place<u64>,
    },
    /// Memory that has no address until it is mapped.
    Physical {
        properties: Place<CUmemAllocationProp>,
    },
    /// Memory that never has an address.
    Array,
    /// Host memory's address on the device, which may be another.
    Alias {
        address: Place<u64>,
        pointer: u64,
    },
    /// Memory whose lifetime is not followed.
    Unlisted,
}

#[derive(Clone, Copy)]
pub enum Free {
    Now {
        address: u64,
        how: Release,
    },
    InStream {
        address: u64,
        stream: CUstream,
    },
    Unmap {
        address: u64,
        bytes: u64,
    },
    /// A reserved range.
    Addresses {
        address: u64,
        bytes: u64,
    },
}

/// Opens memory to writes that the agent cannot see.
#[derive(Clone, Copy)]
pub enum Share {
    /// To another process.
    Export { address: u64 },
    /// To a network card or another such device.
    WithDevice { address: u64 },
    /// By a handle, whose addresses are not known.
    Handles,
}

/// On the driver's stream-ordered pools.
pub enum Pool {
    Create {
        pool: Place<CUmemoryPool>,
        properties: Place<CUmemPoolProps>,
    },
    /// Gives the pool of a location and a kind of memory.
    Find {
        pool: Place<CUmemoryPool>,
        location: Place<CUmemLocation>,
        kind: u32,
    },
    Destroy {
        pool: CUmemoryPool,
    },
    /// Puts a pool in the place of a default one.
    Choose,
    /// Lets other devices reach it.
    Grant {
        access: Place<CUmemAccessDesc>,
        count: usize,
    },
    GetAttribute {
        pool: CUmemoryPool,
        attribute: u32,
        value: Place<c_void>,
    },
    SetAttribute {
        pool: CUmemoryPool,
        attribute: u32,
    },
}

/// A pool in the program announces what it does with its memory.
pub enum Block {
    /// cuvet's own pool has taken a range.
    Range {
        address: u64,
        bytes: u64,
    },
    /// It has handed out a block.
    Lend {
        address: u64,
        bytes: u64,
        pool: Text,
        name: Text,
    },
    TakeBack {
        address: u64,
    },
    /// Part of an array's copy, which is the block at `copy`, has changed in another copy.
    Stale {
        copy: u64,
        address: u64,
        bytes: u64,
        is_on_host: u32,
    },
    /// It is about to be brought up to date, or freed.
    Current {
        copy: u64,
        address: u64,
        bytes: u64,
    },
    /// The host has indexed a view of `data` outside one dimension.
    Index {
        data: u64,
        dimension: u32,
        index: u64,
        extent: u64,
    },
    /// A block from another's pool, which need not announce its ranges or all of its blocks.
    Announce {
        address: u64,
        bytes: u64,
        name: Option<Text>,
    },
    Release {
        address: u64,
    },
}

/// Calls whose arguments or answers the agent's padding and quarantine would change.
pub enum Query {
    FreeMemory,
    Range {
        address: Argument<u64>,
        bytes: Place<usize>,
    },
    Attribute {
        address: Argument<u64>,
        attribute: u32,
        value: Place<c_void>,
    },
    Attributes {
        address: Argument<u64>,
        count: usize,
        attributes: Place<u32>,
        values: Place<*mut c_void>,
    },
    /// A length that is given must be that of the whole allocation.
    Attach {
        address: u64,
        bytes: Argument<usize>,
    },
}

pub enum Texture {
    Create { texture: Place<CUtexObject>, resource: Place<CUDA_RESOURCE_DESC> },
    Destroy { texture: CUtexObject },
}

/// A tensor is described for a kernel's bulk copies.
pub enum TensorMap {
    /// The first dimension has no stride.
    Encode {
        map: Place<CUtensorMap>,
        data_type: u32,
        rank: u32,
        address: u64,
        dimensions: Place<u64>,
        strides: Place<u64>,
        interleave: u32,
    },
    Move {
        map: Place<CUtensorMap>,
        address: u64,
    },
}
