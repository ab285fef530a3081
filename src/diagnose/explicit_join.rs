//! Extracts a query's explicit joins in the order written, with each side's own filters pushed down.
//!
//! The bound plan has WHERE above all its joins. [`planner::push_where_conjuncts`] moves each conjunct to the only side
//! that it reads, or into the condition of a comma join. The planner's other rewrites do not run, because they would
//! hide the rows that a diagnosis must explain.

use std::collections::HashSet;

use super::formatting::format_joined_tables;
use crate::plan::{
    ColumnId, ColumnRegistry, Comparison, Expr, ExprKind, Join, JoinKind, LogicalNode, LogicalPlan, Op, Query, Side,
};
use crate::planner;
use crate::planner::tree::{self, ReferencedSides};
use crate::runtime::{Context, Result};
use crate::sql::typing;
use crate::table::Type;

/// A left and a right expression that the join condition requires to be equal.
#[derive(Debug, Clone)]
pub struct EquiKey {
    pub exprs: [Expr; 2],
    /// `=`, or IS NOT DISTINCT FROM.
    pub comparison: Comparison,
}

impl EquiKey {
    /// Returns whether the key compares text with another type, so that two distinct texts can match the same value.
    fn has_mixed_types(&self) -> bool {
        self.exprs[0].ty.is_text() != self.exprs[1].ty.is_text()
    }
}

#[derive(Debug, Clone)]
pub struct ExplicitJoin {
    pub join: Join,
    /// The inputs, each with its pushed-down filters.
    pub sides: [LogicalPlan; 2],
    /// The aliases or names of the tables that the condition reads.
    pub names: [String; 2],
    pub keys: Vec<EquiKey>,
    /// The conjuncts of the condition that are not equality keys.
    pub residual: Vec<Expr>,
    /// The WHERE conjuncts that apply to the output of this join.
    pub post_filters: Vec<Expr>,
}

impl ExplicitJoin {
    pub fn new(join: Join, sides: [LogicalPlan; 2], post_filters: Vec<Expr>, columns: &ColumnRegistry) -> Self {
        let (mut keys, mut residual) = (Vec::new(), Vec::new());
        for conjunct in join.condition.clone().into_conjuncts() {
            match tree::as_join_comparison(&conjunct, &sides[1]) {
                Some((comparison @ (Comparison::Eq | Comparison::NotDistinct), exprs)) => {
                    keys.push(EquiKey { exprs: strip_implicit_casts(comparison, exprs), comparison });
                }
                _ => residual.push(conjunct),
            }
        }
        let mut explicit_join = Self { join, sides, names: Default::default(), keys, residual, post_filters };
        explicit_join.names = Side::BOTH.map(|side| explicit_join.format_side_name(side, columns));
        explicit_join
    }

    /// Returns this join with the condition `keys` AND `residual`.
    pub fn with_condition(&self, keys: Vec<EquiKey>, residual: Vec<Expr>) -> Result<Self> {
        let equalities =
            keys.iter().map(|key| typing::build_comparison(key.comparison, key.exprs[0].clone(), key.exprs[1].clone()));
        let conjuncts = equalities.chain(residual.iter().cloned().map(Ok)).collect::<Result<Vec<_>>>()?;
        let join = Join { condition: Expr::from_conjuncts(conjuncts), ..self.join.clone() };
        Ok(Self { join, keys, residual, ..self.clone() })
    }

    /// Returns this join with every number that is compared with text cast to text, or `None` if there is none.
    pub fn with_numbers_as_text(&self) -> Result<Option<Self>> {
        let mut keys = self.keys.clone();
        let mixed_keys = keys.iter_mut().filter(|key| key.has_mixed_types());
        let numbers: Vec<_> = mixed_keys.flat_map(|key| &mut key.exprs).filter(|expr| expr.ty.is_number()).collect();
        if numbers.is_empty() {
            return Ok(None);
        }
        for number in numbers {
            *number = typing::build_cast(number.clone(), Type::TEXT, false)?;
        }
        self.with_condition(keys, self.residual.clone()).map(Some)
    }

    /// Returns the inner join that yields the matching pairs that pass the filters above this join.
    pub fn with_post_filters_in_condition(&self, columns: &ColumnRegistry) -> Self {
        let condition =
            Expr::from_conjuncts([self.join.condition.clone()].into_iter().chain(self.post_filters.clone()));
        let join = Join { kind: JoinKind::Inner, condition, ..self.join.clone() };
        Self::new(join, self.sides.clone(), Vec::new(), columns)
    }

