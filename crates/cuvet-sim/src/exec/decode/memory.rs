//! Loads, stores, copies and fences.
//!
//! A kernel's own data races reach the host as racing plain accesses, whose values are as
//! unspecified as on a GPU. Volatile and ordered accesses are atomic.

use super::atomic::Cell;
use super::operands::window_of;
use super::steps::vectorized;
use super::types::Ty;
use super::{Decoded, Decoder, invalid};
use crate::exec::code::Step;
use crate::exec::lanes::{ALL, Element, Value, Vector, WARP, first, lanes};
use crate::exec::run::{Access, ROW, Rows, Window};
use cuvet_ptx::ast::{Operand, Space};
use cuvet_ptx::ir::{self, Instruction, Modifiers, Size, Strength};
use std::sync::atomic::{Ordering, fence};

impl<'a> Decoder<'_, 'a> {
    /// Takes the state space.
    pub(super) fn window(&mut self) -> Window {
        window_of(self.modifiers.spaces.pop())
    }

    pub(super) fn vector_length(&mut self) -> usize {
        self.modifiers.vector.take().unwrap_or(1) as usize
    }

    /// The operands, without the cache policy.
    pub(super) fn memory_operands(&self) -> &'a [Operand] {
        let policies = usize::from(self.instruction.syntax.has("L2::cache_hint"));
        &self.operands[..self.operands.len().saturating_sub(policies)]
    }

    /// That of a load, a store or an atomic operation. This takes the state space.
    pub(super) fn only_access(&mut self) -> Decoded<(Access, bool)> {
        self.window();
        let Instruction { accesses, parameter_access, .. } = self.instruction;
        match accesses.iter().flatten().chain(parameter_access).next() {
            Some(access @ ir::Access { size: Size::Fixed(size), .. }) => self.access(access, *size),
            _ => invalid("an operand is not an address in brackets"),
        }
    }

    fn transfer(&mut self) -> Decoded<Transfer> {
        let is_strong = self.instruction.op.order().is_some_and(|it| it.strength != Strength::Weak);
        // A loop over loads that only skip a cache is mostly no spin.
        let is_ordered = is_strong && !self.instruction.syntax.has("cg");
        let (count, ty) = (self.vector_length(), self.ty(Ty::is_data)?);
        let [first, second] = self.memory_operands() else { return self.miscounted(2) };
        let (access, is_uniform) = self.only_access()?;
        let (data, writes) = (if access.writes { second } else { first }, access.writes);
        let values = self.elements(data, count, ty, !writes)?;
        Ok(Transfer { access, ty, values, is_ordered, is_uniform })
    }

    pub(super) fn load(&mut self) -> Decoded {
        let load = self.transfer()?;
        let fast =
            load.broadcast().or_else(|| load.gather::<u32>()).or_else(|| load.gather::<u64>());
        self.steps.push(fast.unwrap_or_else(|| load.load_by_lane()));
        Ok(())
    }

    pub(super) fn store(&mut self) -> Decoded {
        let store = self.transfer()?;
        let fast = store.scatter::<u32>().or_else(|| store.scatter::<u64>());
        self.steps.push(fast.unwrap_or_else(|| store.store_by_lane()));
        Ok(())
    }

    /// `cp.async`, which finishes at once.
    pub(super) fn copy(&mut self) -> Decoded {
        let spaces = std::mem::take(&mut self.modifiers.spaces);
        self.require(spaces == [Space::Shared, Space::Global])?;
        let Some([from, to @ ir::Access { size: Size::Fixed(size @ (4 | 8 | 16)), .. }]) =
            self.instruction.accesses.as_deref()
        else {
            return invalid("the size is not 4, 8 or 16");
        };
        let given = match &from.size {
            Size::Fixed(given) => self.symbols.constant(Ty::U32, (*given).into()),
            Size::Register(given) => self.named_source(given, 0, Ty::U32)?,
            Size::Unless { predicate, .. } => self.named_source(predicate, 0, Ty::PRED)?,
            _ => return self.unsupported(),
        };
        let size = *size;
        let ((to, _), (from, _)) = (self.access(to, size)?, self.access(from, size)?);
        self.each_lane(move |context, lane| {
            let read = match (given, given.get(context.registers, lane) as u32) {
                (Value::Predicate(_), ignores) => size * (1 - ignores),
                (_, given) => given.min(size),
            };
            let mut bytes = [0; 16];
            if read > 0 {
                let source = from.partial_pointer(context, lane, read)?;
                // SAFETY: the pointer is good for `read` bytes, which is at most 16.
                unsafe { source.copy_to(bytes.as_mut_ptr(), read as usize) };
            }
            let destination = to.pointer(context, lane)?;
            // SAFETY: the pointer is good for `size` bytes, which is at most 16.
            unsafe { destination.copy_from(bytes.as_ptr(), size as usize) };
            Ok(())
        })
    }

    /// Fences and sleeps are also signs of a loop that waits for another thread.
    pub(super) fn fence(&mut self) -> Decoded {
        self.modifiers.types.clear();
        self.step(|context, _| {
            fence(Ordering::SeqCst);
            context.poll(0, 0);
            Ok(())
        })
    }

    /// Instructions that only steer caches, counters or scheduling.
    pub(super) fn hint(&mut self) -> Decoded {
        self.modifiers = Modifiers::default();
        Ok(())
    }
}

