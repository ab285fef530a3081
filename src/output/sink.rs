//! The traits through which query results are consumed.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::Arc;

use hashbrown::HashSet;

use crate::runtime::Result;
use crate::table::{Batch, Field};

/// A consumer of results. The call order is `begin`, `accept` per batch and `end` for each result, then `commit` once.
pub trait Sink: Send {
    /// Starts a result with the columns `fields`, and returns the encoder for its batches.
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>>;

    /// Consumes the encoder's output for the next batch. Returns `Break` if no more batches are needed.
    fn accept(&mut self, encoded: EncodedBatch) -> Result<ControlFlow<()>>;

    fn end(&mut self) -> Result<()>;

    /// Publishes the output file. Dropping the sink without committing leaves any existing file unchanged.
    fn commit(self: Box<Self>) -> Result<()>;
}

/// The parallel stage of a sink. It may be called on any thread, with batches in any order.
pub trait Encoder: Send + Sync {
    fn prepare(&self, batch: Batch) -> Result<EncodedBatch>;
}

impl<F: Fn(Batch) -> Result<EncodedBatch> + Send + Sync> Encoder for F {
    fn prepare(&self, batch: Batch) -> Result<EncodedBatch> {
        self(batch)
    }
}

/// The type-erased output of an [`Encoder`], which is passed to its sink.
#[derive(Debug)]
pub struct EncodedBatch {
    content: Box<dyn Any + Send>,
    /// Reports a value that the format cannot represent exactly.
    pub(crate) warning: Option<&'static str>,
}

impl EncodedBatch {
    pub fn new(content: impl Any + Send) -> Self {
        Self { content: Box::new(content), warning: None }
    }

    #[must_use]
    pub(super) fn with_warning(self, warning: Option<&'static str>) -> Self {
        Self { warning, ..self }
    }

    /// Returns the content. Panics if it is not a `T`.
    #[track_caller]
    pub fn take<T: Any>(self) -> T {
        *self.content.downcast().expect("an encoded batch is passed to the sink whose encoder produced it")
    }
}

/// Returns `fields` with duplicate names made unique (`a`, `a_2`), for formats that identify columns by name.
pub(super) fn deduplicate_names(fields: &[Field]) -> Vec<Field> {
    let original_names: HashSet<&str> = fields.iter().map(|field| field.name.as_str()).collect();
    let mut use_counts = hashbrown::HashMap::new();
    let rename = |field: &Field| {
        let count = use_counts.entry(field.name.clone()).or_insert(0usize);
        loop {
            *count += 1;
            let name = if *count == 1 { field.name.clone() } else { format!("{}_{count}", field.name) };
            if *count == 1 || !original_names.contains(name.as_str()) {
                return Field::new(name, field.ty);
            }
        }
    };
    fields.iter().map(rename).collect()
}
