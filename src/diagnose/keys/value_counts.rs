//! Unpivots a table into one relation of (candidate key, row count, value as text). A single join of two such relations
//! compares every column of one table with every column of the other.

use std::sync::Arc;

use super::{ColumnName, NamedTable};
use crate::diagnose::runner::{self, PlanRunner};
use crate::plan::AggregateFunction::Count;
use crate::plan::{ColumnId, ColumnRegistry, Expr, LogicalNode, LogicalPlan};
use crate::runtime::{Context, Result};
use crate::sql::typing;
use crate::table::{Field, MemoryTable, Table, Type};

/// One or two columns of a table that could form a join key.
#[derive(Debug)]
pub struct CandidateKey {
    pub table: String,
    pub columns: Vec<usize>,
    pub names: Vec<String>,
    pub normalized_names: Vec<ColumnName>,
    pub has_only_dates: bool,
    /// The number of rows with no NULL in `columns`.
    pub row_count: u64,
    pub distinct_count: u64,
}

impl CandidateKey {
    pub fn compute_uniqueness(&self) -> f64 {
        self.distinct_count as f64 / self.row_count as f64
    }

    /// Returns whether the key has repeated values and a name such as `agent_id`.
    pub fn looks_like_foreign_key(&self) -> bool {
        self.distinct_count < self.row_count && self.normalized_names.iter().all(ColumnName::is_key)
    }
}

/// The materialized value frequencies of a table's candidate keys.
pub struct ValueCounts {
    pub name: String,
    pub table: Arc<dyn Table>,
    pub candidates: Vec<Arc<CandidateKey>>,
    /// Has a row per candidate and value: the index into `candidates`, the row count, and the value's columns as text.
    /// All rows of a morsel belong to one candidate.
    pub counts: Arc<dyn Table>,
}

/// A scan of [`ValueCounts::counts`].
pub struct CountsScan {
    pub plan: LogicalPlan,
    pub candidate_column: ColumnId,
    pub count_column: ColumnId,
    pub text_columns: Vec<ColumnId>,
}

impl ValueCounts {
    /// Counts the values of each text, date or integer column. Fractional and Boolean columns are not keys.
    pub fn from_table((name, table): NamedTable, context: &Context) -> Result<Self> {
        let could_be_key =
            |ty: Type| ty.is_text() || ty.has_date() || ty.as_decimal().is_some_and(|decimal| decimal.scale == 0);
        let columns = table.fields().iter().enumerate().filter(|(_, field)| !field.is_hidden && could_be_key(field.ty));
        Self::new(name, table, columns.map(|(column, _)| vec![column]).collect(), context)
    }

    /// Counts the values of the key `columns` of the same table.
    pub fn count_key(&self, columns: Vec<usize>, context: &Context) -> Result<Self> {
        Self::new(&self.name, &self.table, vec![columns], context)
    }

    fn new(name: &str, table: &Arc<dyn Table>, keys: Vec<Vec<usize>>, context: &Context) -> Result<Self> {
        let runner = &mut PlanRunner::new(ColumnRegistry::default(), context);
        let text_types = std::iter::repeat_n(Type::TEXT, keys.first().map_or(1, Vec::len));
        let fields = [Type::BigInt; 2].into_iter().chain(text_types).map(|ty| Field::new("", ty)).collect();
        let (mut chunks, mut candidates) = (Vec::new(), Vec::new());
        for (candidate_index, key) in (0..).zip(keys) {
            let counts = count_values(table, &key, candidate_index, runner)?;
            let ids = counts.output_columns();
            let counts = runner.run(counts, &ids, |input| input.materialize())?;
            let mut row_count = 0;
            for chunk in &counts {
                row_count += chunk.read(&[1])?.get_column(0).as_ints().iter().sum::<i64>() as u64;
            }
            let fields = || key.iter().map(|&column| &table.fields()[column]);
            candidates.push(Arc::new(CandidateKey {
                table: name.into(),
                names: fields().map(|field| field.name.clone()).collect(),
                normalized_names: fields().map(|field| ColumnName::new(name, &field.name)).collect(),
                has_only_dates: fields().all(|field| field.ty.has_date()),
                columns: key,
                row_count,
                distinct_count: counts.iter().map(|chunk| chunk.row_count() as u64).sum(),
            }));
            chunks.extend(counts);
        }
        let counts = Arc::new(MemoryTable::new(fields, chunks));
        Ok(Self { name: name.into(), table: Arc::clone(table), candidates, counts })
    }

    pub fn build_scan(&self, runner: &mut PlanRunner) -> CountsScan {
        let ids: Vec<_> = self.counts.fields().iter().map(|field| runner.add_column(field.ty)).collect();
        let plan = runner::scan_table(Arc::clone(&self.counts), ids.iter().copied().zip(0..).collect());
        CountsScan { plan, candidate_column: ids[0], count_column: ids[1], text_columns: ids[2..].to_vec() }
    }
}

/// Builds a plan with one row per non-NULL value of `key`: `candidate_index`, the row count, and the value as text.
fn count_values(
    table: &Arc<dyn Table>,
    key: &[usize],
    candidate_index: i64,
    runner: &mut PlanRunner,
) -> Result<LogicalPlan> {
    let scanned: Vec<_> = key.iter().map(|&column| (runner.add_column(table.fields()[column].ty), column)).collect();
    let keys: Vec<_> = scanned.iter().map(|&(id, _)| runner.pass_through(id)).collect();
    let count = runner.define_aggregate(Count, &[]);
    let mut exprs = vec![runner.define_column(Expr::integer(candidate_index)), runner.pass_through(count.0)];
    for (_, column) in &keys {
        exprs.push(runner.define_column(typing::build_cast(column.clone(), Type::TEXT, false)?));
    }
    let non_null_rows =
        runner::scan_table(Arc::clone(table), scanned).filter(keys.iter().map(|(_, key)| !key.clone().into_is_null()));
    Ok(non_null_rows
        .with_parent(LogicalNode::Aggregate { keys, aggregates: vec![count] })
        .with_parent(LogicalNode::Project(exprs)))
}
