//! A kernel's slice and its proofs. A launch that is proved safe needs no twin.

use std::convert::Infallible;
use std::hash::Hash;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cuvet_prover::{Argument, Attempt, Launch, Proofs, Room, Slice};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::cache::Cache;
use super::original::Original;
use crate::sync::lock;

/// What the cache keeps of a kernel.
#[derive(Serialize, Deserialize)]
struct Sliced {
    slice: Slice,
    hash: u128,
    may_wait: bool,
}

pub struct Prover {
    sliced: Sliced,
    /// Where each of the slice's fields lies among the arguments, and its size.
    places: Vec<(usize, usize)>,
    proofs: Mutex<Proofs>,
    /// Its first launch could not be proved, and no other is tried.
    has_given_up: AtomicBool,
}

impl Prover {
    /// `parameters` are offsets and sizes. `None` if the kernel has no PTX, or no slice.
    pub fn new(original: Original, parameters: &[(u32, u32)]) -> Option<Self> {
        let Original { compiler, image, name, device, .. } = original;
        let entries = image.sources(compiler, original.built_for(), device.architecture);
        entries.first()?;
        let slice = || {
            let source = image.source(&entries)?;
            Ok::<_, String>(Slice::of(source.module(), name).map(|slice| {
                let mut hasher = Xxh3::new();
                slice.hash(&mut hasher);
                Sliced { slice, hash: hasher.digest128(), may_wait: source.may_wait(name) }
            }))
        };
        let sliced =
            compiler.cache.get_or_make(("slice", image.hash(&entries), name), slice).ok()??;
        let places = sliced.slice.fields().iter().map(|field| {
            let (&(start, size), bytes) = (parameters.get(field.parameter as usize)?, field.bytes);
            (field.offset + u32::from(bytes) <= size)
                .then_some(((start + field.offset) as usize, bytes.into()))
        });
        Some(Self {
            places: places.collect::<Option<_>>()?,
            sliced,
            proofs: Mutex::default(),
            has_given_up: AtomicBool::new(false),
        })
    }

    pub fn has_given_up(&self) -> bool {
        self.has_given_up.load(Relaxed)
    }

    pub fn may_wait(&self) -> bool {
        self.sliced.may_wait
    }

    /// Each field among the arguments, with its sign extended, and whether it is wide enough for a pointer.
    pub fn fields<'a>(&'a self, arguments: &'a [u8]) -> impl Iterator<Item = (i64, bool)> + 'a {
        self.places.iter().map(|&(start, bytes)| {
            let number = match arguments[start..start + bytes] {
                [a] => i8::from_le_bytes([a]).into(),
                [a, b] => i16::from_le_bytes([a, b]).into(),
                [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
                ref wide => wide.try_into().map_or(0, i64::from_le_bytes),
            };
            (number, bytes == 8)
        })
    }

    /// `buffer` gives the bounds of a pointer that the kernel may follow.
    pub fn arguments<'a>(
        &'a self,
        arguments: &'a [u8],
        mut buffer: impl FnMut(u64) -> Option<(u64, u64)>,
    ) -> impl Iterator<Item = Argument> {
        self.fields(arguments).map(move |(number, is_wide)| {
            let address = number as u64;
            match Some(address)
                .filter(|it| is_wide && Room::ADDRESSES.contains(it))
                .and_then(&mut buffer)
            {
                Some((start, end)) if (start..=end).contains(&address) => Argument::Pointer(Room {
                    bytes_before: address - start,
                    bytes_after: end - address,
                    low_byte: address as u8,
                }),
                _ => Argument::Number(number),
            }
        })
    }

    pub fn proves(&self, cache: &Cache, launch: &Launch) -> bool {
        let find = |attempt: &Attempt| {
            let run = || Ok::<_, Infallible>(attempt.run(&self.sliced.slice));
            let Ok(found) = cache.get_or_make(("proof", self.sliced.hash, attempt), run);
            found
        };
        let proofs = &mut *lock(&self.proofs);
        let is_proved = proofs.cover(launch, find);
        self.has_given_up.store(proofs.is_empty(), Relaxed);
        is_proved
    }
}
