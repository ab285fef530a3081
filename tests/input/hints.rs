//! Applies each option that a message about a file's structure suggests, and checks the resulting table.

use super::*;

/// Reads `file` under `option_text`. Returns the table, and the text of its messages or of its error.
fn read_with_messages(file: &str, option_text: &str) -> (Option<ReadResult>, String) {
    match read_bytes(file, option_text) {
        Ok(result) => {
            let messages = result.messages.join("\n");
            (Some(result), messages)
        }
        Err(error) => (None, error.to_string()),
    }
}

/// Removes the shell's quotes from the value of `hint`.
fn unquote_hint(hint: &str) -> String {
    match hint.split_once(' ') {
        Some((name, value)) if value.starts_with(['\'', '"']) => format!("{name} {}", &value[1..value.len() - 1]),
        _ => hint.into(),
    }
}

#[test]
fn each_hint_yields_its_table_without_a_warning() {
    let late_escape = format!("k,v\n{}2,\"a \\\"b\\\" c\"\n", "\n1,x".repeat(70).trim_start().to_string() + "\n");
    let late_escape_table = format!("k|v{} / 2|a \"b\" c", " / 1|x".repeat(70));
    // Each entry is a file, and pairs of a hint in its messages and the table that the hint yields.
    #[rustfmt::skip]
    let cases: &[(&str, &[(&str, &str)])] = &[
        ("a,b;c\n1,x;y\n", &[("--delimiter ';'", "a,b|c / 1,x|y")]),
        ("k,v\n1,'a'\n2,'b'\n", &[("--quote '\"'", "k|v / 1|'a' / 2|'b'"), ("--quote \"'\"", "k|v / 1|a / 2|b")]),
        ("k,v,w\n1,\",a\n2,\",b\n", &[("--no-quotes", "k|v|w / 1|\"|a / 2|\"|b"), ("--quote '\"'", "k|v|w / 1|,a\n2,|b")]),
        ("k,v\n1,\"Big\" Jim\n", &[("--no-quotes", "k|v / 1|\"Big\" Jim")]),
        ("k,v\n1,\"a\n2,b\n", &[("--no-quotes", "k|v / 1|\"a / 2|b")]),
        (&late_escape, &[("--escape '\\'", &late_escape_table)]),
        (&late_escape.replace("b\\\" c", "b\\\", c"), &[("--escape '\\'", &late_escape_table.replace("b\" c", "b\", c"))]),
        ("# palette\nk,n\n#fff,1\nred,2\n", &[("--comment ''", "k|n / #fff|1 / red|2"), ("--comment '#'", "k|n / red|2")]),
        ("a,10\nb,20\n", &[("--header", "a|10 / b|20"), ("--no-header", "column1|column2 / a|10 / b|20")]),
        ("v,n\nr,a,5\ns,b,7\n", &[("--skip 1 --no-header", "column1|column2|column3 / r|a|5 / s|b|7")]),
        ("x,y\nz,w\n\nk,n\na,5\nb,7\n", &[("--skip 3", "k|n / a|5 / b|7"), ("--skip-lines 4-", "x|y / z|w")]),
        ("k,v,\na,b,\n\nc,d,e\nf,g,h\n", &[("--skip 0", "k|v|column3 / a|b|∅ / c|d|e / f|g|h"), ("--skip 3", "c|d|e / f|g|h")]),
        ("k,n\na,4\nb,9\nTotal,13\n", &[("--keep-all-rows", "k|n / a|4 / b|9 / Total|13")]),
        ("k,n\na,4\nb,9\n,13\n", &[("--skip-lines 4", "k|n / a|4 / b|9"), ("--keep-all-rows", "k|n / a|4 / b|9 / ∅|13")]),
        ("k,n\n\"the\nkey\",kg\na,4\nb,9\nc,1\n\nThe end,\n", &[("--skip-lines 2-3,8", "k|n / a|4 / b|9 / c|1")]),
        ("k,v\n1,a\n2,b\n\nk,w\n3,c\n4,d\n", &[("--skip-lines 5-", "k|v / 1|a / 2|b"), ("--skip 4", "k|w / 3|c / 4|d")]),
        ("k,v\n1,a\n2,\"b\nc\",d\n3,e\n", &[("--skip-lines 3-4", "k|v / 1|a / 3|e"), ("--rejects rejects.csv", "k|v / 1|a / 3|e")]),
        ("k,v\n1,a\n2,b\nx,y,z\n", &[("--skip-lines 4-", "k|v / 1|a / 2|b"), ("--skip 3", "x|y|z")]),
        ("k,v\n1,a\n2\n3,c\n", &[("--rejects rejects.csv", "k|v / 1|a / 3|c")]),
        (r#"{"a":[{"n":1}],"b":[{"n":2}]}"#, &[("--json-path 'b'", "n / 2"), ("--json-path '$'", r#"a|b / [{"n":1}]|[{"n":2}]"#)]),
        (r#"{"a":[1],"b":[2]}"#, &[("--json-path '$'", "a|b / [1]|[2]")]),
        ("<p><b>a</b>;b\n1;2\n", &[("--delimiter", "<p><b>a</b>|b / 1|2")]),
    ];
    let directory = TestDirectory::with_files(&[]);
    let check_hint = |file: &str, &(hint, expected_table): &(&str, &str)| {
        let option_text = match hint {
            "--rejects rejects.csv" => format!("--rejects {}", directory.join("rejects.csv").display()),
            "--delimiter" => "--delimiter ;".into(),
            _ => unquote_hint(hint),
        };
        let ((_, messages), (actual, new_messages)) =
            (read_with_messages(file, ""), read_with_messages(file, &option_text));
        let actual_table = actual.map(|actual| actual.to_text());
        let is_expected = messages.contains(hint)
            && actual_table.as_deref() == Some(expected_table)
            && !new_messages.contains("warning");
        (!is_expected).then(|| format!("{file:?} {hint}: {messages}\n  then {actual_table:?} {new_messages}"))
    };
    let failures: Vec<String> =
        cases.iter().flat_map(|(file, hints)| hints.iter().filter_map(|hint| check_hint(file, hint))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
