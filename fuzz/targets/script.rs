//! Compares the shell's statement splitting with the parser's, and checks that dot command arguments round-trip.

#![no_main]

use joinsh::fuzzing::{Script, parse_sql, split_arguments};
use joinsh::input::Options;

fn check_command(line: &str) {
    let Ok(arguments) = split_arguments(line) else { return };
    let quote = |argument: &String| format!("\"{}\" ", argument.replace('\\', r"\\").replace('"', "\\\""));
    assert_eq!(split_arguments(&arguments.iter().map(quote).collect::<String>()).unwrap(), arguments);
    for [name, value] in arguments.array_windows() {
        let _ = Options::default().set(name.trim_start_matches('-'), value);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let steps: Vec<_> = Script::new(input).map_while(Result::ok).collect();
    let Ok(text) = str::from_utf8(input) else { return };
    let lines: Vec<&str> = text.split('\n').collect();
    for step in &steps {
        let first_line = step.text.split('\n').next().unwrap();
        assert!(lines[step.line_number - 1].contains(first_line), "{step:?} has the wrong line number");
        if step.is_command() {
            check_command(&step.text);
        }
    }
    if let Some(statements) = parse_sql(text).ok().filter(|_| !text.starts_with('\u{feff}')) {
        assert_eq!(steps.len(), statements.len(), "{steps:?}");
        for step in &steps {
            assert_eq!(parse_sql(&step.text).map(|statements| statements.len()).ok(), Some(1), "{step:?}");
        }
    }
});