    /// Returns the number of table rows that the two sides read, or `None` if a side generates rows of its own.
    pub fn count_scanned_rows(&self) -> Option<u64> {
        count_scanned_rows(&self.sides[0])?.checked_add(count_scanned_rows(&self.sides[1])?)
    }

    pub fn is_cross(&self) -> bool {
        self.keys.is_empty() && self.has_only_equi_keys()
    }

    pub fn has_only_equi_keys(&self) -> bool {
        self.residual.is_empty() && self.join.asof_condition.is_none()
    }

    /// Returns whether the rows of one key match exactly the rows of one key of the other side, so that all counts
    /// follow from the key groups.
    pub fn matches_by_key_group(&self) -> bool {
        !self.keys.is_empty() && self.has_only_equi_keys() && !self.keys.iter().any(EquiKey::has_mixed_types)
    }

    /// Returns whether a row with several matches is output several times. Cross joins are excluded, as intentional.
    pub fn can_duplicate_rows(&self) -> bool {
        self.join.kind.outputs_pairs() && self.join.asof_condition.is_none() && !self.is_cross()
    }

    /// Returns the columns of `side` that the join condition reads.
    pub fn find_condition_columns(&self, side: Side) -> Vec<ColumnId> {
        let mut referenced_columns = self.join.condition.collect_columns();
        referenced_columns.extend(self.join.asof_condition.iter().flat_map(Expr::collect_columns));
        referenced_columns.into_iter().filter(|&id| tree::outputs_column(&self.sides[side as usize], id)).collect()
    }

    /// Returns the grouping key of `side`: its equality keys or, if there are none, the columns the condition reads.
    pub fn get_key_exprs(&self, side: Side, columns: &ColumnRegistry) -> Vec<Expr> {
        if self.keys.is_empty() {
            return self.find_condition_columns(side).into_iter().map(|id| columns.to_expr(id)).collect();
        }
        self.keys.iter().map(|key| key.exprs[side as usize].clone()).collect()
    }

    /// Builds the inner join of `left` and `right` on this join's condition.
    pub fn build_inner_join(&self, [left, right]: [LogicalPlan; 2]) -> LogicalPlan {
        left.join(right, Join { kind: JoinKind::Inner, is_explicit: false, ..self.join.clone() })
    }

    /// Formats the name of `side` with its other tables, because its rows are not those of the named table alone.
    pub fn format_side_with_tables(&self, side: Side, columns: &ColumnRegistry) -> String {
        let list_tables = |ids: Vec<ColumnId>| ids.into_iter().filter_map(|id| columns[id].qualifier.as_deref());
        let key_tables = list_tables(self.find_condition_columns(side));
        let tables = remove_duplicate_names(key_tables.chain(list_tables(self.sides[side as usize].output_columns())));
        if tables.len() > 1 { format_joined_tables(&tables) } else { self.names[side as usize].clone() }
    }

    fn format_side_name(&self, side: Side, columns: &ColumnRegistry) -> String {
        let join_qualifiers = |ids: Vec<ColumnId>| {
            let names = remove_duplicate_names(ids.into_iter().filter_map(|id| columns[id].qualifier.as_deref()));
            (!names.is_empty()).then(|| names.join(" and "))
        };
        join_qualifiers(self.get_key_exprs(side, columns).iter().flat_map(Expr::collect_columns).collect())
            .or_else(|| join_qualifiers(self.sides[side as usize].output_columns()))
            .unwrap_or_else(|| ["the left side", "the right side"][side as usize].into())
    }
}

/// Returns the total row count of the tables that `plan` scans, or `None` if it generates rows of its own.
pub fn count_scanned_rows(plan: &LogicalPlan) -> Option<u64> {
    match &plan.node {
        LogicalNode::Scan(scan) => Some(scan.table.row_count() as u64),
        LogicalNode::CteScan(_) | LogicalNode::RecursiveUnion(_) | LogicalNode::Series(_) => None,
        _ => plan.inputs.iter().try_fold(0, |total: u64, input| total.checked_add(count_scanned_rows(input)?)),
    }
}

