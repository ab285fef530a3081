//! Reads delimited text.
//!
//! Opening a file sniffs its dialect and header into a [`SniffResult`]. [`BlockSplitter`] splits the remaining rows
//! into blocks. Each is read into a thread-local [`Block`](block::Block), indexed by the [SIMD scan](uniform) or, if
//! it is irregular, [parsed by csv-core](records), and emitted one column at a time.

mod block;
mod candidates;
mod dialect;
mod errors;
mod formula_guards;
mod index;
mod lines;
mod records;
#[cfg(any(test, fuzzing))]
pub mod reference;
mod rejects;
mod sample;
mod screen;
mod skip;
mod sniff;
mod splitter;
#[cfg(test)]
mod tests;
mod uniform;
mod window;

use std::sync::{Arc, OnceLock};

use self::block::{AnomalyCounter, BlockStatistics};
use self::dialect::Delimiter;
use self::formula_guards::FormulaGuards;
pub use self::rejects::write_rejects;
use self::sniff::SniffResult;
use self::splitter::{BlockConfig, DataRegion};
pub use self::splitter::{BlockScanResult, BlockSplitter};
use super::byte_source::ByteSource;
use super::decoded_file::DecodedFile;
use super::inference::{DelimiterKind, NumberSum};
use super::reader::{RawColumn, Reader};
use super::{MAX_COLUMNS, Options};
use crate::runtime::message_format::{pluralize, quote_value};
use crate::runtime::{Context, Level, Notice, Result, cpu};
use crate::table::{Column, Encoded, Encoding};

/// A block and its index fit in the L2 cache. The size is fixed, so block boundaries are the same on every machine.
const BLOCK_BYTES: usize = 512 << 10;

/// The block size of a wide file is multiplied by up to this factor, so that a block still has enough rows.
const MAX_BLOCK_SIZE_FACTOR: usize = 16;
const COLUMNS_PER_BLOCK: usize = 128;

#[derive(Debug)]
pub struct CsvReader {
    decoded_file: Arc<DecodedFile>,
    sniffed: SniffResult,
    options: Options,
    config: BlockConfig,
    blocks: OnceLock<BlockSplitter>,
    formula_guards: FormulaGuards,
}

impl CsvReader {
    pub fn open(decoded_file: Arc<DecodedFile>, head: Vec<u8>, options: &Options, context: &Context) -> Result<Self> {
        let formula_guards = FormulaGuards::detect(&head);
        let mut sniffed = SniffResult::sniff(&decoded_file, head, options)?;
        formula_guards.remove_from_names(&mut sniffed.column_names);
        let size_factor = sniffed.column_names.len().div_ceil(COLUMNS_PER_BLOCK).min(MAX_BLOCK_SIZE_FACTOR);
        let config = BlockConfig { block_bytes: size_factor * BLOCK_BYTES, isa: cpu::get_isa() };
        let mut reader =
            Self { decoded_file, sniffed, options: options.clone(), config, blocks: OnceLock::new(), formula_guards };
        if reader.sniffed.used_column_count < reader.column_names().len() && reader.column_names().len() <= MAX_COLUMNS
        {
            let used_column_count = reader.count_used_columns(context)?;
            reader.sniffed.column_names.truncate(used_column_count);
            reader.sniffed.format.column_count = used_column_count;
            reader.blocks.take();
        }
        Ok(reader)
    }

    /// Opens `text`, which is the file `name` rewritten as RFC 4180 CSV. `notice` describes the rewriting.
    pub fn from_rewritten(
        name: &str,
        text: &[u8],
        notice: Option<Notice>,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let (quote, comment) = (Some(b'"'), Some(String::new()));
        let options = Options {
            encoding: None,
            delimiter: Some(b','),
            quote,
            escape: quote,
            no_quotes: false,
            comment,
            ..options.clone()
        };
        let (decoded_file, head) = DecodedFile::open(name, ByteSource::from_slice(text).into(), None, &options)?;
        let mut reader = Self::open(decoded_file.into(), head, &options, context)?;
        reader.sniffed.notices.extend(notice);
        Ok(reader)
    }

