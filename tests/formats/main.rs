//! Tests the readers for formats other than CSV.

#[path = "../common/mod.rs"]
mod common;
mod json;
mod parquet;
mod workbook;

use common::{TestDirectory, mix_bits, query_csv, query_values, take_notice_texts};
use joinsh::input::Options;
use joinsh::table::{Field, Value};
use joinsh::{Result, Session};

/// A seeded pseudo-random number generator.
struct Rng(u64);

impl Rng {
    fn next_bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix_bits(self.0)
    }

    fn next_below(&mut self, bound: usize) -> usize {
        self.next_bits() as usize % bound
    }
}

/// A session in which a temporary file is registered as the table `t`.
struct TestFile {
    session: Session,
    _directory: TestDirectory,
}

/// Registers `bytes` as the file `name`. Each of `options` has the form `name=value`, such as `skip=2`.
fn open_file(name: &str, bytes: &[u8], options: &[&str]) -> Result<TestFile> {
    let (mut input_options, mut session) = (Options::default(), Session::new()?);
    for (name, value) in options.iter().filter_map(|option| option.split_once('=')) {
        input_options.set(name, value)?;
    }
    let directory = TestDirectory::with_files(&[]);
    session.register("t", &directory.write(name, bytes), &input_options)?;
    Ok(TestFile { session, _directory: directory })
}

/// The schema, rows and notices from reading a file.
struct ReadResult {
    /// The file's columns, followed by `_line`.
    fields: Vec<Field>,
    rows: Vec<Vec<Value>>,
    notices: Vec<String>,
    /// `rows` as CSV, without a header.
    csv_rows: String,
}

/// Reads every column of the file that [`open_file`] registers.
fn read_file(name: &str, bytes: &[u8], options: &[&str]) -> Result<ReadResult> {
    const SQL: &str = "SELECT *, _line FROM t";
    let mut file = open_file(name, bytes, options)?;
    let table = query_values(&mut file.session, SQL)?;
    let notices = take_notice_texts(&mut file.session);
    let csv_rows = query_csv(&mut file.session, SQL).split_once('\n').unwrap().1.into();
    Ok(ReadResult { fields: table.fields, rows: table.rows, notices, csv_rows })
}

impl ReadResult {
    /// Formats the table as CSV, with the type after the name of each of the file's columns.
    fn to_csv(&self) -> String {
        let format_name =
            |field: &Field| format!("{} {},", field.name, field.ty.to_string().split('(').next().unwrap());
        let names: String = self.fields[..self.fields.len() - 1].iter().map(format_name).collect();
        format!("{names}_line\n{}", self.csv_rows)
    }
}

#[track_caller]
fn assert_error_contains(result: Result<ReadResult>, expected: &[&str]) {
    let error = result.err().unwrap_or_else(|| panic!("expected an error containing {expected:?}")).to_string();
    assert!(expected.iter().all(|fragment| error.contains(fragment)), "{error} does not contain all of {expected:?}");
}
