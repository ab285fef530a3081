//! Tests the files that joinsh writes, through the library and the binary.

#[path = "../common/mod.rs"]
mod common;
mod delimited;
mod files;
mod parquet;
mod workbook;

use common::TestDirectory;

/// Runs the binary in `directory`, asserts that it succeeds, and returns its standard output.
#[track_caller]
fn run_successfully(directory: &TestDirectory, arguments: &[&str]) -> String {
    let output = directory.run_joinsh(arguments, "");
    assert_eq!(output.exit_code, 0, "{arguments:?}: {output:?}");
    output.stdout
}
