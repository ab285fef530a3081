//! Helpers for traversing and inspecting plans and expressions, shared by the planner's phases.

use foldhash::{HashMap, HashSet};

use crate::plan::{ColumnId, Comparison, Expr, ExprKind, Join, JoinKind, LogicalNode, LogicalPlan, Op, Side};
use crate::table::Value;

pub fn map_inputs(mut plan: LogicalPlan, transform: impl FnMut(LogicalPlan) -> LogicalPlan) -> LogicalPlan {
    plan.inputs = plan.inputs.into_iter().map(transform).collect();
    plan
}

/// Applies `transform` to every node of `plan` in post-order.
pub fn transform_bottom_up(plan: LogicalPlan, transform: &mut impl FnMut(LogicalPlan) -> LogicalPlan) -> LogicalPlan {
    let plan = map_inputs(plan, |input| transform_bottom_up(input, transform));
    transform(plan)
}

/// Converts `inputs` to an array. Panics unless there are exactly `N`.
pub fn into_inputs<const N: usize>(inputs: Vec<LogicalPlan>) -> [LogicalPlan; N] {
    inputs.try_into().unwrap_or_else(|_| unreachable!("expected a node with {N} inputs"))
}

pub fn as_join(plan: &LogicalPlan) -> Option<&Join> {
    if let LogicalNode::Join(join) = &plan.node { Some(join) } else { None }
}

/// Returns whether `join` is an inner join whose inputs may be swapped, which excludes ASOF joins.
pub fn is_reorderable_inner(join: &Join) -> bool {
    join.kind == JoinKind::Inner && join.asof_condition.is_none()
}

/// Returns whether `id` is in [`LogicalPlan::output_columns`], without allocating that list.
pub fn outputs_column(plan: &LogicalPlan, id: ColumnId) -> bool {
    fn contains_id<T>(pairs: &[(ColumnId, T)], id: ColumnId) -> bool {
        pairs.iter().any(|(column_id, _)| *column_id == id)
    }
    if let Some(Join { kind, .. }) = as_join(plan) {
        let is_from_right = *kind == JoinKind::Mark(id) || kind.outputs_pairs() && outputs_column(&plan.inputs[1], id);
        return is_from_right || outputs_column(&plan.inputs[0], id);
    }
    match &plan.node {
        LogicalNode::Scan(scan) => contains_id(&scan.columns, id),
        LogicalNode::Project(exprs) => contains_id(exprs, id),
        LogicalNode::Aggregate { keys, aggregates } => contains_id(keys, id) || contains_id(aggregates, id),
        LogicalNode::Window { calls, .. } => contains_id(calls, id) || outputs_column(&plan.inputs[0], id),
        LogicalNode::Union { columns, .. } => columns.contains(&id),
        LogicalNode::CteScan(scan) => contains_id(&scan.columns, id),
        LogicalNode::RecursiveUnion(union) => union.columns.contains(&id),
        LogicalNode::Series(series) => series.column == id || outputs_column(&plan.inputs[0], id),
        _ => outputs_column(&plan.inputs[0], id),
    }
}

/// Returns the least integer constant that a conjunct of `condition` requires `column` not to exceed.
pub fn find_upper_bound(condition: &Expr, column: ColumnId) -> Option<i64> {
    let as_upper_bound = |conjunct: &Expr| {
        let (comparison, left, right) = conjunct.as_comparison()?;
        let &Value::Int(constant) =
            right.as_literal().filter(|_| left.as_column() == Some(column) && right.ty == left.ty)?
        else {
            return None;
        };
        match comparison {
            Comparison::Eq | Comparison::LtEq => Some(constant),
            Comparison::Lt => constant.checked_sub(1),
            _ => None,
        }
    };
    as_conjuncts(condition).iter().filter_map(as_upper_bound).min()
}

/// The output columns of a plan.
pub trait ColumnSet {
    fn contains_column(&self, id: ColumnId) -> bool;
}

impl ColumnSet for LogicalPlan {
    fn contains_column(&self, id: ColumnId) -> bool {
        outputs_column(self, id)
    }
}

/// The output columns of a plan, hashed if they are searched many times. A NATURAL JOIN or an EXCEPT has one conjunct
/// per column, so a linear search for each would take quadratic time.
pub struct IndexedColumns<'a> {
    plan: &'a LogicalPlan,
    index: Option<foldhash::HashSet<ColumnId>>,
}

impl<'a> IndexedColumns<'a> {
    pub fn new(plan: &'a LogicalPlan, lookup_count: usize) -> Self {
        const MIN_INDEXED_LOOKUPS: usize = 32;
        Self { plan, index: (lookup_count >= MIN_INDEXED_LOOKUPS).then(|| plan.output_columns().into_iter().collect()) }
    }
}

impl ColumnSet for IndexedColumns<'_> {
    fn contains_column(&self, id: ColumnId) -> bool {
        self.index.as_ref().map_or_else(|| outputs_column(self.plan, id), |index| index.contains(&id))
    }
}

/// Returns whether `predicate` is true for every column that `expr` references.
pub fn references_only(expr: &Expr, predicate: &impl Fn(ColumnId) -> bool) -> bool {
    match &expr.kind {
        ExprKind::Column(id) => predicate(*id),
        _ => expr.arguments().iter().all(|argument| references_only(argument, predicate)),
    }
}

/// The inputs of a join that an expression references.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReferencedSides {
    Neither,
    Only(Side),
    Both,
}

