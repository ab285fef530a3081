//! Writes the rows that `--rejects` sets aside, as CSV with the columns `file,line,error,text`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::errors::describe_field_count;
use super::splitter::BlockSplitter;
use crate::input::file_set::FileSet;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};

const HEADER: [&str; 4] = ["file", "line", "error", "text"];

/// For each rejects file that this process has written, the names of the tables whose rows it contains.
static WRITTEN_TABLES: Mutex<BTreeMap<PathBuf, BTreeSet<String>>> = Mutex::new(BTreeMap::new());

/// Writes the rejected rows of `file_set`, whose blocks must be confirmed, if its options name a rejects file.
///
/// Several tables may share the file. It is emptied on first use, and when one of them is read a second time.
pub fn write_rejects(file_set: &FileSet, context: &Context) -> Result<()> {
    let Some(path) = &file_set.options.rejects else { return Ok(()) };
    let make_error = |cause: io::Error| Error::io(format_args!("cannot write {}", path.display()), &cause);
    check_is_replaceable(path)?;
    let mut written_tables = lock(&WRITTEN_TABLES);
    let table_names = written_tables.entry(std::path::absolute(path).map_err(make_error)?).or_default();
    if table_names.contains(&file_set.name) || !path.exists() {
        table_names.clear();
    }
    let is_new = table_names.is_empty();
    let output = if is_new { File::create(path) } else { OpenOptions::new().append(true).open(path) };
    let mut writer = BufWriter::new(output.map_err(make_error)?);
    table_names.insert(file_set.name.clone());
    let mut write_record = |record: [&[u8]; 4]| writer.write_all(&format_record(record)).map_err(make_error);
    if is_new {
        write_record(HEADER.map(str::as_bytes))?;
    }
    for file in &file_set.files {
        if let Some(blocks) = file.reader.get_speculative_blocks() {
            visit_rejected_rows(blocks, context, |line, error, text| {
                write_record([file.name().as_bytes(), line.to_string().as_bytes(), error.as_bytes(), text])
            })?;
        }
    }
    writer.flush().map_err(make_error)
}

fn format_record(fields: [&[u8]; 4]) -> Vec<u8> {
    // A field at most doubles, and gains two quotes and a separator.
    let mut output = vec![0; fields.iter().map(|field| 2 * field.len() + 3).sum()];
    let (mut writer, mut len) = (csv_core::Writer::new(), 0);
    for (index, field) in fields.into_iter().enumerate() {
        len += writer.field(field, &mut output[len..]).2;
        let (_, separator_len) = if index + 1 < fields.len() {
            writer.delimiter(&mut output[len..])
        } else {
            writer.terminator(&mut output[len..])
        };
        len += separator_len;
    }
    output.truncate(len);
    output
}

/// Fails if `path` is a file with other contents than rejected rows, such as an input named by mistake.
fn check_is_replaceable(path: &Path) -> Result<()> {
    let (header, mut head) = (HEADER.join(",") + "\n", Vec::new());
    let is_readable = path.is_file()
        && File::open(path).and_then(|file| file.take(header.len() as u64).read_to_end(&mut head)).is_ok();
    if !path.is_file() || is_readable && (head.is_empty() || head == header.as_bytes()) {
        return Ok(());
    }
    let message = format!("--rejects would overwrite {}, which is not a file of rejected rows", path.display());
    Err(Error::new(ErrorKind::Input, message).with_help("name another file, or delete this one"))
}

/// Calls `visit` with the line number, error message and text of each rejected row of `blocks`, in file order.
fn visit_rejected_rows(
    blocks: &BlockSplitter,
    context: &Context,
    mut visit: impl FnMut(u64, &str, &[u8]) -> Result<()>,
) -> Result<()> {
    for (block_index, scanned) in blocks.collect_confirmed().into_iter().enumerate() {
        if scanned.statistics.rejected_row_count == 0 {
            continue;
        }
        context.check_cancelled()?;
        blocks.read_block(block_index, context, |block| {
            let row_starts = block.rejected_rows.iter().map(|(record, _)| record.start);
            for (line, &(record, end)) in
                block.iter_line_numbers(scanned.first_line, row_starts).zip(&block.rejected_rows)
            {
                let text = &block.window.text()[record.start..end];
                let text = text.strip_suffix(b"\r\n").unwrap_or(&text[..text.len() - 1]);
                visit(line, &describe_field_count(record, blocks.format().column_count), text)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
