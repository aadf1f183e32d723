//! The bytes of a tensor, as a library's call describes them.

use crate::bytes::ByteRange;

/// Rows of equal width, at a start plus any sum of strides.
#[derive(Clone, Debug, PartialEq)]
pub struct Strided {
    start: u64,
    width: u64,
    /// A count and a stride in bytes, from the smallest stride.
    axes: Vec<(u64, u64)>,
}

impl Strided {
    /// `start` is the lowest address. Axes whose rows touch or overlap become one wider row.
    pub fn new(start: u64, mut width: u64, axes: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut axes = Vec::from_iter(axes.into_iter().filter(|&(count, _)| count > 1));
        axes.sort_by_key(|&(_, stride)| stride);
        axes.retain(|&(count, stride)| {
            let is_joined = stride <= width;
            if is_joined {
                width = width.saturating_add((count - 1).saturating_mul(stride));
            }
            !is_joined
        });
        Self { start, width, axes }
    }

    /// From its first byte to its last.
    pub fn hull(&self) -> ByteRange {
        let reaches = self.axes.iter().map(|&(count, stride)| (count - 1).saturating_mul(stride));
        (self.start, reaches.fold(self.start.saturating_add(self.width), u64::saturating_add))
    }

    pub fn row_count(&self) -> u64 {
        self.axes.iter().map(|&(count, _)| count).fold(1, u64::saturating_mul)
    }

    pub fn rows(&self) -> impl Iterator<Item = ByteRange> {
        (0..self.row_count()).map(|mut index| {
            let mut start = self.start;
            for &(count, stride) in &self.axes {
                start = start.saturating_add((index % count).saturating_mul(stride));
                index /= count;
            }
            (start, start.saturating_add(self.width))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::ByteSet;

    #[test]
    fn its_rows_are_the_bytes_of_its_elements() {
        let mut seed = 1u64;
        let mut below = |limit: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 40) % limit
        };
        for _ in 0..2000 {
            let (width, axes) = (1 + below(4), [(); 3].map(|()| (1 + below(4), below(40))));
            let starts = axes.iter().fold(vec![100], |starts, &(count, stride)| {
                (0..count)
                    .flat_map(|step| starts.iter().map(move |it| it + step * stride))
                    .collect()
            });
            let elements: ByteSet =
                starts.into_iter().map(|start| (start, start + width)).collect();
            let strided = Strided::new(100, width, axes);
            assert_eq!(ByteSet::from_iter(strided.rows()), elements);
            assert_eq!(Some(strided.hull()), elements.hull());
        }
    }

    #[test]
    fn a_dense_tensor_is_one_row_in_any_order_of_its_axes() {
        assert_eq!(Strided::new(0, 4, [(5, 4), (2, 60), (3, 20)]).row_count(), 1);
    }
}
