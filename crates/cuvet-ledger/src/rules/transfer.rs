//! Copies and fills that leave their buffers.

use super::failure::Doubt;
use super::is_near_null;
use crate::buffers::Layer;
use crate::event::{Extent, GraphTransfer, Memory};
use crate::finding::{BadTransfer, LikelyCause, Problem, Side, Target};
use crate::{Buffer, CallSite, Ledger, Severity, Transfer, likely};

/// The driver starts its allocations on multiples of this, so nothing lies in the gap before one.
const GRANULE: u64 = 256;

enum Judgement {
    Fine,
    Wrong(Target),
    /// Memory that cuvet does not know of could make it right.
    WrongIfItFails(Target),
}

impl Ledger {
    pub(crate) fn transfer<const N: usize>(
        &mut self,
        call: CallSite,
        size: u64,
        sides: [(Side, Option<Extent>); N],
    ) {
        let mut doubt = None;
        let is_misdeclared = |extent: &Extent| {
            !extent.on_device
                && self.live_buffer(extent.address).is_some_and(Buffer::is_device_only)
        };
        let is_reversed = sides.iter().flat_map(|(_, extent)| extent).any(is_misdeclared);
        for (side, extent) in sides {
            let Some(extent @ Extent { address, size: 1.., .. }) = extent else { continue };
            let problem = |target: Target| {
                let (call, size) = (call.clone(), extent.size);
                let likely_cause = match target {
                    Target::Unknown if is_reversed => Some(LikelyCause::ReversedCopy),
                    _ => likely::of_transfer(address, size, &target),
                };
                (
                    target.kind(),
                    Problem::Transfer(BadTransfer {
                        call,
                        side,
                        address,
                        size,
                        target,
                        likely_cause,
                        replay: None,
                    }),
                )
            };
            match self.judge_extent(extent) {
                Judgement::Fine => {}
                Judgement::WrongIfItFails(target) => doubt = doubt.or(Some(problem(target))),
                Judgement::Wrong(target) => {
                    let (kind, problem) = problem(target);
                    self.blame(&call, kind, problem);
                    doubt = None;
                    break;
                }
            }
        }
        if let Some((kind, problem)) = doubt {
            self.doubts.add(call.clone(), Doubt::Wrong(kind, Box::new(problem)));
        }
        self.history.transfer(Transfer { call, size, tick: self.tick });
    }

    pub(crate) fn graph_transfer(&mut self, transfer: GraphTransfer) {
        let GraphTransfer { call, replay, node, to, from, is_fill } = transfer;
        let sides = [(if is_fill { Side::Fill } else { Side::CopyTo }, to), (Side::CopyFrom, from)];
        let wrong = sides.into_iter().find_map(|(side, extent)| {
            let extent = extent.filter(|it| it.on_device && it.size > 0)?;
            match self.judge_extent(extent) {
                Judgement::Wrong(target) | Judgement::WrongIfItFails(target @ Target::Freed(_)) => {
                    Some((side, extent, target))
                }
                _ => None,
            }
        });
        if let Some((side, Extent { address, size, .. }, target)) = wrong {
            let (call, replay) = (self.stacks.site(call), Some((node, self.stacks.site(replay))));
            let (kind, stack) = (target.kind(), call.stack.clone());
            let likely_cause = likely::of_transfer(address, size, &target);
            let problem = BadTransfer { likely_cause, call, side, address, size, target, replay };
            self.report_call(kind, Severity::Error, stack, Problem::Transfer(problem));
        }
    }

    /// The freed buffer in which this range of device memory starts, if it does.
    pub(super) fn freed_owner(&self, address: u64, size: u64) -> Option<Buffer> {
        match self.judge_extent(Extent { address, size, on_device: true }) {
            Judgement::Wrong(Target::Freed(buffer))
            | Judgement::WrongIfItFails(Target::Freed(buffer)) => Some(buffer),
            _ => None,
        }
    }

    /// What a range of device memory is, if it is wrong whatever memory cuvet does not know of.
    pub(super) fn wrong_target(&self, address: u64, size: u64) -> Option<Target> {
        match self.judge_extent(Extent { address, size, on_device: true }) {
            Judgement::Wrong(target) => Some(target),
            _ => None,
        }
    }

    fn judge_extent(&self, Extent { address, size, on_device }: Extent) -> Judgement {
        if is_near_null(address) {
            return Judgement::Wrong(Target::Null(self.null_sources(self.tick)));
        }
        let end = address.saturating_add(size);
        let outer = self.buffers.owner(Layer::Driver, address);
        let Some(outer) = outer.filter(|it| it.is_live()) else {
            return match (outer, on_device) {
                (Some(freed), true)
                    if (freed.is_device_only() || freed.memory == Memory::Managed)
                        && !self.has_unknown_call() =>
                {
                    Judgement::Wrong(Target::Freed(freed.clone()))
                }
                (Some(freed), true) => Judgement::WrongIfItFails(Target::Freed(freed.clone())),
                (None, true) => self.judge_stray(address, end),
                // The host may have been given these addresses since.
                (Some(freed), false) if freed.is_device_only() => {
                    Judgement::WrongIfItFails(Target::Freed(freed.clone()))
                }
                (_, false) => Judgement::Fine,
            };
        };
        let buffer = self.buffers.owner(Layer::Pool, address).filter(|it| !it.is_shielded);
        let buffer = buffer.filter(|it| it.is_live() || it.born > outer.born).unwrap_or(outer);
        if !buffer.is_live() {
            return Judgement::Wrong(Target::Freed(buffer.clone()));
        }
        let limit = self.buffers.joined_end(buffer, end);
        match buffer.memory {
            // Its library copies a header from the start.
            _ if buffer.base() < address && address < buffer.address => {
                Judgement::Wrong(outside(buffer, limit))
            }
            _ if end <= limit => self
                .stale_target(address, size, self.tick)
                .map_or(Judgement::Fine, Judgement::Wrong),
            Memory::Registered | Memory::Foreign | Memory::Imported => {
                Judgement::WrongIfItFails(outside(buffer, limit))
            }
            _ => Judgement::Wrong(outside(buffer, limit)),
        }
    }

    /// A device address that no buffer has owned.
    fn judge_stray(&self, address: u64, end: u64) -> Judgement {
        let plain = |it: &&Buffer| {
            it.is_live() && matches!(it.memory, Memory::Device | Memory::Pitched | Memory::Managed)
        };
        let granule = (address - 1) / GRANULE * GRANULE;
        let entered = || self.buffers.overlapping(Layer::Driver, address, end).filter(plain);
        let passed = || self.buffers.overlapping(Layer::Driver, granule, address).filter(plain);
        match passed().or_else(entered) {
            Some(buffer) => Judgement::Wrong(outside(buffer, buffer.end())),
            None => Judgement::WrongIfItFails(Target::Unknown),
        }
    }
}

fn outside(buffer: &Buffer, end: u64) -> Target {
    Target::Outside { bounds: (buffer.address, end), buffer: Some(buffer.clone()), lands_in: None }
}
