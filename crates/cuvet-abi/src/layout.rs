//! Declares constants, enums and structs for Rust and for the device's C++ at once.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// A type that C++ lays out as Rust does.
pub trait Declared {
    /// The C++ declaration of `name` with this type.
    fn declare(name: &str) -> String;
}

/// The device's address of a `T`.
#[repr(transparent)]
pub struct Pointer<T>(u64, PhantomData<T>);

impl<T> Pointer<T> {
    pub fn address(&self) -> u64 {
        self.0
    }
}

impl<T> From<u64> for Pointer<T> {
    fn from(address: u64) -> Self {
        Self(address, PhantomData)
    }
}

impl<T: Declared> Declared for Pointer<T> {
    fn declare(name: &str) -> String {
        T::declare(&format!("*{name}"))
    }
}

impl<T: Declared, const N: usize> Declared for [T; N] {
    fn declare(name: &str) -> String {
        T::declare(&if N == 0 { format!("{name}[]") } else { format!("{name}[{N}]") })
    }
}

macro_rules! scalars {
    ($($type:ty => $spelling:literal),*) => {$(
        impl Declared for $type {
            fn declare(name: &str) -> String {
                format!("{} {name}", $spelling)
            }
        }
    )*};
}

scalars!(u32 => "u32", usize => "u32", u64 => "u64");
scalars!(AtomicU32 => "volatile u32", AtomicU64 => "volatile u64");

/// Defines the items, and a function `header` that gives them as C++.
macro_rules! shared {
    (
        $($(#[$constant_doc:meta])* pub const $constant:ident: $type:ty = $value:expr;)*
        ---
        $($(#[$enum_doc:meta])* pub enum $enum:ident {
            $($(#[$variant_doc:meta])* $variant:ident,)*
        })*
        ---
        $($(#[$struct_doc:meta])* pub struct $struct:ident {
            $($(#[$field_doc:meta])* pub $field:ident: $field_type:ty,)*
        })*
    ) => {
        $($(#[$constant_doc])* pub const $constant: $type = $value;)*
        $(
            $(#[$enum_doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $enum { $($(#[$variant_doc])* $variant,)* }

            impl $enum {
                /// By number.
                pub const ALL: &[Self] = &[$(Self::$variant),*];
            }
        )*
        $(
            $(#[$struct_doc])*
            #[repr(C)]
            pub struct $struct { $($(#[$field_doc])* pub $field: $field_type,)* }

            impl Declared for $struct {
                fn declare(name: &str) -> String {
                    format!("{} {name}", stringify!($struct))
                }
            }
        )*

        /// These definitions, as a C++ header.
        pub fn header() -> String {
            let mut text = format!(
                "// Generated from `src/{}.rs`, which documents it, by `tests/generated.rs`.\n\n\
                 #pragma once\n\nusing u32 = unsigned;\nusing u64 = unsigned long long;\n\n",
                module_path!().rsplit(':').next().unwrap_or_default(),
            );
            $(text += &format!("constexpr {} = {:#x};\n", <$type>::declare(stringify!($constant)), $constant);)*
            $(
                let variants = [$(stringify!($variant)),*].join(",\n  ");
                text += &format!("\nenum {} : u32 {{\n  {variants}\n}};\n", stringify!($enum));
            )*
            $(
                let fields = [$(<$field_type>::declare(stringify!($field))),*].join(";\n  ");
                let (name, size) = (stringify!($struct), size_of::<$struct>());
                text += &format!("\nstruct {name} {{\n  {fields};\n}};\nstatic_assert(sizeof({name}) == {size});\n");
            )*
            text
        }
    };
}

pub(crate) use shared;
