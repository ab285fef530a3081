//! Emits the warnings that type inference attached to a column, if the plan uses that column as a join, group or
//! partition key.

use std::collections::{HashMap, HashSet};

use crate::plan::{ColumnId, Comparison, CteId, CteScan, CteSource, Expr, ExprKind, LogicalNode, LogicalPlan, Op};
use crate::runtime::{Context, Result};
use crate::table::{KeyWarning, Value};

pub fn emit_key_warnings(plan: &LogicalPlan, context: &Context) -> Result<()> {
    let mut collector = KeyWarningCollector::default();
    collector.visit_plan(plan);
    // A query that names a null token, as `WHERE ref <> 'NA'` does, already accounts for it.
    let is_handled = |token: &str| collector.exprs.iter().any(|expr| contains_literal(expr, &token.into()));
    let mut warnings = collector.applicable.iter().filter(|warning| !warning.null_token.is_some_and(is_handled));
    warnings.try_for_each(|warning| context.warn(&warning.text))
}

#[derive(Default)]
struct KeyWarningCollector<'p> {
    /// The warnings of each scanned column, and of each alias of one.
    by_column: HashMap<ColumnId, Vec<&'p KeyWarning>>,
    /// The warnings of the columns that are keys.
    applicable: Vec<&'p KeyWarning>,
    /// The expressions that are evaluated after a column with a warning is scanned.
    exprs: Vec<&'p Expr>,
    visited_ctes: HashSet<CteId>,
}

impl<'p> KeyWarningCollector<'p> {
    fn visit_plan(&mut self, plan: &'p LogicalPlan) {
        plan.inputs.iter().for_each(|input| self.visit_plan(input));
        let (mut keys, mut equalities): (Vec<&Expr>, Vec<[&Expr; 2]>) = Default::default();
        match &plan.node {
            LogicalNode::Scan(scan) => {
                let fields = scan.columns.iter().map(|&(id, field_index)| (id, &scan.table.fields()[field_index]));
                let fields = fields.filter(|(_, field)| !field.key_warnings.is_empty());
                self.by_column.extend(fields.map(|(id, field)| (id, field.key_warnings.iter().collect())));
            }
            LogicalNode::CteScan(CteScan { source: CteSource::Shared(cte), columns, .. }) => {
                if self.visited_ctes.insert(cte.id) {
                    self.visit_plan(&cte.plan);
                }
                self.add_aliases(columns.iter().map(|&(id, index)| (id, cte.columns[index].0)));
            }
            _ if self.by_column.is_empty() => return,
            LogicalNode::Project(exprs) => {
                self.add_aliases(exprs.iter().filter_map(|(id, expr)| Some((*id, find_source_column(expr)?))))
            }
            LogicalNode::Union { columns, sources } => {
                self.add_aliases(sources.iter().flat_map(|source| columns.iter().copied().zip(source.iter().copied())))
            }
            LogicalNode::Filter(condition) => collect_equalities(condition, &mut equalities),
            LogicalNode::Join(join) => collect_equalities(&join.condition, &mut equalities),
            LogicalNode::Aggregate { keys: group_keys, aggregates } => {
                let distinct_aggregates = aggregates.iter().filter(|(_, aggregate)| aggregate.distinct);
                keys.extend(group_keys.iter().map(|(_, key)| key));
                keys.extend(distinct_aggregates.flat_map(|(_, aggregate)| &aggregate.arguments));
            }
            LogicalNode::Window { partition_by, .. } => keys.extend(partition_by),
            _ => {}
        }
        self.exprs.extend(plan.node.exprs());
        self.check_keys(keys, equalities);
    }

    /// Gives the first column of each pair the warnings of the second.
    fn add_aliases(&mut self, aliases: impl Iterator<Item = (ColumnId, ColumnId)>) {
        for (id, source) in aliases {
            for warning in self.by_column.get(&source).cloned().unwrap_or_default() {
                let warnings = self.by_column.entry(id).or_default();
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
        }
    }

    fn check_keys(&mut self, keys: Vec<&Expr>, equalities: Vec<[&Expr; 2]>) {
        let get_warnings =
            |key: &Expr| find_source_column(key).and_then(|id| self.by_column.get(&id)).into_iter().flatten().copied();
        for &[left, right] in &equalities {
            let is_shared = |token| get_warnings(right).any(|warning| warning.null_token == Some(token));
            self.applicable.extend(get_warnings(left).filter(|warning| warning.null_token.is_some_and(is_shared)));
        }
        let warnings = keys.iter().chain(equalities.iter().flatten()).flat_map(|key| get_warnings(key));
        self.applicable.extend(warnings.filter(|warning| warning.null_token.is_none()));
    }
}

fn contains_literal(expr: &Expr, value: &Value) -> bool {
    expr.as_literal() == Some(value)
        || matches!(&expr.kind, ExprKind::Call(Op::In(values), _) if values.contains(value))
        || expr.arguments().iter().any(|argument| contains_literal(argument, value))
}

/// Returns the column that `expr` references directly, ignoring casts.
fn find_source_column(expr: &Expr) -> Option<ColumnId> {
    match &expr.kind {
        ExprKind::Call(Op::Cast | Op::Function("check_range"), arguments) => find_source_column(&arguments[0]),
        _ => expr.as_column(),
    }
}

/// Appends to `equalities` the operands of each equality in `condition` whose sides both reference columns.
fn collect_equalities<'e>(condition: &'e Expr, equalities: &mut Vec<[&'e Expr; 2]>) {
    match condition.as_comparison() {
        Some((Comparison::Eq | Comparison::NotDistinct, left, right)) => {
            let has_columns = !left.collect_columns().is_empty() && !right.collect_columns().is_empty();
            equalities.extend(has_columns.then_some([left, right]));
        }
        _ => condition.arguments().iter().for_each(|argument| collect_equalities(argument, equalities)),
    }
}
