//! Binds GROUP BY. ROLLUP, CUBE and GROUPING SETS become a UNION ALL of one aggregate per grouping set.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use sqlparser::ast::{self, GroupByExpr};

use crate::plan::{Aggregate, ColumnId, Expr, ExprKind, LogicalNode, LogicalPlan, Op};
use crate::runtime::{Error, Result};
use crate::sql::bind::query_context::{ColumnReference, ReferenceKind};
use crate::sql::bind::scope::format_name;
use crate::sql::bind::{Binder, WithSpan, attach_span, reject_unsupported, strip_parentheses, syntax_error};

use crate::sql::limits;
use crate::table::Type;

/// A bound GROUP BY clause.
#[derive(Default)]
pub struct GroupByClause {
    /// The distinct key expressions, with their output names.
    keys: Vec<(String, Expr)>,
    /// Each grouping set, as indices into `keys`. A simple GROUP BY has one set; an absent clause has none.
    sets: Vec<GroupingSet>,
}

type GroupingSet = BTreeSet<usize>;

/// Rewrites expressions over the aggregate's input into expressions over its output.
pub struct GroupingRewrite {
    /// The replacement for each group key and for each `grouping` call.
    replacements: HashMap<Expr, Expr>,
    /// The input columns that are not available above the aggregate.
    ungrouped_columns: HashSet<ColumnId>,
}

impl GroupByClause {
    pub fn collect_key_columns(&self) -> HashSet<ColumnId> {
        self.keys.iter().flat_map(|(_, key)| key.collect_columns()).collect()
    }

    pub fn is_present(&self) -> bool {
        !self.sets.is_empty()
    }
}

