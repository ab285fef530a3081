//! The [`Table`] trait, which is the source of a scan, and the [`Field`]s of its schema.

use std::any::Any;
use std::fmt::Debug;

use super::{Batch, DistinctSketch, Statistics, Type, Value};
use crate::runtime::{Context, Result, parallel};

/// The name and type of a table column or result column.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    /// Whether `*` excludes the column, as it does `_file` and `_line`.
    pub is_hidden: bool,
    pub(crate) key_warnings: Vec<KeyWarning>,
}

/// A warning to report if a column is used as a key.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyWarning {
    pub text: String,
    /// If set, the warning applies only to a join with a column that contains this token too.
    pub null_token: Option<&'static str>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, is_hidden: false, key_warnings: Vec::new() }
    }
}

/// An immutable table, divided into morsels that any thread can read.
pub trait Table: Any + Debug + Send + Sync {
    /// Returns the schema. A file column whose type is not inferred yet has [`Type::Null`] and must not be scanned.
    fn fields(&self) -> &[Field];

    fn row_count(&self) -> usize;

    fn morsel_count(&self) -> usize;

    /// Reads the columns at `column_indices` from `morsel`. Morsels are numbered in row order.
    fn read_morsel(&self, morsel: usize, column_indices: &[usize], context: &Context) -> Result<Batch>;

    fn get_statistics(&self, column_index: usize, context: &Context) -> Result<Statistics>;

    /// Returns lower and upper bounds on a column's non-NULL values in a morsel, if they are known without reading it.
    fn get_morsel_bounds(&self, _morsel: usize, _column_index: usize) -> Option<(Value, Value)> {
        None
    }

    /// Scans a column to estimate its number of distinct non-NULL values.
    fn estimate_distinct_count(&self, column_index: usize, context: &Context) -> Result<usize> {
        let sketches = parallel::map_indices(self.morsel_count(), |morsel| {
            context.check_cancelled()?;
            let mut sketch = DistinctSketch::default();
            self.read_morsel(morsel, &[column_index], context)?
                .iter_slices()
                .for_each(|batch| sketch.add_column(batch.get_column(0)));
            Ok(sketch)
        })?;
        Ok(sketches
            .iter()
            .fold(DistinctSketch::default(), DistinctSketch::merge)
            .estimate_count()
            .min(self.row_count()))
    }
}
