//! Builds the final nodes of a SELECT (the projection, DISTINCT and the sort), and names the result columns.

use std::collections::{HashMap, HashSet};

use super::SelectListItem;
use crate::plan::{ColumnId, Expr, LogicalNode, LogicalPlan, SortKey};
use crate::runtime::Result;
use crate::sql::bind::{Binder, BoundQuery};

pub enum Distinct {
    None,
    Rows,
    /// DISTINCT ON: keeps the first row, in ORDER BY order, for each value of these keys.
    On(Vec<Expr>),
}

impl Binder<'_> {
    pub(super) fn build_select_output(
        &mut self,
        plan: LogicalPlan,
        distinct: Distinct,
        mut order: Vec<SortKey>,
    ) -> Result<BoundQuery> {
        let items = &self.current_query_mut().select_items;
        let names = derive_result_names(items);
        let mut exprs: Vec<Expr> = items.iter().map(|item| item.expr.clone()).collect();
        let (is_distinct, mut distinct_on_keys) = match distinct {
            Distinct::None => (false, Vec::new()),
            Distinct::Rows => (true, Vec::new()),
            Distinct::On(keys) => (false, keys),
        };
        let mut keys: Vec<&mut Expr> = order.iter_mut().map(|key| &mut key.expr).chain(&mut distinct_on_keys).collect();
        let plan = self.prepare_exprs(plan, exprs.iter_mut().chain(keys.iter_mut().map(|key| &mut **key)))?;

        // Each computed item gets its own named column. A sort or DISTINCT ON key reuses an equal item's column.
        let input_columns: HashSet<ColumnId> = plan.output_columns().into_iter().collect();
        let (mut projection, mut column_by_expr) = (Vec::new(), HashMap::new());
        let mut project_expr = |name: &str, expr: Expr, can_reuse: bool| {
            let column = expr.as_column().filter(|id| input_columns.contains(id));
            if let Some(&id) = column_by_expr.get(&expr).filter(|_| can_reuse || column.is_some()) {
                return id;
            }
            let id =
                column.unwrap_or_else(|| self.bind_context.add_derived_column(name, expr.ty, expr.collect_columns()));
            column_by_expr.entry(expr.clone()).or_insert(id);
            projection.push((id, expr));
            id
        };
        let ids: Vec<ColumnId> = names.iter().zip(exprs).map(|(name, expr)| project_expr(name, expr, false)).collect();
        for key in keys {
            *key = Expr::column(project_expr("key", key.clone(), true), key.ty);
        }

        let result_columns: HashSet<ColumnId> = ids.iter().copied().collect();
        let has_extra_keys = projection.len() > result_columns.len();
        let order = order.into_iter().map(|key| self.normalize_sort_key(key)).collect::<Result<Vec<_>>>()?;
        let mut plan = plan.with_parent(LogicalNode::Project(projection));
        if is_distinct && has_extra_keys {
            // ORDER BY has keys outside the select list, so each distinct row sorts where its first duplicate does.
            distinct_on_keys = self.bind_context.to_column_exprs(&ids);
        } else if is_distinct {
            plan = self.bind_context.add_distinct(plan, ids.iter().copied());
        }
        let add_sort = |plan: LogicalPlan| match order.is_empty() {
            true => plan,
            false => plan.with_parent(LogicalNode::Sort { keys: order.clone(), limit: None }),
        };
        if !distinct_on_keys.is_empty() {
            plan = self.bind_context.limit_per_partition(add_sort(plan), distinct_on_keys, 0, Some(1));
        }
        Ok(BoundQuery { plan: add_sort(plan), output: names.into_iter().zip(ids).collect() })
    }
}

/// Returns the result column names. Columns of different tables that share a name are qualified: `a.id`, `b.id`.
fn derive_result_names(items: &[SelectListItem]) -> Vec<String> {
    let mut first_expr_by_name: HashMap<String, &Expr> = HashMap::new();
    let named_items = items.iter().map(|item| (item.name.to_lowercase(), item));
    let ambiguous_names: HashSet<String> = named_items
        .filter(|(name, item)| *first_expr_by_name.entry(name.clone()).or_insert(&item.expr) != &item.expr)
        .map(|(name, _)| name)
        .collect();
    let qualify_name = |item: &SelectListItem| match &item.table {
        Some(table) if ambiguous_names.contains(&item.name.to_lowercase()) => format!("{table}.{}", item.name),
        _ => item.name.clone(),
    };
    items.iter().map(qualify_name).collect()
}
