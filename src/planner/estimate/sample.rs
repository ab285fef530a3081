//! Deterministic table samples.
//!
//! A sample consists of a few evenly spaced blocks of consecutive rows, or of all rows of a small table. It depends
//! only on the data, so the same query always gets the same plan.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use foldhash::HashMap;

use super::distribution::KeyDistribution;
use crate::expr::{CompiledExpr, Projection};
use crate::plan::{ColumnId, Expr, Scan};
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, LazyColumn, Statistics, Table, Type, Value};

const SAMPLE_BLOCK_COUNT: usize = 4;
/// At this size, the two halves of a sample have a few keys in common even if the table has millions.
const SAMPLE_BLOCK_ROWS: usize = 4096;

pub struct Sampler<'a> {
    context: &'a Context,
    /// Whether any expression may be evaluated on a sample. Only a plan with joins justifies a function's unknown cost.
    evaluates_functions: bool,
    /// Sampled columns, keyed by table address and column index.
    column_cache: RefCell<HashMap<(*const (), usize), LazyColumn>>,
    distribution_cache: RefCell<HashMap<TableKey, Option<Rc<KeyDistribution>>>>,
    mask_cache: RefCell<HashMap<Expr, Option<BooleanBuffer>>>,
}

/// A table's address, and the components of a key over that table.
type TableKey = (*const (), Vec<KeyComponent>);

/// One component of a key. Columns are identified by table column index, so two scans of a table share cache entries.
#[derive(PartialEq, Eq, Hash)]
enum KeyComponent {
    Column(usize),
    Computed(Expr),
}

fn get_table_address(scan: &Scan) -> *const () {
    Arc::as_ptr(&scan.table).cast()
}

fn find_column_index(scan: &Scan, id: ColumnId) -> Option<usize> {
    // The binder allocates the ids of a scan in ascending order, but that is not an invariant.
    let sorted_index = scan.columns.binary_search_by_key(&id, |(column_id, _)| *column_id).ok();
    let index = sorted_index.or_else(|| scan.columns.iter().position(|(column_id, _)| *column_id == id))?;
    Some(scan.columns[index].1)
}

/// Returns whether `expr` consists only of columns, literals and comparisons.
fn is_simple_comparison(expr: &Expr) -> bool {
    let is_leaf = expr.as_column().is_some() || expr.as_literal().is_some();
    is_leaf
        || expr
            .as_comparison()
            .is_some_and(|(_, left, right)| is_simple_comparison(left) && is_simple_comparison(right))
}

pub fn is_fully_sampled(table: &dyn Table) -> bool {
    table.row_count() <= SAMPLE_BLOCK_COUNT * SAMPLE_BLOCK_ROWS
}

impl<'a> Sampler<'a> {
    pub fn new(context: &'a Context, evaluates_functions: bool) -> Self {
        Self {
            context,
            evaluates_functions,
            column_cache: RefCell::default(),
            distribution_cache: RefCell::default(),
            mask_cache: RefCell::default(),
        }
    }

    pub fn get_statistics(&self, scan: &Scan, id: ColumnId) -> Option<Statistics> {
        scan.table.get_statistics(find_column_index(scan, id)?, self.context).ok()
    }

    /// Returns a mask of the sampled rows that satisfy `predicate`, or `None` if it cannot be evaluated on the sample.
    pub fn evaluate_predicate(&self, scan: &Scan, predicate: &Expr) -> Option<BooleanBuffer> {
        let select = || {
            let (schema, sample) = self.sample_columns(scan, std::slice::from_ref(predicate))?;
            CompiledExpr::new(predicate, &schema).ok()?.select(&sample).ok()
        };
        self.mask_cache.borrow_mut().entry(predicate.clone()).or_insert_with(select).clone()
    }

