//! Read, analyse, rewrite and print PTX.

#![forbid(unsafe_code)]

pub mod ast;
pub mod check;
pub mod ir;
mod link;
mod print;
mod read;

pub use link::{link, name_before_linking, private_name};
pub use read::{MAX_SOURCE_BYTES, ParseError, parse};
