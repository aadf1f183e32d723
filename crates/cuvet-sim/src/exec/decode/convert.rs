//! `cvt`.

use super::float::{Style, rounding};
use super::types::Ty;
use super::{Decoded, Decoder};
use crate::exec::softfloat::{BF16, Exact, F16, F32, F64, Format, Rounding, TF32};

impl Decoder<'_, '_> {
    pub(super) fn convert(&mut self) -> Decoded {
        if self.flag("pack") {
            return self.convert_and_pack();
        } else if self.flag("tf32") {
            return self.convert_to_tf32();
        }
        let to = self.ty(|ty| ty.is_integer() || ty.is_float())?;
        let from = self.ty(|ty| ty.is_data() && !ty.is_pair)?;
        let whole = self.take(|name| rounding(name.strip_suffix('i')?));
        let stays_finite = self.flag("satfinite");
        let style = self.style(to.format().unwrap_or(F32));
        // `.ftz` concerns single precision only, and not where the result is a half.
        let output = Style { flushes: style.flushes && style.format == F32, ..style };
        let input = from.format().map(|format| Style {
            flushes: style.flushes && format == F32 && to.format() != Some(F16),
            ..Style::plain(format)
        });
        match (to.is_float(), input) {
            (false, None) => self.compute(to, &[from], move |[a, ..]| {
                if style.saturates { to.saturate(from.number(a)) } else { a }
            }),
            (true, None) => self.compute(to, &[from], move |[a, ..]| {
                let (negative, magnitude) = (from.number(a) < 0, from.number(a).unsigned_abs());
                output.result(if a == 0 {
                    Err(0.0)
                } else {
                    Ok(Exact { negative, magnitude, exponent: 0 })
                })
            }),
            (false, Some(input)) => {
                let nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
                self.compute(to, &[from], move |[a, ..]| match to_whole(input.value(a), whole) {
                    x if x.is_nan() => nan,
                    x => to.saturate(x as i128),
                })
            }
            (true, Some(input)) => {
                let one = move |bits| {
                    let result = between_floats(input, output, whole, bits);
                    if stays_finite { finite(output.format, result) } else { result }
                };
                if to.is_pair {
                    self.compute(to, &[from; 2], move |[a, b, ..]| one(a) << 16 | one(b))
                } else {
                    self.compute(to, &[from], move |[a, ..]| one(a))
                }
            }
        }
    }

    fn convert_to_tf32(&mut self) -> Decoded {
        let from = self.ty(|ty| ty == Ty::F32)?;
        let (style, stays_finite) = (self.style(TF32), self.flag("satfinite"));
        self.compute(Ty::U32, &[from], move |[a, ..]| {
            if style.rounding == Rounding::NearestAway && F32.is_nan(a) {
                // The GPU does this form with integer arithmetic.
                return ((a >> 13) - u64::from(stays_finite)) << 13;
            }
            let result = style.result(Exact::of(F32.value(a)));
            (if stays_finite { finite(TF32, result) } else { result }) << 13
        })
    }

    fn convert_and_pack(&mut self) -> Decoded {
        self.one_of(&["sat"])?;
        let to = self.ty(|ty| ty.is_integer() && ty.bits <= 16)?;
        self.ty(|ty| ty == Ty::S32)?;
        let arity = if self.ty(Ty::is_integer32).is_ok() { 3 } else { 2 };
        self.compute(Ty::U32, &[Ty::S32; 3][..arity], move |[a, b, c, _]| {
            let narrow = |bits| to.saturate(Ty::S32.number(bits)) & to.mask();
            (c << to.bits | narrow(a)) << to.bits | narrow(b)
        })
    }
}

fn to_whole(x: f64, rounding: Option<Rounding>) -> f64 {
    match rounding {
        None => x,
        Some(Rounding::NearestEven) => x.round_ties_even(),
        Some(Rounding::NearestAway) => x.round(),
        Some(Rounding::Zero) => x.trunc(),
        Some(Rounding::Down) => x.floor(),
        Some(Rounding::Up) => x.ceil(),
    }
}

fn between_floats(input: Style, output: Style, whole: Option<Rounding>, bits: u64) -> u64 {
    let (from, to) = (input.format, output.format);
    if from.is_nan(bits) && !output.saturates {
        if from == F64 || to == F64 {
            return from.convert_nan(if input.flushes { from.nan() } else { bits }, to);
        } else if (from, to) == (BF16, F32) && !output.flushes {
            return bits << 16;
        }
    }
    output.result(Exact::of(to_whole(input.value(bits), whole)))
}

/// An infinity becomes the largest finite number of its sign.
fn finite(format: Format, bits: u64) -> u64 {
    bits - u64::from(bits & !format.sign() == format.infinity())
}