    pub fn get_distribution(&self, scan: &Scan, key: &[&Expr]) -> Option<Rc<KeyDistribution>> {
        let key: Vec<Expr> = key.iter().copied().cloned().collect();
        let to_component = |expr: &Expr| match expr.as_column().and_then(|id| find_column_index(scan, id)) {
            Some(column_index) => KeyComponent::Column(column_index),
            None => KeyComponent::Computed(expr.clone()),
        };
        let measure = || self.measure_distribution(scan, &key).map(Rc::new);
        self.distribution_cache
            .borrow_mut()
            .entry((get_table_address(scan), key.iter().map(to_component).collect()))
            .or_insert_with(measure)
            .clone()
    }

    fn measure_distribution(&self, scan: &Scan, key: &[Expr]) -> Option<KeyDistribution> {
        let column = if let [expr] = key { expr.as_column() } else { None };
        let (schema, sample) = self.sample_columns(scan, key)?;
        let values = Projection::new(key, &schema).ok()?.apply(&sample).ok()?;
        let domain_size = match column.and_then(|id| self.get_statistics(scan, id)?.range) {
            Some((Value::Int(min), Value::Int(max))) => max as f64 - min as f64 + 1.0,
            _ => f64::INFINITY,
        };
        Some(KeyDistribution::from_sample(&values, scan.table.row_count(), domain_size))
    }

    /// Returns the schema and the sampled rows of the columns that `exprs` reference.
    fn sample_columns(&self, scan: &Scan, exprs: &[Expr]) -> Option<(Vec<(ColumnId, Type)>, Batch)> {
        if !self.evaluates_functions && !exprs.iter().all(is_simple_comparison) {
            return None;
        }
        let table_address = get_table_address(scan);
        let ids: BTreeSet<ColumnId> = exprs.iter().flat_map(Expr::collect_columns).collect();
        let column_indices: Vec<usize> = ids.iter().map(|&id| find_column_index(scan, id)).collect::<Option<_>>()?;
        let mut cache = self.column_cache.borrow_mut();
        let missing: Vec<usize> = column_indices
            .iter()
            .copied()
            .filter(|&column_index| !cache.contains_key(&(table_address, column_index)))
            .collect();
        if !missing.is_empty() {
            let sample = read_sample(&*scan.table, &missing, self.context).ok()?;
            cache.extend(
                missing
                    .into_iter()
                    .map(|column_index| (table_address, column_index))
                    .zip(sample.columns().iter().cloned()),
            );
        }
        let columns: Vec<LazyColumn> =
            column_indices.iter().map(|&column_index| cache[&(table_address, column_index)].clone()).collect();
        let row_count = columns.first().map(LazyColumn::len).filter(|&row_count| row_count > 0)?;
        let types = column_indices.iter().map(|&column_index| scan.table.fields()[column_index].ty);
        Some((ids.into_iter().zip(types).collect(), Batch::new(columns, row_count)))
    }
}

fn read_sample(table: &dyn Table, columns: &[usize], context: &Context) -> Result<Batch> {
    let morsel_count = table.morsel_count();
    let blocks = if is_fully_sampled(table) {
        (0..morsel_count)
            .map(|morsel_index| table.read_morsel(morsel_index, columns, context))
            .collect::<Result<_>>()?
    } else {
        let blocks_per_morsel = SAMPLE_BLOCK_COUNT.div_ceil(morsel_count);
        parallel::map_indices(SAMPLE_BLOCK_COUNT, |block_index| {
            let morsel =
                table.read_morsel((2 * block_index + 1) * morsel_count / (2 * SAMPLE_BLOCK_COUNT), columns, context)?;
            let rows_per_block = morsel.row_count() / blocks_per_morsel;
            Ok(morsel.slice(block_index % blocks_per_morsel * rows_per_block, rows_per_block.min(SAMPLE_BLOCK_ROWS)))
        })?
    };
    let physical_types: Vec<_> = columns.iter().map(|&column| table.fields()[column].ty.physical_type()).collect();
    Ok(Batch::concat(&physical_types, &blocks))
}
