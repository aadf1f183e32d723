//! `tex`, on texture objects.

use cuvet_ptx::ast::Operand;

use super::types::Ty;
use super::{Decoded, Decoder, invalid};
use crate::exec::FaultKind;
use crate::exec::lanes::lanes;

impl Decoder<'_, '_> {
    pub(super) fn texture(&mut self) -> Decoded {
        let shape = self.one_of(&["1d", "2d", "3d", "a1d", "a2d", "cube", "acube"])?;
        let is_cube = shape.ends_with("cube");
        let (dimensions, is_layered) = match shape {
            "1d" => (1, false),
            "a1d" => (1, true),
            "2d" => (2, false),
            "a2d" => (2, true),
            "acube" => (3, true),
            _ => (3, false),
        };
        let count = self.vector_length();
        self.require(count == 4)?;
        let (result, coordinate) = (self.ty(|ty| ty.bits == 32)?, self.ty(|ty| ty.bits == 32)?);
        let [destination, Operand::Indexed(source)] = self.operands()? else {
            return invalid("no texture is named");
        };
        let [handle, position] = source.as_slice() else { return self.unsupported() };
        let results = self.elements(destination, 4, result, true)?;
        let handle = self.source(handle, Ty::U64)?;
        let given = match position {
            Operand::Vector(items) => items.as_slice(),
            lone => std::slice::from_ref(lone),
        };
        let (layer, given) = given.split_at(usize::from(is_layered).min(given.len()));
        let Some(given) = given.get(..dimensions) else { return invalid("too few coordinates") };
        let layer = layer.first().map(|layer| self.source(layer, Ty::U32)).transpose()?;
        let position =
            given.iter().map(|it| self.source(it, coordinate)).collect::<Decoded<Vec<_>>>()?;
        self.step(move |context, mask| {
            let mut last = None;
            for lane in lanes(mask) {
                let handle = handle.get(context.registers, lane);
                if last.is_none_or(|(known, _)| known != handle) {
                    last = context.memory.texture(handle).map(|texture| (handle, texture));
                }
                let Some((_, texture)) = last else {
                    return Err(context.fail(FaultKind::IllegalAddress(handle), lane));
                };
                let layer = layer.map_or(0, |layer| layer.get(context.registers, lane) as u32);
                let layer = u64::from(layer).min(texture.extent[2] - 1) as i64;
                let (mut whole, mut point) = ([0, 0, layer], [0.0; 3]);
                for (axis, value) in position.iter().enumerate() {
                    let bits = value.get(context.registers, lane) as u32;
                    (whole[axis], point[axis]) = ((bits as i32).into(), f32::from_bits(bits));
                }
                let byte = &mut |address| context.byte(lane, address);
                let texel = if is_cube {
                    texture.sample_cube(point, layer, byte)?
                } else if coordinate.is_float() {
                    texture.sample(&point[..dimensions], layer, byte)?
                } else {
                    texture.texel(whole, byte)?
                };
                for (value, bits) in results.iter().zip(texel) {
                    value.set(context.registers, lane, result.extend(bits.into()));
                }
            }
            Ok(())
        })
    }
}
