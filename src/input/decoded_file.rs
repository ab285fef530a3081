//! Decompresses a file and transcodes it to UTF-8.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::byte_source::{ByteSource, make_read_error};
use super::container::Member;
use super::formats::BinaryFormat;
use super::gzip::GzipDecoder;
use super::spool::{SEGMENT_BYTES, Spool};
use super::{MAX_RECORD_BYTES, Options, header};
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};

/// Number of leading bytes that are read to detect a file's format and header.
pub const HEAD_BYTES: usize = 64 << 10;

/// The base-2 logarithm of the largest window that `zstd --long` can use.
const MAX_ZSTD_WINDOW_LOG: u32 = 31;

fn is_binary(head: &[u8]) -> bool {
    BinaryFormat::from_magic_number(head).is_some()
}

/// Returns `text` without its byte-order mark and leading whitespace.
pub fn trim_bom_and_whitespace(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Compression {
    Gzip,
    Zstd,
}

#[derive(Debug)]
pub struct DecodedFile {
    name: String,
    pub source: Arc<ByteSource>,
    /// The part of `source` that is read, if it is a container.
    pub member: Option<Member>,
    compression: Option<Compression>,
    encoding: &'static Encoding,
    decoded: Mutex<Option<Arc<ByteSource>>>,
}

impl DecodedFile {
    /// Detects the compression and encoding of `source`, or of its `member`. Returns the file and its first
    /// [`HEAD_BYTES`], decoded.
    pub fn open(
        name: &str,
        source: Arc<ByteSource>,
        member: Option<Member>,
        options: &Options,
    ) -> Result<(Self, Vec<u8>)> {
        let mut file =
            Self { name: name.into(), source, member, compression: None, encoding: UTF_8, decoded: Mutex::default() };
        let mut head =
            if file.is_zip_member() { file.read_head(HEAD_BYTES)? } else { file.source.read_range(0, HEAD_BYTES)? };
        file.compression = match head[..] {
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            // The second pattern is a skippable frame, which parallel compressors write first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Compression::Zstd),
            [b'B', b'Z', b'h', _, 0x31, 0x41, ..] => return Err(make_unsupported_compression_error(name, "bzip2")),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => return Err(make_unsupported_compression_error(name, "xz")),
            [0x04, 0x22, 0x4d, 0x18, ..] => return Err(make_unsupported_compression_error(name, "lz4")),
            _ => None,
        };
        if file.compression.is_some() {
            head = file.read_head(HEAD_BYTES)?;
        }
        if !is_binary(&head) {
            file.encoding =
                Encoding::for_bom(&head).map(|(bom_encoding, _)| bom_encoding).or(options.encoding).unwrap_or(UTF_8);
        }
        if file.encoding != UTF_8 {
            head = file.read_head(HEAD_BYTES)?;
        }
        Ok((file, head))
    }

    fn is_zip_member(&self) -> bool {
        matches!(self.member, Some(Member::Zip(_)))
    }

    /// Returns the file name to use in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the format extension in lower case, such as `json` for `a.JSON.gz`, or `""` if there is none.
    pub fn detect_extension(&self) -> &'static str {
        header::split_extensions(&self.name).1
    }

    /// Yields the names of the encoding (unless it is UTF-8) and the compression, such as `UTF-16LE` and `gzip`.
    pub fn iter_codec_names(&self) -> impl Iterator<Item = &'static str> {
        let compression = self.compression.map(|kind| if kind == Compression::Gzip { "gzip" } else { "zstd" });
        (self.encoding != UTF_8).then(|| self.encoding.name()).into_iter().chain(compression)
    }

    /// Decodes up to `len` bytes from the start of the file.
    pub fn read_head(&self, len: usize) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.open_decoder()?
            .take(len as u64)
            .read_to_end(&mut head)
            .map_err(|cause| make_read_error(&self.name, cause))?;
        Ok(head)
    }

    /// Decodes the entire file. Text is not yet validated as UTF-8, and may start with a byte-order mark.
    pub fn decode_all(&self, context: &Context) -> Result<Arc<ByteSource>> {
        let bytes = self.decode_lazily(context)?;
        bytes.buffer_to_end(context).map(|_| bytes)
    }

    /// Like [`Self::decode_all`], but the returned source decodes on demand.
    pub fn decode_lazily(&self, context: &Context) -> Result<Arc<ByteSource>> {
        if !self.is_zip_member() && self.compression.is_none() && self.encoding == UTF_8 {
            return Ok(Arc::clone(&self.source));
        }
        let mut decoded = lock(&self.decoded);
        if let Some(bytes) = &*decoded {
            return Ok(Arc::clone(bytes));
        }
        Ok(Arc::clone(decoded.insert(spool_stream(&self.name, self.open_decoder()?, context).into())))
    }

    /// Returns the error for invalid text on line number `line`, whose bytes are `line_text`.
    pub fn make_encoding_error(&self, line: u64, line_text: &[u8]) -> Error {
        let invalid_offset = std::str::from_utf8(line_text).err().map_or(0, |error| error.valid_up_to());
        let excerpt = crate::runtime::message_format::quote_value(&String::from_utf8_lossy(
            &line_text[invalid_offset.saturating_sub(40)..],
        ));
        let (name, encoding) = (&self.name, self.encoding.name());
        Error::new(ErrorKind::Input, format!("{name}, line {line}: the text is not valid {encoding}: {excerpt}"))
            .with_help("specify the file's encoding, as in --encoding windows-1252 or --encoding shift_jis")
    }

    fn open_decoder(&self) -> Result<Box<dyn Read + Send>> {
        let report_corruption = |decoder| Box::new(Decompressor { decoder, name: self.name.clone() });
        let stored: Box<dyn Read + Send> = match self.member {
            Some(Member::Zip(entry)) => {
                report_corruption(Box::new(entry.open_reader(&self.source)) as Box<dyn Read + Send>)
            }
            _ => Box::new(self.source.open_reader(0)),
        };
        let stored = BufReader::with_capacity(HEAD_BYTES, stored);
        let decompressed: Box<dyn Read + Send> = match self.compression {
            None => Box::new(stored),
            Some(Compression::Gzip) => report_corruption(Box::new(GzipDecoder::new(stored))),
            Some(Compression::Zstd) => {
                let make_error = |cause| make_read_error(&self.name, cause);
                let mut decoder = zstd::Decoder::with_buffer(stored).map_err(make_error)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG).map_err(make_error)?;
                report_corruption(Box::new(decoder))
            }
        };
        if self.encoding == UTF_8 {
            return Ok(decompressed);
        }
        let source = BufReader::with_capacity(HEAD_BYTES, decompressed);
        Ok(Box::new(Transcoder { source, decoder: Some(self.encoding.new_decoder()), output: io::Cursor::default() }))
    }
}

