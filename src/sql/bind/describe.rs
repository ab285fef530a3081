//! Binds SHOW TABLES, DESCRIBE and SUMMARIZE as ordinary queries.

use super::values::build_constant_table;
use super::{Binder, BoundQuery};
use crate::plan::{Aggregate, Arithmetic, ColumnId, Comparison, Expr, Join, JoinKind, LogicalNode, SortKey};
use crate::runtime::Result;
use crate::sql::syntax::RowSource;
use crate::sql::{Statement, typing};
use crate::table::{Decimal, Field, TextKind, Type, Value};

const STATISTIC_NAMES: [&str; 8] =
    ["min", "max", "distinct_values", "avg", "std", "median", "count", "null_percentage"];

fn build_text_column(name: &str, texts: impl IntoIterator<Item = String>) -> (Field, Vec<Value>) {
    (Field::new(name, Type::TEXT), texts.into_iter().map(|text| text.as_str().into()).collect())
}

impl Binder<'_> {
    pub(super) fn bind_show_tables(&mut self) -> Result<Statement> {
        let mut names = self.resolver.list_names();
        names.sort_by_key(|name| name.to_lowercase());
        let bound_query = self.scan_anonymous_table(build_constant_table(vec![build_text_column("name", names)]))?;
        self.finish_query(bound_query).map(Statement::Query)
    }

    pub(super) fn bind_describe(&mut self, source: &RowSource) -> Result<Statement> {
        let bound_query = self.bind_row_source(source)?;
        let description = build_constant_table(self.describe_columns(&bound_query));
        let subject = self.finish_query(bound_query)?;
        let result = self.scan_anonymous_table(description)?;
        Ok(Statement::Describe { subject, result: self.finish_query(result)? })
    }

    fn describe_columns(&self, bound_query: &BoundQuery) -> Vec<(Field, Vec<Value>)> {
        vec![
            build_text_column("column_name", bound_query.output.iter().map(|(name, _)| name.clone())),
            build_text_column(
                "column_type",
                bound_query.output.iter().map(|(_, id)| self.bind_context.columns[*id].ty.to_string()),
            ),
        ]
    }

    pub(super) fn bind_summarize(&mut self, source: &RowSource) -> Result<Statement> {
        let bound_query = self.bind_row_source(source)?;
        let summary = self.summarize_columns(bound_query)?;
        self.finish_query(summary).map(Statement::Query)
    }

    /// Computes the statistics of all columns in one aggregate, then pivots its single row: it is joined to one row per
    /// column, and CASE expressions select that column's statistics.
    fn summarize_columns(&mut self, bound_query: BoundQuery) -> Result<BoundQuery> {
        let mut column_list = self.describe_columns(&bound_query);
        column_list.push((
            Field::new("column_index", Type::BigInt),
            (0..bound_query.output.len() as i64).map(Value::Int).collect(),
        ));
        let column_list = self.scan_anonymous_table(build_constant_table(column_list))?;
        let column_index = self.bind_context.columns.to_expr(column_list.output[2].1);

        let mut aggregates = Vec::new();
        let row_count = self.add_statistic(&mut aggregates, Some(Aggregate::count_rows()));
        let mut branches_by_statistic: [Vec<(Expr, Expr)>; STATISTIC_NAMES.len()] = Default::default();
        for (index, column) in self.bind_context.to_column_exprs(&bound_query.column_ids()).into_iter().enumerate() {
            let is_current_column = Expr::compare(Comparison::Eq, column_index.clone(), Expr::integer(index as i64));
            for (branches, statistic) in branches_by_statistic.iter_mut().zip(self.build_column_statistics(
                &mut aggregates,
                &column,
                &row_count,
            )?) {
                branches.push((is_current_column.clone(), statistic));
            }
        }
        let mut exprs: Vec<_> = column_list.output[..2]
            .iter()
            .map(|(name, id)| (name.clone(), self.bind_context.columns.to_expr(*id)))
            .collect();
        for (name, branches) in STATISTIC_NAMES.into_iter().zip(branches_by_statistic) {
            exprs.push((name.into(), typing::build_case(branches, None)?));
        }
        let aggregate_plan = bound_query.plan.with_parent(LogicalNode::Aggregate { keys: Vec::new(), aggregates });
        let joined = column_list.plan.join(aggregate_plan, Join::new_implicit(JoinKind::Left, Expr::boolean(true)));
        let sorted =
            joined.with_parent(LogicalNode::Sort { keys: vec![SortKey::ascending(column_index)], limit: None });
        Ok(self.build_projection(sorted, exprs))
    }

    /// Returns one expression per entry of [`STATISTIC_NAMES`]; NULL where it does not apply to the type of `column`.
    fn build_column_statistics(
        &mut self,
        aggregates: &mut Vec<(ColumnId, Aggregate)>,
        column: &Expr,
        row_count: &Expr,
    ) -> Result<[Expr; STATISTIC_NAMES.len()]> {
        let [min, max] = ["min", "max"].map(|name| self.add_statistic(aggregates, build_extremum(name, column)));
        let mut add_aggregate = |name: &str, is_applicable: bool, distinct: bool| {
            let aggregate =
                typing::build_aggregate(name, vec![column.clone()]).ok().flatten().filter(|_| is_applicable);
            self.add_statistic(aggregates, aggregate.map(|aggregate| Aggregate { distinct, ..aggregate }))
        };
        let is_number = column.ty.is_number();
        let null_count =
            typing::build_arithmetic(Arithmetic::Subtract, row_count.clone(), add_aggregate("count", true, false))?;
        let null_fraction = typing::build_arithmetic(
            Arithmetic::Divide,
            null_count,
            typing::build_call("nullif", vec![row_count.clone(), Expr::integer(0)])?,
        )?;
        let percentage = typing::build_arithmetic(Arithmetic::Multiply, null_fraction, Expr::integer(100))?;
        Ok([
            typing::build_cast(min, Type::TEXT, false)?,
            typing::build_cast(max, Type::TEXT, false)?,
            add_aggregate("count", true, true),
            typing::build_cast(add_aggregate("avg", is_number, false), Type::Double, false)?,
            typing::build_cast(add_aggregate("stddev", is_number, false), Type::Double, false)?,
            typing::build_cast(add_aggregate("median", is_number, false), Type::TEXT, false)?,
            row_count.clone(),
            typing::build_cast(percentage, Type::Decimal(Decimal::new(5, 2)), false)?,
        ])
    }

    fn add_statistic(&mut self, aggregates: &mut Vec<(ColumnId, Aggregate)>, aggregate: Option<Aggregate>) -> Expr {
        let Some(aggregate) = aggregate else { return Expr::null(Type::Null) };
        let id = self.bind_context.columns.add_computed("statistic", aggregate.ty);
        aggregates.push((id, aggregate));
        self.bind_context.columns.to_expr(id)
    }
}

/// Builds the aggregate `name`, which is `min` or `max`, so that it cannot fail. For text that is ordered by value, it
/// ignores the non-conforming values. Returns `None` if `column` has no known order.
fn build_extremum(name: &str, column: &Expr) -> Option<Aggregate> {
    let value_type = match column.ty {
        Type::Text(TextKind::Numbers(_)) => Type::Double,
        Type::Text(TextKind::Dates(_)) => Type::TimestampTz { offset: 0 },
        Type::Text(TextKind::Times) => Type::Interval,
        Type::Text(TextKind::Quantities(_) | TextKind::UnparsedDates) => return None,
        _ => return typing::build_aggregate(name, vec![column.clone()]).ok()?,
    };
    let key = typing::build_cast(column.clone(), value_type, true).ok()?;
    typing::build_aggregate(&format!("arg_{name}"), vec![column.clone(), key]).ok()?
}
