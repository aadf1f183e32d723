//! Conversion between the types that the executable works with and those that a trace stores.

use std::borrow::Cow;

/// The form in which a trace stores a `T`.
pub trait Stored<T> {
    fn store(live: &T) -> Self;
    fn load(self) -> T;
}

macro_rules! stored_as_they_are {
    ($($type:ty),*) => {$(
        impl Stored<$type> for $type {
            fn store(live: &$type) -> Self {
                live.clone()
            }

            fn load(self) -> $type {
                self
            }
        }
    )*};
}

stored_as_they_are!(bool, u8, u32, u64, i32, i64, String, [u32; 3]);

impl Stored<Cow<'static, str>> for String {
    fn store(live: &Cow<'static, str>) -> Self {
        live.to_string()
    }

    fn load(self) -> Cow<'static, str> {
        self.into()
    }
}

macro_rules! stored_tuple {
    ($($index:tt: $live:ident as $stored:ident),*) => {
        impl<$($live, $stored: Stored<$live>),*> Stored<($($live),*)> for ($($stored),*) {
            fn store(live: &($($live),*)) -> Self {
                ($($stored::store(&live.$index)),*)
            }

            fn load(self) -> ($($live),*) {
                ($(self.$index.load()),*)
            }
        }
    };
}

stored_tuple!(0: A as X, 1: B as Y);
stored_tuple!(0: A as X, 1: B as Y, 2: C as Z);

impl<T, S: Stored<T>> Stored<Option<T>> for Option<S> {
    fn store(live: &Option<T>) -> Self {
        live.as_ref().map(S::store)
    }

    fn load(self) -> Option<T> {
        self.map(S::load)
    }
}

impl<T, S: Stored<T>> Stored<Vec<T>> for Vec<S> {
    fn store(live: &Vec<T>) -> Self {
        live.iter().map(S::store).collect()
    }

    fn load(self) -> Vec<T> {
        self.into_iter().map(S::load).collect()
    }
}

impl<T, S: Stored<T>> Stored<Box<T>> for Box<S> {
    fn store(live: &Box<T>) -> Self {
        Box::new(S::store(live))
    }

    fn load(self) -> Box<T> {
        Box::new((*self).load())
    }
}

/// Defines stored structs, each with the fields of the live one named after `for`.
macro_rules! stored_structs {
    ($($name:ident for $live:ty { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Stored<$live> for $name {
            fn store(live: &$live) -> Self {
                Self { $($field: Stored::store(&live.$field)),* }
            }

            fn load(self) -> $live {
                type Live = $live;
                Live { $($field: self.$field.load()),* }
            }
        }
    )*};
}

/// Defines stored enums, each with the variants of the live one named after `for`. Between groups of
/// variants may stand one that is no longer written, with the live value that it loads as.
macro_rules! stored_enums {
    ($($name:ident for $live:ty $(
        { $(
            $variant:ident
            $(($($item:ident: $item_type:ty),*))?
            $({ $($field:ident: $type:ty),* $(,)? })?
        ),* $(,)? }
        $([retired $retired:ident($old:ident: $old_type:ty) => $loaded:expr])?
    )+)*) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {$(
            $($variant $(($($item_type),*))? $({ $($field: $type),* })?,)*
            $($retired($old_type),)?
        )+}

        impl Stored<$live> for $name {
            fn store(live: &$live) -> Self {
                type Live = $live;
                match live {$($(
                    Live::$variant $(($($item),*))? $({ $($field),* })? => Self::$variant
                        $(($(Stored::store($item)),*))? $({ $($field: Stored::store($field)),* })?,
                )*)+}
            }

            fn load(self) -> $live {
                type Live = $live;
                match self {$(
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => Live::$variant
                        $(($($item.load()),*))? $({ $($field: $field.load()),* })?,)*
                    $(Self::$retired($old) => $loaded,)?
                )+}
            }
        }
    )*};
}

pub(super) use {stored_enums, stored_structs};
