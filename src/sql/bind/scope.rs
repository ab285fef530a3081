//! The columns that a FROM clause brings into scope, and name lookup among them.

use std::collections::HashMap;

use crate::plan::Expr;
use crate::runtime::message_format::{escape_control_chars, find_closest_name};
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::quote_identifier;

#[derive(Clone, Default)]
pub struct Scope {
    entries: Vec<ScopeEntry>,
    /// Maps each lowercase column name to its indices in `entries`.
    indices_by_name: HashMap<String, Vec<usize>>,
    /// The tables' names or aliases.
    tables: Vec<String>,
}

#[derive(Clone)]
pub struct ScopeEntry {
    pub table: Option<String>,
    pub name: String,
    /// The expression that `table.name` resolves to.
    pub qualified_expr: Expr,
    /// The expression that the unqualified name and `*` resolve to. For a USING column, it is the merged key in the
    /// left entry and `None` in the right entry.
    pub unqualified_expr: Option<Expr>,
    /// Whether `*` omits the column.
    pub is_hidden: bool,
}

impl ScopeEntry {
    /// Formats the entry as `table.name` for an error message, quoting identifiers as needed.
    fn format_qualified_name(&self) -> String {
        let table = self.table.iter().map(|table| quote_identifier(table) + ".");
        escape_control_chars(&table.chain([quote_identifier(&self.name)]).collect::<String>())
    }

    pub fn belongs_to_table(&self, table: &str) -> bool {
        self.table.as_deref().is_some_and(|table_name| is_same_name(table_name, table))
    }
}

pub fn is_same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Formats `name` for a message: quoted if necessary, with control characters escaped.
pub fn format_name(name: &str) -> String {
    escape_control_chars(&quote_identifier(name))
}

/// Builds the error for an unresolved `name`. The hint suggests the closest of `candidates`, or lists them.
pub fn unknown_name_error<'a>(kind: &str, name: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> Error {
    const MAX_LISTED_CANDIDATES: usize = 12;
    let error = Error::new(ErrorKind::Name, format!("no {kind} is named {}", format_name(name)));
    // Compare alphanumeric characters first: `Order ID` should match `order_id` regardless of edit distance.
    let normalize = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let normalized_match = candidates.clone().into_iter().find(|candidate| normalize(candidate) == normalize(name));
    // Any two single letters are at edit distance 1, so that is not a useful suggestion.
    let find_closest_match =
        || find_closest_name(name, candidates.clone()).filter(|closest| name.len().max(closest.len()) > 1);
    if let Some(closest) = normalized_match.or_else(find_closest_match) {
        return error.with_help(format!("did you mean {}?", format_name(closest)));
    }
    let mut listed: Vec<String> = candidates.into_iter().take(MAX_LISTED_CANDIDATES + 1).map(format_name).collect();
    if let Some(last) = listed.get_mut(MAX_LISTED_CANDIDATES) {
        *last = "…".into();
    }
    if listed.is_empty() { error } else { error.with_help(format!("the choices are {}", listed.join(", "))) }
}

impl Scope {
    /// Creates the scope of one table. Each of `columns` is `(name, expr, is_hidden)`.
    pub fn from_table(table: Option<&str>, columns: impl IntoIterator<Item = (String, Expr, bool)>) -> Self {
        let mut scope = Self { tables: table.into_iter().map(String::from).collect(), ..Self::default() };
        for (name, qualified_expr, is_hidden) in columns {
            scope.push(ScopeEntry {
                table: table.map(String::from),
                name,
                unqualified_expr: Some(qualified_expr.clone()),
                qualified_expr,
                is_hidden,
            });
        }
        scope
    }

    fn push(&mut self, entry: ScopeEntry) {
        self.indices_by_name.entry(entry.name.to_lowercase()).or_default().push(self.entries.len());
        self.entries.push(entry);
    }

