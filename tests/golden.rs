//! Runs the scripts in `tests/golden/` and the examples in `docs/` under each of [`SETTINGS`].
//!
//! A script is a sequence of records separated by blank lines. Each session starts with the tables R and S.
//!
//! ```text
//! # A comment.
//! file pets.csv                   <- registered as a table; `$DIRECTORY/pets.csv` in SQL
//! owner,pet
//! 2,cat
//!
//! CREATE TABLE t AS FROM pets;    <- must succeed, and print nothing
//!
//! SELECT owner, pte FROM t;
//! ----                            <- then rows as CSV, a plan, notices or an error
//! error: no column is named pte
//!   help: did you mean pet?
//!   at: pte
//! ```
//!
//! Row order is ignored unless the SQL has an ORDER BY outside parentheses or the divider is `---- ordered`. Plans,
//! notices and records whose divider is `---- default` are compared only under the default settings.
//!
//! `GOLDEN=name` runs only the scripts whose paths contain `name`. `BLESS=1` overwrites the expected output with the
//! actual output under the default settings; review the diff before committing it.

mod common;

use std::fmt::Write;
use std::{env, fs};

use common::TestDirectory;
use joinsh::Session;
use joinsh::output::{self, Format, Style};
use joinsh::runtime::Level;
use joinsh::session::Outcome;

/// The configurations to test, starting with the default. A query must return the same rows under all of them.
const SETTINGS: [&str; 7] = [
    "",
    "SET join_algorithm = 'nested_loop'; SET threads = 1",
    "SET join_algorithm = 'sort_merge'; SET threads = 3",
    "SET join_algorithm = 'mpc'; SET servers = 5",
    "SET disabled_rewrites = 'all'",
    "SET memory_limit = '1KB'; SET threads = 2",
    "SET memory_limit = '1KB'; SET join_algorithm = 'sort_merge'",
];

/// SQL statements and their expected output.
struct Record<'a> {
    sql: &'a str,
    divider_flag: &'a str,
    expected: &'a str,
}

impl Record<'_> {
    fn is_ordered(&self) -> bool {
        let mut depth = 0;
        let outside_parentheses = self.sql.chars().filter(|&c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        self.divider_flag == "ordered" || outside_parentheses.collect::<String>().contains("ORDER BY")
    }

    /// Returns the lines of `output` to compare: without timings, sorted if order is unspecified, and without notices
    /// unless `setting` is the default.
    fn normalize_output(&self, output: &str, setting: &str) -> Vec<String> {
        let is_notice = |line: &str| line.starts_with("note: ") || line.starts_with("warning: ");
        // Timings vary between runs, and so does the padding that aligns a plan's metrics.
        let strip_timing = |line: &str| match line.strip_suffix(" ms").and_then(|line| line.rsplit_once(", ")) {
            Some((prefix, _)) => prefix.split_whitespace().collect::<Vec<_>>().join(" "),
            None => line.into(),
        };
        let mut lines =
            Vec::from_iter(output.lines().filter(|line| setting.is_empty() || !is_notice(line)).map(strip_timing));
        if !self.is_ordered() && !self.sql.contains("EXPLAIN") {
            lines.sort_unstable();
        }
        lines
    }
}

/// Runs one file under one of [`SETTINGS`], and accumulates the mismatches.
struct GoldenRunner {
    session: Session,
    setting: &'static str,
    directory: TestDirectory,
    failures: String,
}

impl GoldenRunner {
    fn new(setting: &'static str) -> Self {
        let mut session = common::create_example_session();
        common::query_csv(&mut session, setting);
        Self { session, setting, directory: TestDirectory::with_files(&[]), failures: String::new() }
    }

    fn register_file(&mut self, path: &str) {
        self.session.register(&joinsh::input::derive_table_name(path), path, &Default::default()).unwrap();
    }

    /// Executes `sql`, and returns its notices followed by its rows and plans or its error.
    fn capture_output(&mut self, sql: &str) -> String {
        let directory_path = self.directory.root().to_str().unwrap();
        let sql = sql.replace("$DIRECTORY", directory_path);
        let mut bytes = Vec::new();
        let mut sink =
            output::to_writer(&mut bytes, Format::Csv, Style { null_text: "NULL".into(), ..Style::default() });
        let result = self.session.execute(&sql, &mut *sink).and_then(|outcomes| sink.commit().map(|()| outcomes));
        let mut text = String::new();
        for notice in self.session.take_notices() {
            let level = if notice.level == Level::Note { "note" } else { "warning" };
            writeln!(text, "{level}: {}", notice.text).unwrap();
        }
        match result {
            Ok(outcomes) => {
                text.push_str(std::str::from_utf8(&bytes).unwrap());
                let plan = |outcome| if let Outcome::Plan(plan) = outcome { Some(plan) } else { None };
                text.extend(outcomes.into_iter().filter_map(plan));
            }
            Err(error) => {
                writeln!(text, "error: {}", error.message()).unwrap();
                text.extend(error.help().map(|help| format!("  help: {help}\n")));
                text.extend(error.span().map(|span| format!("  at: {}\n", &sql[span])));
            }
        }
        let lines = text.lines().filter(|line| !line.is_empty());
        lines.map(|line| line.replace(directory_path, "$DIRECTORY")).collect::<Vec<_>>().join("\n")
    }

