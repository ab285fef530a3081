//! Tests the readers of binary formats, archives and directories, through [`Session`] and the binary.

mod columnar;
#[path = "../common/mod.rs"]
mod common;
mod containers;
mod directories;
mod workbook;

use std::io::{Cursor, Write};

use joinsh::{Result, Session};
use zip::write::SimpleFileOptions;

use self::common::{TestDirectory, take_notice_texts, try_query_csv};

/// The CSV result of a query, and the notices that it produced.
#[derive(Debug)]
struct QueryOutput {
    csv: String,
    notices: Vec<String>,
}

impl QueryOutput {
    /// Asserts the result, and that there is one notice for each of `notices`, which it contains.
    #[track_caller]
    fn assert_eq(&self, csv: &str, notices: &[&str]) {
        assert_eq!(self.csv, csv);
        let is_match = self.notices.iter().zip(notices).all(|(actual, expected)| actual.contains(expected));
        assert!(is_match && self.notices.len() == notices.len(), "{:?} do not match {notices:?}", self.notices);
    }
}

/// Runs `sql` with `path` as the table `t`. Each of `options` has the form `name=value`, such as `sheet=2`.
fn query_path(path: &str, options: &[&str], sql: &str) -> Result<QueryOutput> {
    let (mut session, mut input_options) = (Session::new()?, joinsh::input::Options::default());
    for (name, value) in options.iter().filter_map(|option| option.split_once('=')) {
        input_options.set(name, value)?;
    }
    session.register("t", path, &input_options)?;
    let csv = try_query_csv(&mut session, sql)?;
    Ok(QueryOutput { csv, notices: take_notice_texts(&mut session) })
}

/// Like [`query_path`], for a temporary file called `name` that contains `bytes`.
fn query_file(name: &str, bytes: &[u8], options: &[&str], sql: &str) -> Result<QueryOutput> {
    let directory = TestDirectory::with_files(&[]);
    query_path(&directory.write(name, bytes), options, sql)
}

#[track_caller]
fn assert_error_contains(result: Result<QueryOutput>, expected: &str) {
    let error = result.expect_err(expected).to_string();
    assert!(error.contains(expected), "{error} does not contain {expected}");
}

/// Builds a ZIP archive from pairs of a member's name and its content.
fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
