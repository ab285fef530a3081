//! Describes each plan node, for both the text and the JSON format of EXPLAIN.

use foldhash::HashMap;

use super::expr_formatter::ExprFormatter;
use crate::plan::{
    ColumnId, ColumnRegistry, Exchange, Expr, Join, JoinKeys, JoinKind, PhysicalJoin, PhysicalNode, PhysicalPlan,
    PhysicalQuery, TopNPerPartition,
};
use crate::planner::tree::as_conjuncts;
use crate::runtime::message_format::format_thousands;
use crate::table::SeriesTable;

pub struct NodeDescription {
    pub operator: &'static str,
    /// A short qualifier, such as a table name or join type, that always stays on the operator's line.
    pub subject: String,
    /// The text after the subject, on the same line if it fits.
    pub summary: String,
    /// Additional `(label, text)` entries. The labels are also JSON keys.
    pub details: Vec<(&'static str, String)>,
}

pub struct NodeDescriber<'a> {
    columns: &'a ColumnRegistry,
    /// For each column name, whether it occurs in several scans and therefore needs its qualifier.
    is_ambiguous: HashMap<&'a str, bool>,
}

impl<'a> NodeDescriber<'a> {
    const MAX_IN_LIST_VALUES: usize = 12;

    pub fn new(query: &'a PhysicalQuery) -> Self {
        let mut is_ambiguous = HashMap::default();
        query.plan.walk(&mut |plan| {
            if plan.inputs.is_empty() {
                for id in &plan.output_columns {
                    let name = query.columns[*id].name.as_str();
                    is_ambiguous.entry(name).and_modify(|is_duplicate| *is_duplicate = true).or_insert(false);
                }
            }
        });
        Self { columns: &query.columns, is_ambiguous }
    }

    fn format_column(&self, id: ColumnId) -> String {
        let column = &self.columns[id];
        match &column.qualifier {
            Some(qualifier) if self.is_ambiguous.get(column.name.as_str()) == Some(&true) => {
                format!("{qualifier}.{}", column.name)
            }
            _ => column.name.clone(),
        }
    }

    pub fn describe_node(&self, plan: &PhysicalPlan) -> NodeDescription {
        let formatter =
            ExprFormatter { format_column: &|id| self.format_column(id), max_in_list_values: Self::MAX_IN_LIST_VALUES };
        let with_alias = |id: ColumnId, definition: String| match &self.columns[id].name {
            name if !is_identifier(name) || *name == definition || self.format_column(id) == definition => definition,
            name => format!("{definition} AS {name}"),
        };
        let format_definitions = |pairs: &[(ColumnId, Expr)]| {
            join_with_commas(pairs.iter().map(|(id, expr)| with_alias(*id, formatter.format_expr(expr))))
        };
        let (mut subject, mut details) = (String::new(), Vec::new());
        let summary = match &plan.node {
            PhysicalNode::Scan { scan, .. } => {
                let alias = scan.alias.iter().filter(|alias| **alias != scan.name).map(|alias| format!(" AS {alias}"));
                subject = format!("{}{}", scan.name, alias.collect::<String>());
                self.format_output_names(plan)
            }
            PhysicalNode::Filter(condition) => formatter.format_expr(condition),
            PhysicalNode::Project(exprs) => format_definitions(exprs),
            PhysicalNode::Join(join) => {
                details = describe_conditions(&join.logical, &formatter);
                details.extend(describe_algorithm(join, &formatter));
                subject = self.format_join_kind(&join.logical);
                format!("(build: {})", ["left", "right"][join.build_side as usize])
            }
            PhysicalNode::Aggregate { keys, aggregates } if aggregates.is_empty() => format_definitions(keys),
            PhysicalNode::Aggregate { keys, aggregates } => {
                details.push(("by", format_definitions(keys)));
                join_with_commas(
                    aggregates.iter().map(|(id, aggregate)| with_alias(*id, formatter.format_aggregate(aggregate))),
                )
            }
            PhysicalNode::Window { partition_by, order_by, calls, .. } => {
                details.extend([
                    ("partition", formatter.format_list(partition_by)),
                    ("order", formatter.format_sort_keys(order_by)),
                ]);
                join_with_commas(calls.iter().map(|(id, call)| with_alias(*id, formatter.format_window_call(call))))
            }
            PhysicalNode::TopNPerPartition(top_n) => {
                let TopNPerPartition { partition_by, order_by, call: (id, call), limit } = &**top_n;
                details.extend([
                    ("partition", formatter.format_list(partition_by)),
                    ("order", formatter.format_sort_keys(order_by)),
                ]);
                subject = format_thousands(*limit as u64);
                format!("by {}", with_alias(*id, formatter.format_window_call(call)))
            }
            PhysicalNode::Sort { keys, limit } => {
                let limit_text = limit.map(|limit| format!(", keeping the first {}", format_thousands(limit as u64)));
                formatter.format_sort_keys(keys) + &limit_text.unwrap_or_default()
            }
            PhysicalNode::Limit { offset, limit } => {
                let offset_text = (*offset > 0).then(|| format!("skipping {}", format_thousands(*offset as u64)));
                join_with_commas(limit.map(|limit| format_thousands(limit as u64)).into_iter().chain(offset_text))
            }
            PhysicalNode::Union { .. } => String::new(),
            PhysicalNode::With => String::new(),
            PhysicalNode::MaterializedCte { name, .. } => {
                subject.clone_from(name);
                self.format_output_names(plan)
            }
            PhysicalNode::CteScan { name, is_accumulated, .. } => {
                subject = if *is_accumulated { format!("{name}, all iterations") } else { name.clone() };
                self.format_output_names(plan)
            }
            PhysicalNode::RecursiveUnion(union) => {
                subject.clone_from(&union.name);
                self.format_output_names(plan)
            }
            PhysicalNode::Series(series) => {
                let name = SeriesTable::get_function_name(series.is_inclusive);
                format!("{name}({})", formatter.format_list(&series.bounds))
            }
            PhysicalNode::Reduce(reduction) => {
                details.push(("why", "a join could multiply rows that a later join discards".into()));
                format!("by semi-joins among {} inputs", reduction.order.len())
            }
            PhysicalNode::ReductionInput(input_index) => (input_index + 1).to_string(),
            PhysicalNode::Exchange(Exchange::Gather) => "to the client, from the workers".into(),
            PhysicalNode::Exchange(Exchange::Scatter) => "to the workers, from the client".into(),
            PhysicalNode::Exchange(Exchange::Shuffle(keys)) => {
                format!("by {}", formatter.format_list(keys))
            }
        };
        details.retain(|(_, text)| !text.is_empty());
        NodeDescription { operator: plan.node.get_operator_name(), subject, summary, details }
    }

