//! Builds and runs the auxiliary plans of a diagnosis.

use std::ops::Index;
use std::sync::Arc;

use crate::engine::Engine;
use crate::exec::ProfileOptions;
use crate::exec::pipeline::Pipeline;
use crate::plan::{
    Aggregate, AggregateFunction, ColumnId, ColumnRegistry, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Query, Scan,
};
use crate::planner;
use crate::runtime::{Context, ErrorKind, Result};
use crate::sql::typing;
use crate::table::{Batch, Chunk, Column, Field, MemoryTable, Table, Type, Value};

/// Builds and runs plans over the diagnosed query's columns and any new ones that it allocates.
pub struct PlanRunner<'a> {
    pub columns: ColumnRegistry,
    pub engine: &'a Engine,
    pub context: &'a Context,
}

/// One output row of a plan, indexed by column id.
#[derive(Debug, Clone)]
pub struct Record(Vec<(ColumnId, Value)>);

impl Record {
    pub fn new(ids: &[ColumnId], batch: &Batch, row: usize) -> Self {
        let single_row = batch.slice(row, 1);
        Self(
            ids.iter().zip(single_row.columns()).map(|(&id, column)| (id, column.get_decoded().get_value(0))).collect(),
        )
    }

    /// Returns the count or line number in column `id`, or 0 for NULL.
    pub fn get_u64(&self, id: ColumnId) -> u64 {
        match self[id] {
            Value::Int(count) => count as u64,
            Value::Int128(count) => count.try_into().unwrap_or(u64::MAX),
            _ => 0,
        }
    }
}

impl Index<ColumnId> for Record {
    type Output = Value;

    fn index(&self, id: ColumnId) -> &Value {
        &self.0.iter().find(|(column_id, _)| *column_id == id).expect("the record has the column").1
    }
}

impl<'a> PlanRunner<'a> {
    pub fn new(columns: ColumnRegistry, context: &'a Context) -> Self {
        Self { columns, engine: Engine::local(), context }
    }

    pub fn add_column(&mut self, ty: Type) -> ColumnId {
        self.columns.add_computed("", ty)
    }

    /// Allocates a column for `expr`, and returns the entry for a projection or a list of grouping keys.
    pub fn define_column(&mut self, expr: Expr) -> (ColumnId, Expr) {
        (self.add_column(expr.ty), expr)
    }

    /// Returns the entry that passes column `id` unchanged through a projection or a grouping.
    pub fn pass_through(&self, id: ColumnId) -> (ColumnId, Expr) {
        (id, self.columns.to_expr(id))
    }

    /// Allocates a column for `function` over `argument_ids`. Its type is the first argument's, or BIGINT if none.
    pub fn define_aggregate(
        &mut self,
        function: AggregateFunction,
        argument_ids: &[ColumnId],
    ) -> (ColumnId, Aggregate) {
        let ty = argument_ids.first().map_or(Type::BigInt, |&id| self.columns[id].ty);
        let arguments: Vec<_> = argument_ids.iter().map(|&id| self.columns.to_expr(id)).collect();
        (self.add_column(ty), Aggregate::new(function, arguments, ty))
    }

    /// Appends a column that numbers the rows of `plan` from 1.
    pub fn add_row_numbers(&mut self, plan: LogicalPlan) -> (LogicalPlan, ColumnId) {
        let row_number = self.add_column(Type::BigInt);
        (plan.add_row_numbers(row_number, Vec::new(), Vec::new()), row_number)
    }

    /// Appends a Boolean column that is true where a row matches some row of `other_rows` under `condition`.
    pub fn add_mark_join(
        &mut self,
        plan: LogicalPlan,
        other_rows: LogicalPlan,
        condition: Expr,
    ) -> (LogicalPlan, ColumnId) {
        let mark = self.add_column(Type::Boolean);
        (plan.join(other_rows, Join::new_implicit(JoinKind::Mark(mark), condition)), mark)
    }

    /// Plans and runs `plan` with default options, because a join algorithm that the user forced may not support it.
    pub fn run<T>(
        &self,
        plan: LogicalPlan,
        output: &[ColumnId],
        consume: impl FnOnce(Pipeline) -> Result<T>,
    ) -> Result<T> {
        let output = output.iter().map(|&id| (String::new(), id)).collect();
        let query = Query { plan, columns: self.columns.clone(), output };
        let query = self.engine.plan_query(query, &planner::Options::default(), self.context)?;
        Ok(self.engine.run(&query, ProfileOptions::default(), self.context, consume)?.0)
    }

    /// Collects the columns `ids` of every row of `plan` in memory. The result must be small.
    pub fn collect_records(&self, plan: LogicalPlan, ids: &[ColumnId]) -> Result<Vec<Record>> {
        let to_records =
            |batch: Batch| Ok(Vec::from_iter((0..batch.row_count()).map(|row| Record::new(ids, &batch, row))));
        Ok(self.run(plan, ids, |input| input.map_collect(to_records))?.concat())
    }

