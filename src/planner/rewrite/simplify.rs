//! Folds constants, and normalizes predicates to the forms that later rewrites expect.
//!
//! Afterwards a constant is the right operand of its comparison, NOT is pushed down as far as possible, and conjuncts
//! common to all branches of an OR are factored out. A constant expression whose evaluation fails is left unfolded, so
//! its error is raised only if a row reaches it.

use foldhash::{HashMap, HashSet};

use crate::expr::{can_fail, evaluate_constant, is_strict};
use crate::plan::{Comparison, Expr, ExprKind, Join, LogicalNode, LogicalPlan, Op};
use crate::planner::tree::{as_conjuncts, as_equality, remove_duplicates, transform_bottom_up};
use crate::table::{Type, Value};

pub fn simplify_plan(root: LogicalPlan) -> LogicalPlan {
    transform_bottom_up(root, &mut |mut subplan| {
        subplan.node.exprs_mut().into_iter().for_each(simplify_in_place);
        if let LogicalNode::Filter(condition) | LogicalNode::Join(Join { condition, .. }) = &mut subplan.node {
            *condition = simplify_filter(std::mem::replace(condition, Expr::boolean(true)));
        }
        subplan
    })
}

fn simplify_in_place(target: &mut Expr) {
    *target = simplify_expr(std::mem::replace(target, Expr::null(Type::Null)));
}

pub fn simplify_expr(input: Expr) -> Expr {
    let Expr { kind: ExprKind::Call(op, mut arguments), ty } = input else { return input };
    arguments.iter_mut().for_each(simplify_in_place);
    if arguments.iter().all(|argument| argument.as_literal().is_some()) {
        let call = Expr::call(op, arguments, ty);
        return evaluate_constant(&call).map_or(call, |value| Expr::literal(value, ty));
    }
    if is_strict(&op) && arguments.iter().any(is_null) {
        return Expr::null(ty);
    }
    match op {
        Op::And => simplify_and(arguments),
        Op::Or => simplify_or(arguments),
        Op::Not => simplify_not(arguments.swap_remove(0)),
        Op::Compare(comparison) if arguments[0].as_literal().is_some() => {
            arguments.swap(0, 1);
            Expr::call(Op::Compare(comparison.swap_operands()), arguments, ty)
        }
        Op::Case => simplify_case(arguments, ty),
        Op::Coalesce => {
            arguments.retain(|argument| !is_null(argument));
            if let Some(literal_index) = arguments.iter().position(|argument| argument.as_literal().is_some()) {
                arguments.truncate(literal_index + 1);
            }
            unwrap_single_branch(Op::Coalesce, arguments, ty)
        }
        op => Expr::call(op, arguments, ty),
    }
}

/// Simplifies a filter `condition`, in which NULL is equivalent to FALSE.
fn simplify_filter(condition: Expr) -> Expr {
    match condition.kind {
        ExprKind::Literal(Value::Null) => Expr::boolean(false),
        ExprKind::Call(Op::And, operands) => simplify_and(operands.into_iter().map(simplify_filter).collect()),
        ExprKind::Call(Op::Or, operands) => simplify_or(operands.into_iter().map(simplify_filter).collect()),
        _ => condition,
    }
}

/// Returns whether the simplified `condition` is always FALSE or NULL.
pub fn is_never_true(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::Literal(value) => *value != Value::Bool(true),
        ExprKind::Call(Op::And, operands) => operands.iter().any(is_never_true),
        ExprKind::Call(Op::Or, operands) => operands.iter().all(is_never_true),
        _ => false,
    }
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Value::is_null)
}

fn simplify_not(condition: Expr) -> Expr {
    match condition.kind {
        ExprKind::Call(Op::Not, mut arguments) => arguments.swap_remove(0),
        ExprKind::Call(Op::And, operands) => simplify_or(operands.into_iter().map(simplify_not).collect()),
        ExprKind::Call(Op::Or, operands) => simplify_and(operands.into_iter().map(simplify_not).collect()),
        ExprKind::Call(Op::Compare(comparison), arguments) => {
            Expr::call(Op::Compare(comparison.negate()), arguments, Type::Boolean)
        }
        ExprKind::Literal(Value::Null) => condition,
        _ => !condition,
    }
}

fn simplify_and(conjuncts: Vec<Expr>) -> Expr {
    let conjuncts = Expr::from_conjuncts(conjuncts).into_conjuncts();
    if conjuncts.contains(&Expr::boolean(false)) {
        Expr::boolean(false)
    } else {
        Expr::from_conjuncts(remove_duplicates(conjuncts))
    }
}

