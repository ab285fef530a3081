//! Tests the writers on batches in every column encoding.

mod random_tables;
mod round_trip;
mod text;

use super::{Format, Sink, Style, to_writer};
use crate::runtime::Result;
use crate::table::{Batch, Field};

/// Writes `batches` to `sink` as one result, without committing it.
fn write_result(sink: &mut dyn Sink, fields: &[Field], batches: &[Batch]) -> Result<()> {
    let encoder = sink.begin(fields)?;
    for batch in batches {
        assert!(sink.accept(encoder.prepare(batch.clone())?)?.is_continue());
    }
    sink.end()
}

fn write_to_bytes(format: Format, style: Style, fields: &[Field], batches: &[Batch]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut sink = to_writer(&mut bytes, format, style);
    write_result(&mut *sink, fields, batches)?;
    sink.commit()?;
    Ok(bytes)
}
