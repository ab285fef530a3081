//! Arrays of dictionary codes or frame-of-reference offsets, stored in 8, 16 or 32 bits each.

use arrow_buffer::ScalarBuffer;

use super::column::gather;
use crate::runtime::cpu::map_items;

#[derive(Debug, Clone)]
pub enum Codes {
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
}

/// Evaluates `$body` with `$items` bound to the buffer inside `$codes`, once per [`Codes`] width.
#[macro_export]
#[doc(hidden)]
macro_rules! with_codes {
    ($codes:expr, $items:ident => $body:expr) => {
        match $codes {
            $crate::table::Codes::U8($items) => $body,
            $crate::table::Codes::U16($items) => $body,
            $crate::table::Codes::U32($items) => $body,
        }
    };
}

macro_rules! impl_from_buffer {
    ($variant:ident, $item:ty) => {
        impl From<ScalarBuffer<$item>> for Codes {
            fn from(items: ScalarBuffer<$item>) -> Self {
                Self::$variant(items)
            }
        }

        impl From<Vec<$item>> for Codes {
            fn from(items: Vec<$item>) -> Self {
                Self::$variant(items.into())
            }
        }
    };
}

impl_from_buffer!(U8, u8);
impl_from_buffer!(U16, u16);
impl_from_buffer!(U32, u32);

impl Codes {
    /// Stores `to_code` of each item in the narrowest width that fits `max_code`, which no code may exceed.
    #[inline]
    pub fn from_items<T: Copy>(items: &[T], max_code: u32, to_code: impl Fn(T) -> u32) -> Self {
        match max_code {
            ..=0xff => map_items(items, move |item| to_code(item) as u8).into(),
            0x100..=0xffff => map_items(items, move |item| to_code(item) as u16).into(),
            _ => map_items(items, to_code).into(),
        }
    }

    /// Applies `convert` to each code.
    #[inline]
    pub fn map<T>(&self, convert: impl Fn(u32) -> T) -> Vec<T> {
        match self {
            Self::U8(items) => map_items(items, move |code| convert(code.into())),
            Self::U16(items) => map_items(items, move |code| convert(code.into())),
            Self::U32(items) => map_items(items, convert),
        }
    }

    pub fn len(&self) -> usize {
        with_codes!(self, items => items.len())
    }

    pub fn size_bytes(&self) -> usize {
        with_codes!(self, items => items.inner().len())
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        with_codes!(self, items => items.slice(start, len).into())
    }

    pub fn take(&self, row_indices: &[u32]) -> Self {
        with_codes!(self, items => gather(items, row_indices).into())
    }
}
