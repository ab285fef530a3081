//! Tab completion for SQL. It uses only table and column names, so it never blocks on reading a file.

use std::collections::HashSet;

use crate::diagnose::{ColumnName, NameMatch};
use crate::expr::functions;
use crate::session::{SETTINGS, Setting, TableInfo};
use crate::shell::lexer::{Token, TokenKind, tokenize};
use crate::sql::{self, quote_identifier};

/// The keywords that precede a table name.
const KEYWORDS_BEFORE_TABLE: [&str; 8] = ["from", "join", "into", "table", "view", "describe", "summarize", "copy"];

/// The name of a table and the names of its columns.
#[derive(Debug)]
pub struct TableSchema {
    pub name: String,
    pub columns: Vec<String>,
}

impl From<TableInfo> for TableSchema {
    fn from(table: TableInfo) -> Self {
        Self { name: table.entry.name, columns: table.columns.into_iter().map(|field| field.name).collect() }
    }
}

/// A table referenced by the statement. `qualifier` is its alias, or its name if it has no alias.
struct TableReference<'a> {
    qualifier: String,
    schema: &'a TableSchema,
    is_before_cursor: bool,
}

pub enum Completion {
    Paths,
    /// Replacements for the text between this byte offset and the cursor.
    Candidates(usize, Vec<String>),
}

pub fn is_keyword(word: &str) -> bool {
    sql::KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Returns the distinct `candidates` that start with `prefix`, sorted. Case and opening quotes are ignored.
pub fn filter_by_prefix(prefix: &str, candidates: impl IntoIterator<Item = String>) -> Vec<String> {
    let normalize = |text: &str| text.trim_start_matches(['"', '\'']).to_lowercase();
    let prefix = normalize(prefix);
    let mut matches: Vec<String> = candidates.into_iter().filter(|word| normalize(word).starts_with(&prefix)).collect();
    matches.sort();
    matches.dedup();
    matches
}

pub fn complete_sql(text: &str, cursor: usize, tables: &[TableSchema]) -> Completion {
    let mut preceding: Vec<Token> = tokenize(&text[..cursor]).collect();
    let prefix = preceding.pop_if(|last| !matches!(last.kind, TokenKind::Whitespace | TokenKind::Symbol));
    preceding.retain(|token| !token.is_trivia());
    let preceding = preceding.rsplit(|token| token.matches(";")).next().unwrap_or_default();
    let (kind, prefix) = prefix.map_or((TokenKind::Word, ""), |token| (token.kind, token.text));
    let start = cursor - prefix.len();
    // Skip the word being typed, or a partial keyword such as `WHE` would be parsed as a table alias.
    let following = tokenize(&text[start..])
        .skip(usize::from(!prefix.is_empty()))
        .filter(|token| !token.is_trivia())
        .take_while(|token| !token.matches(";"));
    let references =
        find_table_references(&preceding.iter().copied().chain(following).collect::<Vec<_>>(), preceding.len(), tables);
    let keywords = || {
        let is_lowercase = prefix.chars().any(char::is_lowercase);
        sql::KEYWORDS.iter().map(move |word| if is_lowercase { word.to_lowercase() } else { word.to_uppercase() })
    };
    let matches = match preceding {
        [set] if set.matches("set") || set.matches("reset") => {
            filter_by_prefix(prefix, SETTINGS.iter().map(|setting| setting.name.into()))
        }
        [set, name, _] if set.matches("set") => {
            let choices = Setting::from_name(name.text).map(|setting| (setting.choices)()).unwrap_or_default();
            filter_by_prefix(prefix, choices.iter().map(|choice| format!("'{choice}'")))
        }
        [.., last] if kind == TokenKind::String && (precedes_table(last) || last.matches("to")) => {
            return Completion::Paths;
        }
        _ if !matches!(kind, TokenKind::Word | TokenKind::QuotedIdentifier) => Vec::new(),
        [] => filter_by_prefix(prefix, keywords()),
        [.., qualifier, dot] if dot.matches(".") => {
            let qualified_reference = references
                .iter()
                .find(|reference| equals_ignore_case(&reference.qualifier, &unquote_identifier(qualifier)));
            let schema =
                qualified_reference.map(|reference| reference.schema).or_else(|| find_table(tables, qualifier));
            filter_by_prefix(prefix, schema.into_iter().flat_map(quote_column_names))
        }
        [.., last] if precedes_table(last) => {
            filter_by_prefix(prefix, tables.iter().map(|schema| quote_identifier(&schema.name)))
        }
        [.., using, open] if using.matches("using") && open.matches("(") => {
            filter_by_prefix(prefix, find_common_columns(&references))
        }
        [select, star] if select.matches("select") && star.matches("*") => filter_by_prefix(prefix, keywords()),
        [.., last] => {
            let preferred = match last {
                _ if last.matches("on") => filter_by_prefix(prefix, suggest_join_conditions(&references)),
                _ if ends_operand(last) && !prefix.is_empty() => filter_by_prefix(prefix, keywords()),
                _ => Vec::new(),
            };
            let mut identifiers: Vec<String> =
                references.iter().map(|reference| quote_identifier(&reference.qualifier)).collect();
            match &*references {
                [] => identifiers.extend(
                    tables.iter().flat_map(|schema| quote_column_names(schema).chain([quote_identifier(&schema.name)])),
                ),
                references => {
                    identifiers.extend(references.iter().flat_map(|reference| quote_column_names(reference.schema)))
                }
            }
            let function_calls = functions::iter_all().map(|function| format!("{}(", function.name));
            // Use the first non-empty tier, so that the many keywords and functions do not bury the user's identifiers.
            let tiers = [
                preferred,
                filter_by_prefix(prefix, identifiers),
                filter_by_prefix(prefix, keywords().chain(function_calls)),
            ];
            tiers.into_iter().find(|tier| !tier.is_empty()).unwrap_or_default()
        }
    };
    Completion::Candidates(start, matches)
}

fn precedes_table(token: &Token) -> bool {
    KEYWORDS_BEFORE_TABLE.iter().any(|word| token.matches(word))
}

/// Returns whether `token` ends an operand, so that a keyword is more likely to follow than an identifier or a call.
fn ends_operand(token: &Token) -> bool {
    match token.kind {
        TokenKind::Word => !is_keyword(token.text),
        TokenKind::Symbol => token.matches(")"),
        _ => true,
    }
}

fn equals_ignore_case(left: &str, right: &str) -> bool {
    left.to_lowercase() == right.to_lowercase()
}

fn unquote_identifier(token: &Token) -> String {
    token.text.trim_matches(['"', '`']).into()
}

fn quote_column_names(schema: &TableSchema) -> impl Iterator<Item = String> {
    schema.columns.iter().map(|column| quote_identifier(column))
}

fn find_table<'a>(tables: &'a [TableSchema], token: &Token) -> Option<&'a TableSchema> {
    tables.iter().find(|schema| equals_ignore_case(&schema.name, &unquote_identifier(token)))
}

