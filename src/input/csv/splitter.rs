//! Splits a file's rows into blocks that can be read in any order, using speculation.
//!
//! The nominal block boundaries are multiples of a fixed size. A block's rows begin at the first row start after one
//! boundary, and end at the first row start after the next. Finding a row start requires the quote state, which
//! depends on all preceding bytes, so a thread guesses its block's start and parses from there. The guess is confirmed
//! when the previous block is confirmed and ends at exactly that offset. Otherwise the block is read again from where
//! the previous block ended. A malformed row is an error only if the block's start is known.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::block::{Block, BlockStatistics, MalformedRow};
use super::dialect::RowFormat;
use super::errors::ErrorContext;
use super::records::ParseError;
use super::screen::finish_screening;
use super::window::{LOOKAHEAD_BYTES, Window};
use crate::input::MAX_RECORD_BYTES;
use crate::input::byte_source::{ByteSource, make_file_changed_error};
use crate::input::decoded_file::DecodedFile;
use crate::runtime::cpu::Isa;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Result};

/// A block that grows to this multiple of its nominal size abandons a guessed start, and its buffers are not reused.
const MAX_GROWTH_FACTOR: usize = 4;

/// The offsets, first line number and statistics found by reading a block.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct BlockScanResult {
    pub offsets: Range<u64>,
    pub first_line: u64,
    pub statistics: BlockStatistics,
}

#[derive(Debug, Default)]
struct BlockState {
    speculative: Option<BlockScanResult>,
    confirmed: Option<BlockScanResult>,
}

/// The block size and instruction set. Only tests override the defaults.
#[derive(Debug, Clone, Copy)]
pub struct BlockConfig {
    pub block_bytes: usize,
    pub isa: Isa,
}

/// The region of a file that contains its data rows.
#[derive(Debug)]
pub struct DataRegion {
    pub decoded_file: Arc<DecodedFile>,
    /// The decoded bytes, which may still be growing.
    pub source: Arc<ByteSource>,
    /// The rows end at `offsets.end` or at the end of `source`, whichever comes first.
    pub offsets: Range<u64>,
    pub first_line: u64,
    pub format: RowFormat,
}

#[derive(Debug)]
pub struct BlockSplitter {
    region: DataRegion,
    config: BlockConfig,
    /// One entry per block, up to the last block that has been read.
    states: Mutex<Vec<BlockState>>,
}

impl BlockSplitter {
    pub fn new(region: DataRegion, config: BlockConfig) -> Self {
        Self { region, config, states: Mutex::default() }
    }

    pub fn format(&self) -> &RowFormat {
        &self.region.format
    }

    pub fn count_blocks(&self, context: &Context) -> Result<usize> {
        let region_bytes = self.find_data_end(u64::MAX, context)?.saturating_sub(self.region.offsets.start);
        Ok(region_bytes.div_ceil(self.config.block_bytes as u64) as usize)
    }

    pub fn has_block(&self, block_index: usize, context: &Context) -> Result<bool> {
        Ok(self.get_nominal_start(block_index) < self.find_data_end(self.get_nominal_start(block_index), context)?)
    }

    /// Returns the block's scan result, or `None` if the block is not confirmed.
    pub fn get_confirmed(&self, block_index: usize) -> Option<BlockScanResult> {
        lock(&self.states).get(block_index)?.confirmed.clone()
    }

    pub fn collect_confirmed(&self) -> Vec<BlockScanResult> {
        lock(&self.states).iter().filter_map(|state| state.confirmed.clone()).collect()
    }

    /// See [`Reader::confirm_block`](crate::input::reader::Reader::confirm_block).
    pub fn confirm_block(&self, block_index: usize) -> bool {
        let known_start = self.get_known_start(block_index);
        self.with_state(block_index, |state| {
            if let (Some(speculative), Some((start, first_line))) = (state.speculative.take(), known_start)
                && speculative.offsets.start == start
            {
                state.confirmed.get_or_insert(BlockScanResult { first_line, ..speculative });
            }
            state.confirmed.is_some()
        })
    }

    fn with_state<T>(&self, block_index: usize, visit: impl FnOnce(&mut BlockState) -> T) -> T {
        let mut states = lock(&self.states);
        if states.len() <= block_index {
            states.resize_with(block_index + 1, BlockState::default);
        }
        visit(&mut states[block_index])
    }

