//! Reads a texture, as the CUDA programming guide's appendix on texture fetching describes.

use half::f16;

/// An integer channel has its size in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Channel {
    Unsigned(u8),
    Signed(u8),
    Half,
    Float,
}

impl Channel {
    pub fn size(self) -> u64 {
        match self {
            Channel::Unsigned(size) | Channel::Signed(size) => size.into(),
            Channel::Half => 2,
            Channel::Float => 4,
        }
    }
}

/// What a coordinate outside the texture reads.
#[derive(Clone, Copy, Debug)]
pub enum Addressing {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug)]
pub struct Texture {
    pub address: u64,
    /// In elements. None is 0, and layers follow each other with no gap.
    pub extent: [u64; 3],
    pub row_pitch: u64,
    pub channel: Channel,
    pub channels: usize,
    /// Otherwise an integer is scaled to a float from 0, or -1, to 1.
    pub gives_integers: bool,
    /// Whether coordinates run from 0 to 1.
    pub is_normalized: bool,
    pub interpolates: bool,
    pub addressing: [Addressing; 3],
    pub border: [u32; 4],
}

/// The bits of four integers or floats.
pub(super) type Texel = [u32; 4];

/// Interpolation's weights have eight bits after the point.
const WEIGHT_STEPS: f64 = 256.0;

impl Texture {
    /// The element at whole coordinates. `byte` reads the memory at an address.
    pub(super) fn texel<E>(
        &self,
        position: [i64; 3],
        byte: &mut impl FnMut(u64) -> Result<u8, E>,
    ) -> Result<Texel, E> {
        let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(|axis| self.inside(axis, position[axis]))
        else {
            return Ok(self.border);
        };
        let size = self.channel.size();
        let start = self.address
            + (z * self.extent[1] + y) * self.row_pitch
            + x * size * self.channels as u64;
        let mut texel = [0; 4];
        for (index, value) in texel.iter_mut().take(self.channels).enumerate() {
            let mut bits = 0;
            for offset in 0..size {
                bits |= u32::from(byte(start + index as u64 * size + offset)?) << (8 * offset);
            }
            *value = self.convert(bits);
        }
        Ok(texel)
    }

    /// The value at a point with one to three coordinates, in `layer` if it has fewer than three.
    pub(super) fn sample<E>(
        &self,
        point: &[f32],
        layer: i64,
        byte: &mut impl FnMut(u64) -> Result<u8, E>,
    ) -> Result<Texel, E> {
        let (mut corner, mut weights) = ([0, 0, layer], [0.0; 3]);
        for (axis, &coordinate) in point.iter().enumerate() {
            let scale = if self.is_normalized { self.extent[axis] as f64 } else { 1.0 };
            let at = f64::from(coordinate) * scale - if self.interpolates { 0.5 } else { 0.0 };
            corner[axis] = (at.floor() as i32).into();
            weights[axis] = ((at - at.floor()) * WEIGHT_STEPS).round() / WEIGHT_STEPS;
        }
        if !self.interpolates {
            return self.texel(corner, byte);
        }
        let mut sum = [0.0; 4];
        for steps in 0..1 << point.len() {
            let (mut position, mut weight) = (corner, 1.0);
            for axis in 0..point.len() {
                let step = steps >> axis & 1;
                position[axis] += step;
                weight *= if step == 1 { weights[axis] } else { 1.0 - weights[axis] };
            }
            if weight > 0.0 {
                for (total, bits) in sum.iter_mut().zip(self.texel(position, byte)?) {
                    *total += weight * f64::from(f32::from_bits(bits));
                }
            }
        }
        Ok(sum.map(|total| (total as f32).to_bits()))
    }

    /// The value where a direction from its centre meets the cube in `layer`.
    pub(super) fn sample_cube<E>(
        &self,
        [x, y, z]: [f32; 3],
        layer: i64,
        byte: &mut impl FnMut(u64) -> Result<u8, E>,
    ) -> Result<Texel, E> {
        let (face, distance, across) = if x.abs() > y.abs() && x.abs() > z.abs() {
            if x >= 0.0 { (0, x, [-z, -y]) } else { (1, -x, [z, -y]) }
        } else if y.abs() > z.abs() {
            if y >= 0.0 { (2, y, [x, z]) } else { (3, -y, [x, -z]) }
        } else if z >= 0.0 {
            (4, z, [x, -y])
        } else {
            (5, -z, [-x, -y])
        };
        let faces = Self { is_normalized: true, addressing: [Addressing::Clamp; 3], ..*self };
        let layer = layer.min((self.extent[2] as i64 - 1) / 6);
        faces.sample(&across.map(|it| (it / distance + 1.0) / 2.0), 6 * layer + face, byte)
    }

    /// `None` for the border.
    fn inside(&self, axis: usize, at: i64) -> Option<u64> {
        let size = self.extent[axis] as i64;
        let moved = match self.addressing[axis] {
            Addressing::Wrap => at.rem_euclid(size),
            Addressing::Clamp => at.clamp(0, size - 1),
            Addressing::Mirror => at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size)),
            Addressing::Border => at,
        };
        (0..size).contains(&moved).then_some(moved as u64)
    }

    fn convert(&self, bits: u32) -> u32 {
        let unused = 32 - 8 * self.channel.size();
        let signed = ((bits << unused) as i32) >> unused;
        match self.channel {
            Channel::Float => bits,
            Channel::Half => f16::from_bits(bits as u16).to_f32().to_bits(),
            Channel::Unsigned(_) if self.gives_integers => bits,
            Channel::Signed(_) if self.gives_integers => signed as u32,
            Channel::Unsigned(_) => (bits as f32 / (u32::MAX >> unused) as f32).to_bits(),
            Channel::Signed(_) => (signed as f32 / (i32::MAX >> unused) as f32).max(-1.0).to_bits(),
        }
    }
}