    /// Returns the column count without the trailing columns that have neither a name nor a value in any row.
    fn count_used_columns(&self, context: &Context) -> Result<usize> {
        let mut used_column_count = self.sniffed.used_column_count;
        for block_index in 0..self.count_blocks(context)? {
            context.check_cancelled()?;
            self.blocks().read_block(block_index, context, |block| {
                let has_value = |&column: &usize| {
                    let fields = block.extract_column(column, self.blocks().format());
                    (0..fields.len()).any(|row| !lines::is_blank_text(fields.get(row)))
                };
                used_column_count = (used_column_count..self.column_names().len())
                    .rfind(has_value)
                    .map_or(used_column_count, |last_index| last_index + 1);
                Ok(())
            })?;
            if used_column_count == self.column_names().len() || !self.confirm_block(block_index) {
                break;
            }
        }
        Ok(used_column_count)
    }

    fn blocks(&self) -> &BlockSplitter {
        self.blocks.get().expect("a block is known to exist before it is read")
    }

    fn get_or_init_blocks(&self, context: &Context) -> Result<&BlockSplitter> {
        if let Some(blocks) = self.blocks.get() {
            return Ok(blocks);
        }
        let SniffResult { data_start: start, first_line, .. } = self.sniffed;
        let (source, mut format) = (self.decoded_file.decode_lazily(context)?, self.sniffed.format.clone());
        format.skipped_offsets =
            skip::find_line_offsets(&source, start, first_line, &self.options.skip_lines, context)?;
        let skipped_tail = format.skipped_offsets.pop_if(|skipped| skipped.end == u64::MAX);
        let mut offsets = start..skipped_tail.map_or(u64::MAX, |skipped| skipped.start);
        if let footer_row_count @ 1.. = self.options.skip_footer {
            let (name, end) = (self.decoded_file.name(), source.buffer_to_end(context)?.min(offsets.end));
            offsets.end =
                skip::find_footer_start(name, &source, start.min(end)..end, footer_row_count, &format.dialect)?;
        }
        let data_end = offsets.end.min(source.len());
        if source.is_complete() && data_end > start + self.config.block_bytes as u64 && !self.options.keep_all_rows {
            let separator = self.get_delimiter_kind().get_likelier_separator();
            format.screen.summed_column =
                screen::find_column_to_sum(&source, start..data_end, separator, &format, &self.options)?;
        }
        let region = DataRegion { decoded_file: Arc::clone(&self.decoded_file), source, offsets, first_line, format };
        Ok(self.blocks.get_or_init(|| BlockSplitter::new(region, self.config)))
    }

    /// Returns the formatted count of the rows that `select_counter` counts, and the first one's line, if any exist.
    fn summarize_anomaly(&self, select_counter: fn(&BlockStatistics) -> AnomalyCounter) -> Option<(String, u64)> {
        let first_block = self.iter_scan_results().find(|scanned| select_counter(&scanned.statistics).row_count > 0)?;
        let row_count = self.iter_scan_results().map(|scanned| select_counter(&scanned.statistics).row_count).sum();
        Some((pluralize(row_count, "row"), first_block.first_line + select_counter(&first_block.statistics).first_line))
    }

    fn iter_scan_results(&self) -> impl DoubleEndedIterator<Item = BlockScanResult> {
        self.blocks().collect_confirmed().into_iter()
    }
}

impl Reader for CsvReader {
    fn column_names(&self) -> &[String] {
        &self.sniffed.column_names
    }

    fn describe_format(&self) -> String {
        format!("separated by {}", self.sniffed.format.dialect.delimiter)
    }

    fn count_blocks(&self, context: &Context) -> Result<usize> {
        self.get_or_init_blocks(context)?.count_blocks(context)
    }

    fn has_block(&self, block_index: usize, context: &Context) -> Result<bool> {
        self.get_or_init_blocks(context)?.has_block(block_index, context)
    }

    fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        context: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize> {
        let row_count = self.blocks().read_block(block_index, context, |block| {
            columns.iter().try_for_each(|&column| {
                self.formula_guards.visit_unguarded(block.extract_column(column, self.blocks().format()), |fields| {
                    visit(RawColumn::Text(fields))
                })
            })?;
            Ok(block.statistics.row_count)
        })?;
        Ok(row_count.unwrap_or(0))
    }

