//! Parses a page header, whose sizes the `parquet` crate does not expose.

use std::collections::HashMap;
use std::io::{self, Read};

/// The fields of a page header that slicing requires.
#[derive(Debug, Clone, Copy)]
pub struct PageHeader {
    pub uncompressed_bytes: u64,
    pub compressed_bytes: u64,
    pub checksum: Option<u32>,
    /// The number of values, including NULLs. It is 0 for a dictionary page.
    pub value_count: usize,
    /// Whether this is a data page with plain-encoded values, and run-length-encoded levels if it has any.
    pub is_plain: bool,
    /// For a version 2 page, the size of the levels, which precede the compressed values.
    pub uncompressed_level_bytes: Option<u64>,
    pub is_compressed: bool,
}

/// Integer and Boolean fields, keyed by the ID of the enclosing struct (0 for the header) and by their own ID.
type ThriftFields = HashMap<(i64, i64), i64>;

impl PageHeader {
    /// Reads the header of a data page or a dictionary page, and nothing after it.
    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        // The IDs and enumeration values are those of `parquet.thrift`.
        const DATA_V1: i64 = 5;
        const DATA_V2: i64 = 8;
        const PLAIN: u64 = 0;
        const BIT_PACKED: u64 = 4;
        let mut fields = ThriftFields::new();
        read_struct(input, 0, 0, &mut fields)?;
        let get = |parent, id| {
            let value = fields.get(&(parent, id)).and_then(|&value| u32::try_from(value).ok());
            value.map(u64::from).ok_or(io::ErrorKind::InvalidData)
        };
        let (value_count, is_plain, uncompressed_level_bytes) = match get(0, 1)? {
            0 => (get(DATA_V1, 1)?, get(DATA_V1, 2)? == PLAIN && get(DATA_V1, 3)? != BIT_PACKED, None),
            2 => (0, false, None),
            3 => (get(DATA_V2, 1)?, get(DATA_V2, 4)? == PLAIN && get(DATA_V2, 6)? == 0, Some(get(DATA_V2, 5)?)),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        Ok(Self {
            uncompressed_bytes: get(0, 2)?,
            compressed_bytes: get(0, 3)?,
            checksum: fields.get(&(0, 4)).map(|&checksum| checksum as u32),
            value_count: value_count as usize,
            is_plain,
            uncompressed_level_bytes,
            is_compressed: get(DATA_V2, 7) != Ok(0),
        })
    }
}

/// Reads a struct in Thrift's compact protocol. It supports only the field types that page headers have.
fn read_struct(input: &mut impl Read, struct_id: i64, depth: usize, fields: &mut ThriftFields) -> io::Result<()> {
    /// A header contains a data page header, which contains statistics.
    const MAX_DEPTH: usize = 2;
    let mut id = 0i64;
    loop {
        let [tag] = read_bytes(input)?;
        id = match tag >> 4 {
            _ if tag == 0 => return Ok(()),
            0 => read_signed_varint(input)?,
            delta => id.wrapping_add(delta.into()),
        };
        let value = match tag & 0xf {
            1 => 1,
            2 => 0,
            4..=6 => read_signed_varint(input)?,
            8 => {
                let len = read_varint(input)?;
                io::copy(&mut input.take(len), &mut io::sink())? as i64
            }
            12 if depth < MAX_DEPTH => read_struct(input, id, depth + 1, fields).map(|()| 0)?,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        if depth < MAX_DEPTH {
            fields.insert((struct_id, id), value);
        }
    }
}

#[inline]
pub fn read_bytes<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Reads an unsigned LEB128 integer.
pub fn read_varint(input: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let [byte] = read_bytes(input)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn read_signed_varint(input: &mut impl Read) -> io::Result<i64> {
    read_varint(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}