/// A load or a store.
struct Transfer {
    access: Access,
    ty: Ty,
    values: Vec<Value>,
    is_ordered: bool,
    is_uniform: bool,
}

impl Transfer {
    /// The registers, if they can be moved to or from memory as they are.
    fn vectors<T: Element>(&self) -> Option<Vec<Vector<T>>> {
        let is_plain = !self.is_ordered && self.ty.bits as usize == 8 * size_of::<T>();
        self.values.iter().map(|value| value.vector().filter(|_| is_plain)).collect()
    }

    fn broadcast(&self) -> Option<Step> {
        let (access, ty, values) = (self.access, self.ty, self.values.clone());
        (self.is_uniform && !self.is_ordered).then(|| {
            vectorized!(|context, mask| {
                let pointer = access.pointer(context, first(mask))?;
                for (index, value) in values.iter().enumerate() {
                    // SAFETY: the pointer is aligned and good for every element.
                    let bits = ty.extend(unsafe { Cell::element(pointer, ty, index) }.load());
                    value.fill(context.registers, mask, |_| bits);
                }
                Ok(())
            })
        })
    }

    fn gather<T: Element>(&self) -> Option<Step> {
        let (access, vectors) = (self.access, self.vectors::<T>()?);
        let scalar = (vectors.len() == 1).then(|| vectors[0]);
        let general = vectorized!(|context, mask| {
            let mut pointers = [0; WARP];
            access.scatter(context, mask, &mut pointers)?;
            for (index, vector) in vectors.iter().enumerate() {
                // SAFETY: each lane's pointer is aligned and good for every element.
                let element =
                    |lane: usize| unsafe { (pointers[lane] as *const T).add(index).read() };
                vector.fill(context.registers, mask, element);
            }
            Ok(())
        });
        let Some(vector) = scalar else { return Some(general) };
        Some(vectorized!(|context, mask| {
            let Some(Rows { starts, are_uniform }) = access.rows(context, size_of::<T>() as u64)
            else {
                return general(context, mask);
            };
            let mut values = [T::default(); WARP];
            for (row, start) in values.as_chunks_mut::<ROW>().0.iter_mut().zip(starts) {
                // SAFETY: `rows` vouches for one element or a row of them.
                *row = unsafe {
                    if are_uniform {
                        [start.cast::<T>().read(); ROW]
                    } else {
                        start.cast::<[T; ROW]>().read()
                    }
                };
            }
            vector.write(context.registers, mask, values);
            Ok(())
        }))
    }

    fn scatter<T: Element>(&self) -> Option<Step> {
        let (access, vectors) = (self.access, self.vectors::<T>()?);
        let scalar = (vectors.len() == 1).then(|| vectors[0]);
        let general = vectorized!(|context, mask| {
            let mut pointers = [0; WARP];
            access.scatter(context, mask, &mut pointers)?;
            for (index, vector) in vectors.iter().enumerate() {
                let values = vector.read(context.registers);
                for lane in lanes(mask) {
                    // SAFETY: the lane's pointer is aligned and good for every element.
                    unsafe { (pointers[lane] as *mut T).add(index).write(values[lane]) };
                }
            }
            Ok(())
        });
        let Some(vector) = scalar else { return Some(general) };
        Some(vectorized!(|context, mask| {
            let rows = if mask == ALL { access.rows(context, size_of::<T>() as u64) } else { None };
            let Some(Rows { starts, are_uniform: false }) = rows else {
                return general(context, mask);
            };
            for (row, start) in
                vector.read(context.registers).as_chunks::<ROW>().0.iter().zip(starts)
            {
                // SAFETY: `rows` vouches for a row of elements.
                unsafe { start.cast::<[T; ROW]>().write(*row) };
            }
            Ok(())
        }))
    }

    fn load_by_lane(self) -> Step {
        let Transfer { access, ty, values, is_ordered, .. } = self;
        Box::new(move |context, mask| {
            let mut pointers = [0; WARP];
            access.scatter(context, mask, &mut pointers)?;
            for (index, value) in values.iter().enumerate() {
                for lane in lanes(mask) {
                    // SAFETY: the lane's pointer is aligned and good for every element.
                    let bits =
                        unsafe { Cell::element(pointers[lane] as *mut u8, ty, index) }.load();
                    value.set(context.registers, lane, ty.extend(bits));
                    if is_ordered {
                        context.poll(pointers[lane] as u64, bits);
                    }
                }
            }
            Ok(())
        })
    }

    fn store_by_lane(self) -> Step {
        let Transfer { access, ty, values, .. } = self;
        Box::new(move |context, mask| {
            let mut pointers = [0; WARP];
            access.scatter(context, mask, &mut pointers)?;
            for lane in lanes(mask) {
                for (index, value) in values.iter().enumerate() {
                    // SAFETY: the lane's pointer is aligned and good for every element.
                    let cell = unsafe { Cell::element(pointers[lane] as *mut u8, ty, index) };
                    cell.store(value.get(context.registers, lane));
                }
            }
            Ok(())
        })
    }
}