    fn read_line_numbers(&self, block_index: usize, context: &Context) -> Result<Encoded> {
        let BlockScanResult { first_line, statistics, .. } =
            self.blocks().get_confirmed(block_index).expect("the block is confirmed");
        if statistics.line_count == statistics.row_count as u64 {
            let encoding = Encoding::Sequence { start: first_line as i64, len: statistics.row_count };
            return Ok(Encoded { encoding, nulls: None });
        }
        let line_numbers = self.blocks().read_block(block_index, context, |block| {
            let row_starts = (0..statistics.row_count).map(|row| block.get_row_start(row));
            Ok(block.iter_line_numbers(first_line, row_starts).map(|line| line as i64).collect::<Vec<_>>())
        })?;
        Ok(Encoded::encode(Column::new(line_numbers.unwrap_or_default(), None)))
    }

    fn confirm_block(&self, block_index: usize) -> bool {
        self.blocks().confirm_block(block_index)
    }

    fn get_speculative_blocks(&self) -> Option<&BlockSplitter> {
        Some(self.blocks())
    }

    fn collect_notices(&self) -> Vec<Notice> {
        let (name, mut notices) = (self.decoded_file.name(), self.sniffed.notices.clone());
        let delimiter_only_row_count =
            self.iter_scan_results().map(|scanned| scanned.statistics.delimiter_only_row_count).sum();
        if delimiter_only_row_count > 0 {
            let text =
                format!("{name}: skipped {} containing only separators", pluralize(delimiter_only_row_count, "row"));
            notices.push(Notice { level: Level::Note, text });
        }
        let rejected_row_count = self.iter_scan_results().map(|scanned| scanned.statistics.rejected_row_count).sum();
        if let Some(path) = self.options.rejects.as_ref().filter(|_| rejected_row_count > 0) {
            let rows = pluralize(rejected_row_count, "row");
            let text = format!("{name}: {rows} with the wrong number of fields moved to {}", path.display());
            notices.push(Notice { level: Level::Note, text });
        }
        let comment_count = self.iter_scan_results().map(|scanned| scanned.statistics.comment_count).sum();
        if comment_count > 0 && self.options.comment.is_none() {
            let may_be_data = self.iter_scan_results().any(|scanned| scanned.statistics.full_width_comment_count > 0);
            let prefix = quote_value(self.sniffed.format.dialect.comment.as_deref().unwrap_or_default());
            let text = format!(
                "{name}: skipped {} below the header; use --comment '' if a row may start with {prefix}, or --comment \
                 {prefix} to confirm",
                pluralize(comment_count, "comment line")
            );
            notices.push(Notice { level: if may_be_data { Level::Warning } else { Level::Note }, text });
        }
        if let Some((rows, line)) = self.summarize_anomaly(|statistics| statistics.short_rows) {
            let text = format!(
                "{name}: {rows} with fewer fields than the header's {}, the first on line {line}; the missing fields \
                 are NULL. To leave such rows out, use --rejects rejects.csv",
                self.column_names().len()
            );
            notices.push(Notice { level: Level::Warning, text });
        }
        if let Some((rows, line)) = self.summarize_anomaly(|statistics| statistics.stray_quote_rows) {
            let text = format!(
                "{name}: {rows} with a field that continues after its closing quote, the first on line {line}; such a \
                 field is kept as written, with its quotes. If no field is quoted, use --no-quotes; if a \
                 backslash escapes a quote, use --escape '\\'"
            );
            notices.push(Notice { level: Level::Warning, text });
        }
        notices
    }

    fn may_contain_non_data_rows(&self, block_index: usize) -> bool {
        self.blocks().get_confirmed(block_index).is_some_and(|scanned| scanned.statistics.screen_result.is_suspect)
    }

    fn get_block_sum(&self, block_index: usize) -> Option<(usize, NumberSum)> {
        let column = self.blocks().format().screen.summed_column?.column;
        Some((column, self.blocks().get_confirmed(block_index)?.statistics.screen_result.sum?))
    }

    fn get_delimiter_kind(&self) -> DelimiterKind {
        match self.sniffed.format.dialect.delimiter {
            Delimiter::Byte(b',') => DelimiterKind::Comma,
            Delimiter::Byte(b';') => DelimiterKind::Semicolon,
            _ => DelimiterKind::Other,
        }
    }
}