impl ReferencedSides {
    /// Classifies `expr`. `right` is the join's right input; any column that it does not output counts as a left one.
    pub fn from_expr(expr: &Expr, right: &impl ColumnSet) -> Self {
        let mut is_referenced = [false; 2];
        expr.walk(&mut |subexpr| {
            if let Some(id) = subexpr.as_column() {
                is_referenced[usize::from(right.contains_column(id))] = true;
            }
        });
        match is_referenced {
            [false, false] => Self::Neither,
            [true, false] => Self::Only(Side::Left),
            [false, true] => Self::Only(Side::Right),
            [true, true] => Self::Both,
        }
    }

    pub fn is_within(self, side: Side) -> bool {
        self == Self::Neither || self == Self::Only(side)
    }
}

/// Returns `conjunct` as a comparison of a left-input expression with a right-input expression, in that order.
pub fn as_join_comparison<'a>(conjunct: &'a Expr, right: &impl ColumnSet) -> Option<(Comparison, [&'a Expr; 2])> {
    let (comparison, a, b) = conjunct.as_comparison()?;
    match (ReferencedSides::from_expr(a, right), ReferencedSides::from_expr(b, right)) {
        (ReferencedSides::Only(Side::Left), ReferencedSides::Only(Side::Right)) => Some((comparison, [a, b])),
        (ReferencedSides::Only(Side::Right), ReferencedSides::Only(Side::Left)) => {
            Some((comparison.swap_operands(), [b, a]))
        }
        _ => None,
    }
}

/// Returns the left and the right expressions of the equi-join conjuncts in `condition`.
pub fn extract_equi_keys<'a>(condition: &'a Expr, right: &LogicalPlan) -> [Vec<&'a Expr>; 2] {
    let right_columns = IndexedColumns::new(right, as_conjuncts(condition).len());
    let comparisons =
        as_conjuncts(condition).iter().filter_map(|conjunct| as_join_comparison(conjunct, &right_columns));
    let equalities =
        comparisons.filter(|(comparison, _)| matches!(comparison, Comparison::Eq | Comparison::NotDistinct));
    equalities.map(|(_, [left, right])| (left, right)).collect::<(Vec<_>, Vec<_>)>().into()
}

/// Returns the operands of an `=` if they have the same physical representation, which makes the equality transitive.
pub fn as_equality(conjunct: &Expr) -> Option<[&Expr; 2]> {
    match conjunct.as_comparison()? {
        (Comparison::Eq, a, b) if a.ty.has_same_representation(b.ty) => Some([a, b]),
        _ => None,
    }
}

/// Returns the column that `conjunct` compares with a constant of the same representation, or tests with IN.
pub fn as_restricted_column(conjunct: &Expr) -> Option<ColumnId> {
    match &conjunct.kind {
        ExprKind::Call(Op::In(_), arguments) => arguments[0].as_column(),
        _ => {
            let (_, column, constant) = conjunct.as_comparison()?;
            column
                .as_column()
                .filter(|_| constant.as_literal().is_some() && column.ty.has_same_representation(constant.ty))
        }
    }
}

/// Returns the operands of an AND, an empty slice for TRUE, and otherwise `condition` itself.
pub fn as_conjuncts(condition: &Expr) -> &[Expr] {
    match &condition.kind {
        ExprKind::Call(Op::And, conjuncts) => conjuncts,
        _ if *condition == Expr::boolean(true) => &[],
        _ => std::slice::from_ref(condition),
    }
}

/// Returns the operands of `condition` if it is an OR.
pub fn as_disjuncts(condition: &Expr) -> Option<&[Expr]> {
    matches!(condition.kind, ExprKind::Call(Op::Or, _)).then(|| condition.arguments())
}

/// Removes duplicates from `exprs`, keeping the first occurrence of each.
pub fn remove_duplicates(mut exprs: Vec<Expr>) -> Vec<Expr> {
    if exprs.len() > 1 {
        let mut seen = HashSet::default();
        let mut is_first = exprs.iter().map(|expr| seen.insert(expr)).collect::<Vec<_>>().into_iter();
        exprs.retain(|_| is_first.next() == Some(true));
    }
    exprs
}

/// The defining expression of each column of a projection or a grouping.
pub struct ColumnDefinitions<'a>(HashMap<ColumnId, &'a Expr>);

impl<'a> ColumnDefinitions<'a> {
    /// The size limit for an inlined expression. Nested subqueries could otherwise double its size at every level.
    const MAX_INLINED_NODES: usize = 256;

    pub fn new(pairs: &'a [(ColumnId, Expr)]) -> Self {
        Self(pairs.iter().map(|(id, expr)| (*id, expr)).collect())
    }

    /// Returns whether every column that `expr` references is defined here.
    pub fn defines_all_columns(&self, expr: &Expr) -> bool {
        references_only(expr, &|id| self.0.contains_key(&id))
    }

    /// Returns whether [`Self::inline_into`] would keep `expr` within [`Self::MAX_INLINED_NODES`], or not enlarge it.
    pub fn can_inline(&self, expr: &Expr) -> bool {
        fn count_nodes(expr: &Expr) -> usize {
            1 + expr.arguments().iter().map(count_nodes).sum::<usize>()
        }
        let (original_size, mut growth) = (count_nodes(expr), 0);
        let max_growth = Self::MAX_INLINED_NODES.saturating_sub(original_size);
        expr.walk(&mut |subexpr| {
            let definition = subexpr.as_column().filter(|_| growth <= max_growth).and_then(|id| self.0.get(&id));
            growth += definition.map_or(0, |definition| count_nodes(definition) - 1);
        });
        growth <= max_growth
    }

    /// Replaces each column of `expr` that is defined here with its definition.
    pub fn inline_into(&self, expr: &mut Expr) {
        expr.replace(&mut |subexpr| self.0.get(&subexpr.as_column()?).map(|&definition| definition.clone()));
    }

    pub fn to_inlined(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        self.inline_into(&mut expr);
        expr
    }
}
