//! Keeps select items with equal expressions apart when grouping sets name them separately.
//!
//! In `SELECT x AS a, x AS b … GROUP BY GROUPING SETS ((a), (b))`, each of `a` and `b` is NULL in the rows of the other's
//! set. Group keys are identified by their expressions, so one of the two is rewritten to the equivalent `coalesce(x)`.

use std::collections::{HashMap, HashSet};

use sqlparser::ast::{self, GroupByExpr};

use super::SelectListItem;
use crate::plan::{Expr, Op};
use crate::sql::bind::scope::Scope;
use crate::sql::bind::strip_parentheses;
use crate::sql::limits;

/// The select items that a GROUP BY with grouping sets names. Empty for any other query.
#[derive(Default)]
pub struct NamedKeys {
    /// The lowercase identifiers and the ordinals in the clause.
    names: HashSet<String>,
    ordinals: HashSet<usize>,
    /// The items bound so far that the clause names.
    items_by_expr: HashMap<Expr, NamedItem>,
}

#[derive(Clone, Copy)]
struct NamedItem {
    index: usize,
    /// Whether the key resolves to the item itself, rather than to a column of FROM with the same name.
    is_rewritable: bool,
}

impl NamedKeys {
    pub fn new(clause: &GroupByExpr) -> Self {
        let (mut named_keys, mut has_grouping_sets) = (Self::default(), false);
        let GroupByExpr::Expressions(elements, _) = clause else { return named_keys };
        let mut pending: Vec<&ast::Expr> = elements.iter().collect();
        while let Some(element) = pending.pop() {
            match strip_parentheses(element) {
                ast::Expr::GroupingSets(lists) | ast::Expr::Rollup(lists) | ast::Expr::Cube(lists) => {
                    has_grouping_sets = true;
                    pending.extend(lists.iter().flatten());
                }
                ast::Expr::Tuple(exprs) => pending.extend(exprs),
                ast::Expr::Identifier(name) => named_keys.names.extend([name.value.to_lowercase()]),
                ast::Expr::Value(literal) => named_keys.ordinals.extend(literal.to_string().parse::<usize>()),
                _ => {}
            }
        }
        if has_grouping_sets { named_keys } else { Self::default() }
    }

    /// Records the last of `items` if it is a key, and makes its expression differ from those of the other such items.
    pub fn record_last_item(&mut self, items: &mut [SelectListItem], scope: &Scope) {
        let (index, item) = (items.len() - 1, &items[items.len() - 1]);
        let is_rewritable =
            match self.names.contains(&item.name.to_lowercase()).then(|| scope.find_column(None, &item.name)) {
                Some(Ok(Some((_, column)))) if *column == item.expr => false,
                Some(Ok(None)) => true,
                _ if self.ordinals.contains(&items.len()) => true,
                _ => return,
            };
        let mut current = NamedItem { index, is_rewritable };
        // More copies of one expression than there can be grouping sets stay equal, which bounds its depth.
        for _ in 0..limits::MAX_GROUPING_SETS {
            let Some(existing) = self.items_by_expr.get_mut(&items[current.index].expr) else { break };
            match (current.is_rewritable, existing.is_rewritable) {
                (false, false) => return,
                (false, true) => std::mem::swap(&mut current, existing),
                (true, _) => {}
            }
            let expr = &mut items[current.index].expr;
            *expr = Expr::call(Op::Coalesce, [expr.clone()], expr.ty);
        }
        self.items_by_expr.insert(items[current.index].expr.clone(), current);
    }
}
