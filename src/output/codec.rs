//! Output compression. A gzip or zstd file may be a concatenation of independent members (frames, in zstd), so each
//! thread compresses its own batch.

use std::io::{self, Write};
use std::path::Path;

#[derive(Debug, Clone, Copy)]
pub(super) enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Compresses `uncompressed` into one self-contained member.
    pub fn compress(self, uncompressed: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let member = Vec::with_capacity(uncompressed.len() / 2);
                let mut encoder = flate2::write::GzEncoder::new(member, flate2::Compression::new(3));
                encoder.write_all(uncompressed)?;
                encoder.finish()
            }
            Self::Zstd => {
                let mut encoder = zstd::bulk::Compressor::new(1)?;
                encoder.include_checksum(true)?;
                encoder.compress(uncompressed)
            }
        }
    }
}
