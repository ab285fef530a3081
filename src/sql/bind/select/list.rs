//! Binds the select list: expressions, aliases, and `*` with EXCLUDE, REPLACE and RENAME.

use std::ops::Range;

use sqlparser::ast::{
    self, ExcludeSelectItem, Ident, RenameSelectItem, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};

use crate::plan::Expr;
use crate::runtime::{Error, Result};
use crate::sql::bind::query_context::ReferenceKind;
use crate::sql::bind::scope::{ScopeEntry, format_name, is_same_name, unknown_name_error};
use crate::sql::bind::{
    Binder, WithSpan, attach_span, reject_unsupported, split_object_name, strip_parentheses, syntax_error,
};
use crate::sql::syntax::to_byte_range;

/// A result column, as an expression over the columns of FROM.
pub struct SelectListItem {
    pub name: String,
    /// The table of a direct column reference. It qualifies `name` if another result column has the same name.
    pub table: Option<String>,
    pub is_aliased: bool,
    pub expr: Expr,
    /// The item's SQL text, if it contains a subquery. Identical subqueries bind to different placeholders, so a later
    /// clause that repeats the item is matched by text.
    pub subquery_text: Option<String>,
    /// The range of [`Binder::references`] that binding this item recorded.
    pub references: Range<usize>,
}

/// The effect of EXCLUDE, REPLACE or RENAME on one column of `*`.
#[derive(Clone, Copy)]
enum WildcardModifier<'s> {
    Exclude,
    Replace(&'s ast::Expr),
    Rename(&'s Ident),
}

/// Returns the result column name for `expr` when it has no alias: its SQL text, formatted much as DuckDB does.
pub fn derive_column_name(expr: &ast::Expr) -> String {
    match strip_parentheses(expr) {
        ast::Expr::Identifier(name) => name.value.clone(),
        ast::Expr::CompoundIdentifier(path) => path[path.len() - 1].value.clone(),
        operation @ ast::Expr::BinaryOp { .. } => format!("({operation})"),
        ast::Expr::Function(call) => derive_call_name(call),
        other => other.to_string(),
    }
}

pub fn derive_call_name(call: &ast::Function) -> String {
    let (name, text) = (call.name.to_string(), call.to_string());
    let text = name.to_lowercase() + text.strip_prefix(&name).unwrap_or_default();
    if text == "count(*)" || text == "count()" { "count_star()".into() } else { text }
}

impl Binder<'_> {
    pub(super) fn bind_select_list(&mut self, list: &[SelectItem]) -> Result<()> {
        for item in list {
            match item {
                SelectItem::UnnamedExpr(expr) => self.bind_select_item(expr, None)?,
                SelectItem::ExprWithAlias { expr, alias } => self.bind_select_item(expr, Some(&alias.value))?,
                SelectItem::Wildcard(options) => self.bind_wildcard(None, options)?,
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    let [table] = &split_object_name(name)[..] else {
                        return Err(Error::unsupported("a schema")).with_span_of(name);
                    };
                    self.check_table_in_scope(table, self.current_level())?;
                    self.bind_wildcard(Some(&table.value), options)?;
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(_), _)
                | SelectItem::ExprWithAliases { .. } => {
                    return Err(Error::unsupported("this kind of item")).with_span_of(item);
                }
            }
        }
        if self.current_query_mut().select_items.is_empty() {
            Err(syntax_error("the select list has no columns"))
        } else {
            Ok(())
        }
    }

    pub(super) fn bind_select_all(&mut self) -> Result<()> {
        self.bind_select_list(&[SelectItem::Wildcard(WildcardAdditionalOptions::default())])
    }

    fn bind_select_item(&mut self, ast_expr: &ast::Expr, alias: Option<&str>) -> Result<()> {
        let first_reference = self.references.len();
        let expr = self.bind_expr(ast_expr)?;
        let (table, name) = match (alias, self.find_scope_entry(ast_expr)) {
            (Some(alias), _) => (None, alias.to_owned()),
            (None, Some(entry)) => (entry.table.clone(), entry.name.clone()),
            (None, None) => (None, derive_column_name(ast_expr)),
        };
        let subquery_text = self.has_subquery(&expr).then(|| strip_parentheses(ast_expr).to_string());
        self.push_select_item(SelectListItem {
            name,
            table,
            is_aliased: alias.is_some(),
            expr,
            subquery_text,
            references: first_reference..self.references.len(),
        });
        Ok(())
    }

    /// Returns the scope entry if `expr` is a direct column reference. The result column takes the entry's letter case.
    fn find_scope_entry(&self, expr: &ast::Expr) -> Option<&ScopeEntry> {
        let scope = &self.query_stack.last()?.scope;
        let resolved = match strip_parentheses(expr) {
            ast::Expr::Identifier(name) => scope.find_column(None, &name.value),
            ast::Expr::CompoundIdentifier(path) => scope.find_column(Some(&path[0].value), &path.get(1)?.value),
            _ => return None,
        };
        Some(&scope.entries()[resolved.ok()??.0])
    }

    fn push_select_item(&mut self, item: SelectListItem) {
        let query_context = self.current_query_mut();
        if item.is_aliased {
            query_context.alias_indices.entry(item.name.to_lowercase()).or_insert(query_context.select_items.len());
        }
        query_context.select_items.push(item);
        query_context.named_keys.record_last_item(&mut query_context.select_items, &query_context.scope);
    }

    fn bind_wildcard(&mut self, table: Option<&str>, options: &WildcardAdditionalOptions) -> Result<()> {
        let span = to_byte_range(options.wildcard_token.0.span);
        let scope = &self.current_query_mut().scope;
        let columns: Vec<(ScopeEntry, Expr)> =
            scope.expand_wildcard(table).map(|(entry, expr)| (entry.clone(), expr.clone())).collect();
        if scope.entries().is_empty() {
            return Err(attach_span(syntax_error("* needs a FROM clause"), || span));
        }
        let mut modifiers: Vec<Option<WildcardModifier>> = columns.iter().map(|_| None).collect();
        for (path, modifier) in collect_wildcard_modifiers(options)? {
            let Some((name, qualifier)) = path.split_last() else { continue };
            let matches_path = |entry: &ScopeEntry| {
                is_same_name(&entry.name, &name.value)
                    && qualifier.iter().all(|table| entry.belongs_to_table(&table.value))
            };
            let matching_indices: Vec<usize> =
                (0..columns.len()).filter(|&index| matches_path(&columns[index].0)).collect();
            if matching_indices.is_empty() {
                return Err(unknown_name_error("column of *", &name.value, scope.column_names(table)))
                    .with_ident_span(name);
            }
            if !matches!(modifier, WildcardModifier::Exclude) {
                scope
                    .find_column(qualifier.first().map(|table| table.value.as_str()).or(table), &name.value)
                    .with_ident_span(name)?;
            }
            for index in matching_indices {
                if modifiers[index].replace(modifier).is_some() {
                    return Err(syntax_error(format!("the options of * name {} twice", format_name(&name.value))))
                        .with_ident_span(name);
                }
            }
        }
        for ((entry, expr), modifier) in columns.into_iter().zip(modifiers) {
            let (name, table, is_aliased) = match modifier {
                Some(WildcardModifier::Exclude) => continue,
                Some(WildcardModifier::Replace(replacement)) => {
                    self.bind_select_item(replacement, Some(&entry.name))?;
                    continue;
                }
                Some(WildcardModifier::Rename(alias)) => (alias.value.clone(), None, true),
                None => (entry.name, entry.table, false),
            };
            let first_reference = self.references.len();
            expr.collect_columns()
                .into_iter()
                .for_each(|id| _ = self.add_reference(id, ReferenceKind::Column, span.clone()));
            self.push_select_item(SelectListItem {
                name,
                table,
                is_aliased,
                expr,
                subquery_text: None,
                references: first_reference..self.references.len(),
            });
        }
        Ok(())
    }
}

