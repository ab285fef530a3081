//! Tests the JSON and JSON Lines reader.

use joinsh::table::Value;

use crate::{Rng, assert_error_contains, read_file};

#[test]
fn common_json_layouts_are_parsed() {
    let cases = [
        (
            "t.jsonl",
            "{\"id\": 9007199254740993, \"zip\": \"10001\"}\r\n\n{\"late\": \"a\\\"\\u00e9\\ud83d\\ude42\", \"id\": null}\n{}",
            "id BIGINT,zip TEXT,late TEXT,_line\n9007199254740993,10001,,1\n,,\"a\"\"é🙂\",3\n,,,4\n",
        ),
        (
            "t.json",
            "\u{feff}\n[\n {\n  \"a\" : [1, {\"b\": \"x \\\" y\"}] ,\n  \"d\": \"2026-01-31\"\n },\n {\"a\":{}, \"\\u0064\": null }\n]\n",
            "a TEXT,d DATE,_line\n\"[1,{\"\"b\"\":\"\"x \\\"\" y\"\"}]\",2026-01-31,3\n{},,7\n",
        ),
        (
            "t.jsonl",
            "{\"a\": 1, \"b\": [NaN, [-Infinity], []]}\n",
            "a BIGINT,b TEXT,_line\n1,\"[NaN,[-Infinity],[]]\",1\n",
        ),
        (
            "no_extension",
            "{\"n\":12E3,\"p\":0.10,\"t\":true}{\"n\":-Infinity,\"p\":-1.25}",
            "n DOUBLE,p DECIMAL,t BOOLEAN,_line\n12000.0,0.10,true,1\n-inf,-1.25,,1\n",
        ),
        (
            "no_extension",
            "[{\"a\":\"\",\"A\":1},{\"a\":\"NA\",\"A\":\"x\"}]",
            "a TEXT,A_2 TEXT,_line\n\"\",1,1\nNA,x,1\n",
        ),
        ("t.csv", "[{a}]\n1\n", "[{a}] BIGINT,_line\n1,2\n"),
    ];
    for (name, text, expected) in cases {
        assert_eq!(read_file(name, text.as_bytes(), &[]).unwrap().to_csv(), expected);
    }
}

#[test]
fn parse_errors_report_line_number() {
    let cases: [(&[u8], &[&str]); 15] = [
        (b"{\"a\":1}\n{\"a\":1,}\n", &["line 2", "expected a key"]),
        (b"{\"a\":1}\n{\"a\":1.}\n", &["line 2", "expected a value"]),
        (b"{\"a\":1}\n{\"a\":\"x\n\"}\n", &["line 2", "not closed"]),
        (b"{\"a\":1}\n{\"a\":\"\\q\"}\n", &["line 2", "escape"]),
        (b"{\"a\":\"\\n\"}\n{\"a\":\"\\ud83d\"}\n", &["line 2", "surrogate"]),
        (b"{\"a\":1}\n{\"a\":1,\"a\":2}\n", &["line 2", "repeated"]),
        (b"{\"a\":[1,\n2,]}\n", &["line 2", "expected a value"]),
        (b"{\"a\":[1,\n2}}\n", &["line 2", "nested"]),
        (b"{\"a\":1}\n{\"a\":{\"b\" 1}}\n", &["line 2", "nested"]),
        (b"{\"a\":1}\n{\"a\":\"\xe9\"}\n", &["line 2", "--encoding"]),
        (b"[{\"a\":1},\n{\"a\":2}", &["line 2", "truncated"]),
        (b"[{\"a\":1},\n", &["truncated"]),
        (b"[{\"a\":1}]\n[{\"a\":2}]", &["line 2", "unexpected text"]),
        (b"[1, 2]", &["line 1", "expected an object"]),
        (b"[ ]\n", &["empty"]),
    ];
    for (text, expected) in cases {
        assert_error_contains(read_file("t.json", text, &[]), &[&["t.json"], expected].concat());
    }
}

#[test]
fn truncation_at_any_offset_is_rejected() {
    let text = br#"[{"a": -1.5e3, "b": "x\u00e9\n", "c": [true, {}]}, {"a": null, "b": false}]"#;
    for len in 0..text.len() {
        assert_error_contains(read_file("t.json", &text[..len], &[]), &["t.json"]);
    }
}

/// The 1 MB block boundaries fall inside strings and nested arrays that resemble rows, and inside rows that are longer
/// than a block.
#[test]
fn blocks_resynchronize_at_row_boundaries() {
    for (seed, (prefix, separator, suffix)) in (0..).zip([("[", ",", "]"), ("", "\n", "\n"), ("[\n", ",\n  ", "\n]")]) {
        let mut rng = Rng(seed);
        let format_row = |id: usize| {
            let size = if id % 150 == 70 { 130_000 } else { rng.next_below(600) };
            let filler = match rng.next_below(2) {
                0 => format!("[{}{{}}]", "{\"id\":0},".repeat(size)),
                _ => format!("\"{}\"", "{} {},{}é".repeat(size)),
            };
            format!("{{\"id\":{id},\"filler\":{filler}{}}}", if id == 399 { ",\"late\":1" } else { "" })
        };
        let text = format!("{prefix}{}{suffix}", (0..400).map(format_row).collect::<Vec<_>>().join(separator));
        let actual = read_file("t.json", text.as_bytes(), &[]).unwrap().rows;
        assert!(actual.iter().map(|row| row[0].clone()).eq((0..400).map(Value::Int)));
        let last_line = 1 + text[..text.rfind("{\"id\":399").unwrap()].matches('\n').count();
        assert_eq!([&actual[399][2], &actual[399][3]], [&Value::Int(1), &Value::Int(last_line as i64)]);
        let malformed = text.replace("\"late\":1", "\"late\":x");
        assert_error_contains(read_file("t.json", malformed.as_bytes(), &[]), &[&format!("line {last_line}:")]);
    }
}

#[test]
fn lone_surrogate_error_quotes_source_text() {
    assert_error_contains(read_file("t.json", br#"{"a":"\ud83d"}"#, &[]), &["line 1", r#"ud83d"}'"#]);
}
