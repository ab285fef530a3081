//! Parses CREATE and DROP statements.

use sqlparser::ast::{DataType, Ident};
use sqlparser::tokenizer::Token;

use super::command::Command;
use super::parser::StatementParser;
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::{ObjectKind, OnCreateConflict, quote_identifier};

/// The columns and constraints of a CREATE TABLE without AS.
#[derive(Debug, Default)]
pub struct TableDefinition {
    pub columns: Vec<(Ident, DataType)>,
    pub not_null_columns: Vec<Ident>,
    pub unique_keys: Vec<Vec<Ident>>,
    has_primary_key: bool,
}

const UNSUPPORTED_OBJECT_TYPES: &[&str] =
    &["MATERIALIZED VIEW", "MACRO", "FUNCTION", "SCHEMA", "DATABASE", "SEQUENCE", "TYPE", "TRIGGER", "SECRET"];

impl StatementParser<'_> {
    pub(super) fn parse_create(&mut self) -> Result<Command> {
        let has_or_replace = self.consume_keywords("OR REPLACE");
        // TEMPORARY is ignored: all tables are session-scoped.
        let _ = self.consume_keywords("TEMPORARY") || self.consume_keywords("TEMP");
        self.reject_unsupported(UNSUPPORTED_OBJECT_TYPES)?;
        self.reject_unsupported(&["UNIQUE INDEX"])
            .map_err(|error| error.with_help("declare UNIQUE in CREATE TABLE"))?;
        if self.consume_keywords("INDEX") {
            return self.parse_create_index();
        }
        let kind = self.parse_object_kind()?;
        let on_conflict = match (has_or_replace, !has_or_replace && self.consume_keywords("IF NOT EXISTS")) {
            (true, _) => OnCreateConflict::Replace,
            (_, true) => OnCreateConflict::Keep,
            _ => OnCreateConflict::Fail,
        };
        let name = self.parse_identifier()?;
        let has_types =
            *self.peek_token(0) == Token::LParen && !matches!(self.peek_token(2), Token::Comma | Token::RParen);
        if kind == ObjectKind::Table && has_types {
            let mut definition = TableDefinition::default();
            self.parse_parenthesized_list(|parser| parser.parse_table_element(&mut definition))?;
            return Ok(Command::CreateTable { name, on_conflict, definition });
        }
        let columns = self.parse_column_names()?;
        self.expect_keywords("AS")?;
        let start = self.next_token_span().start;
        let query = self.parse_query()?;
        if kind == ObjectKind::Table {
            return Ok(Command::CreateTableAs { name, on_conflict, columns, query });
        }
        let mut sql = self.text[start..self.previous_token_span().end].to_owned();
        if !columns.is_empty() {
            let columns: Vec<String> = columns.iter().map(|column| quote_identifier(&column.value)).collect();
            sql = format!("SELECT * FROM ({sql}) AS {} ({})", quote_identifier(&name.value), columns.join(", "));
        }
        Ok(Command::CreateView { name, on_conflict, sql, query, columns })
    }

    fn parse_create_index(&mut self) -> Result<Command> {
        self.consume_keywords("IF NOT EXISTS");
        if !self.peek_keyword(0, "ON") {
            self.parse_identifier()?;
        }
        self.expect_keywords("ON")?;
        let table = self.parse_identifier()?;
        if self.consume_keywords("USING") {
            self.parse_identifier()?;
        }
        let keys =
            self.parse_parenthesized_list(|parser| parser.run_rule(|sql_parser| sql_parser.parse_order_by_expr()))?;
        Ok(Command::CreateIndex { table, keys: keys.into_iter().map(|key| key.expr).collect() })
    }

    fn parse_object_kind(&mut self) -> Result<ObjectKind> {
        if self.consume_keywords("TABLE") {
            Ok(ObjectKind::Table)
        } else if self.consume_keywords("VIEW") {
            Ok(ObjectKind::View)
        } else {
            Err(self.expected_error("TABLE, VIEW or INDEX"))
        }
    }

    /// Parses a column definition with its constraints, or a table constraint, into `definition`.
    fn parse_table_element(&mut self, definition: &mut TableDefinition) -> Result<()> {
        if self.parse_key_constraint(definition, None)? {
            return Ok(());
        }
        let name = self.parse_identifier()?;
        definition.columns.push((name.clone(), self.run_rule(|sql_parser| sql_parser.parse_data_type())?));
        loop {
            self.reject_unsupported(&[
                "DEFAULT",
                "REFERENCES",
                "GENERATED",
                "COLLATE",
                "AUTOINCREMENT",
                "AUTO_INCREMENT",
            ])?;
            if self.consume_keywords("NOT NULL") {
                definition.not_null_columns.push(name.clone());
            } else if !self.consume_keywords("NULL") && !self.parse_key_constraint(definition, Some(&name))? {
                return Ok(());
            }
        }
    }

    /// Parses an optional PRIMARY KEY or UNIQUE constraint, and returns whether there was one. `column` is `Some` for a
    /// column constraint, which has no column list.
    fn parse_key_constraint(&mut self, definition: &mut TableDefinition, column: Option<&Ident>) -> Result<bool> {
        if self.consume_keywords("CONSTRAINT") {
            self.parse_identifier()?;
        }
        self.reject_unsupported(&["FOREIGN KEY", "CHECK"])?;
        let is_primary_key = self.consume_keywords("PRIMARY KEY");
        if !is_primary_key && !self.consume_keywords("UNIQUE") {
            return Ok(false);
        }
        if is_primary_key && std::mem::replace(&mut definition.has_primary_key, true) {
            let error = Error::new(ErrorKind::Syntax, "a table can have only one primary key")
                .with_span(self.previous_token_span());
            return Err(error.with_help("for a key of several columns, write PRIMARY KEY (a, b) after them"));
        }
        let key = match column {
            Some(column) => vec![column.clone()],
            None => self.parse_parenthesized_list(Self::parse_identifier)?,
        };
        if is_primary_key {
            definition.not_null_columns.extend(key.iter().cloned());
        }
        definition.unique_keys.push(key);
        Ok(true)
    }

    pub(super) fn parse_drop(&mut self) -> Result<Command> {
        self.reject_unsupported(UNSUPPORTED_OBJECT_TYPES)?;
        let kind = if self.consume_keywords("INDEX") { None } else { Some(self.parse_object_kind()?) };
        let if_exists = self.consume_keywords("IF EXISTS");
        let names = self.parse_list(Self::parse_identifier)?;
        self.reject_unsupported(&["CASCADE"])?;
        Ok(kind.map_or(Command::DropIndex, |kind| Command::Drop { kind, names, if_exists }))
    }
}
