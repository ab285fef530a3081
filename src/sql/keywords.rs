//! SQL keywords, and quoting of identifiers and string literals.

use sqlparser::keywords::{Keyword, RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_IDENTIFIER, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::tokenizer::Token;

use super::syntax::{UNRESERVED_KEYWORDS, is_identifier_part, is_identifier_start};

/// The keywords used for completion, syntax highlighting and spelling suggestions.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "ALL", "ANALYZE", "AND", "ANTI", "ANY", "AS", "ASC", "ASOF", "BETWEEN", "BY", "CASE", "CAST", "COPY", "CREATE",
    "CROSS", "CUBE", "DELETE", "DESC", "DESCRIBE", "DISTINCT", "DROP", "ELSE", "END", "ESCAPE", "EXCEPT", "EXCLUDE",
    "EXISTS", "EXPLAIN", "FALSE", "FILTER", "FIRST", "FOLLOWING", "FROM", "FULL", "GROUP", "HAVING", "ILIKE", "IN",
    "INNER", "INSERT", "INTERSECT", "INTERVAL", "INTO", "IS", "JOIN", "LAST", "LATERAL", "LEFT", "LIKE", "LIMIT",
    "NATURAL", "NOT", "NULL", "NULLS", "OFFSET", "ON", "OR", "ORDER", "OUTER", "OVER", "PARTITION", "PRECEDING",
    "PRIMARY", "QUALIFY", "RENAME", "REPLACE", "RESET", "RIGHT", "ROLLUP", "ROWS", "SELECT", "SEMI", "SET", "SHOW",
    "SUMMARIZE", "TABLE", "TABLES", "THEN", "TRUE", "TRY_CAST", "UNBOUNDED", "UNION", "UNIQUE", "UPDATE", "USING",
    "VALUES", "VIEW", "WHEN", "WHERE", "WINDOW", "WITH",
];

/// Keywords that cannot be bare identifiers in an expression. sqlparser's lists cover only keywords that end a clause.
#[rustfmt::skip]
const RESERVED_IN_EXPRESSIONS: &[Keyword] = {
    use Keyword::*;
    &[
        ALL, AND, ANY, AS, ASC, BETWEEN, CASE, CAST, CUBE, CURRENT_DATE, CURRENT_TIME, CURRENT_TIMESTAMP, DESC,
        DISTINCT, ELSE, FALSE, ILIKE, IN, IS, LIKE, LOCALTIME, LOCALTIMESTAMP, NOT, NULL, OR, ROLLUP, SOME, TABLE, THEN,
        TRUE, WHEN,
    ]
};

/// Formats `name` as an SQL identifier, adding double quotes only if they are required.
pub fn quote_identifier(name: &str) -> String {
    let is_bare_identifier = name.starts_with(is_identifier_start) && name.chars().all(is_identifier_part);
    let reserved_lists =
        [RESERVED_IN_EXPRESSIONS, RESERVED_FOR_IDENTIFIER, RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS];
    let is_reserved = matches!(Token::make_word(name, None), Token::Word(word)
        if reserved_lists.iter().any(|list| list.contains(&word.keyword)) && !UNRESERVED_KEYWORDS.contains(&word.keyword));
    if is_bare_identifier && !is_reserved { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// Formats `text` as a single-quoted SQL string literal.
pub fn quote_string_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
