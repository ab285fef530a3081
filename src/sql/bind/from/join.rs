//! Binds join syntax: the join kinds, ON, USING, NATURAL, ASOF and lateral references.

use std::collections::BTreeSet;

use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, TableFactor, TableWithJoins};

use super::Relation;
use crate::plan::{ColumnId, Comparison, Expr, Join, JoinKind, LogicalPlan, Op};
use crate::runtime::{Error, Result};
use crate::sql::bind::scope::{Scope, unknown_name_error};
use crate::sql::bind::{Binder, WithSpan, split_object_name, syntax_error};
use crate::sql::decorrelate::{Decorrelated, decorrelate};
use crate::sql::{limits, typing};
use crate::table::Type;

/// A normalized join operator.
struct JoinSpec<'s> {
    kind: JoinKind,
    /// `None` for a cross join.
    constraint: Option<&'s JoinConstraint>,
    as_of: Option<AsOf<'s>>,
    /// RIGHT SEMI and RIGHT ANTI joins are bound as left joins of those kinds with their inputs swapped.
    swaps_inputs: bool,
}

/// The clause that contains an ASOF join's inequality.
#[derive(Clone, Copy)]
enum AsOf<'s> {
    InConstraint,
    MatchCondition(&'s ast::Expr),
}

impl<'s> JoinSpec<'s> {
    const CROSS: Self = Self { kind: JoinKind::Inner, constraint: None, as_of: None, swaps_inputs: false };

    /// `is_as_of` is set if the ASOF keyword precedes `operator`.
    fn from_operator(operator: &'s JoinOperator, is_as_of: bool) -> Result<Self> {
        use JoinOperator::*;
        let (kind, constraint) = match operator {
            Join(on) | Inner(on) => (JoinKind::Inner, on),
            Left(on) | LeftOuter(on) => (JoinKind::Left, on),
            _ if is_as_of => return Err(Error::unsupported("an ASOF join that is neither inner nor LEFT")),
            Right(on) | RightOuter(on) => (JoinKind::Right, on),
            FullOuter(on) => (JoinKind::Full, on),
            Semi(on) | LeftSemi(on) | RightSemi(on) => (JoinKind::Semi, on),
            Anti(on) | LeftAnti(on) | RightAnti(on) => (JoinKind::Anti, on),
            CrossJoin(JoinConstraint::None) | CrossApply => return Ok(Self::CROSS),
            OuterApply => return Ok(Self { kind: JoinKind::Left, ..Self::CROSS }),
            // Snowflake's syntax, which preserves unmatched left rows.
            AsOf { match_condition, constraint } => {
                let constraint = Some(constraint).filter(|constraint| **constraint != JoinConstraint::None);
                let as_of = Some(self::AsOf::MatchCondition(match_condition));
                return Ok(Self { kind: JoinKind::Left, constraint, as_of, swaps_inputs: false });
            }
            CrossJoin(_) | StraightJoin(_) | ArrayJoin | LeftArrayJoin | InnerArrayJoin => {
                return Err(Error::unsupported("this kind of join"));
            }
        };
        let swaps_inputs = matches!(operator, RightSemi(_) | RightAnti(_));
        Ok(Self {
            kind,
            constraint: Some(constraint),
            as_of: is_as_of.then_some(self::AsOf::InConstraint),
            swaps_inputs,
        })
    }
}