    /// Returns the names of the output columns of `plan` in parentheses, or nothing if it has none.
    fn format_output_names(&self, plan: &PhysicalPlan) -> String {
        let names = join_with_commas(plan.output_columns.iter().map(|&id| self.columns[id].name.clone()));
        if names.is_empty() { names } else { format!("({names})") }
    }

    fn format_join_kind(&self, join: &Join) -> String {
        let kind = match join.kind {
            JoinKind::Inner if join.asof_condition.is_none() && as_conjuncts(&join.condition).is_empty() => "cross",
            JoinKind::Inner => "inner",
            JoinKind::Left => "left",
            JoinKind::Right => "right",
            JoinKind::Full => "full",
            JoinKind::Semi => "semi",
            JoinKind::Anti => "anti",
            JoinKind::Single => "single",
            JoinKind::Mark(mark) => return format!("mark AS {}", self.format_column(mark)),
        };
        if join.asof_condition.is_some() { format!("ASOF {kind}") } else { kind.into() }
    }
}

/// Returns whether `name` is a plain identifier. Any other column name was generated from the column's expression.
fn is_identifier(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn join_with_commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn describe_conditions(join: &Join, formatter: &ExprFormatter) -> Vec<(&'static str, String)> {
    let on = (!as_conjuncts(&join.condition).is_empty()).then(|| ("on", formatter.format_expr(&join.condition)));
    on.into_iter()
        .chain(join.asof_condition.as_ref().map(|asof_condition| ("nearest", formatter.format_expr(asof_condition))))
        .collect()
}

/// Returns the reasons for the algorithm and distribution. If there is a residual predicate, also returns the part of the
/// condition that the index evaluates.
fn describe_algorithm(join: &PhysicalJoin, formatter: &ExprFormatter) -> Vec<(&'static str, String)> {
    use crate::plan::Comparison::{Eq, NotDistinct};
    let as_condition = |join_keys: &JoinKeys| {
        let keys = join_keys.keys.iter().map(|key| (if key.nulls_match { NotDistinct } else { Eq }, &key.exprs));
        let comparisons = keys.chain(join_keys.range_conditions.iter().map(|range| (range.comparison, &range.exprs)));
        Expr::from_conjuncts(
            comparisons.map(|(comparison, [left, right])| Expr::compare(comparison, left.clone(), right.clone())),
        )
    };
    let is_partial = join.residual.is_some() && !join.key_alternatives.is_empty();
    let lookup_detail = is_partial.then(|| {
        ("lookup", formatter.format_expr(&Expr::from_disjuncts(join.key_alternatives.iter().map(as_condition))))
    });
    let distribution_detail = join.distribution.as_ref().map(|choice| ("distribution", choice.to_string()));
    lookup_detail.into_iter().chain([("why", join.reason.clone())]).chain(distribution_detail).collect()
}