    /// Runs `aggregates`, which must be counts or integer sums, over all rows of `plan`.
    pub fn compute_totals(&mut self, plan: LogicalPlan, aggregates: Vec<Aggregate>) -> Result<Vec<u64>> {
        let aggregates: Vec<_> = aggregates.into_iter().map(|call| (self.add_column(call.ty), call)).collect();
        let ids: Vec<_> = aggregates.iter().map(|&(id, _)| id).collect();
        let records =
            self.collect_records(plan.with_parent(LogicalNode::Aggregate { keys: Vec::new(), aggregates }), &ids)?;
        Ok(ids.iter().map(|&id| records[0].get_u64(id)).collect())
    }

    pub fn count_rows(&mut self, plan: LogicalPlan) -> Result<u64> {
        Ok(self.compute_totals(plan, vec![Aggregate::count_rows()])?[0])
    }

    pub fn has_rows(&self, plan: LogicalPlan) -> Result<bool> {
        Ok(!self.collect_records(limit_rows(plan, 1), &[])?.is_empty())
    }

    /// Runs `plan`, and returns a scan of its result with the same column ids.
    pub fn materialize(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let ids = plan.output_columns();
        let chunks = self.run(plan, &ids, |input| input.materialize())?;
        Ok(self.scan_chunks(&ids, chunks))
    }

    /// Like [`Self::materialize`], but appends a BIGINT column that `compute` derives from `arguments`.
    pub fn materialize_with_column(
        &mut self,
        plan: LogicalPlan,
        arguments: Vec<Expr>,
        compute: impl Fn(&Batch) -> Column + Sync,
    ) -> Result<(LogicalPlan, ColumnId)> {
        let mut ids = plan.output_columns();
        let mut exprs: Vec<_> = ids.iter().map(|&id| self.pass_through(id)).collect();
        exprs.extend(arguments.into_iter().map(|argument| self.define_column(argument)));
        let column_indices = Vec::from_iter(0..exprs.len());
        let (output_indices, argument_indices) = column_indices.split_at(ids.len());
        let extend = |batch: Batch| {
            Chunk::new(
                &batch.project(output_indices).with_columns([compute(&batch.project(argument_indices))]),
                self.context,
            )
        };
        let plan = plan.with_parent(LogicalNode::Project(exprs));
        let projected_ids = plan.output_columns();
        let chunks = self.run(plan, &projected_ids, |input| input.map_collect(extend))?;
        let computed = self.add_column(Type::BigInt);
        ids.push(computed);
        Ok((self.scan_chunks(&ids, chunks), computed))
    }

    pub fn scan_chunks(&self, ids: &[ColumnId], chunks: Vec<Chunk>) -> LogicalPlan {
        let fields = ids.iter().map(|&id| Field::new(&self.columns[id].name, self.columns[id].ty)).collect();
        scan_table(Arc::new(MemoryTable::new(fields, chunks)), ids.iter().copied().zip(0..).collect())
    }

    /// Returns a scan of the literal `rows`, which are pinned in memory.
    pub fn scan_values(&self, ids: &[ColumnId], rows: &[Vec<Value>]) -> LogicalPlan {
        let build_column = |(column_index, &id): (usize, &ColumnId)| {
            let values: Vec<_> = rows.iter().map(|row| row[column_index].clone()).collect();
            Column::from_values(self.columns[id].ty.physical_type(), &values)
        };
        let batch = Batch::new(ids.iter().enumerate().map(build_column), rows.len());
        self.scan_chunks(ids, Vec::from_iter((batch.row_count() > 0).then(|| Chunk::new_pinned(&batch))))
    }
}

pub fn build_sum(argument: Expr) -> Result<Aggregate> {
    Ok(typing::build_aggregate("sum", vec![argument])?.expect("sum is an aggregate"))
}

pub fn build_count_where(filter: Expr) -> Aggregate {
    Aggregate { filter: Some(filter), ..Aggregate::count_rows() }
}

/// Converts a failure to evaluate an expression to `None`. An auxiliary plan evaluates rows and conditions that the
/// query did not, and such a failure must not fail the statement.
pub fn ignore_evaluation_error<T>(result: Result<Option<T>>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Value | ErrorKind::Type) => Ok(None),
        result => result,
    }
}

pub fn scan_table(table: Arc<dyn Table>, columns: Vec<(ColumnId, usize)>) -> LogicalPlan {
    LogicalPlan::new(LogicalNode::Scan(Scan { table, name: "diagnosis".into(), alias: None, columns }), [])
}

pub fn limit_rows(plan: LogicalPlan, row_count: usize) -> LogicalPlan {
    plan.with_parent(LogicalNode::Limit { offset: 0, limit: Some(row_count) })
}

/// Builds a query that returns the literal `rows`, so that a report is printed and saved like any other result.
pub fn build_values_query(fields: &[(&str, Type)], rows: &[Vec<Value>]) -> Query {
    let context = Context::default();
    let mut runner = PlanRunner::new(ColumnRegistry::default(), &context);
    let ids: Vec<_> = fields.iter().map(|&(name, ty)| runner.columns.add_computed(name, ty)).collect();
    let output = fields.iter().zip(&ids).map(|(&(name, _), &id)| (name.into(), id)).collect();
    Query { plan: runner.scan_values(&ids, rows), columns: runner.columns, output }
}
