//! Binds UNION, INTERSECT and EXCEPT. INTERSECT and EXCEPT become semi and anti joins with null-safe equality.

use std::collections::HashMap;

use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::scope::format_name;
use super::{Binder, BoundQuery, WithSpan, syntax_error};
use crate::plan::{ColumnId, Expr, Join, JoinKind, LogicalNode, LogicalPlan};
use crate::runtime::message_format::pluralize;
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::bind_context::build_null_safe_equalities;
use crate::sql::{limits, typing};
use crate::table::Type;

/// How the columns of two queries are paired.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnMatching {
    ByPosition,
    ByName,
}

/// The operands of consecutive UNIONs, which are combined into a single n-ary node.
struct UnionChain {
    operands: Vec<BoundQuery>,
    matching: ColumnMatching,
    is_distinct: bool,
}

impl UnionChain {
    fn new(query: BoundQuery) -> Self {
        Self { operands: vec![query], matching: ColumnMatching::ByPosition, is_distinct: false }
    }
}

impl Binder<'_> {
    /// Binds a left-deep chain of set operations. It iterates rather than recurses, because the chain may be long.
    pub(super) fn bind_set_operations(&mut self, mut body: &SetExpr) -> Result<BoundQuery> {
        let mut operations = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            operations.push((*op, *set_quantifier, &**right));
            body = left;
        }
        let mut chain = UnionChain::new(self.bind_query_body(body)?);
        for (op, quantifier, right) in operations.into_iter().rev() {
            let query = self.bind_query_body(right)?;
            chain = self.apply_set_operation(chain, op, quantifier, query).with_span_of(right)?;
        }
        self.finish_union_chain(chain).with_span_of(body)
    }

    /// Builds `left op right` with DISTINCT semantics.
    pub(super) fn build_distinct_set_operation(
        &mut self,
        left: BoundQuery,
        op: SetOperator,
        right: BoundQuery,
    ) -> Result<BoundQuery> {
        let chain = self.apply_set_operation(UnionChain::new(left), op, SetQuantifier::Distinct, right)?;
        self.finish_union_chain(chain)
    }

    fn apply_set_operation(
        &mut self,
        mut chain: UnionChain,
        op: SetOperator,
        quantifier: SetQuantifier,
        right: BoundQuery,
    ) -> Result<UnionChain> {
        let (is_distinct, matching) = match quantifier {
            SetQuantifier::None | SetQuantifier::Distinct => (true, ColumnMatching::ByPosition),
            SetQuantifier::All => (false, ColumnMatching::ByPosition),
            SetQuantifier::ByName | SetQuantifier::DistinctByName => (true, ColumnMatching::ByName),
            SetQuantifier::AllByName => (false, ColumnMatching::ByName),
        };
        if op != SetOperator::Union || chain.matching != matching || (chain.is_distinct && !is_distinct) {
            chain = UnionChain::new(self.finish_union_chain(chain)?);
        }
        let (left_column_count, right_column_count) = (chain.operands[0].output.len(), right.output.len());
        if matching == ColumnMatching::ByPosition && left_column_count != right_column_count {
            let (left, right) =
                (pluralize(left_column_count as u64, "column"), pluralize(right_column_count as u64, "column"));
            let error = syntax_error(format!("{op} has {left} on its left and {right} on its right"));
            return Err(if op == SetOperator::Union {
                error.with_help("UNION BY NAME fills gaps with NULL")
            } else {
                error
            });
        }
        chain.operands.push(right);
        let kind = match op {
            SetOperator::Union => return Ok(UnionChain { matching, is_distinct, ..chain }),
            _ if matching == ColumnMatching::ByName => return Err(Error::unsupported(format!("{op} BY NAME"))),
            SetOperator::Intersect => JoinKind::Semi,
            SetOperator::Except | SetOperator::Minus => JoinKind::Anti,
        };
        let mut sides = self.align_columns(chain.operands, matching)?;
        let (right, left) = (sides.remove(1), sides.remove(0));
        let (output, ids) = (left.output.clone(), left.column_ids());
        // With ALL, duplicates are numbered, so that the n-th duplicate on the left matches the n-th on the right.
        let [(left, left_keys), (right, right_keys)] = [left, right].map(|query| {
            let mut keys = self.bind_context.to_column_exprs(&query.column_ids());
            if is_distinct {
                return (query.plan, keys);
            }
            let (plan, row_number) = self.bind_context.add_row_numbers(query.plan, keys.clone(), Vec::new());
            keys.push(row_number);
            (plan, keys)
        });
        let plan = left.join(
            right,
            Join::new_implicit(kind, Expr::from_conjuncts(build_null_safe_equalities(left_keys, right_keys))),
        );
        let plan = if is_distinct { self.bind_context.add_distinct(plan, ids) } else { plan };
        limits::check_plan_depth(&plan).map(|()| UnionChain::new(BoundQuery { plan, output }))
    }

    fn finish_union_chain(&mut self, chain: UnionChain) -> Result<BoundQuery> {
        let query = self.build_union_all(chain.operands, chain.matching)?;
        let ids = query.column_ids();
        let plan = if chain.is_distinct { self.bind_context.add_distinct(query.plan, ids) } else { query.plan };
        limits::check_plan_depth(&plan).map(|()| BoundQuery { plan, output: query.output })
    }

    pub(super) fn build_union_all(
        &mut self,
        mut operands: Vec<BoundQuery>,
        matching: ColumnMatching,
    ) -> Result<BoundQuery> {
        if operands.len() == 1 {
            return Ok(operands.remove(0));
        }
        let operands = self.align_columns(operands, matching)?;
        let sources: Vec<Vec<ColumnId>> = operands.iter().map(BoundQuery::column_ids).collect();
        let build_output_column = |(column_index, (name, first_id)): (usize, &(String, ColumnId))| {
            let ty = self.bind_context.columns[*first_id].ty;
            (
                name.clone(),
                self.bind_context.add_derived_column(name, ty, sources.iter().map(|source| source[column_index])),
            )
        };
        let output: Vec<_> = operands[0].output.iter().enumerate().map(build_output_column).collect();
        let node = LogicalNode::Union { columns: output.iter().map(|(_, id)| *id).collect(), sources };
        Ok(BoundQuery {
            plan: LogicalPlan::new(node, operands.into_iter().map(|query| query.plan).collect::<Vec<_>>()),
            output,
        })
    }

    /// Projects all `operands` to the same columns and types. A column that an operand lacks is filled with NULL.
    fn align_columns(&mut self, operands: Vec<BoundQuery>, matching: ColumnMatching) -> Result<Vec<BoundQuery>> {
        // For each result column: its name, and its expression in each operand.
        let mut columns: Vec<(String, Vec<Option<Expr>>)> = Vec::new();
        let mut index_by_name = HashMap::new();
        for (operand_index, query) in operands.iter().enumerate() {
            for (position, (name, id)) in query.output.iter().enumerate() {
                let column_index = match matching {
                    ColumnMatching::ByPosition => position,
                    ColumnMatching::ByName => *index_by_name.entry(name.to_lowercase()).or_insert(columns.len()),
                };
                if column_index == columns.len() {
                    columns.push((name.clone(), vec![None; operands.len()]));
                }
                if columns[column_index].1[operand_index].replace(self.bind_context.columns.to_expr(*id)).is_some() {
                    return Err(Error::new(
                        ErrorKind::Name,
                        format!("UNION BY NAME has two columns named {}", format_name(name)),
                    ));
                }
            }
        }
        let mut projections = vec![Vec::new(); operands.len()];
        for (name, exprs) in columns {
            let exprs = exprs.into_iter().map(|expr| expr.unwrap_or(Expr::null(Type::Null))).collect();
            for (projection, expr) in projections.iter_mut().zip(self.unify_column_types(&name, exprs)?) {
                projection.push((name.clone(), expr));
            }
        }
        let apply_projection = |(query, projection): (BoundQuery, Vec<(String, Expr)>)| {
            let passthrough_output =
                projection.iter().map(|(name, expr)| Some((name.clone(), expr.as_column()?))).collect();
            match passthrough_output {
                Some(output) => BoundQuery { plan: query.plan, output },
                None => self.build_projection(query.plan, projection),
            }
        };
        Ok(operands.into_iter().zip(projections).map(apply_projection).collect())
    }

    /// Coerces the operands' `exprs` for the result column `name` to their common type.
    fn unify_column_types(&self, name: &str, mut exprs: Vec<Expr>) -> Result<Vec<Expr>> {
        let find_common_type =
            |exprs: &[Expr]| exprs.iter().try_fold(Type::Null, |ty, expr| typing::unify_types(ty, expr.ty));
        let add_column_context = |error: Error| {
            let message = format!("in the column {}, {}", format_name(name), error.message());
            Error::new(error.kind(), message).with_help("cast both sides to one type")
        };
        if let Err(error) = find_common_type(&exprs).map_err(add_column_context) {
            for expr in &mut exprs {
                if let Ok(deferred_error) = self.apply_type_rule([expr.clone()], |_| Err(error.clone())) {
                    *expr = deferred_error;
                }
            }
        }
        let ty = find_common_type(&exprs).map_err(add_column_context)?;
        exprs.into_iter().map(|expr| self.coerce_to_type(expr, ty)).collect()
    }
}