/// Simplifies an OR. `(a AND b) OR (a AND c)` becomes `a AND (b OR c)`, so that `a` can be a join key.
fn simplify_or(branches: Vec<Expr>) -> Expr {
    let branches = Expr::from_disjuncts(branches).into_disjuncts();
    if branches.contains(&Expr::boolean(true)) {
        return Expr::boolean(true);
    }
    let branches = merge_in_lists(remove_duplicates(branches));
    let common = find_common_conjuncts(&branches);
    if common.is_empty() {
        return Expr::from_disjuncts(branches);
    }
    let factored: HashSet<&Expr> = common.iter().collect();
    let remove_common = |branch: Expr| {
        Expr::from_conjuncts(
            branch.into_conjuncts().into_iter().filter(|conjunct| !contains_conjunct(conjunct, &factored)),
        )
    };
    let remainder = simplify_or(branches.into_iter().map(remove_common).collect());
    Expr::from_conjuncts(common.into_iter().chain([remainder]))
}

/// Returns the conjuncts common to all `branches`, except fallible ones that factoring would move before their guard.
fn find_common_conjuncts(branches: &[Expr]) -> Vec<Expr> {
    let [first, other_branches @ ..] = branches else { return Vec::new() };
    let mut common: Vec<&Expr> =
        if other_branches.is_empty() { Vec::new() } else { as_conjuncts(first).iter().collect() };
    for branch in other_branches {
        if common.is_empty() {
            break;
        }
        let branch_conjuncts: HashSet<&Expr> = as_conjuncts(branch).iter().collect();
        common.retain(|conjunct| contains_conjunct(conjunct, &branch_conjuncts));
    }
    let is_always_first =
        |conjunct: &Expr| branches.iter().all(|branch| as_conjuncts(branch).first() == Some(conjunct));
    common.into_iter().filter(|conjunct| !can_fail(conjunct) || is_always_first(conjunct)).cloned().collect()
}

/// Returns whether `set` contains `conjunct`, treating `a = b` and `b = a` as the same.
fn contains_conjunct(conjunct: &Expr, set: &HashSet<&Expr>) -> bool {
    let contains_mirrored = |(comparison, a, b): (Comparison, &Expr, &Expr)| {
        set.contains(&Expr::compare(comparison.swap_operands(), b.clone(), a.clone()))
    };
    set.contains(conjunct) || conjunct.as_comparison().is_some_and(contains_mirrored)
}

/// Merges equalities on the same operand: `x = 1 OR x = 2 OR x IN (3, 4)` becomes `x IN (1, 2, 3, 4)`.
fn merge_in_lists(branches: Vec<Expr>) -> Vec<Expr> {
    fn as_in_list(branch: &Expr) -> Option<(&Expr, &[Value])> {
        match (&branch.kind, as_equality(branch)) {
            (ExprKind::Call(Op::In(values), arguments), _) => Some((&arguments[0], values)),
            (_, Some([operand, value])) => Some((operand, std::slice::from_ref(value.as_literal()?))),
            _ => None,
        }
    }
    let mut lists: HashMap<&Expr, Vec<&[Value]>> = HashMap::default();
    for (operand, values) in branches.iter().filter_map(as_in_list) {
        lists.entry(operand).or_default().push(values);
    }
    let merge_branch = |branch: &Expr| {
        let Some((operand, _)) = as_in_list(branch) else { return Some(branch.clone()) };
        // The merged list replaces the first of its branches, and the others are dropped.
        let value_lists = lists.remove(operand)?;
        if value_lists.len() == 1 {
            return Some(branch.clone());
        }
        let mut values = value_lists.concat();
        values.sort();
        values.dedup();
        Some(Expr::call(Op::In(values.into()), [operand.clone()], Type::Boolean))
    };
    branches.iter().filter_map(merge_branch).collect()
}

/// Removes the unreachable branches of a CASE.
fn simplify_case(arguments: Vec<Expr>, ty: Type) -> Expr {
    let mut reachable = Vec::new();
    let mut arguments = arguments.into_iter();
    while let Some(first) = arguments.next() {
        match arguments.next() {
            None => reachable.push(first),
            Some(result) if first == Expr::boolean(true) => {
                reachable.push(result);
                break;
            }
            Some(_) if is_never_true(&first) => {}
            Some(result) => reachable.extend([first, result]),
        }
    }
    unwrap_single_branch(Op::Case, reachable, ty)
}

/// Builds the CASE or COALESCE `op`, or returns its only argument if that already has the type `ty`.
fn unwrap_single_branch(op: Op, mut arguments: Vec<Expr>, ty: Type) -> Expr {
    match &arguments[..] {
        [result] if result.ty == ty => arguments.swap_remove(0),
        [_] => Expr::call(Op::Coalesce, arguments, ty),
        _ => Expr::call(op, arguments, ty),
    }
}
