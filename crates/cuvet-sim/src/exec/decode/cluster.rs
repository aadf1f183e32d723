//! A cluster's barrier, and the addresses of its blocks' shared memory.

use super::types::Ty;
use super::{Decoded, Decoder, NEXT};
use crate::exec::code::{Barrier, End};
use crate::exec::run::{CLUSTER_BARRIER, RANK_SHIFT};
use cuvet_ptx::ir::Op;

/// The bits of a shared address that say whose it is.
const RANK_BITS: u64 = u32::MAX as u64 >> RANK_SHIFT << RANK_SHIFT;

impl Decoder<'_, '_> {
    /// A thread counts as having arrived only once it waits.
    pub(super) fn cluster_barrier(&mut self) -> Decoded {
        if matches!(self.instruction.op, Op::Wait(_)) {
            let id = self.symbols.constant(Ty::U64, CLUSTER_BARRIER);
            let barrier = Box::new(Barrier { id, threads: None, waits: true, reduction: None });
            self.end = Some(End::Barrier { barrier, next: NEXT });
        }
        Ok(())
    }

    /// `mapa`. It changes only the rank's bits, so it serves shared and generic addresses alike.
    pub(super) fn map_address(&mut self) -> Decoded {
        self.window();
        let ty = self.ty(Ty::is_integer)?;
        let [result, address, rank] = self.operands()?;
        let result = self.destination(result, ty)?;
        let (address, rank) = (self.source(address, ty)?, self.source(rank, Ty::U32)?);
        self.each_lane(move |context, lane| {
            let rank = rank.get(context.registers, lane) as u32;
            let owner = if rank == context.cluster_rank() {
                0
            } else {
                rank.saturating_add(1).min(u8::MAX.into())
            };
            let rest = address.get(context.registers, lane) & !RANK_BITS;
            result.set(context.registers, lane, rest | u64::from(owner) << RANK_SHIFT);
            Ok(())
        })
    }

    /// `getctarank`.
    pub(super) fn rank_of_address(&mut self) -> Decoded {
        self.window();
        let ty = self.ty(Ty::is_integer)?;
        let [result, address] = self.operands()?;
        let (result, address) = (self.destination(result, Ty::U32)?, self.source(address, ty)?);
        self.each_lane(move |context, lane| {
            let owner = address.get(context.registers, lane) as u32 >> RANK_SHIFT;
            result.set(
                context.registers,
                lane,
                owner.checked_sub(1).unwrap_or(context.cluster_rank()).into(),
            );
            Ok(())
        })
    }
}