impl Binder<'_> {
    pub(in crate::sql::bind) fn bind_from_clause(&mut self, tables: &[TableWithJoins]) -> Result<Relation> {
        let Some((first, remaining)) = tables.split_first() else {
            return self
                .bind_context
                .record_table()
                .map(|()| Relation { plan: LogicalPlan::new_single_row(), scope: Scope::default() });
        };
        let first = self.bind_joined_tables(first)?;
        let cross_join = |left, next| {
            self.bind_join(left, &JoinSpec::CROSS, |binder| binder.bind_joined_tables(next))
                .with_span_of(&next.relation)
        };
        remaining.iter().try_fold(first, cross_join)
    }

    pub(super) fn bind_joined_tables(
        &mut self,
        TableWithJoins { relation, joins }: &TableWithJoins,
    ) -> Result<Relation> {
        let mut followed_by_join =
            std::iter::once(relation).chain(joins.iter().map(|join| &join.relation)).take(joins.len());
        followed_by_join.try_for_each(reject_join_keyword_alias)?;
        let first = self.bind_table_factor(relation).with_span_of(relation)?;
        joins.iter().try_fold(first, |left, ast::Join { relation, global: is_as_of, join_operator }| {
            let spec = JoinSpec::from_operator(join_operator, *is_as_of).with_span_of(relation)?;
            self.bind_join(left, &spec, |binder| binder.bind_table_factor(relation)).with_span_of(relation)
        })
    }

    fn bind_join(
        &mut self,
        left: Relation,
        spec: &JoinSpec,
        bind_right: impl FnOnce(&mut Self) -> Result<Relation>,
    ) -> Result<Relation> {
        let (mut right, query_context) =
            self.with_query_context(left.scope, |binder| binder.bind_row_level_clause("FROM", bind_right))?;
        let (mut left, mut conjuncts) = (Relation { plan: left.plan, scope: query_context.scope }, Vec::new());
        if query_context.was_referenced {
            if spec.swaps_inputs || matches!(spec.kind, JoinKind::Right | JoinKind::Full) {
                return Err(syntax_error("a subquery on the right of a RIGHT or FULL join cannot refer to the left"));
            }
            Decorrelated { plan: right.plan, conjuncts } = decorrelate(&mut self.bind_context, right.plan, &left.plan)?;
        }
        if spec.swaps_inputs {
            std::mem::swap(&mut left, &mut right);
        }
        // A semi or anti join outputs only its left input, so save that scope before USING modifies it.
        let left_only_scope = (!spec.kind.outputs_pairs()).then(|| left.scope.clone());
        let keys = match spec.constraint {
            Some(JoinConstraint::None) => {
                let error = syntax_error("this JOIN has no condition");
                return Err(error.with_help("add ON or USING, or write CROSS JOIN to pair every row with every other"));
            }
            Some(JoinConstraint::Using(names)) => names.iter().flat_map(|name| split_object_name(name).pop()).collect(),
            Some(JoinConstraint::UsingAlias(..)) => return Err(Error::unsupported("an alias after USING")),
            Some(JoinConstraint::Natural) => find_common_column_names(&left.scope, &right.scope)?,
            Some(JoinConstraint::On(_)) | None => Vec::new(),
        };
        for (index, key) in keys.iter().enumerate() {
            let is_inequality = matches!(spec.as_of, Some(AsOf::InConstraint)) && index + 1 == keys.len();
            let comparison = if is_inequality { Comparison::GtEq } else { Comparison::Eq };
            conjuncts.push(
                self.bind_using_key(key, comparison, spec.kind, &mut left.scope, &mut right.scope)
                    .with_ident_span(key)?,
            );
        }
        let scope = left.scope.concat(right.scope)?;
        let (plan, query_context) =
            self.with_query_context(scope, |binder| binder.build_join([left.plan, right.plan], spec, conjuncts))?;
        limits::check_plan_depth(&plan)?;
        Ok(Relation { plan, scope: left_only_scope.unwrap_or(query_context.scope) })
    }

    /// Builds the comparison for the USING column `key`, and makes its unqualified name resolve to one merged column.
    fn bind_using_key(
        &self,
        key: &Ident,
        comparison: Comparison,
        kind: JoinKind,
        left: &mut Scope,
        right: &mut Scope,
    ) -> Result<Expr> {
        let find_key = |scope: &Scope, side: &str| match scope.find_column(None, &key.value)? {
            Some((index, expr)) => Ok((index, expr.clone())),
            None => Err(unknown_name_error(
                &format!("column on the {side} of the join"),
                &key.value,
                scope.column_names(None),
            )),
        };
        let ((left_index, left_key), (right_index, right_key)) = (find_key(left, "left")?, find_key(right, "right")?);
        let operands = [left_key, right_key];
        left.entry_mut(left_index).unqualified_expr = Some(match kind {
            JoinKind::Right => operands[1].clone(),
            JoinKind::Full => {
                self.apply_type_rule(operands.clone(), |operands| typing::build_coalesce(operands.into()))?
            }
            _ => operands[0].clone(),
        });
        right.entry_mut(right_index).unqualified_expr = None;
        self.build_comparison(comparison, operands)
    }

    /// Builds the join node, with both inputs in scope. `conjuncts` come from USING and from decorrelating LATERAL.
    fn build_join(
        &mut self,
        mut sides: [LogicalPlan; 2],
        spec: &JoinSpec,
        mut conjuncts: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        if let Some(JoinConstraint::On(on)) = spec.constraint {
            conjuncts.extend(self.bind_row_level_clause("ON", |binder| binder.bind_conjuncts(on))?);
        }
        let asof_condition = match spec.as_of {
            Some(AsOf::InConstraint) => self.take_asof_inequality(&mut conjuncts, &sides)?,
            Some(AsOf::MatchCondition(condition)) => {
                let mut match_conjuncts =
                    self.bind_row_level_clause("MATCH_CONDITION", |binder| binder.bind_conjuncts(condition))?;
                let asof_condition = self.take_asof_inequality(&mut match_conjuncts, &sides).with_span_of(condition)?;
                conjuncts.extend(match_conjuncts);
                asof_condition
            }
            None => None,
        };
        let mut join = Join { asof_condition, is_explicit: true, ..Join::new_implicit(spec.kind, Expr::boolean(true)) };
        let mut post_join_conjuncts = Vec::new();
        if join.kind == JoinKind::Inner && join.asof_condition.is_none() {
            (conjuncts, post_join_conjuncts) = self.partition_conjuncts(conjuncts);
        }
        for expr in conjuncts.iter_mut().chain(&mut join.asof_condition) {
            sides = self.prepare_join_conjunct(sides, expr)?;
        }
        join.condition = Expr::from_conjuncts(conjuncts);
        let [left, right] = sides;
        self.build_filter(left.join(right, join), post_join_conjuncts)
    }

    /// Removes an ASOF join's inequality from `conjuncts`, and returns it with the left input's operand first.
    fn take_asof_inequality(&self, conjuncts: &mut Vec<Expr>, sides: &[LogicalPlan; 2]) -> Result<Option<Expr>> {
        let [left, right] =
            sides.each_ref().map(|side| side.output_columns().into_iter().collect::<BTreeSet<ColumnId>>());
        let references_only = |expr: &Expr, included: &BTreeSet<_>, excluded: &BTreeSet<_>| {
            !expr.collect_columns().is_disjoint(included) && expr.collect_columns().is_disjoint(excluded)
        };
        let orient_inequality = |conjunct: &Expr| {
            let (comparison, a, b) =
                conjunct.as_comparison().filter(|(comparison, ..)| comparison.is_range_comparison())?;
            let mut orientations = [(comparison, a, b), (comparison.swap_operands(), b, a)].into_iter();
            let (comparison, a, b) = orientations
                .find(|(_, a, b)| references_only(a, &left, &right) && references_only(b, &right, &left))?;
            Some((comparison, [a.clone(), b.clone()]))
        };
        let mut inequalities: Vec<_> = conjuncts
            .iter()
            .enumerate()
            .filter_map(|(index, conjunct)| Some((index, orient_inequality(conjunct)?)))
            .collect();
        let Some((index, (comparison, operands))) = inequalities.pop().filter(|_| inequalities.is_empty()) else {
            // The inequality may have been replaced by a deferred type error.
            if conjuncts.iter().any(|conjunct| self.has_deferred_error(conjunct)) {
                return Ok(None);
            }
            let error = syntax_error("an ASOF join needs exactly one inequality between its two sides");
            return Err(error.with_help("write it like ON a.key = b.key AND a.time >= b.time"));
        };
        conjuncts.remove(index);
        // The operands are sorted together, so they need a common type even where a plain comparison would not.
        let ty = match operands.each_ref().map(|side| side.ty) {
            [a, b] if a.has_same_representation(b) => {
                return Ok(Some(Expr::call(Op::Compare(comparison), operands, Type::Boolean)));
            }
            [a, b] if a.is_text() => b,
            [a, b] if b.is_text() => a,
            [a, b] => typing::unify_types(a, b)?,
        };
        let [a, b] = operands.map(|side| self.coerce_to_type(side, ty));
        Ok(Some(Expr::compare(comparison, a?, b?)))
    }
}

