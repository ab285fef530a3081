//! A streaming decoder for Snappy's block format. The `snap` crate needs both the input and the output in memory.

use std::io::{self, Read};

use super::page_header::{read_bytes, read_varint};

/// The output that is retained for back-references. Snappy's compressors refer at most 64 KiB back. The format allows
/// more, which this decoder reports as invalid data.
const WINDOW_BYTES: usize = 64 << 10;
/// The output that one refill adds.
const REFILL_BYTES: usize = 1 << 20;

pub struct SnappyDecoder<R> {
    input: R,
    /// The window, followed by the output that has not been returned yet, which starts at `offset`.
    output: Vec<u8>,
    offset: usize,
    /// The number of bytes that remain to be decoded, of which `literal_bytes` belong to the current literal.
    remaining_bytes: u64,
    literal_bytes: usize,
}

impl<R: Read> SnappyDecoder<R> {
    /// Creates a decoder for `input`, which should be buffered.
    pub fn new(mut input: R) -> io::Result<Self> {
        let remaining_bytes = read_varint(&mut input)?;
        Ok(Self { input, output: Vec::new(), offset: 0, remaining_bytes, literal_bytes: 0 })
    }

    fn refill(&mut self) -> io::Result<()> {
        self.output.drain(..self.output.len().saturating_sub(WINDOW_BYTES));
        self.offset = self.output.len();
        while self.remaining_bytes > 0 && self.output.len() < self.offset + REFILL_BYTES {
            let start = self.output.len();
            if self.literal_bytes == 0 {
                self.decode_element()?;
            } else {
                let len = self.literal_bytes.min(REFILL_BYTES);
                self.output.resize(start + len, 0);
                self.input.read_exact(&mut self.output[start..])?;
                self.literal_bytes -= len;
            }
            let decoded_bytes = (self.output.len() - start) as u64;
            self.remaining_bytes = self.remaining_bytes.checked_sub(decoded_bytes).ok_or(io::ErrorKind::InvalidData)?;
        }
        Ok(())
    }

    /// Decodes a back-reference, or the length of a literal.
    fn decode_element(&mut self) -> io::Result<()> {
        let [tag] = read_bytes(&mut self.input)?;
        let mut read_integer = |byte_count: usize| {
            let mut bytes = [0; 4];
            self.input.read_exact(&mut bytes[..byte_count]).map(|()| u32::from_le_bytes(bytes) as usize)
        };
        let upper_bits = usize::from(tag >> 2);
        let (mut len, distance) = match tag & 3 {
            0 => {
                self.literal_bytes = 1 + if upper_bits < 60 { upper_bits } else { read_integer(upper_bits - 59)? };
                return Ok(());
            }
            1 => (4 + (upper_bits & 7), upper_bits >> 3 << 8 | read_integer(1)?),
            2 => (1 + upper_bits, read_integer(2)?),
            _ => (1 + upper_bits, read_integer(4)?),
        };
        let start =
            self.output.len().checked_sub(distance).filter(|_| distance > 0).ok_or(io::ErrorKind::InvalidData)?;
        // A reference that overlaps its own output repeats the last `distance` bytes.
        while len > 0 {
            let copied_bytes = len.min(self.output.len() - start);
            self.output.extend_from_within(start..start + copied_bytes);
            len -= copied_bytes;
        }
        Ok(())
    }
}

impl<R: Read> Read for SnappyDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.offset == self.output.len() {
            self.refill()?;
        }
        let len = (&self.output[self.offset..]).read(buffer)?;
        self.offset += len;
        Ok(len)
    }
}