    /// Appends the tables and columns of `right`. Fails if both scopes have a table with the same name.
    pub fn concat(mut self, right: Self) -> Result<Self> {
        if let Some(duplicate) = right.tables.iter().find(|table| self.has_table(table)) {
            let error = Error::new(ErrorKind::Name, format!("two tables in FROM are named {}", format_name(duplicate)));
            return Err(error.with_help(format!("give one an alias: {} AS other", format_name(duplicate))));
        }
        self.tables.extend(right.tables);
        right.entries.into_iter().for_each(|entry| self.push(entry));
        Ok(self)
    }

    pub fn has_table(&self, table: &str) -> bool {
        self.tables.iter().any(|table_name| is_same_name(table_name, table))
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> + Clone {
        self.tables.iter().map(String::as_str)
    }

    pub fn entries(&self) -> &[ScopeEntry] {
        &self.entries
    }

    pub fn entry_mut(&mut self, index: usize) -> &mut ScopeEntry {
        &mut self.entries[index]
    }

    /// Returns the columns of `*`, or of `table.*` if `table` is `Some`.
    pub fn expand_wildcard(&self, table: Option<&str>) -> impl Iterator<Item = (&ScopeEntry, &Expr)> + Clone {
        let visible = self.entries.iter().filter(|entry| !entry.is_hidden);
        visible.filter_map(move |entry| Some((entry, Self::resolve_entry(entry, table)?)))
    }

    fn resolve_entry<'e>(entry: &'e ScopeEntry, table: Option<&str>) -> Option<&'e Expr> {
        table.map_or(entry.unqualified_expr.as_ref(), |table| {
            entry.belongs_to_table(table).then_some(&entry.qualified_expr)
        })
    }

    /// Returns the entry index and the expression for `name`, optionally qualified by `table`. Fails if ambiguous.
    pub fn find_column(&self, table: Option<&str>, name: &str) -> Result<Option<(usize, &Expr)>> {
        let indices = self.indices_by_name.get(&name.to_lowercase()).into_iter().flatten();
        let mut matches: Vec<_> =
            indices.filter_map(|&index| Some((index, Self::resolve_entry(&self.entries[index], table)?))).collect();
        let get_entry = |&(index, _): &(usize, _)| &self.entries[index];
        if matches.len() > 1
            && matches.iter().all(|candidate| get_entry(candidate).table == get_entry(&matches[0]).table)
        {
            // Among columns of one table whose names differ only in case, prefer the exact match.
            let exact_matches: Vec<_> =
                matches.iter().copied().filter(|candidate| get_entry(candidate).name == name).collect();
            matches = if exact_matches.is_empty() { matches } else { exact_matches };
        }
        if matches.iter().all(|(_, expr)| *expr == matches[0].1) {
            return Ok(matches.first().copied());
        }
        let mut choices: Vec<String> =
            matches.iter().map(|candidate| get_entry(candidate).format_qualified_name()).collect();
        choices.dedup();
        let hint = match choices.len() {
            1 => "give the subquery's columns different names".into(),
            _ => format!("write {}", choices.join(" or ")),
        };
        Err(Error::new(ErrorKind::Name, format!("the column name {} is ambiguous", format_name(name))).with_help(hint))
    }

    /// Returns the names of the columns of [`Self::expand_wildcard`].
    pub fn column_names(&self, table: Option<&str>) -> impl Iterator<Item = &str> + Clone {
        self.expand_wildcard(table).map(|(entry, _)| entry.name.as_str())
    }

    /// Returns the qualified names of the columns called `name`, as hints after a failed lookup: the column may belong
    /// to another table, or a subquery may have renamed it to `table.name`.
    pub fn suggest_qualified_names(&self, name: &str) -> Vec<String> {
        let has_name = |entry: &&ScopeEntry| is_same_name(entry.name.rsplit('.').next().unwrap_or_default(), name);
        self.entries.iter().filter(has_name).map(ScopeEntry::format_qualified_name).collect()
    }
}
