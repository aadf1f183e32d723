//! What a call does with one of its pointers.

use std::fmt;

use smallvec::SmallVec;

use crate::layout::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// It may be read too.
    Write,
    /// The call does not say which.
    Use,
    /// It is a workspace, whose contents mean nothing to the program.
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Parameter(&'static str),
    /// A part, and the parameter whose descriptor points to it.
    Part(&'static str, &'static str),
    /// By its unique id in a cuDNN graph.
    Tensor(i64),
}

/// A factor such as `alpha`, which may lie on the host or on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub address: u64,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    pub name: Name,
    pub access: Access,
    pub address: u64,
    pub layout: Layout,
    /// If this is zero, the operand need not be valid.
    pub factor: Option<Scalar>,
}

#[derive(Debug, Default)]
pub struct Operands {
    /// None is null or empty.
    pub known: SmallVec<[Operand; 5]>,
    /// The call reaches other device memory too, apart from scalars and the library's own.
    pub is_incomplete: bool,
    /// Every element of an operand that is read goes into the result, every element of one that is
    /// written gets a value, and the call gives no other result. That is not so of a triangle.
    pub are_exact: bool,
    /// The operands that are written are read too, unless this is zero.
    pub output_factor: Option<Scalar>,
}

impl Operand {
    pub fn extent(&self) -> (u64, u64) {
        self.layout.extent(self.address)
    }
}

/// "A as 64 x 128 with `lda` 128".
impl fmt::Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.name {
            Name::Parameter(name) => write!(out, "{name}"),
            Name::Part(part, name) => write!(out, "the {part} of {name}"),
            Name::Tensor(id) => write!(out, "tensor {id}"),
        }?;
        write!(out, " as {}", self.layout)
    }
}