    /// Reads a block into this thread's buffers and passes it to `visit`. Returns `None` if the start had to be guessed
    /// and parsing from there failed.
    pub fn read_block<T>(
        &self,
        block_index: usize,
        context: &Context,
        visit: impl FnOnce(&mut Block) -> Result<T>,
    ) -> Result<Option<T>> {
        thread_local! {
            static REUSABLE_BLOCK: Cell<Block> = Cell::default();
        }
        let mut block = REUSABLE_BLOCK.take();
        let result =
            if self.find_rows(block_index, &mut block, context)? { visit(&mut block).map(Some) } else { Ok(None) };
        if block.window.buffer.len() <= MAX_GROWTH_FACTOR * self.config.block_bytes {
            REUSABLE_BLOCK.set(block);
        }
        result
    }

    /// Returns the block's start offset and line number, which are known once it or its predecessor is confirmed.
    fn get_known_start(&self, block_index: usize) -> Option<(u64, u64)> {
        if let Some(scan_result) = self.get_confirmed(block_index) {
            return Some((scan_result.offsets.start, scan_result.first_line));
        }
        match block_index.checked_sub(1) {
            None => Some((self.region.offsets.start, self.region.first_line)),
            Some(previous_index) => self
                .get_confirmed(previous_index)
                .map(|previous| (previous.offsets.end, previous.first_line + previous.statistics.line_count)),
        }
    }

    /// Returns the block's nominal start offset, which may be past the end of the data.
    fn get_nominal_start(&self, block_index: usize) -> u64 {
        self.region.offsets.start + block_index as u64 * self.config.block_bytes as u64
    }

    /// Returns the offset at which the data ends. If that is past `offset`, any offset past `offset` may be returned.
    fn find_data_end(&self, offset: u64, context: &Context) -> Result<u64> {
        Ok(self.region.source.buffer_past(offset, context)?.min(self.region.offsets.end))
    }

    fn extend_window(&self, window: &mut Window, end_offset: u64, context: &Context) -> Result<()> {
        window.extend(&self.region.source, end_offset, self.find_data_end(end_offset, context)?)
    }

    fn find_rows(&self, block_index: usize, block: &mut Block, context: &Context) -> Result<bool> {
        let known_start = self.get_known_start(block_index);
        let Some(row_start_range) =
            self.fill_window(block_index, known_start.map(|(start, _)| start), &mut block.window, context)?
        else {
            return Ok(false);
        };
        let first_line = known_start.map_or(0, |(_, line)| line);
        let DataRegion { decoded_file, format, .. } = &self.region;
        let ends_with_newline = row_start_range.end > row_start_range.start
            && matches!(block.window.text()[row_start_range.end - 1], b'\n' | b'\r');
        let is_uniform = ends_with_newline
            && row_start_range.len() <= MAX_GROWTH_FACTOR * self.config.block_bytes
            && block.try_index_uniform_rows(self.config.isa, row_start_range.clone(), format);
        while !is_uniform && let Err(malformed) = block.split_rows(row_start_range.clone(), format) {
            let (text, window) = (block.window.text(), &block.window);
            let max_row_bytes =
                if known_start.is_some() { MAX_RECORD_BYTES } else { MAX_GROWTH_FACTOR * self.config.block_bytes };
            let error_context = ErrorContext { decoded_file, text, start: row_start_range.start, first_line };
            match malformed {
                MalformedRow::Unparsable { row_start, error: ParseError::Truncated { .. } }
                    if !window.is_at_end && text.len() - row_start <= max_row_bytes =>
                {
                    let end_offset = window.to_file_offset((2 * text.len()).min(row_start + max_row_bytes + 2));
                    self.extend_window(&mut block.window, end_offset, context)?;
                }
                _ if known_start.is_none() => return Ok(false),
                // Report an encoding error first: bytes of another encoding can look like quotes and separators.
                MalformedRow::Unparsable { row_start, error } => {
                    return error_context
                        .check_encoding(row_start)
                        .and(Err(error_context.make_parse_error(row_start, error)));
                }
                MalformedRow::TooManyFields { record, row_end } => {
                    error_context.check_encoding(row_end)?;
                    return Err(error_context.make_too_many_fields_error(record, row_end, format.column_count));
                }
            }
        }
        if !block.is_ascii() {
            let error_context =
                ErrorContext { decoded_file, text: block.window.text(), start: row_start_range.start, first_line };
            match error_context.check_encoding(block.extent.end) {
                Err(_) if known_start.is_none() => return Ok(false),
                result => result?,
            }
        }
        let [start, end] = [block.extent.start, block.extent.end].map(|index| block.window.to_file_offset(index));
        // Exclude a final newline that the window appended, since it is not in the file.
        let data_end = if block.window.is_at_end { self.find_data_end(end, context)? } else { end };
        let offsets = start.min(data_end)..end.min(data_end);
        match self.get_confirmed(block_index) {
            Some(confirmed)
                if confirmed.offsets != offsets || confirmed.statistics.row_count != block.statistics.row_count =>
            {
                Err(make_file_changed_error(decoded_file.name()))
            }
            Some(_) => Ok(true),
            None => {
                finish_screening(block, block_index == 0, format);
                let scan_result = BlockScanResult { offsets, first_line, statistics: block.statistics };
                self.with_state(block_index, |state| state.speculative = Some(scan_result));
                Ok(true)
            }
        }
    }

