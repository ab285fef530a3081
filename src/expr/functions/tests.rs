//! Tests of the function registry, and of `docs/functions.md`, which is generated from it.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use crate::expr::functions::{self, GROUPS};

use crate::test_support::{create_example_session, run_select};

/// The page is generated from this marker onwards. `UPDATE_DOCS=1 cargo test` regenerates it.
const GENERATED_MARKER: &str = "<!-- The rest of this page is generated from src/expr/functions. -->\n";

#[test]
fn every_example_returns_its_documented_result() {
    let mut session = create_example_session();
    let failures: Vec<_> = functions::iter_all()
        .map(|function| (function.example, run_select(&mut session, function.example), function.result))
        .filter(|(_, actual, expected)| actual.as_deref().ok() != Some(expected))
        .collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn function_names_are_unique() {
    let mut seen = HashSet::new();
    for name in functions::iter_all().flat_map(|function| function.iter_names()) {
        assert!(seen.insert(name), "{name}");
    }
}

/// Calls each function with every combination of up to three extreme arguments. It must return a value or an error.
#[test]
fn functions_do_not_panic_on_extreme_arguments() {
    use crate::plan::Expr;
    use crate::sql::typing::{build_call, build_cast, parse_interval, parse_number};
    use crate::table::{Type, Value};

    let text = |text: &str| Expr::literal(text.into(), Type::TEXT);
    let arguments = [
        Expr::null(Type::Null),
        Expr::integer(i64::MIN),
        Expr::integer(i64::MAX),
        parse_number("-9999999999999999999999999999999999999.9").unwrap(),
        Expr::literal(Value::Float(f64::NAN), Type::Double),
        text(""),
        text("é%"),
        text("week"),
        build_cast(text("0001-01-01"), Type::Date, false).unwrap(),
        Expr::literal(Value::Int(i64::MIN), Type::TimestampTz { offset: -3600 }),
        parse_interval("290000 years").unwrap(),
    ];
    let mut success_count = 0;
    for function in functions::iter_all() {
        let max_argument_count =
            if function.usage.contains('…') { 2 } else { 1 + function.usage.matches(',').count().min(2) };
        for argument_count in 0..=max_argument_count as u32 {
            for combination in 0..arguments.len().pow(argument_count) {
                let chosen = (0..argument_count)
                    .map(|position| arguments[combination / arguments.len().pow(position) % arguments.len()].clone());
                success_count += usize::from(build_call(function.name, chosen.collect()).is_ok());
            }
        }
    }
    assert!(success_count > 1000, "{success_count}");
}

fn render_function_tables() -> String {
    let format_code = |text: &str| format!("`{}`", text.replace('|', "\\|"));
    let mut page = String::new();
    for group in GROUPS {
        writeln!(page, "\n## {}\n\n| Function | Returns | Example | Result |\n|---|---|---|---|", group.title).unwrap();
        for function in group.functions {
            let aliases: Vec<String> = function.aliases.iter().map(|alias| format_code(alias)).collect();
            let alias_note = if aliases.is_empty() { String::new() } else { format!(" Also {}.", aliases.join(", ")) };
            let [usage, example, result] = [function.usage, function.example, function.result].map(format_code);
            let summary = function.summary.replace('|', "\\|");
            writeln!(page, "| {usage} | {summary}{alias_note} | {example} | {result} |").unwrap();
        }
    }
    page
}

#[test]
fn function_reference_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/functions.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let expected =
        format!("{}{GENERATED_MARKER}{}", page.split_once(GENERATED_MARKER).unwrap().0, render_function_tables());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/functions.md is stale: run this test with UPDATE_DOCS=1");
}