impl Binder<'_> {
    pub(super) fn bind_group_by(&mut self, clause: &GroupByExpr) -> Result<GroupByClause> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = clause;
        reject_unsupported([(!modifiers.is_empty(), "WITH after GROUP BY")])?;
        let mut group_by = GroupByClause::default();
        let GroupByExpr::Expressions(elements, _) = clause else {
            let level = self.current_level();
            for item in &self.query_stack[level].select_items {
                let local_references =
                    || self.references[item.references.clone()].iter().filter(|reference| reference.level == level);
                let has_reference = |kind: ReferenceKind| local_references().any(|reference| reference.kind == kind);
                if has_reference(ReferenceKind::Column)
                    && !has_reference(ReferenceKind::Aggregate)
                    && !has_reference(ReferenceKind::Window)
                {
                    group_by.keys.push((item.name.clone(), item.expr.clone()));
                }
            }
            let mut seen = HashSet::new();
            group_by.keys.retain(|(_, key)| seen.insert(key.clone()));
            group_by.sets.extend((!group_by.keys.is_empty()).then(|| (0..group_by.keys.len()).collect()));
            return Ok(group_by);
        };
        group_by.sets.extend((!elements.is_empty()).then(GroupingSet::new));
        for element in elements {
            let element_sets = self.bind_row_level_clause("GROUP BY", |binder| {
                binder.expand_grouping_element(element, &mut group_by.keys)
            })?;
            check_grouping_set_count(group_by.sets.len() * element_sets.len()).with_span_of(element)?;
            group_by.sets = group_by
                .sets
                .iter()
                .flat_map(|set| element_sets.iter().map(move |element_set| set | element_set))
                .collect();
        }
        Ok(group_by)
    }

    /// Returns the grouping sets that one GROUP BY `element` expands to, adding new expressions to `keys`.
    fn expand_grouping_element(
        &mut self,
        element: &ast::Expr,
        keys: &mut Vec<(String, Expr)>,
    ) -> Result<Vec<GroupingSet>> {
        let mut bind_set = |exprs: &[ast::Expr]| {
            exprs.iter().map(|expr| self.bind_group_key(expr, keys)).collect::<Result<GroupingSet>>()
        };
        let (ast::Expr::GroupingSets(lists) | ast::Expr::Rollup(lists) | ast::Expr::Cube(lists)) = element else {
            let exprs = if let ast::Expr::Tuple(exprs) = element { exprs } else { std::slice::from_ref(element) };
            return Ok(vec![bind_set(exprs)?]);
        };
        check_grouping_set_count(lists.len())?;
        let listed_sets = lists.iter().map(|list| bind_set(list)).collect::<Result<Vec<GroupingSet>>>()?;
        match element {
            ast::Expr::Rollup(_) => Ok((0..=listed_sets.len())
                .rev()
                .map(|prefix_len| listed_sets[..prefix_len].iter().flatten().copied().collect())
                .collect()),
            ast::Expr::Cube(_) => listed_sets.iter().try_fold(vec![GroupingSet::new()], |sets, set| {
                check_grouping_set_count(2 * sets.len())
                    .map(|()| sets.iter().flat_map(|subset| [subset | set, subset.clone()]).collect())
            }),
            _ => Ok(listed_sets),
        }
    }

    /// Binds an ordinal, an alias or an expression, and returns its index in `keys`, appending it if it is new.
    fn bind_group_key(&mut self, ast_expr: &ast::Expr, keys: &mut Vec<(String, Expr)>) -> Result<usize> {
        let expr = match self.find_item_by_ordinal(strip_parentheses(ast_expr), "GROUP BY")? {
            Some(item_index) => self.copy_select_item(self.current_level(), item_index)?,
            None => self.bind_expr(ast_expr)?,
        };
        Ok(keys.iter().position(|(_, key)| *key == expr).unwrap_or_else(|| {
            let item = self.current_query_mut().select_items.iter().find(|item| item.expr == expr);
            keys.push((item.map_or_else(|| super::list::derive_column_name(ast_expr), |item| item.name.clone()), expr));
            keys.len() - 1
        }))
    }

    /// Adds the aggregate node to `plan`, if the query has GROUP BY, HAVING or an aggregate call.
    pub(super) fn build_aggregation(
        &mut self,
        plan: LogicalPlan,
        GroupByClause { keys, mut sets }: GroupByClause,
        has_having: bool,
    ) -> Result<LogicalPlan> {
        let mut aggregates: Vec<_> =
            self.current_query_mut().aggregates.drain().map(|(aggregate, id)| (id, aggregate)).collect();
        let grouping_calls = std::mem::take(&mut self.current_query_mut().grouping_calls);
        if sets.is_empty() {
            if aggregates.is_empty() && grouping_calls.is_empty() && !has_having {
                return Ok(plan);
            }
            sets.push(GroupingSet::new());
        }
        aggregates.sort_by_key(|(id, _)| *id);
        let mut prepared_keys: Vec<Expr> = keys.iter().map(|(_, key)| key.clone()).collect();

        let mut windows = std::mem::take(&mut self.current_query_mut().input_windows);
        if windows.len() > limits::MAX_DEPTH {
            return Err(limits::depth_limit_error());
        }
        let arguments = aggregates.iter_mut().flat_map(|(_, aggregate)| aggregate.exprs_mut());
        let arguments = arguments.chain(windows.iter_mut().flat_map(LogicalNode::exprs_mut));
        let plan = self.prepare_exprs(plan, prepared_keys.iter_mut().chain(arguments))?;

        let mut grouping = GroupingRewrite {
            replacements: HashMap::new(),
            ungrouped_columns: plan.output_columns().into_iter().collect(),
        };
        let mut columns = Vec::new();
        for ((name, original_key), key) in keys.iter().zip(prepared_keys) {
            // With several grouping sets a key is NULL in some rows, so it cannot reuse the input column's id.
            let reused_id = key.as_column().filter(|id| sets.len() == 1 && grouping.ungrouped_columns.remove(id));
            let id =
                reused_id.unwrap_or_else(|| self.bind_context.add_derived_column(name, key.ty, key.collect_columns()));
            grouping.replacements.insert(original_key.clone(), Expr::column(id, key.ty));
            columns.push((id, key));
        }
        let mut grouping_masks = Vec::new();
        for (id, arguments) in grouping_calls {
            let find_key_index = |argument: &Expr| keys.iter().position(|(_, key)| key == argument);
            let non_key_error =
                || self.attach_reference_span(syntax_error("the arguments of grouping must be keys of GROUP BY"), id);
            grouping_masks.push((
                id,
                arguments.iter().map(find_key_index).collect::<Option<Vec<usize>>>().ok_or_else(non_key_error)?,
            ));
        }
        let plan = if sets.len() == 1 {
            grouping.replacements.extend(
                grouping_masks.iter().map(|(id, _)| (self.bind_context.columns.to_expr(*id), Expr::integer(0))),
            );
            build_aggregate_node(plan, &windows, columns, aggregates)
        } else {
            self.build_grouping_sets_union(plan, &windows, &sets, &columns, &aggregates, &grouping_masks)?
        };
        self.current_query_mut().grouping = Some(grouping);
        Ok(plan)
    }

    /// Builds a UNION ALL of one aggregate per entry of `sets`. `grouping_masks` holds the column and the key indices
    /// of each `grouping` call.
    fn build_grouping_sets_union(
        &mut self,
        input: LogicalPlan,
        windows: &[LogicalNode],
        sets: &[GroupingSet],
        keys: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        grouping_masks: &[(ColumnId, Vec<usize>)],
    ) -> Result<LogicalPlan> {
        let input = self.bind_context.share_plan("grouping sets", input, None);
        let (mut inputs, mut sources, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for set in sets {
            let key = |(index, &(id, ref key)): (usize, &(ColumnId, Expr))| match set.contains(&index) {
                true => self.bind_context.pass_through_column(id),
                false => (id, Expr::null(key.ty)),
            };
            let compute_mask =
                |keys: &[usize]| keys.iter().fold(0, |mask, key| mask << 1 | i64::from(!set.contains(key)));
            let exprs = (keys.iter().enumerate().map(key))
                .chain(aggregates.iter().map(|(id, _)| self.bind_context.pass_through_column(*id)))
                .chain(grouping_masks.iter().map(|(id, keys)| (*id, Expr::integer(compute_mask(keys)))))
                .collect();
            let mut aggregates = aggregates.to_vec();
            if set.is_empty() && aggregates.is_empty() {
                aggregates
                    .push((self.bind_context.columns.add_computed("count", Type::BigInt), Aggregate::count_rows()));
            }
            let set_keys = set.iter().map(|&index| keys[index].clone()).collect();
            let plan = build_aggregate_node(input.clone(), windows, set_keys, aggregates)
                .with_parent(LogicalNode::Project(exprs));
            columns = plan.output_columns();
            let (plan, _) = self.bind_context.copy_plan(&plan, inputs.is_empty())?;
            sources.push(plan.output_columns());
            inputs.push(plan);
        }
        Ok(LogicalPlan::new(LogicalNode::Union { columns, sources }, inputs))
    }

    /// Replaces group key expressions in `expr` with their output columns. Does nothing before the aggregate is built.
    pub(in crate::sql::bind) fn substitute_group_keys(&self, expr: &mut Expr) {
        let Some(GroupingRewrite { replacements, .. }) = &self.query_stack[self.current_level()].grouping else {
            return;
        };
        match replacements.get(expr) {
            Some(key) => *expr = key.clone(),
            // A literal key replaces only an entire expression: the 2 in `round(x, 2)` must remain a literal.
            None => replace_keys(expr, replacements),
        }
    }

    /// Fails if `expr` references a column that is neither grouped nor aggregated.
    pub(in crate::sql::bind) fn check_grouped(&self, expr: &Expr) -> Result<()> {
        let Some(GroupingRewrite { ungrouped_columns, .. }) = &self.query_stack[self.current_level()].grouping else {
            return Ok(());
        };
        let Some(id) = expr.collect_columns().into_iter().find(|id| ungrouped_columns.contains(id)) else {
            return Ok(());
        };
        let name = format_name(&self.bind_context.columns[id].name);
        let error = syntax_error(format!("{name} must be in GROUP BY or inside an aggregate"));
        Err(self.attach_reference_span(error.with_help(format!("add it to GROUP BY, or write any_value({name})")), id))
    }

    fn attach_reference_span(&self, error: Error, id: ColumnId) -> Error {
        let reference = self.references.iter().find(|ColumnReference { column, .. }| *column == id);
        attach_span(error, || reference.map_or(0..0, |reference| reference.span.clone()))
    }
}

