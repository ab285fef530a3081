//! Collects a result as Arrow record batches.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::RecordBatch;

use crate::output::{EncodedBatch, Encoder, Sink};
use crate::runtime::Result;
use crate::table::{Batch, Column, Field, PhysicalType, Type, arrow};

/// A sink that keeps the last result. An empty result is one empty batch, which preserves the schema.
#[derive(Default)]
pub(super) struct ArrowCollector {
    pub batches: Vec<RecordBatch>,
}

impl Sink for ArrowCollector {
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        let (schema, fields) = (arrow::to_arrow_schema(fields), fields.to_vec());
        self.batches = vec![RecordBatch::new_empty(Arc::clone(&schema))];
        Ok(Arc::new(move |batch: Batch| arrow::to_record_batch(&schema, &fields, &batch).map(EncodedBatch::new)))
    }

    fn accept(&mut self, encoded: EncodedBatch) -> Result<ControlFlow<()>> {
        self.batches.pop_if(|last| last.num_rows() == 0);
        self.batches.push(encoded.take());
        Ok(ControlFlow::Continue(()))
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Returns a batch with one column, `name`, and one row, `text`.
pub(super) fn build_text_batch(name: &str, text: &str) -> Result<RecordBatch> {
    let fields = [Field::new(name, Type::TEXT)];
    let batch = Batch::new([Column::from_values(PhysicalType::Text, &[text.into()])], 1);
    arrow::to_record_batch(&arrow::to_arrow_schema(&fields), &fields, &batch)
}
