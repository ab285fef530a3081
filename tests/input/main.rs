//! Tests the CSV reader end to end: from file bytes to types, values and messages.

#[path = "../common/mod.rs"]
mod common;
mod dialects;
mod hints;
mod import;
mod ordering;
mod properties;
mod rows;
mod sources;
mod structure;
mod types;
mod value_hints;
mod value_styles;

use common::{TestDirectory, query_values};
use joinsh::input::Options;
use joinsh::runtime::Level;
use joinsh::table::{Field, Value, format_value};
use joinsh::{Result, Session};

/// Parses input options in command-line syntax. Values must not contain spaces.
fn parse_options(option_text: &str) -> Options {
    let mut options = Options::default();
    for option in option_text.split("--").skip(1) {
        let (name, value) = option.split_once(' ').unwrap_or((option, ""));
        options.set(name, value.trim()).unwrap();
    }
    options
}

/// The schema, rows and notices from reading a file.
#[derive(Debug, Default, PartialEq)]
struct ReadResult {
    names: Vec<String>,
    types: Vec<String>,
    /// The formatted values, with NULL as `∅`.
    rows: Vec<Vec<String>>,
    line_numbers: Vec<String>,
    messages: Vec<String>,
}

impl ReadResult {
    /// Formats the header and rows, with `|` between fields and ` / ` between rows.
    fn to_text(&self) -> String {
        std::iter::once(&self.names).chain(&self.rows).map(|row| row.join("|")).collect::<Vec<_>>().join(" / ")
    }

    /// Returns whether the messages match the regular expressions in `patterns` one to one, in order.
    fn has_messages(&self, patterns: &[&str]) -> bool {
        let is_match = |(message, pattern): (&String, &&str)| regex::Regex::new(pattern).unwrap().is_match(message);
        self.messages.len() == patterns.len() && self.messages.iter().zip(patterns).all(is_match)
    }

    #[track_caller]
    fn assert_messages_match(&self, patterns: &[&str]) {
        assert!(self.has_messages(patterns), "expected {patterns:?}, got {:?}", self.messages);
    }
}

/// A session in which the files of a temporary directory are registered as the table `t`.
struct TestTable {
    session: Session,
    directory: TestDirectory,
}

impl TestTable {
    /// Registers the file or glob `name` in `directory`.
    fn open(directory: TestDirectory, name: &str, option_text: &str) -> Result<Self> {
        let mut session = Session::new()?;
        session.register("t", directory.join(name).to_str().unwrap(), &parse_options(option_text))?;
        Ok(Self { session, directory })
    }

    /// Registers `bytes` as the file `t.csv`.
    fn from_bytes(bytes: impl AsRef<[u8]>, option_text: &str) -> Result<Self> {
        let directory = TestDirectory::with_files(&[]);
        directory.write("t.csv", bytes);
        Self::open(directory, "t.csv", option_text)
    }

    /// Selects `select_list` from the table. Paths in the messages are relative to the directory.
    fn select(&mut self, select_list: &str) -> Result<ReadResult> {
        let mut table = query_values(&mut self.session, &format!("SELECT {select_list}, _line FROM t"))?;
        let format_cell = |(value, field): (&Value, &Field)| {
            if value.is_null() { "∅".into() } else { format_value(value, field.ty) }
        };
        let mut rows: Vec<Vec<String>> =
            table.rows.iter().map(|row| row.iter().zip(&table.fields).map(format_cell).collect()).collect();
        let line_numbers = rows.iter_mut().filter_map(Vec::pop).collect();
        table.fields.pop();
        let path_prefix = format!("{}/", self.directory.root().display());
        let messages = self.session.take_notices().into_iter().map(|notice| {
            let level = if notice.level == Level::Note { "note" } else { "warning" };
            format!("{level}: {}", notice.text.replace(&path_prefix, ""))
        });
        Ok(ReadResult {
            names: table.fields.iter().map(|field| field.name.clone()).collect(),
            types: table.fields.iter().map(|field| field.ty.to_string()).collect(),
            rows,
            line_numbers,
            messages: messages.collect(),
        })
    }

    /// Reads every column twice, and asserts that the values are equal. The first read is served by the values that type
    /// inference cached, and the second parses the text again, because a statement that does not use the file evicts them.
    fn read(&mut self) -> Result<ReadResult> {
        let result = self.select("*")?;
        self.session.query("SELECT 1")?;
        assert!(self.select("*")?.rows == result.rows, "reparsed values differ from cached values");
        Ok(result)
    }
}

fn read_bytes(bytes: impl AsRef<[u8]>, option_text: &str) -> Result<ReadResult> {
    TestTable::from_bytes(bytes, option_text)?.read()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, pattern: &str) {
    let error = result.expect_err(pattern).to_string();
    assert!(regex::Regex::new(pattern).unwrap().is_match(&error), "expected {pattern:?}, got {error:?}");
}
