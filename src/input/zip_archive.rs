//! Lists the members of a ZIP archive, and decompresses one as a stream.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use flate2::CrcReader;
use zip::{CompressionMethod, ZipArchive};

use super::byte_source::{ByteSource, ByteSourceReader};
use super::decoded_file::HEAD_BYTES;
use super::formats::run_decoder;
use crate::runtime::{Error, ErrorKind, Result};

const FORMAT: &str = "a ZIP archive";

pub struct ZipDirectory(ZipArchive<BufReader<ByteSourceReader>>);

/// The location of one member's data in its archive.
#[derive(Debug, Clone, Copy)]
pub struct ZipEntry {
    offset: u64,
    stored_bytes: u64,
    is_deflated: bool,
    checksum: u32,
}

impl ZipDirectory {
    /// Reads the central directory of the archive `source`, which messages call `name`.
    pub fn read(name: &str, source: &Arc<ByteSource>) -> Result<Self> {
        run_decoder(name, FORMAT, || Ok(Self(ZipArchive::new(BufReader::new(source.open_reader(0)))?)))
    }

    /// Returns whether the archive is an Office Open XML or OpenDocument file, such as a workbook.
    pub fn is_office_document(&self) -> bool {
        ["[Content_Types].xml", "xl/workbook.xml", "mimetype"].iter().any(|name| self.0.index_for_name(name).is_some())
    }

    /// Returns the name of every member, including directories. A member's index is its position in the result.
    pub fn list_names(&self) -> Vec<String> {
        self.0.file_names().map(|name| name.map_or_default(String::from)).collect()
    }

    /// Locates the data of the member at `index`, which messages call `name`.
    pub fn locate_entry(&mut self, index: usize, name: &str) -> Result<ZipEntry> {
        let member = run_decoder(name, FORMAT, || Ok(self.0.by_index_raw(index)?))?;
        let is_deflated = member.compression() == CompressionMethod::Deflated;
        let cause = match member.encrypted() {
            true => "is protected by a password",
            false if !is_deflated && member.compression() != CompressionMethod::Stored => {
                "is compressed with a method other than Deflate"
            }
            false => {
                let offset = member.data_start().expect("the member's header has been read");
                return Ok(ZipEntry {
                    offset,
                    stored_bytes: member.compressed_size(),
                    is_deflated,
                    checksum: member.crc32(),
                });
            }
        };
        Err(Error::new(ErrorKind::Unsupported, format!("{name} {cause}")).with_help("extract it first"))
    }
}

impl ZipEntry {
    /// Returns a reader of the member's content in `archive`, which fails at its end if the checksum differs.
    pub fn open_reader(self, archive: &Arc<ByteSource>) -> impl Read + Send + use<> {
        let stored = BufReader::with_capacity(HEAD_BYTES, archive.open_reader(self.offset).take(self.stored_bytes));
        let content: Box<dyn Read + Send> =
            if self.is_deflated { Box::new(flate2::bufread::DeflateDecoder::new(stored)) } else { Box::new(stored) };
        VerifyingReader { content: CrcReader::new(content), checksum: self.checksum }
    }
}

struct VerifyingReader<R> {
    content: CrcReader<R>,
    checksum: u32,
}

impl<R: Read> Read for VerifyingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.content.read(buffer)?;
        if len == 0 && !buffer.is_empty() && self.content.crc().sum() != self.checksum {
            return Err(io::Error::other("the content does not match its checksum"));
        }
        Ok(len)
    }
}