/// Returns each modifier in `options`, with the possibly qualified name of the column that it applies to.
fn collect_wildcard_modifiers(options: &WildcardAdditionalOptions) -> Result<Vec<(Vec<Ident>, WildcardModifier<'_>)>> {
    let WildcardAdditionalOptions {
        wildcard_token: _,
        opt_ilike,
        opt_exclude,
        opt_except,
        opt_replace,
        opt_rename,
        opt_alias,
    } = options;
    reject_unsupported([
        (opt_ilike.is_some(), "* ILIKE"),
        (opt_except.is_some(), "* EXCEPT"),
        (opt_alias.is_some(), "* AS"),
    ])?;
    let excluded = opt_exclude.iter().flat_map(|exclude| match exclude {
        ExcludeSelectItem::Single(name) => std::slice::from_ref(name),
        ExcludeSelectItem::Multiple(names) => names,
    });
    let renamed = opt_rename.iter().flat_map(|rename| match rename {
        RenameSelectItem::Single(pair) => std::slice::from_ref(pair),
        RenameSelectItem::Multiple(pairs) => pairs,
    });
    let replaced = opt_replace.iter().flat_map(|replace| &replace.items);
    Ok((excluded.map(|name| (split_object_name(name), WildcardModifier::Exclude)))
        .chain(replaced.map(|item| (vec![item.column_name.clone()], WildcardModifier::Replace(&item.expr))))
        .chain(renamed.map(|pair| (vec![pair.ident.clone()], WildcardModifier::Rename(&pair.alias))))
        .collect())
}
