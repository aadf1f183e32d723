//! What happens when a stream's arena has no hole for a request.
//!
//! In order: blocks that other streams have finished with; idle memory of streams that have nothing
//! queued; the arena's own idle pages, remapped; new memory. Only when the limit or the device
//! refuses does the pool wait for streams, and then it tries all of these again.

use super::arena::{Arena, State, WaitMode, total_len};
use super::backend::{Backend, Growth};
use super::backing::Backing;
use super::{Engine, Failure, RawBlock, Request, Shortage, policy};
use crate::error::Result;
use crate::placement::{Bin, GRANULE, NodeId, Placed, Span, Zone, align_up, span_len};

/// How many holes that may or may not fit are tried before the pool grows instead.
const MAX_SEARCHED_HOLES: usize = 64;

/// Streams start at this many different places in the range, so that each can grow in place.
const STARTING_PLACES: u64 = 16;

/// Main zones start in the lower half of the range, and small ones near its end, out of their way.
fn starting_place(zone: Zone, slot: usize, range: &Span) -> u64 {
    let (place, stride) = (slot as u64 % STARTING_PLACES, span_len(range) / (2 * STARTING_PLACES));
    match zone {
        Zone::Main => range.start + place * stride,
        Zone::Small => range.end - stride + place * (stride / STARTING_PLACES),
    }
}

/// One attempt to serve a request, with the backing and the arena both locked.
struct Refill<'a, B: Backend> {
    engine: &'a Engine<B>,
    backing: &'a mut Backing<B>,
    stream: &'a B::Stream,
    own: &'a mut State<B>,
    request: &'a Request,
    wait_mode: WaitMode,
}

impl<B: Backend> Engine<B> {
    #[cold]
    pub(super) fn refill(&self, arena: &Arena<B>, request: &Request) -> Result<RawBlock, Failure> {
        let raw = |own: &mut State<B>, placed: Placed| {
            let is_binned =
                !own.zones.are_split() || request.size <= policy::max_rounded_size(false);
            let bin = if is_binned { Bin::for_size(request.size) } else { Bin::NONE };
            RawBlock::new(own.count(request, placed), request.asked(), bin, B::slot(&arena.stream))
        };
        {
            let mut own = arena.state.lock();
            own.coalesce(&self.backend, WaitMode::Poll)?;
            if let Some(placed) = search(&mut own, request, WaitMode::Poll) {
                return Ok(raw(&mut own, placed));
            }
        }
        // Only the holder of the backing locks a second arena, so there is no cycle of locks.
        let mut backing = self.backing.lock();
        let mut own = arena.state.lock();
        let mut refill = Refill {
            engine: self,
            backing: &mut backing,
            stream: &arena.stream,
            own: &mut own,
            request,
            wait_mode: WaitMode::Poll,
        };
        let placed = match refill.run() {
            Err(Failure::Short(_)) => refill.run_blocking(),
            outcome => outcome,
        }?;
        own.large_frees_to_fence += u64::from(request.asked() > policy::MAX_UNFENCED_SIZE);
        Ok(raw(&mut own, placed))
    }
}

fn search<B: Backend>(
    state: &mut State<B>,
    request: &Request,
    wait_mode: WaitMode,
) -> Option<Placed> {
    let &Request { size, align, padding } = request;
    let State { heap, zones, .. } = state;
    let (candidates, max_holes) = match wait_mode {
        WaitMode::Poll => (zones.candidates(request), MAX_SEARCHED_HOLES),
        WaitMode::Block => (&[Zone::Main, Zone::Small][..], usize::MAX),
    };
    zones.place(heap, *request).or_else(|| {
        candidates.iter().find_map(|&zone| heap.search(zone, size, align, padding, max_holes))
    })
}