    /// Reads a block's bytes into `window`, and returns the range of window indices in which its rows start. Returns
    /// `None` if `start` is unknown and cannot be guessed.
    fn fill_window(
        &self,
        block_index: usize,
        start: Option<u64>,
        window: &mut Window,
        context: &Context,
    ) -> Result<Option<Range<usize>>> {
        let (delimiter, data_end) = (
            self.region.format.dialect.delimiter.first_byte(),
            self.find_data_end(self.get_nominal_start(block_index + 1), context)?,
        );
        let start_offset = start.unwrap_or(self.get_nominal_start(block_index));
        let confirmed_end = self.get_confirmed(block_index).map(|scan_result| scan_result.offsets.end);
        let boundary = confirmed_end.unwrap_or(self.get_nominal_start(block_index + 1).min(data_end));
        window.reset(start_offset);
        if start_offset >= boundary {
            // The previous block's last row extends past this entire block.
            self.extend_window(window, start_offset, context)?;
            return Ok(Some(window.to_index(start_offset)..window.to_index(start_offset)));
        }
        self.extend_window(
            window,
            boundary + if confirmed_end.is_some() { 2 } else { LOOKAHEAD_BYTES as u64 + 1 },
            context,
        )?;
        let first_row_start = if start.is_some() {
            Some(window.to_index(start_offset))
        } else {
            window.guess_row_start(window.to_index(start_offset), delimiter)
        };
        let Some(first_row_start) = first_row_start else { return Ok(None) };
        let boundary_index = window.to_index(boundary);
        let end = if boundary == self.find_data_end(boundary, context)? {
            window.text().len()
        } else if confirmed_end.is_some() {
            boundary_index
        } else if first_row_start >= boundary_index {
            first_row_start
        } else if let Some(end) = window.guess_row_start(boundary_index, delimiter) {
            end
        } else {
            self.extend_window(window, self.get_nominal_start(block_index + 2), context)?;
            // If there is still no row start, stop after the row that spans the boundary.
            window.guess_row_start(boundary_index, delimiter).unwrap_or(boundary_index - 1).max(first_row_start + 1)
        };
        Ok(Some(first_row_start..end))
    }
}

/// On a cluster, one machine reads a block and another confirms it.
#[cfg(feature = "cluster")]
impl BlockSplitter {
    /// Returns the result of the block's latest read, or `None` if parsing from the guessed start failed.
    pub fn take_last_scan(&self, block_index: usize) -> Option<BlockScanResult> {
        self.with_state(block_index, |state| state.confirmed.clone().or_else(|| state.speculative.take()))
    }

    /// Records another machine's [latest scan result](Self::take_last_scan) as if the block had been read locally.
    pub fn set_speculative(&self, block_index: usize, scan_result: Option<BlockScanResult>) {
        self.with_state(block_index, |state| state.speculative = scan_result);
    }

    /// Records a scan result that another machine has confirmed.
    pub fn set_confirmed(&self, block_index: usize, scan_result: BlockScanResult) {
        self.with_state(block_index, |state| state.confirmed = state.confirmed.take().or(Some(scan_result)));
    }
}
