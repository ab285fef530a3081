//! The statement syntax tree, and the parser for all statements except CREATE and DROP.

use sqlparser::ast::{Expr, Ident, Query};
use sqlparser::tokenizer::Token;

use super::ddl::TableDefinition;
use super::parser::StatementParser;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, Result};
use crate::sql::{CopyTo, Explain, ObjectKind, OnCreateConflict};

/// A statement before its names are bound.
#[derive(Debug)]
pub enum Command {
    Query(Box<Query>),
    Explain(Explain, Box<Query>),
    Describe(RowSource),
    Summarize(RowSource),
    ShowTables,
    CreateTable {
        name: Ident,
        on_conflict: OnCreateConflict,
        definition: TableDefinition,
    },
    CreateTableAs {
        name: Ident,
        on_conflict: OnCreateConflict,
        columns: Vec<Ident>,
        query: Box<Query>,
    },
    /// `sql` is the text of the view's query.
    CreateView {
        name: Ident,
        on_conflict: OnCreateConflict,
        sql: String,
        query: Box<Query>,
        columns: Vec<Ident>,
    },
    CreateIndex {
        table: Ident,
        keys: Vec<Expr>,
    },
    Drop {
        kind: ObjectKind,
        names: Vec<Ident>,
        if_exists: bool,
    },
    DropIndex,
    /// If `columns` is empty, all columns are assigned: by name if `by_name` is set, otherwise by position.
    Insert {
        table: Ident,
        columns: Vec<Ident>,
        by_name: bool,
        query: Box<Query>,
    },
    Update {
        table: Ident,
        alias: Option<Ident>,
        assignments: Vec<(Ident, Expr)>,
        condition: Option<Box<Expr>>,
    },
    Delete {
        table: Ident,
        alias: Option<Ident>,
        condition: Option<Box<Expr>>,
    },
    Set {
        name: String,
        value: Option<String>,
    },
    CopyTo(CopyTo, RowSource),
}

/// The input of DESCRIBE, SUMMARIZE or COPY.
#[derive(Debug)]
pub enum RowSource {
    /// A table, a view or a quoted path.
    Named(Ident),
    Query(Box<Query>),
}

/// PostgreSQL and DuckDB statements that are rejected as unsupported rather than as syntax errors.
#[rustfmt::skip]
const UNSUPPORTED_STATEMENTS: &[&str] = &[
    "ALTER", "ANALYZE", "ATTACH", "BEGIN", "CALL", "CHECKPOINT", "COMMENT", "COMMIT", "DETACH", "EXECUTE", "EXPORT",
    "GRANT", "IMPORT", "INSTALL", "LOAD", "MERGE",  "PRAGMA", "PREPARE", "REVOKE", "ROLLBACK", "SAVEPOINT",
    "START TRANSACTION",  "USE", "VACUUM", "INSERT OR REPLACE", "INSERT OR IGNORE",
];