/// Fails if the alias of `table`, which precedes a JOIN, is another dialect's join keyword, as in `a ANY JOIN b`.
fn reject_join_keyword_alias(table: &TableFactor) -> Result<()> {
    let (TableFactor::Table { alias: Some(alias), .. }
    | TableFactor::Derived { alias: Some(alias), .. }
    | TableFactor::NestedJoin { alias: Some(alias), .. }
    | TableFactor::Pivot { alias: Some(alias), .. }
    | TableFactor::Unpivot { alias: Some(alias), .. }) = table
    else {
        return Ok(());
    };
    let keyword = alias.name.value.to_uppercase();
    let hint = match keyword.as_str() {
        _ if alias.explicit || alias.name.quote_style.is_some() || !alias.columns.is_empty() => return Ok(()),
        "POSITIONAL" => "add row_number() OVER () to each table, and join on it",
        "ANY" => "join a subquery that has DISTINCT ON (key)",
        _ => return Ok(()),
    };
    let error = Error::unsupported(format!("{keyword} JOIN"));
    Err(error.with_help(format!("{hint}; for an alias, write AS {}", alias.name))).with_ident_span(&alias.name)
}

/// Returns the column names that both scopes have, which are the keys of a NATURAL join.
fn find_common_column_names(left: &Scope, right: &Scope) -> Result<Vec<Ident>> {
    let right_names: BTreeSet<String> = right.column_names(None).map(str::to_lowercase).collect();
    let common_names: Vec<Ident> =
        left.column_names(None).filter(|name| right_names.contains(&name.to_lowercase())).map(Ident::new).collect();
    if common_names.is_empty() {
        let error = syntax_error("the two sides of this NATURAL JOIN share no column name");
        return Err(error.with_help("use JOIN … ON, or CROSS JOIN to pair every row with every other"));
    }
    Ok(common_names)
}