fn find_table_references<'a>(
    statement: &[Token],
    cursor_token_index: usize,
    tables: &'a [TableSchema],
) -> Vec<TableReference<'a>> {
    let parse_reference = |index: usize| {
        let schema = find_table(tables, &statement[index])?;
        let alias = statement[index + 1..].iter().find(|token| !token.matches("as"));
        let alias = alias.filter(|token| {
            token.kind == TokenKind::QuotedIdentifier || token.kind == TokenKind::Word && !is_keyword(token.text)
        });
        Some(TableReference {
            qualifier: alias.map_or_else(|| schema.name.clone(), unquote_identifier),
            schema,
            is_before_cursor: index < cursor_token_index,
        })
    };
    let first_table_keyword = statement.iter().position(precedes_table).unwrap_or(statement.len());
    let starts_table_reference =
        |&index: &usize| precedes_table(&statement[index - 1]) || statement[index - 1].matches(",");
    (first_table_keyword + 1..statement.len()).filter(starts_table_reference).filter_map(parse_reference).collect()
}

/// Returns the last table referenced before the cursor, and the tables that precede it.
fn split_last_join<'m, 'a>(
    references: &'m [TableReference<'a>],
) -> Option<(&'m TableReference<'a>, &'m [TableReference<'a>])> {
    references[..references.partition_point(|reference| reference.is_before_cursor)].split_last()
}

/// Returns the columns of the last joined table that also occur in a preceding table.
fn find_common_columns(references: &[TableReference]) -> Vec<String> {
    let Some((right, left_tables)) = split_last_join(references) else { return Vec::new() };
    let left_columns: HashSet<_> =
        left_tables.iter().flat_map(|left| quote_column_names(left.schema)).map(|name| name.to_lowercase()).collect();
    quote_column_names(right.schema).filter(|name| left_columns.contains(&name.to_lowercase())).collect()
}

/// Returns the join conditions between the last joined table and the preceding ones whose column names match best. If
/// two tables share several key columns, the condition has them all.
fn suggest_join_conditions(references: &[TableReference]) -> Vec<String> {
    /// The per-table limit on columns, because comparing every pair is quadratic.
    const MAX_COMPARED_COLUMNS: usize = 200;
    let Some((right, left_tables)) = split_last_join(references) else { return Vec::new() };
    let list_columns = |table: &TableReference| -> Vec<(String, ColumnName)> {
        let qualify = |name| format!("{}.{}", quote_identifier(&table.qualifier), quote_identifier(name));
        let names = table.schema.columns.iter().take(MAX_COMPARED_COLUMNS);
        names.map(|name| (qualify(name), ColumnName::new(&table.schema.name, name))).collect()
    };
    let (right_columns, mut conditions) = (list_columns(right), Vec::new());
    for left_columns in left_tables.iter().map(list_columns) {
        let (mut keys, mut other_pairs) = (Vec::new(), Vec::new());
        for (left_sql, left_name) in &left_columns {
            for (right_sql, right_name) in &right_columns {
                match left_name.compare(right_name) {
                    NameMatch::Unrelated => {}
                    name_match if name_match.indicates_key() => keys.push((name_match, [left_sql, right_sql])),
                    name_match => other_pairs.push((name_match, [left_sql, right_sql])),
                }
            }
        }
        let format_equality =
            |(name_match, [left, right]): (NameMatch, [&String; 2])| (name_match, format!("{left} = {right}"));
        // Pairs that share a column are alternatives, not parts of one key.
        let key_column_count = keys.iter().flat_map(|(_, columns)| columns).collect::<HashSet<_>>().len();
        let are_disjoint = key_column_count == 2 * keys.len();
        let equalities = keys.into_iter().map(format_equality);
        if are_disjoint {
            conditions
                .extend(equalities.reduce(|(a_match, a), (b_match, b)| (a_match.max(b_match), format!("{a} AND {b}"))));
        } else {
            conditions.extend(equalities);
        }
        conditions.extend(other_pairs.into_iter().map(format_equality));
    }
    let best_match = conditions.iter().map(|&(name_match, _)| name_match).max();
    conditions.into_iter().filter(|&(name_match, _)| Some(name_match) == best_match).map(|(_, sql)| sql).collect()
}
