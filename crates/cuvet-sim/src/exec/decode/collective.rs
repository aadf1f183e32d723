//! Barriers, and the instructions that the lanes of a warp do together.

use super::types::Ty;
use super::{Decoded, Decoder, NEXT};
use crate::exec::code::{Barrier, Collective, End, Reduction};
use crate::exec::lanes::{Mask, Predicate, Value, WARP, lanes, select};
use crate::exec::run::Context;
use cuvet_ptx::ast::Operand;
use cuvet_ptx::ir::{self, Op, Shuffle, ShuffleMode};

impl<'a> Decoder<'_, 'a> {
    pub(super) fn warp_barrier(&mut self) -> Decoded {
        let [] = self.member_operands()?;
        let nothing = self.symbols.constant(Ty::U32, 0);
        self.collective(nothing, None, |_, _, _| (0, false))
    }

    pub(super) fn barrier(
        &mut self,
        ir::Barrier { id, threads, waits, .. }: ir::Barrier<'a>,
    ) -> Decoded {
        let mut reduction = None;
        if waits && self.one_of(&["sync", "red"])? == "red" {
            let [result, .., vote] = self.operands else { return self.miscounted(3) };
            let tally: fn(u32, u32) -> u32 = match self.one_of(&["popc", "and", "or"])? {
                "popc" => |yes, _| yes,
                "and" => |yes, all| (yes == all).into(),
                _ => |yes, _| (yes > 0).into(),
            };
            let ty = self.ty(|ty| ty == Ty::U32 || ty == Ty::PRED)?;
            let (result, vote) = (self.destination(result, ty)?, self.predicate(vote)?);
            reduction = Some(Reduction { vote, result, tally });
        }
        let (id, threads) = (self.word(id)?, threads.map(|it| self.word(it)).transpose()?);
        let barrier = Box::new(Barrier { id, threads, waits, reduction });
        self.end = Some(End::Barrier { barrier, next: NEXT });
        Ok(())
    }

    /// The operands before the member mask, which only the `.sync` forms have.
    fn member_operands<const N: usize>(&self) -> Decoded<&'a [Operand; N]> {
        let (operands, wanted) = (self.operands, N + usize::from(self.has("sync")));
        let leading = operands.first_chunk().filter(|_| operands.len() == wanted);
        leading.map_or_else(|| self.miscounted(wanted), Ok)
    }

    /// Ends the block. Once the members have arrived, `answer` gives a lane's result and predicate
    /// from its number and its fellow members.
    fn collective(
        &mut self,
        offer: Value,
        results: Option<(Value, Option<Predicate>)>,
        answer: impl Fn(&Context, usize, Mask) -> (u64, bool) + Send + Sync + 'static,
    ) -> Decoded {
        let members = match (self.flag("sync"), self.instruction.op) {
            (true, Op::Meet { mask, .. }) => Some(self.word(mask)?),
            _ => None,
        };
        let finish = Box::new(move |context: &mut Context, mask| {
            let Some((result, flag)) = results else { return Ok(()) };
            for lane in lanes(mask) {
                let fellows = context.own.members[lane] & context.own.present;
                let (bits, is_set) = answer(context, lane, fellows);
                result.set(context.registers, lane, bits);
                if let Some(flag) = flag {
                    Value::Predicate(flag).set(context.registers, lane, is_set.into());
                }
            }
            Ok(())
        });
        let collective = Box::new(Collective { members, offer, finish });
        self.end = Some(End::Collective { collective, next: NEXT });
        Ok(())
    }

    pub(super) fn shuffle(&mut self, Shuffle { mode, lane, bounds }: Shuffle<'a>) -> Decoded {
        let ty = self.ty(Ty::is_integer32)?;
        // From the lane, `b` and the segment mask.
        let partner: fn(i64, i64, i64) -> i64 = match mode {
            ShuffleMode::Up => |lane, b, _| lane - b,
            ShuffleMode::Down => |lane, b, _| lane + b,
            ShuffleMode::Butterfly => |lane, b, _| lane ^ b,
            ShuffleMode::Index => |lane, b, segment| lane & segment | b & !segment,
        };
        let is_up = mode == ShuffleMode::Up;
        let [d, a, _, _] = self.member_operands()?;
        let (results, a) = (self.destination_pair(d, ty)?, self.source(a, ty)?);
        let (b, c) = (self.word(lane)?, self.word(bounds)?);
        self.collective(a, Some(results), move |context, lane, _| {
            let [b, c] = [b, c].map(|x| x.get(context.registers, lane) as i64);
            let (own, segment) = (lane as i64, c >> 8 & 31);
            let (partner, bound) =
                (partner(own, b & 31, segment), own & segment | c & 31 & !segment);
            let is_in_range = if is_up { partner >= bound } else { partner <= bound };
            let from = if is_in_range { partner as usize % WARP } else { lane };
            // What a lane that takes no part gives is undefined.
            let is_present = context.own.present >> from & 1;
            (context.own.offers[from] * u64::from(is_present), is_in_range)
        })
    }

    pub(super) fn vote(&mut self) -> Decoded {
        let count: fn(Mask, Mask) -> Mask = match self.one_of(&["all", "any", "uni", "ballot"])? {
            "all" => |yes, all| (yes == all).into(),
            "any" => |yes, _| (yes != 0).into(),
            "uni" => |yes, all| (yes == 0 || yes == all).into(),
            _ => |yes, _| yes,
        };
        let ty = self.ty(|ty| ty == Ty::U32 || ty == Ty::PRED)?;
        let [d, a] = self.member_operands()?;
        let (d, a) = (self.destination(d, ty)?, self.source(a, Ty::PRED)?);
        self.collective(a, Some((d, None)), move |context, _, fellows| {
            let votes =
                (0..WARP).fold(0, |votes, lane| votes | (context.own.offers[lane] & 1) << lane);
            (count(votes as Mask & fellows, fellows).into(), false)
        })
    }

    pub(super) fn match_lanes(&mut self) -> Decoded {
        let (wants_all, ty) = (self.one_of(&["any", "all"])? == "all", self.ty(Ty::is_integer)?);
        let [d, a] = self.member_operands()?;
        let (results, a) = (self.destination_pair(d, Ty::U32)?, self.source(a, ty)?);
        self.collective(a, Some(results), move |context, lane, fellows| {
            let offers = &context.own.offers;
            let same = select(fellows, |other| offers[other] == offers[lane]);
            (if wants_all && same != fellows { 0 } else { same.into() }, same == fellows)
        })
    }

    pub(super) fn reduce(&mut self) -> Decoded {
        let ty = self.ty(Ty::is_integer32)?;
        let combine: fn(i64, i64) -> i64 =
            match self.one_of(&["add", "min", "max", "and", "or", "xor"])? {
                "add" => i64::wrapping_add,
                "min" => i64::min,
                "max" => i64::max,
                "and" => |a, b| a & b,
                "or" => |a, b| a | b,
                _ => |a, b| a ^ b,
            };
        let [d, a] = self.member_operands()?;
        let (d, a) = (self.destination(d, ty)?, self.source(a, ty)?);
        self.collective(a, Some((d, None)), move |context, _, fellows| {
            let offers = lanes(fellows).map(|other| ty.extend(context.own.offers[other]) as i64);
            (offers.reduce(combine).unwrap_or(0) as u64, false)
        })
    }

    pub(super) fn active_mask(&mut self) -> Decoded {
        let (ty, [d]) = (self.ty(Ty::is_integer32)?, self.operands()?);
        let d = self.destination(d, ty)?;
        self.step(move |context, mask| {
            d.fill(context.registers, mask, |_| mask.into());
            Ok(())
        })
    }
}