/// Builds an aggregate node above `windows`, each of which is also partitioned by `keys`.
fn build_aggregate_node(
    mut plan: LogicalPlan,
    windows: &[LogicalNode],
    keys: Vec<(ColumnId, Expr)>,
    aggregates: Vec<(ColumnId, Aggregate)>,
) -> LogicalPlan {
    for mut window in windows.iter().cloned() {
        if let LogicalNode::Window { partition_by: partition, .. } = &mut window {
            partition.extend(keys.iter().map(|(_, key)| key.clone()));
        }
        plan = plan.with_parent(window);
    }
    plan.with_parent(LogicalNode::Aggregate { keys, aggregates })
}

fn replace_keys(expr: &mut Expr, keys: &HashMap<Expr, Expr>) {
    if let Some(key) = keys.get(expr).filter(|_| expr.as_literal().is_none()) {
        return expr.clone_from(key);
    }
    // Nested AND, OR and `||` calls are flattened, so a key may match a contiguous slice of a longer call's operands.
    if let ExprKind::Call(op @ (Op::And | Op::Or | Op::Function("concat_op")), operands) = &mut expr.kind {
        let mut same_op_keys: Vec<_> =
            keys.iter().filter(|(key, _)| matches!(&key.kind, ExprKind::Call(key_op, _) if key_op == op)).collect();
        same_op_keys.sort_by_key(|(key, column)| (Reverse(key.arguments().len()), column.as_column()));
        for (key, column) in same_op_keys {
            let key_operands = key.arguments();
            while let Some(index) = operands.windows(key_operands.len()).position(|operands| operands == key_operands) {
                operands.splice(index..index + key_operands.len(), [column.clone()]);
            }
        }
    }
    expr.arguments_mut().iter_mut().for_each(|argument| replace_keys(argument, keys));
}

fn check_grouping_set_count(set_count: usize) -> Result<()> {
    match set_count {
        ..=limits::MAX_GROUPING_SETS => Ok(()),
        _ => Err(Error::limit_exceeded("GROUP BY is too large", limits::MAX_GROUPING_SETS, "grouping sets")),
    }
}
