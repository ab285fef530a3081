//! Support for differential tests and fuzzing: a reference implementation based on csv-core, and a driver that runs
//! the real reader with any block size and instruction set.

use super::*;
use crate::runtime::cpu::Isa;

pub const ISAS: [Isa; 3] = [Isa::Portable, Isa::Avx2, Isa::Avx512];

pub type Rows = Vec<Vec<Vec<u8>>>;

/// Returns the rows after the header and their line numbers, as parsed by csv-core.
pub fn read_with_csv_core(text: &[u8], column_count: usize) -> (Rows, Vec<i64>) {
    let (mut reader, mut field) = (csv_core::Reader::new(), vec![0; text.len()]);
    let (mut rows, mut line_numbers, mut row) = (Rows::new(), Vec::new(), Vec::new());
    let (mut position, mut row_start, mut field_len) = (0, 0, 0);
    loop {
        let (result, bytes_read, bytes_written) = reader.read_field(&text[position..], &mut field[field_len..]);
        (position, field_len) = (position + bytes_read, field_len + bytes_written);
        match result {
            csv_core::ReadFieldResult::Field { record_end } => {
                row.push(field[..std::mem::take(&mut field_len)].to_vec());
                if !record_end {
                    continue;
                }
                if !text[row_start..position].iter().all(|byte| b", \r\n".contains(byte)) {
                    let content_start =
                        row_start + text[row_start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
                    let preceding_text = String::from_utf8_lossy(&text[..content_start]).replace("\r\n", "\n");
                    line_numbers.push(1 + preceding_text.matches(['\r', '\n']).count() as i64);
                    row.resize(column_count, Vec::new());
                    rows.push(row.clone());
                }
                row.clear();
                row_start = position;
            }
            csv_core::ReadFieldResult::End => return (rows.split_off(1), line_numbers.split_off(1)),
            _ => {}
        }
    }
}

/// Reads the blocks in reverse, so that every start offset is guessed, and then confirms them in order.
pub fn read_speculatively(text: &[u8], block_bytes: usize, isa: Isa) -> Result<(Rows, Vec<i64>)> {
    let (options, context) = (
        Options {
            delimiter: Some(b','),
            quote: Some(b'"'),
            escape: Some(b'"'),
            header: true,
            skip: Some(0),
            comment: Some(String::new()),
            ..Options::default()
        },
        Context::default(),
    );
    let (decoded_file, head) = DecodedFile::open("t.csv", ByteSource::from_slice(text).into(), None, &options)?;
    let config = BlockConfig { block_bytes, isa };
    let reader = CsvReader { config, ..CsvReader::open(decoded_file.into(), head, &options, &context)? };
    let columns: Vec<usize> = (0..reader.column_names().len()).collect();
    let read_rows = |block_index| -> Result<Rows> {
        let mut rows = Rows::new();
        reader.read_block(block_index, &columns, &context, &mut |raw| {
            let RawColumn::Text(column_fields) = raw else { unreachable!() };
            rows.resize(column_fields.len(), Vec::new());
            rows.iter_mut().enumerate().for_each(|(row, fields)| fields.push(column_fields.get(row).to_vec()));
            Ok(())
        })?;
        Ok(rows)
    };
    let speculative_rows: Vec<Rows> =
        (0..reader.count_blocks(&context)?).rev().map(read_rows).collect::<Result<_>>()?;
    let (mut rows, mut line_numbers) = (Rows::new(), Vec::new());
    for (block_index, speculative_rows) in speculative_rows.into_iter().rev().enumerate() {
        let confirmed_rows = if reader.confirm_block(block_index) { speculative_rows } else { read_rows(block_index)? };
        assert!(reader.confirm_block(block_index));
        assert_eq!(read_rows(block_index)?, confirmed_rows);
        rows.extend(confirmed_rows);
        line_numbers.extend_from_slice(reader.read_line_numbers(block_index, &context)?.decode().as_ints());
    }
    Ok((rows, line_numbers))
}
