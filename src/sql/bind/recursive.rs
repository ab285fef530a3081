//! Binds WITH RECURSIVE to a [`RecursiveUnion`].
//!
//! The working table has fixed column types, which must represent the values of both the anchor term (before UNION) and
//! the recursive term (after it). The recursive term's types depend on those of the working table, so the term is
//! bound again with wider types until they stop changing.

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier, TableAlias};

use super::query::CteBinding;
use super::{Binder, BoundQuery, WithSpan, from, reject_unsupported};
use crate::plan::{CteId, CteScan, CteSource, LogicalNode, LogicalPlan, RecursiveUnion};
use crate::runtime::Result;
use crate::table::{Decimal, Type};

/// A column whose scale grows more often than this is taken to grow in every iteration, as a running product does. No
/// DECIMAL represents that, so it becomes DOUBLE.
const MAX_SCALE_INCREASES: usize = 2;

impl Binder<'_> {
    /// Binds `query` as a recursive CTE. Returns `None` unless it is a UNION whose last operand references `alias`.
    pub(super) fn bind_recursive_cte(&mut self, alias: &TableAlias, query: &ast::Query) -> Result<Option<BoundQuery>> {
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = &*query.body else {
            return Ok(None);
        };
        let is_distinct = match set_quantifier {
            SetQuantifier::All => false,
            SetQuantifier::None | SetQuantifier::Distinct => true,
            _ => return Ok(None),
        };
        if !super::query::has_only_body(query) {
            return Ok(None);
        }
        let (id, name, first_reference) =
            (self.bind_context.allocate_cte_id(), &alias.name.value, self.references.len());
        let mut anchor = self.with_depth_guard(|binder| binder.bind_query_body(left))?;
        from::apply_column_aliases(anchor.output.iter_mut().map(|(name, _)| name), alias)?;
        let Some(mut recursive_term) = self.bind_recursive_term(id, name, right, &mut anchor)? else { return Ok(None) };
        reject_unsupported([(
            self.references.len() > first_reference,
            "a recursive query that references an outer query",
        )])?;

        if is_distinct {
            anchor.plan = self.bind_context.add_distinct(anchor.plan.clone(), anchor.column_ids());
            let accumulated_rows = self.scan_recursive_cte(CteSource::AccumulatedRows(id), name, &anchor);
            recursive_term =
                self.build_distinct_set_operation(recursive_term, SetOperator::Except, accumulated_rows)?;
        }
        // These joins run once per iteration, so they cannot be diagnosed as one join of two tables.
        recursive_term.plan.walk_mut(&mut |plan| {
            if let LogicalNode::Join(join) = &mut plan.node {
                join.is_explicit = false;
            }
        });
        let sources = [anchor.column_ids(), recursive_term.column_ids()];
        let mut output = anchor.output;
        for (index, (name, id)) in output.iter_mut().enumerate() {
            let ty = self.bind_context.columns[*id].ty;
            *id = self.bind_context.add_derived_column(name, ty, sources.iter().map(|source| source[index]));
        }
        let columns = output.iter().map(|(_, id)| *id).collect();
        let union = RecursiveUnion { id, name: name.clone(), columns, sources, accumulates_rows: is_distinct };
        let plan = LogicalPlan::new(LogicalNode::RecursiveUnion(union), [anchor.plan, recursive_term.plan]);
        Ok(Some(BoundQuery { plan, output }))
    }

    /// Binds `body` over the working table of the CTE `id`, and casts it and `anchor` to the table's final types. Returns
    /// `None` if `body` does not reference the CTE.
    fn bind_recursive_term(
        &mut self,
        id: CteId,
        name: &str,
        body: &SetExpr,
        anchor: &mut BoundQuery,
    ) -> Result<Option<BoundQuery>> {
        let mut scale_increases = vec![0; anchor.output.len()];
        loop {
            let working_table = self.scan_recursive_cte(CteSource::WorkingTable(id), name, anchor);
            self.ctes.push(CteBinding { name: name.into(), query: Some(working_table), is_used: false });
            let term = self.with_depth_guard(|binder| binder.bind_query_body(body));
            let is_used = self.ctes.pop().is_some_and(|cte| cte.is_used);
            let term = term?;
            if !is_used {
                return Ok(None);
            }
            let union = self.build_distinct_set_operation(anchor.clone(), SetOperator::Union, term.clone());
            let (types, common_types) = (self.collect_types(anchor), self.collect_types(&union.with_span_of(body)?));
            if common_types == types {
                return self.cast_query(term, &types).map(Some);
            }
            let changes = types.into_iter().zip(common_types).zip(&mut scale_increases);
            let wider_types: Vec<Type> = changes.map(|((ty, common), count)| widen_type(ty, common, count)).collect();
            *anchor = self.cast_query(anchor.clone(), &wider_types)?;
        }
    }

    /// Returns a scan of `source`, whose columns have the names and types of those of `anchor`.
    fn scan_recursive_cte(&mut self, source: CteSource, name: &str, anchor: &BoundQuery) -> BoundQuery {
        let mut output = anchor.output.clone();
        for (name, id) in &mut output {
            *id = self.bind_context.add_derived_column(name, self.bind_context.columns[*id].ty, [*id]);
        }
        let columns = output.iter().map(|(_, id)| *id).zip(0..).collect();
        let scan = CteScan { source, name: name.into(), columns };
        BoundQuery { plan: LogicalPlan::new(LogicalNode::CteScan(scan), []), output }
    }

    fn collect_types(&self, query: &BoundQuery) -> Vec<Type> {
        query.output.iter().map(|(_, id)| self.bind_context.columns[*id].ty).collect()
    }

    fn cast_query(&mut self, query: BoundQuery, types: &[Type]) -> Result<BoundQuery> {
        if self.collect_types(&query) == types {
            return Ok(query);
        }
        let mut exprs = Vec::new();
        for ((name, id), &ty) in query.output.into_iter().zip(types) {
            exprs.push((name, self.coerce_to_type(self.bind_context.columns.to_expr(id), ty)?));
        }
        Ok(self.build_projection(query.plan, exprs))
    }
}

/// Returns the next type to try for a column of type `ty` that must also represent `common_type`. A DECIMAL gets the
/// maximum precision at once, because a running sum adds a digit in each iteration.
fn widen_type(ty: Type, common_type: Type, scale_increases: &mut usize) -> Type {
    let Type::Decimal(decimal) = common_type else { return common_type };
    if common_type == ty {
        return ty;
    }
    *scale_increases += usize::from(ty.as_decimal().is_some_and(|previous| previous.scale < decimal.scale));
    if *scale_increases > MAX_SCALE_INCREASES {
        Type::Double
    } else {
        Type::Decimal(Decimal { precision: Decimal::MAX_PRECISION, ..decimal })
    }
}
