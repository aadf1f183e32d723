//! Vectors, matrices and scalars on the device, and their packed copies on the host.

use std::ops::{Add, Mul};

use super::handle::Settings;
use super::status::{Result, Status, valid};
use crate::copies::{Direction, copy};
use crate::pitched::Volume;

/// `matrixmultiply`'s product, which takes each matrix's row and column strides.
type Product<T> = unsafe fn(
    usize,
    usize,
    usize,
    T,
    *const T,
    isize,
    isize,
    *const T,
    isize,
    isize,
    T,
    *mut T,
    isize,
    isize,
);

pub trait Real:
    Copy + Default + PartialOrd + Add<Output = Self> + Mul<Output = Self> + Into<f64>
{
    const PRODUCT: Product<Self>;
    fn nearest(value: f64) -> Self;

    fn is_zero(self) -> bool {
        self == Self::default()
    }
}

impl Real for f32 {
    const PRODUCT: Product<Self> = matrixmultiply::sgemm;
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const PRODUCT: Product<Self> = matrixmultiply::dgemm;
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Columns of elements in device memory. A vector is a single row, or a single column if packed.
#[derive(Clone, Copy)]
pub struct Operand {
    address: u64,
    rows: usize,
    columns: usize,
    /// In elements, from one column to the next.
    stride: usize,
    /// A vector with a negative increment starts at its last address.
    is_reversed: bool,
}

impl Operand {
    pub fn matrix(address: u64, rows: i32, columns: i32, stride: i32) -> Result<Self> {
        valid(rows >= 0 && columns >= 0 && stride >= rows.max(1))?;
        let [rows, columns, stride] = [rows, columns, stride].map(|size| size as usize);
        Ok(Self { address, rows, columns, stride, is_reversed: false })
    }

    /// A negative length counts as 0.
    pub fn vector(address: u64, length: i32, increment: i32) -> Result<Self> {
        valid(increment != 0)?;
        Ok(Self::broadcast(address, length, increment))
    }

    /// As [`Self::vector`], where an increment of 0 repeats one element. Such a vector is only read.
    pub fn broadcast(address: u64, length: i32, increment: i32) -> Self {
        let (columns, stride) = (length.max(0) as usize, increment.unsigned_abs() as usize);
        Self { address, rows: 1, columns, stride, is_reversed: increment < 0 }
    }

    pub fn zeros<T: Clone + Default>(&self) -> Result<Vec<T>> {
        let (mut elements, length) = (Vec::new(), self.rows * self.columns);
        elements.try_reserve_exact(length).map_err(|_| Status::ALLOC_FAILED)?;
        elements.resize(length, T::default());
        Ok(elements)
    }

    pub fn read<T: Copy + Default>(&self, settings: Settings) -> Result<Vec<T>> {
        let mut elements = self.zeros::<T>()?;
        if self.stride == 0 && self.columns > 0 {
            elements.fill(Self::vector(self.address, 1, 1)?.read(settings)?[0]);
            return Ok(elements);
        }
        self.transfer::<T>(elements.as_mut_ptr() as u64, Direction::TO_HOST, settings)?;
        if self.is_reversed {
            elements.reverse();
        }
        Ok(elements)
    }

    /// An operand whose factor is 0 is not read, and may hold anything.
    pub fn read_unless_zero<T: Real>(&self, factor: T, settings: Settings) -> Result<Vec<T>> {
        if factor.is_zero() { self.zeros() } else { self.read(settings) }
    }

    pub fn write<T>(&self, mut elements: Vec<T>, settings: Settings) -> Result {
        assert_eq!(elements.len(), self.rows * self.columns);
        valid(self.stride > 0)?;
        if self.is_reversed {
            elements.reverse();
        }
        self.transfer::<T>(elements.as_ptr() as u64, Direction::TO_DEVICE, settings)
    }

    /// The driver is done with pageable memory by the time that it returns.
    fn transfer<T>(&self, host: u64, way: Direction, settings: Settings) -> Result {
        let width = self.rows * size_of::<T>();
        let (mut to, mut from) = ((host, width), (self.address, self.stride * size_of::<T>()));
        if way == Direction::TO_DEVICE {
            (to, from) = (from, to);
        }
        let way = if settings.takes_host_memory { Direction::INFERRED } else { way };
        if self.stride == self.rows {
            return Ok(copy(to.0, from.0, width * self.columns, way, Some(settings.stream))?);
        }
        Ok(Volume::flat(to, from, width, self.columns, way).copy(Some(settings.stream))?)
    }
}

/// The address of a scalar, on the host or on the device as the handle says.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Scalar<T>(*mut T);

impl<T: Copy + Default> Scalar<T> {
    pub fn read(self, settings: Settings) -> Result<T> {
        valid(!self.0.is_null())?;
        if settings.has_device_scalars {
            return Ok(Operand::vector(self.0 as u64, 1, 1)?.read(settings)?[0]);
        }
        // SAFETY: the program vouches for the address that it passes.
        Ok(unsafe { self.0.read_unaligned() })
    }

    pub fn write(self, value: T, settings: Settings) -> Result {
        valid(!self.0.is_null())?;
        if settings.has_device_scalars {
            return Operand::vector(self.0 as u64, 1, 1)?.write(vec![value], settings);
        }
        // SAFETY: the program vouches for the address that it passes.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}