/// Returns the first occurrence of each of `names`, in order.
pub fn remove_duplicate_names<'n>(names: impl IntoIterator<Item = &'n str>) -> Vec<&'n str> {
    let mut seen = HashSet::new();
    names.into_iter().filter(|&name| seen.insert(name)).collect()
}

/// Returns the operands of a comparison without the casts that the comparison itself implies, so that a date is
/// displayed as a date instead of a midnight timestamp.
fn strip_implicit_casts(comparison: Comparison, exprs: [&Expr; 2]) -> [Expr; 2] {
    let cast_exprs = exprs.map(Expr::clone);
    let [left, right] = exprs.map(|expr| match &expr.kind {
        ExprKind::Call(Op::Cast, inner) => [&inner[0], expr],
        _ => [expr; 2],
    });
    let mut candidates = left.into_iter().flat_map(|left| right.map(|right| [left.clone(), right.clone()]));
    let reproduces_casts = |[left, right]: &[Expr; 2]| {
        typing::build_comparison(comparison, left.clone(), right.clone())
            .is_ok_and(|conjunct| conjunct.arguments() == cast_exprs)
    };
    candidates.find(reproduces_casts).unwrap_or(cast_exprs)
}

/// Returns the plan nodes of the explicit joins in `plan`.
pub fn find_join_nodes(plan: &LogicalPlan) -> Vec<&LogicalPlan> {
    let mut nodes = Vec::new();
    plan.walk(&mut |plan| nodes.extend(tree::as_join(plan).is_some_and(|join| join.is_explicit).then_some(plan)));
    nodes
}

/// Returns the explicit joins of `query`, each after the joins within its inputs.
pub fn collect_joins(query: &Query, context: &Context) -> Vec<ExplicitJoin> {
    fn visit(plan: &LogicalPlan, post_filters: &[Expr], columns: &ColumnRegistry, joins: &mut Vec<ExplicitJoin>) {
        let conjuncts =
            if let LogicalNode::Filter(condition) = &plan.node { tree::as_conjuncts(condition) } else { &[] };
        plan.inputs.iter().for_each(|input| visit(input, conjuncts, columns, joins));
        if let LogicalNode::Join(join @ Join { is_explicit: true, .. }) = &plan.node {
            let sides = tree::into_inputs(plan.inputs.clone());
            joins.push(ExplicitJoin::new(join.clone(), sides, post_filters.to_vec(), columns));
        }
    }
    let plan = planner::push_where_conjuncts(reorder_comma_joins(query.plan.clone(), &[]), &query.columns, context);
    let mut joins = Vec::new();
    visit(&plan, &[], &query.columns, &mut joins);
    joins
}

fn is_comma_join(join: &Join) -> bool {
    join.is_explicit && tree::is_reorderable_inner(join) && tree::as_conjuncts(&join.condition).is_empty()
}

/// Avoids cross products in `FROM a, b, c` by deferring each table until one of `conjuncts`, which filter `plan`,
/// connects it to those joined so far.
fn reorder_comma_joins(mut plan: LogicalPlan, conjuncts: &[Expr]) -> LogicalPlan {
    let mut deferred = Vec::new();
    while let LogicalNode::Join(join) = &plan.node
        && is_comma_join(join)
    {
        let join = join.clone();
        let [left, right] = tree::into_inputs(plan.inputs);
        deferred.push((reorder_comma_joins(right, conjuncts), join));
        plan = left;
    }
    let input_conjuncts = match &plan.node {
        LogicalNode::Filter(condition) => [tree::as_conjuncts(condition), conjuncts].concat(),
        LogicalNode::Join(_) => conjuncts.to_vec(),
        _ => Vec::new(),
    };
    plan = tree::map_inputs(plan, |input| reorder_comma_joins(input, &input_conjuncts));
    while let Some(last_index) = deferred.len().checked_sub(1) {
        let connects = |conjunct: &Expr, next: &LogicalPlan| {
            ReferencedSides::from_expr(conjunct, next) == ReferencedSides::Both
                && tree::references_only(conjunct, &|id| {
                    tree::outputs_column(next, id) || tree::outputs_column(&plan, id)
                })
        };
        let next = deferred.iter().rposition(|(next, _)| conjuncts.iter().any(|conjunct| connects(conjunct, next)));
        let (right, join) = deferred.remove(next.unwrap_or(last_index));
        plan = plan.join(right, join);
    }
    plan
}
