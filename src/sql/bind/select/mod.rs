//! Binds one SELECT block.
//!
//! All clauses are first bound over the columns of FROM. The plan is then built in SQL's logical evaluation order:
//! WHERE, GROUP BY, HAVING, window functions, QUALIFY, the select list, DISTINCT and ORDER BY.

mod group;
mod list;
mod named_keys;
mod order;
mod output;

pub(super) use group::GroupingRewrite;
pub(super) use list::{SelectListItem, derive_call_name, derive_column_name};
pub(super) use named_keys::NamedKeys;
use output::Distinct;
use sqlparser::ast::{self, SelectFlavor};

use super::from::Relation;
use super::query_context::ReferenceKind;
use super::{Binder, BoundQuery, reject_unsupported};
use crate::runtime::{Error, Result};

impl Binder<'_> {
    pub(super) fn bind_select(
        &mut self,
        ast_select: &ast::Select,
        order_by: Option<&ast::OrderBy>,
    ) -> Result<BoundQuery> {
        let ast::Select {
            select_token: _,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = ast_select;
        if into.is_some() {
            return Err(Error::unsupported("SELECT … INTO").with_help("write CREATE TABLE … AS SELECT …"));
        }
        reject_unsupported([
            (select_modifiers.is_some() || value_table_mode.is_some(), "this modifier of SELECT"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE without *"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
        ])?;

        let Relation { plan, scope } = self.bind_from_clause(from)?;
        let result = self.with_query_context(scope, |binder| {
            binder.current_query_mut().windows.definitions.clone_from(named_window);
            binder.current_query_mut().named_keys = NamedKeys::new(group_by);
            match flavor {
                SelectFlavor::FromFirstNoSelect => binder.bind_select_all()?,
                SelectFlavor::Standard | SelectFlavor::FromFirst => binder.bind_select_list(projection)?,
            }
            let (first_reference, level) = (binder.references.len(), binder.current_level());
            let selection =
                binder.bind_row_level_clause("WHERE", |binder| binder.bind_optional_conjuncts(selection.as_ref()))?;
            let grouping_clause = binder.bind_group_by(group_by)?;
            // WHERE and GROUP BY may reference ungrouped columns, so a grouping error must not point at them.
            binder.remove_references(first_reference, level);
            let query_context = binder.current_query_mut();
            query_context.group_key_columns = (grouping_clause.is_present() || !query_context.aggregates.is_empty())
                .then(|| grouping_clause.collect_key_columns());
            let (has_having, first_reference) = (having.is_some(), binder.references.len());
            let having = binder.bind_optional_conjuncts(having.as_ref())?;
            binder.reject_references(first_reference, level, &[ReferenceKind::Window], "HAVING")?;
            let qualify = binder.bind_optional_conjuncts(qualify.as_ref())?;
            let order = order_by.map_or(Ok(Vec::new()), |order_by| binder.bind_order_by(order_by))?;
            let distinct = match distinct {
                None | Some(ast::Distinct::All) => Distinct::None,
                Some(ast::Distinct::Distinct) => Distinct::Rows,
                Some(ast::Distinct::On(keys)) => Distinct::On(
                    keys.iter().map(|key| binder.bind_item_or_expr(key, "DISTINCT ON")).collect::<Result<_>>()?,
                ),
            };

            let plan = binder.build_filter(plan, selection)?;
            let plan = binder.build_aggregation(plan, grouping_clause, has_having)?;
            let plan = binder.build_filter(plan, having)?;
            let plan = binder.build_windows(plan)?;
            let plan = binder.build_filter(plan, qualify)?;
            binder.build_select_output(plan, distinct, order)
        });
        Ok(result?.0)
    }

    /// Binds `SELECT *` over a relation.
    pub(super) fn project_visible_columns(&mut self, Relation { plan, scope }: Relation) -> Result<BoundQuery> {
        let result = self.with_query_context(scope, |binder| {
            binder.bind_select_all()?;
            binder.build_select_output(plan, Distinct::None, Vec::new())
        });
        Ok(result?.0)
    }

    /// Binds an ORDER BY that follows a set operation, VALUES or parentheses. Only the result columns are in scope.
    pub(super) fn bind_outer_order_by(
        &mut self,
        bound_query: BoundQuery,
        order_by: &ast::OrderBy,
    ) -> Result<BoundQuery> {
        let Relation { plan, scope } = self.bind_derived_table(bound_query, None, None)?;
        let result = self.with_query_context(scope, |binder| {
            binder.bind_select_all()?;
            let order =
                binder.bind_row_level_clause("this ORDER BY", |binder| binder.bind_result_order_by(order_by))?;
            binder.build_select_output(plan, Distinct::None, order)
        });
        Ok(result?.0)
    }
}
