//! Runs SQL through a [`Session`] and returns the result as text or values. The crate's unit tests share this file.

// Each test crate uses only some of these helpers.
#![allow(dead_code)]

use std::ops::ControlFlow;
use std::sync::Arc;

use joinsh::output::{self, EncodedBatch, Encoder, Format, Sink, Style};
use joinsh::session::Outcome;
use joinsh::table::{Batch, Field, Value};
use joinsh::{Error, Result, Session};

/// Creates a session with the example tables R and S.
pub fn create_example_session() -> Session {
    let mut session = Session::new().unwrap();
    session.add_examples().unwrap();
    session
}

/// Executes `sql`, and returns every result as CSV with a header, followed by the text of each EXPLAIN.
pub fn try_query_csv(session: &mut Session, sql: &str) -> Result<String> {
    let mut bytes = Vec::new();
    let mut sink = output::to_writer(&mut bytes, Format::Csv, Style::default());
    let outcomes = session.execute(sql, &mut *sink)?;
    sink.commit()?;
    let mut text = String::from_utf8(bytes).unwrap();
    text.extend(outcomes.into_iter().filter_map(|outcome| match outcome {
        Outcome::Plan(plan) => Some(plan),
        _ => None,
    }));
    Ok(text)
}

#[track_caller]
pub fn query_csv(session: &mut Session, sql: &str) -> String {
    match try_query_csv(session, sql) {
        Ok(text) => text,
        Err(error) => panic!("{sql}: {error}"),
    }
}

/// Returns the sorted CSV lines of the single result of `sql`, without the header.
#[track_caller]
pub fn query_sorted_rows(session: &mut Session, sql: &str) -> Vec<String> {
    let mut rows: Vec<String> = query_csv(session, sql).lines().skip(1).map(String::from).collect();
    rows.sort();
    rows
}

#[track_caller]
pub fn query_error(session: &mut Session, sql: &str) -> Error {
    try_query_csv(session, sql).expect_err(sql)
}

/// Removes the queued notices and returns their texts.
pub fn take_notice_texts(session: &mut Session) -> Vec<String> {
    session.take_notices().into_iter().map(|notice| notice.text).collect()
}

/// Runs `SELECT select_list`, and formats the result with `, ` between rows, `|` between columns and `NULL` for NULL.
pub fn run_select(session: &mut Session, select_list: &str) -> Result<String> {
    let csv = try_query_csv(session, &format!("SELECT 0, {select_list}"))?;
    let format_cell = |cell: &str| match cell {
        "" => "NULL".to_owned(),
        _ => cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell).replace("\"\"", "\""),
    };
    let format_row = |line: &str| {
        let mut is_quoted = false;
        let cells = line.split(|c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        });
        cells.skip(1).map(format_cell).collect::<Vec<_>>().join("|")
    };
    Ok(csv.lines().skip(1).map(format_row).collect::<Vec<_>>().join(", "))
}

/// The columns and rows of a result.
#[derive(Debug, Default, PartialEq)]
pub struct ValueTable {
    pub fields: Vec<Field>,
    pub rows: Vec<Vec<Value>>,
}

impl Sink for ValueTable {
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        *self = Self { fields: fields.to_vec(), rows: Vec::new() };
        let column_count = fields.len();
        Ok(Arc::new(move |batch: Batch| {
            let get_row = |row| (0..column_count).map(|column| batch.get_column(column).get_value(row)).collect();
            Ok(EncodedBatch::new((0..batch.row_count()).map(get_row).collect::<Vec<Vec<Value>>>()))
        }))
    }

    fn accept(&mut self, encoded: EncodedBatch) -> Result<ControlFlow<()>> {
        self.rows.extend(encoded.take::<Vec<Vec<Value>>>());
        Ok(ControlFlow::Continue(()))
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Executes `sql` and returns its last result.
pub fn query_values(session: &mut Session, sql: &str) -> Result<ValueTable> {
    let mut table = ValueTable::default();
    session.execute(sql, &mut table)?;
    Ok(table)
}