impl<B: Backend> Refill<'_, B> {
    fn run_blocking(&mut self) -> Result<Placed, Failure> {
        self.wait_mode = WaitMode::Block;
        self.own.coalesce(&self.engine.backend, WaitMode::Block)?;
        self.engine.backend.drain(self.stream)?;
        self.run()
    }

    fn search(&mut self) -> Option<Placed> {
        search(self.own, self.request, self.wait_mode)
    }

    /// Whether the request is part of a steady stream's fluctuation about its peak.
    fn is_steady(&self) -> bool {
        self.own.is_steady()
            && !policy::is_large(self.request.size, self.engine.backend.page_size())
    }

    fn run(&mut self) -> Result<Placed, Failure> {
        let backend = &self.engine.backend;
        self.backing.unmap_old(backend)?;
        if let Some(placed) = self.search() {
            return Ok(placed);
        }
        if self.request.size > self.backing.limit {
            return Err(Shortage::Limit.into());
        }
        if let Some(placed) = self.place_small()? {
            return Ok(placed);
        }
        self.adopt_from_other_streams()?;
        if let Some(placed) = self.search() {
            return Ok(placed);
        }
        let hole = match backend.growth() {
            Growth::Pages(range) => self.map_pages(&range)?,
            Growth::Segments => self.add_segment()?,
        };
        Ok(self.carve(hole).ok_or(Shortage::Addresses)?)
    }

    fn carve(&mut self, hole: NodeId) -> Option<Placed> {
        let &Request { size, align, padding } = self.request;
        self.own.heap.carve(hole, size, align, padding)
    }

    /// Gives the small zone a new page if the request waits for one, or else lets it overflow.
    fn place_small(&mut self) -> Result<Option<Placed>, Failure> {
        let backend = &self.engine.backend;
        let (Growth::Pages(range), [Zone::Small]) =
            (backend.growth(), self.own.zones.candidates(self.request))
        else {
            return Ok(None);
        };
        let (small, held) = (self.own.heap.held_in(Zone::Small), self.own.heap.held());
        if self.wait_mode == WaitMode::Poll
            && policy::may_grow_small_zone(small, held, self.backing.room())
            && let Some((site, _)) = self.site(Zone::Small, &range, 0)
        {
            self.backing.map(backend, &site, &[], None)?;
            let hole = self.own.heap.add(Zone::Small, site, true);
            return Ok(self.carve(hole));
        }
        self.own.zones.overflow();
        Ok(self.search())
    }

    /// Moves idle memory from other arenas into this one. That needs no mapping.
    fn adopt_from_other_streams(&mut self) -> Result<()> {
        let backend = &self.engine.backend;
        let paged = matches!(backend.growth(), Growth::Pages(_));
        let needed = align_up(self.request.size, backend.page_size());
        let may_block = self.wait_mode == WaitMode::Block;
        let (is_steady, mut wanted) = (self.is_steady(), needed);
        for arena in self.engine.arenas.iter() {
            if wanted == 0 || B::slot(&arena.stream) == B::slot(self.stream) {
                continue;
            }
            let mut other = arena.state.lock();
            if !may_block && !policy::can_spare(other.live_bytes, other.heap.held(), is_steady) {
                continue;
            }
            other.coalesce(backend, self.wait_mode)?;
            let mut idle = other.idle(backend);
            // Asked with the arena locked, so that the answer covers every block freed into it.
            if idle.is_empty() || !self.wait_mode.has_finished(backend, &arena.stream)? {
                continue;
            }
            if !paged && may_block {
                // Every segment is taken, to be used or given back to make room.
                for (id, span) in idle {
                    other.heap.withdraw(id, span.clone());
                    self.own.heap.add(Zone::Main, span, false);
                }
                continue;
            }
            let taken = match idle.iter().position(|(_, span)| span_len(span) >= needed) {
                Some(fitting) if paged => take_bytes(vec![idle.swap_remove(fitting)], needed),
                Some(fitting) => vec![idle.swap_remove(fitting)],
                None if paged => take_bytes(idle, wanted),
                None => continue,
            };
            wanted = wanted.saturating_sub(total_len(&taken));
            for (id, span) in taken {
                other.heap.withdraw(id, span.clone());
                self.own.heap.add(Zone::Main, span, paged);
            }
        }
        Ok(())
    }

    /// The pages to map for the request, and the start of the hole that they extend.
    fn site(&self, zone: Zone, range: &Span, headroom: u64) -> Option<(Span, u64)> {
        let page = self.engine.backend.page_size();
        let &Request { size, align, .. } = self.request;
        let extensions = self.own.heap.tails(zone).filter_map(|tail| {
            let start = align_up(tail.start, align);
            let site = tail.end..align_up(start + size, page) + headroom;
            let usable = start <= tail.end && !site.is_empty();
            (usable && self.backing.unmapped.contains(&site)).then_some((site, tail.start))
        });
        extensions
            .min_by_key(|(site, tail)| (span_len(site), u64::MAX - (site.start - tail)))
            .or_else(|| {
                let from = starting_place(zone, B::slot(self.stream), range);
                let site = self.backing.unmapped.find(
                    align_up(size, page) + headroom,
                    align.max(page),
                    from,
                )?;
                Some((site.clone(), site.start))
            })
    }

    /// `idle` may include the hole that would grow, whose pages stay where they are.
    fn is_worth_remapping(&self, range: &Span, idle: &[(NodeId, Span)]) -> bool {
        let site = self.site(Zone::Main, range, 0);
        let growing = site.map_or(0..0, |(site, hole_start)| hole_start..site.start);
        let movable = idle.iter().filter(|(_, span)| !growing.contains(&span.start));
        let movable_bytes = movable.map(|(_, span)| span_len(span)).sum();
        let (held, page) = (self.own.heap.held(), self.engine.backend.page_size());
        policy::should_remap(movable_bytes, held, page, self.own.is_remapping)
    }

    fn map_pages(&mut self, range: &Span) -> Result<NodeId, Failure> {
        let backend = &self.engine.backend;
        let (mut idle, page) = (self.own.idle(backend), backend.page_size());
        let mut headroom = 0;
        if self.is_steady() {
            let turnover = self.own.allocations / self.own.live_blocks().max(1);
            headroom = policy::headroom(self.own.heap.held(), turnover, page);
        }
        let is_near_limit = self.backing.room() < 2 * (self.request.size + headroom + page);
        let remaps = self.wait_mode == WaitMode::Block
            || is_near_limit
            || self.is_worth_remapping(range, &idle);
        let headroom = if remaps { 0 } else { headroom };
        let Some((site, hole_start)) = self.site(Zone::Main, range, headroom) else {
            let plausible = backend.may_have(self.request.size)?;
            return Err(if plausible { Shortage::Addresses } else { Shortage::Memory }.into());
        };
        idle.retain(|(_, span)| !(hole_start..site.start).contains(&span.start));
        let mut donors = if remaps { take_bytes(idle, span_len(&site)) } else { Vec::new() };
        let mut fence = None;
        if !donors.is_empty() && !backend.is_idle(self.stream)? {
            fence = backend.fence(self.stream)?;
            if fence.is_none() {
                donors.clear();
            }
        }
        self.backing.map(backend, &site, &donors, fence)?;
        let Backing { remapped, reserved, .. } = *self.backing;
        self.own.is_remapping = total_len(&donors) == span_len(&site)
            && policy::may_go_on_remapping(remapped, reserved);
        for (id, span) in donors {
            self.own.heap.withdraw(id, span);
        }
        let hole = self.own.heap.add(Zone::Main, site, true);
        self.own.zones.note_growth(self.request.size, page);
        self.backing.unmap_old(backend)?;
        Ok(hole)
    }

    fn add_segment(&mut self) -> Result<NodeId, Failure> {
        let backend = &self.engine.backend;
        let (idle, held) = (self.own.idle(backend), self.own.heap.held());
        let may_block = self.wait_mode == WaitMode::Block;
        if (may_block || total_len(&idle) > held / 2) && backend.is_idle(self.stream)? {
            for (id, span) in idle {
                self.backing.release(backend, &mut self.own.heap, id, span)?;
            }
        }
        let needed = self.request.size + (self.request.align - GRANULE);
        let size = if may_block {
            needed.max(backend.page_size().min(self.backing.room() / GRANULE * GRANULE))
        } else {
            policy::segment_size(needed, self.own.heap.held(), backend.page_size())
        };
        let segment = self.backing.add_segment(backend, size)?;
        Ok(self.own.heap.add(Zone::Main, segment, false))
    }
}

/// The first `bytes` of `spans`, or all of them.
pub(super) fn take_bytes(spans: Vec<(NodeId, Span)>, mut bytes: u64) -> Vec<(NodeId, Span)> {
    let taken = spans.into_iter().map_while(|(id, span)| {
        let part = span_len(&span).min(bytes);
        bytes -= part;
        (part > 0).then_some((id, span.end - part..span.end))
    });
    taken.collect()
}