fn make_unsupported_compression_error(name: &str, program: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{name} is compressed with {program}; only gzip and zstd are supported"))
        .with_help(format!("read it through a pipe, as in t=<({program} -dc FILE)"))
}

/// Returns a lazy spool of `stream`. Spooling fails at a line longer than [`MAX_RECORD_BYTES`].
pub fn spool_stream(name: &str, mut stream: impl Read + Send + 'static, context: &Context) -> ByteSource {
    let (name, mut is_exempt, mut line_bytes) = (name.to_owned(), None, 0);
    let read_segment = move || {
        let mut segment = Vec::with_capacity(SEGMENT_BYTES);
        stream
            .by_ref()
            .take(SEGMENT_BYTES as u64)
            .read_to_end(&mut segment)
            .map_err(|cause| make_read_error(&name, cause))?;
        // The limit does not apply to binary formats, or to a JSON array, which may be a single line of any length.
        let has_no_lines = || is_binary(&segment) || trim_bom_and_whitespace(&segment).starts_with(b"[");
        let is_exempt = *is_exempt.get_or_insert_with(has_no_lines);
        line_bytes =
            memchr::memrchr2(b'\n', b'\r', &segment).map_or(line_bytes + segment.len(), |end| segment.len() - end);
        if line_bytes > MAX_RECORD_BYTES && !is_exempt {
            Err(super::make_record_too_long_error(&name))
        } else {
            Ok(segment)
        }
    };
    ByteSource::Spooled(Spool::new(read_segment, context))
}

/// Wraps a decoder so that its errors report the archive `name` as corrupt.
struct Decompressor {
    decoder: Box<dyn Read + Send>,
    name: String,
}

impl Read for Decompressor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|cause| {
            io::Error::other(cause.downcast().unwrap_or_else(|cause| {
                Error::new(ErrorKind::Input, format!("{}: the archive is truncated or corrupt ({cause})", self.name))
                    .with_help("download or compress it again")
            }))
        })
    }
}

/// Transcodes `source` to UTF-8. Malformed input becomes `0xff`, so UTF-8 validation later reports its line.
struct Transcoder<R> {
    source: R,
    /// `None` once `source` is exhausted.
    decoder: Option<Decoder>,
    output: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let (input, text) = (self.source.fill_buf()?, self.output.get_mut());
            let is_last = input.is_empty();
            text.resize(HEAD_BYTES, 0);
            let (result, bytes_read, bytes_written) = decoder.decode_to_utf8_without_replacement(input, text, is_last);
            text.truncate(bytes_written);
            match result {
                DecoderResult::Malformed(..) => text.push(0xff),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            self.source.consume(bytes_read);
            self.output.set_position(0);
        }
        self.output.read(buffer)
    }
}