impl StatementParser<'_> {
    pub(super) fn parse_command(&mut self) -> Result<Command> {
        if self.is_at_query() || *self.peek_token(0) == Token::LParen {
            return self.parse_query().map(Command::Query);
        }
        self.reject_unsupported(UNSUPPORTED_STATEMENTS)?;
        self.reject_unsupported(&["PIVOT"])
            .map_err(|error| error.with_help("write FROM t PIVOT (sum(x) FOR key IN (values))"))?;
        self.reject_unsupported(&["UNPIVOT"])
            .map_err(|error| error.with_help("write FROM t UNPIVOT (value FOR name IN (columns))"))?;
        if self.consume_keywords("EXPLAIN") {
            self.parse_explain()
        } else if self.consume_keywords("SHOW TABLES") || self.consume_keywords("SHOW ALL TABLES") {
            Ok(Command::ShowTables)
        } else if self.consume_keywords("DESCRIBE") || self.consume_keywords("DESC") || self.consume_keywords("SHOW") {
            self.parse_row_source().map(Command::Describe)
        } else if self.consume_keywords("SUMMARIZE") {
            self.parse_row_source().map(Command::Summarize)
        } else if self.consume_keywords("CREATE") {
            self.parse_create()
        } else if self.consume_keywords("DROP") {
            self.parse_drop()
        } else if self.consume_keywords("INSERT") {
            self.parse_insert()
        } else if self.consume_keywords("UPDATE") {
            self.parse_update()
        } else if self.consume_keywords("DELETE") {
            self.parse_delete()
        } else if self.consume_keywords("TRUNCATE TABLE") || self.consume_keywords("TRUNCATE") {
            Ok(Command::Delete { table: self.parse_identifier()?, alias: None, condition: None })
        } else if self.consume_keywords("SET") {
            self.parse_set()
        } else if self.consume_keywords("RESET") {
            Ok(Command::Set { name: self.parse_identifier()?.value.to_lowercase(), value: None })
        } else if self.consume_keywords("COPY") {
            self.parse_copy()
        } else {
            Err(self.expected_error("a statement"))
        }
    }

    fn parse_row_source(&mut self) -> Result<RowSource> {
        if self.consume_keywords("TABLE") || !self.is_at_query() {
            self.parse_identifier().map(RowSource::Named)
        } else {
            self.parse_query().map(RowSource::Query)
        }
    }

    /// Parses `(NAME [value], …)`. `apply_option` is called for each option, and returns `false` if it is unsupported.
    fn parse_options(
        &mut self,
        statement_name: &str,
        mut apply_option: impl FnMut(&str, Option<&str>) -> bool,
    ) -> Result<()> {
        let options = self.parse_parenthesized_list(|parser| {
            let start = parser.next_token_span().start;
            let name = parser.parse_option_value()?.to_uppercase();
            let has_no_value = matches!(parser.peek_token(0), Token::Comma | Token::RParen);
            let value = if has_no_value { None } else { Some(parser.parse_option_value()?) };
            if apply_option(&name, value.as_deref()) {
                return Ok(());
            }
            let span = start..parser.previous_token_span().end;
            Err(Error::unsupported(format!("the {statement_name} option {}", quote_value(&parser.text[span.clone()])))
                .with_span(span))
        });
        options.map(drop)
    }

    fn parse_explain(&mut self) -> Result<Command> {
        let mut explain = Explain::default();
        if *self.peek_token(0) == Token::LParen && !self.is_at_query() {
            self.parse_options("EXPLAIN", |name, value| {
                match (name, parse_boolean_option(value), value.map(str::to_lowercase).as_deref()) {
                    ("ANALYZE" | "ANALYSE", Some(is_enabled), _) => explain.analyze = is_enabled,
                    ("VERBOSE", Some(is_enabled), _) => explain.verbose = is_enabled,
                    ("FORMAT", _, Some(format @ ("json" | "text"))) => explain.json = format == "json",
                    _ => return false,
                }
                true
            })?;
        } else {
            self.consume_keywords("QUERY PLAN");
            explain.analyze = self.consume_keywords("ANALYZE") || self.consume_keywords("ANALYSE");
            explain.verbose = self.consume_keywords("VERBOSE");
            explain.json = self.consume_keywords("FORMAT JSON");
        }
        if !self.is_at_query() {
            return Err(self.expected_error("a query"));
        }
        Ok(Command::Explain(explain, self.parse_query()?))
    }

    fn parse_insert(&mut self) -> Result<Command> {
        self.expect_keywords("INTO")?;
        let table = self.parse_identifier()?;
        let columns = self.parse_column_names()?;
        let by_name = columns.is_empty() && !self.consume_keywords("BY POSITION") && self.consume_keywords("BY NAME");
        self.reject_unsupported(&["DEFAULT VALUES"])?;
        Ok(Command::Insert { table, columns, by_name, query: self.parse_query()? })
    }

    /// Parses an optional parenthesized list of column names.
    pub(super) fn parse_column_names(&mut self) -> Result<Vec<Ident>> {
        if *self.peek_token(0) == Token::LParen && !self.is_at_query() {
            self.parse_parenthesized_list(Self::parse_identifier)
        } else {
            Ok(Vec::new())
        }
    }

    fn parse_update(&mut self) -> Result<Command> {
        let (table, alias) = self.parse_target_table()?;
        self.expect_keywords("SET")?;
        let assignments = self.parse_list(|parser| {
            let column = parser.parse_identifier()?;
            parser.run_rule(|sql_parser| sql_parser.expect_token(&Token::Eq))?;
            Ok((column, parser.run_rule(|sql_parser| sql_parser.parse_expr())?))
        })?;
        if self.peek_keyword(0, "FROM") {
            return Err(Error::unsupported("UPDATE … FROM")
                .with_help("use a subquery")
                .with_span(self.next_token_span()));
        }
        Ok(Command::Update { table, alias, assignments, condition: self.parse_where_clause()? })
    }

    fn parse_delete(&mut self) -> Result<Command> {
        self.expect_keywords("FROM")?;
        let (table, alias) = self.parse_target_table()?;
        if self.peek_keyword(0, "USING") {
            return Err(Error::unsupported("DELETE … USING")
                .with_help("use WHERE EXISTS")
                .with_span(self.next_token_span()));
        }
        Ok(Command::Delete { table, alias, condition: self.parse_where_clause()? })
    }

    fn parse_target_table(&mut self) -> Result<(Ident, Option<Ident>)> {
        let table = self.parse_identifier()?;
        let has_no_alias = self.is_at_statement_end()
            || ["SET", "WHERE", "USING", "RETURNING"].iter().any(|word| self.peek_keyword(0, word));
        Ok((table, if self.consume_keywords("AS") || !has_no_alias { Some(self.parse_identifier()?) } else { None }))
    }

    fn parse_where_clause(&mut self) -> Result<Option<Box<Expr>>> {
        self.consume_keywords("WHERE")
            .then(|| self.run_rule(|sql_parser| sql_parser.parse_expr().map(Box::new)))
            .transpose()
    }

    fn parse_set(&mut self) -> Result<Command> {
        self.reject_unsupported(&["VARIABLE"])?;
        let _ = self.consume_keywords("SESSION") || self.consume_keywords("GLOBAL");
        let name = self.parse_identifier()?.value.to_lowercase();
        if !self.consume_token(&Token::Eq) && !self.consume_keywords("TO") {
            return Err(self.expected_error("="));
        }
        Ok(Command::Set {
            name,
            value: if self.consume_keywords("DEFAULT") { None } else { Some(self.parse_option_value()?) },
        })
    }

    fn parse_copy(&mut self) -> Result<Command> {
        let source = self.parse_row_source()?;
        if self.peek_keyword(0, "FROM") {
            let error = Error::unsupported("COPY … FROM").with_span(self.next_token_span());
            return Err(error.with_help("write INSERT INTO table FROM 'file'"));
        }
        self.expect_keywords("TO")?;
        if !matches!(self.peek_token(0), Token::SingleQuotedString(_)) {
            return Err(self.expected_error("a path in single quotes"));
        }
        let mut copy = CopyTo { path: self.parse_option_value()?, ..CopyTo::default() };
        if self.consume_keywords("WITH") || *self.peek_token(0) == Token::LParen {
            self.parse_options("COPY", |name, value| {
                match (name, value) {
                    ("FORMAT", Some(format)) => copy.format = Some(format.to_lowercase()),
                    ("HEADER", _) if parse_boolean_option(value).is_some() => {
                        copy.has_header = parse_boolean_option(value)
                    }
                    ("NULL" | "NULLSTR", Some(text)) => copy.null_text = Some(text.into()),
                    ("DELIMITER" | "DELIM" | "SEP", Some(delimiter)) => {
                        copy.delimiter = Some(delimiter.replace("\\t", "\t"))
                    }
                    ("DECIMAL" | "DECIMAL_SEPARATOR", Some(separator @ ("," | "."))) => {
                        copy.has_decimal_comma = separator == ","
                    }
                    ("SHEET", Some(name)) => copy.sheet_name = Some(name.into()),
                    _ => return false,
                }
                true
            })?;
        }
        Ok(Command::CopyTo(copy, source))
    }
}

/// Parses the value of a boolean option. An absent `value` means true; an invalid one returns `None`.
fn parse_boolean_option(value: Option<&str>) -> Option<bool> {
    match value.map(str::to_lowercase).as_deref() {
        None | Some("true" | "on" | "1") => Some(true),
        Some("false" | "off" | "0") => Some(false),
        Some(_) => None,
    }
}