    /// Runs `record`, and returns its expected output. On a mismatch, logs a failure and returns the actual output.
    fn check_record(&mut self, path: &str, record: &Record) -> String {
        if !self.setting.is_empty() && (record.divider_flag == "default" || record.sql.contains("EXPLAIN")) {
            return record.expected.into();
        }
        let (output, Record { sql, expected, .. }, setting) = (self.capture_output(record.sql), record, self.setting);
        if record.normalize_output(&output, setting) == record.normalize_output(expected, setting) {
            return record.expected.into();
        }
        writeln!(self.failures, "== {path} [{setting}]\n{sql}\n-- expected\n{expected}\n-- actual\n{output}\n")
            .unwrap();
        output
    }

    /// Runs the script `text`, and returns it with each mismatched expectation replaced by the actual output.
    fn run_script(&mut self, path: &str, text: &str) -> String {
        let block = |block: &str| {
            let comments = block.split_inclusive('\n').take_while(|line| line.starts_with('#')).map(str::len).sum();
            let (comments, body) = block.split_at(comments);
            if let Some((name, content)) = body.strip_prefix("file ").and_then(|body| body.split_once('\n')) {
                self.register_file(&self.directory.write(name, format!("{content}\n")));
                return block.to_owned();
            }
            let (sql, after) = body.split_once("\n----").unwrap_or((body, ""));
            let (divider_flag, expected) = after.split_once('\n').unwrap_or((after, ""));
            match self.check_record(path, &Record { sql, divider_flag: divider_flag.trim(), expected }) {
                output if output.is_empty() => format!("{comments}{sql}"),
                output => format!("{comments}{sql}\n----{divider_flag}\n{output}"),
            }
        };
        text.trim_end().split("\n\n").map(block).collect::<Vec<_>>().join("\n\n") + "\n"
    }

    /// Runs each `sql` block of `markdown` against the `text` block that follows it, if any. Returns `markdown`
    /// with each mismatched `text` block replaced by the actual output.
    fn run_page(&mut self, path: &str, markdown: &str) -> String {
        expand_glob("data/shop/*.csv").iter().for_each(|path| self.register_file(path));
        let mut segments: Vec<String> = markdown.split("```").map(String::from).collect();
        for index in (1..segments.len()).step_by(2) {
            let Some(sql) = segments[index].strip_prefix("sql\n") else { continue };
            let expected = segments.get(index + 2).and_then(|next| next.strip_prefix("text\n"));
            let output = self.check_record(
                path,
                &Record { sql, divider_flag: "", expected: expected.unwrap_or_default().trim_end() },
            );
            if expected.is_some() {
                segments[index + 2] = format!("text\n{output}\n");
            }
        }
        segments.join("```")
    }
}

fn expand_glob(pattern: &str) -> Vec<String> {
    glob::glob(pattern).unwrap().map(|path| path.unwrap().to_str().unwrap().to_owned()).collect()
}

fn check_files(pattern: &str, run_file: fn(&mut GoldenRunner, &str, &str) -> String) {
    let (paths, path_filter) = (expand_glob(pattern), env::var("GOLDEN").unwrap_or_default());
    assert!(!paths.is_empty(), "nothing matches {pattern}");
    let mut failures = String::new();
    for path in paths.iter().filter(|path| path.contains(&path_filter)) {
        let text = fs::read_to_string(path).unwrap();
        if env::var_os("BLESS").is_some() {
            fs::write(path, run_file(&mut GoldenRunner::new(SETTINGS[0]), path, &text)).unwrap();
            continue;
        }
        // Report only the first setting that fails.
        let mut failures_by_setting = SETTINGS.into_iter().map(|setting| {
            let mut runner = GoldenRunner::new(setting);
            run_file(&mut runner, path, &text);
            runner.failures
        });
        failures.extend(failures_by_setting.find(|failures| !failures.is_empty()));
    }
    assert!(failures.is_empty(), "\n{failures}");
}

#[test]
fn golden_scripts_match_expected_output() {
    check_files("tests/golden/**/*.sql", GoldenRunner::run_script);
}

#[test]
fn documentation_examples_match_expected_output() {
    for page in ["docs/sql.md", "docs/joins.md", "docs/types.md"] {
        check_files(page, GoldenRunner::run_page);
    }
}
