//! Tests row parsing: delimiters, quotes, line terminators, title lines and ragged rows.

use super::*;

#[test]
fn csv_dialects_parse_to_expected_rows() {
    #[rustfmt::skip]
    let cases: &[(&str, &str, &str, &[&str])] = &[
        ("k,v\r1,a\r\n2,b\n3,c", "", "k|v / 1|a / 2|b / 3|c", &[]),
        ("k,v\r\r\n1,a\r\r\n", "", "k|v / 1|a", &[]),
        ("\u{feff}\"k\",v\r\n1,é\r\n", "", "k|v / 1|é", &[]),
        ("k\tv\n1\ta,b\n", "", "k|v / 1|a,b", &[]),
        ("k;v\n1,5;2,5\n3,5;4,5\n5,5;6,5\n", "", "k|v / 1.5|2.5 / 3.5|4.5 / 5.5|6.5", &[]),
        ("k,tags\n1,a;b\n2,c;d\n3,e;f\n4,g;h\n", "", "k|tags / 1|a;b / 2|c;d / 3|e;f / 4|g;h", &[]),
        ("a,b;c\n1,x;y\n", "", "a|b;c / 1|x;y", &["^warning.*--delimiter ';'"]),
        ("a,b;c\n1,x;y\n", "--delimiter ;", "a,b|c / 1,x|y", &[]),
        ("sep=;\nk;v,w\n1;a,b\n", "", "k|v,w / 1|a,b", &[]),
        ("note\nhello\n\nx;y\n", "", "note / hello / x;y", &[]),
        ("k,v\n1,\"a,\r\nb \"\"c\"\"\"\n", "", "k|v / 1|a,\r\nb \"c\"", &[]),
        ("k,v\n1,5\" disk\n2,8\"\n", "", "k|v / 1|5\" disk / 2|8\"", &[]),
        ("k,v\n1,\"Big\" Jim\n2,\"a\" \n", "", "k|v / 1|\"Big\" Jim / 2|a", &["^warning.*1 row.*closing quote.*line 2"]),
        ("k,v\r\n1,a\r\n\x1a", "", "k|v / 1|a", &[]),
        ("\"say \"\"a\"\"\",v\n1,2\n", "", "say \"a\"|v / 1|2", &[]),
        ("k,v\n1,\n2,\"\"\n3,x\n", "", "k|v / 1|∅ / 2| / 3|x", &[]),
        ("\"k\",\"v\"\n\"1\",\"\"\n\"2\",\"x\"\n", "", "k|v / 1|∅ / 2|x", &[]),
        ("\"k\",\"v\"\n1,\"\"\n2,\"x\"\n", "", "k|v / 1| / 2|x", &[]),
        ("k,v\n\"\",\n1,2\n", "", "k|v / ∅|∅ / 1|2", &[]),
        ("k, v\n1, a\n   \n2, \"b, c\"\n3,  d\n", "", "k|v / 1|a / 2|b, c / 3| d", &[]),
        ("k,v\n1, a\n2, b\n", "", "k|v / 1| a / 2| b", &[]),
        ("\n\nk,v\n\n1,a\n,\n , \n", "", "k|v / 1|a", &["^note.*2 rows containing only separators"]),
        ("k,v,,\n1,a,,\n2,b,,\n", "", "k|v / 1|a / 2|b", &[]),
        ("k,v\n1,a,\n2,b,\n3,c\n", "", "k|v / 1|a / 2|b / 3|c", &[]),
        ("k,v\n1,a,\n2,b,,\n", "--keep-all-rows", "k|v / 1|a / 2|b", &[]),
        ("k,v,\n1,a,x\n", "", "k|v|column3 / 1|a|x", &[]),
        ("k,v,w\n1,a,b\n2,c\n7\n", "", "k|v|w / 1|a|b / 2|c|∅ / 7|∅|∅", &["^warning.*2 rows.*line 3"]),
        ("Sales,,\n,,\nk,v,w\n1,a,b\n2,c,d\n", "", "k|v|w / 1|a|b / 2|c|d", &["^note.*2 lines.*'Sales'.*--skip"]),
        ("# made by x, y, z\n# v2\nk,v\n1,a\n2,b\n", "", "k|v / 1|a / 2|b", &["^note.*2 lines"]),
        ("Sales, 2026\nk;v\n1;a\n2;b\n", "", "k|v / 1|a / 2|b", &["^note"]),
        ("From:,x\nk,v,w\n1,a,b\n", "--skip 1", "k|v|w / 1|a|b", &[]),
        (",value\n0,5\n1,6\n2,7\n", "", "column1|value / 0|5 / 1|6 / 2|7", &[]),
        ("#,name\n0,p\n#1,q\n", "", "#|name / 0|p / #1|q", &[]),
        ("# of,name\n0,p\n1,q\n2,r\n", "", "# of|name / 0|p / 1|q / 2|r", &[]),
        ("land,2024,2025\nJP,1,2\n", "", "land|2024|2025 / JP|1|2", &[]),
        ("1,a\n2,b\n", "--no-header", "column1|column2 / 1|a / 2|b", &[]),
        ("a, a ,,A,a_2,column3\n1,2,3,4,5,6\n", "", "a|a_3|column3_2|A_4|a_2|column3 / 1|2|3|4|5|6", &["^note.*3 columns are named 'a'.*'a_3'"]),
        ("k, v, w\n1, a,\"b, c\"\n2, d, e\n", "", "k|v|w / 1|a|b, c / 2|d|e", &[]),
        ("\"k\",\"v\"\n1,\"a\"\n2, b\n", "", "k|v / 1|a / 2| b", &[]),
        ("#made by x, y\nk,v\np,a\nq,b\n", "", "k|v / p|a / q|b", &["^note.*1 line"]),
        ("#k, v\np, a\nq, b\nr, c\n", "", "#k|v / p|a / q|b / r|c", &[]),
        ("k,\n1,a\n2,b\n3,c\n", "", "k|column2 / 1|a / 2|b / 3|c", &[]),
        ("k,\na,\nb,left\nc,\nd,\n", "", "k|column2 / a|∅ / b|left / c|∅ / d|∅", &[]),
        ("k\na;b\nc;d\ne;f\n5\n6\nw\nx\ny\nz\n", "", "k / a;b / c;d / e;f / 5 / 6 / w / x / y / z", &[]),
        ("Sales\nk,v\n1,\n2,\n", "", "k|v / 1|∅ / 2|∅", &["^note.*'Sales'"]),
        ("\"k\tv\n1\t\"open\n2\t\"a\"\n3\t\"\"\n", "--no-quotes", "\"k|v / 1|\"open / 2|\"a\" / 3|\"\"", &[]),
        ("k,v\n1,\"a\"\n2,\"b\n3,c\"\n", "--no-quotes --skip-footer 1", "k|v / 1|\"a\" / 2|\"b", &[]),
        ("k,v", "", "k|v", &[]),
        ("k,v,n\na,x,5\nb,y,7\nBoth,,12\n", "", "k|v|n / a|x|5 / b|y|7 / Both|∅|12", &["^warning.*line 4.*--skip-lines 4"]),
        ("k,v\n1,a\n2,b\n3,\n", "", "k|v / 1|a / 2|b / 3|∅", &[]),
        ("k,v\n1,a\n2,b\n\nAll,\"x\ny\"\r\n,\n\n", "--skip-footer 1", "k|v / 1|a / 2|b", &[]),
        ("k,v\n1,a\n", "--skip-footer 5", "k|v", &[]),
    ];
    for (file, option_text, expected_rows, messages) in cases {
        let result = read_bytes(file, option_text).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        assert_eq!(result.to_text(), *expected_rows, "{file:?}");
        result.assert_messages_match(messages);
    }
}

#[test]
fn malformed_file_error_has_line_number_and_hint() {
    let cases: &[(&[u8], &str, &str)] = &[
        (b"", "", "t.csv is empty"),
        (b"\xef\xbb\xbf \n\n", "", "t.csv is empty"),
        (b"k\n1\n", "--skip 9", "no header after --skip 9"),
        (b"k,v\n1,a\n2,b,c\n", "", "t.csv, line 3: .*3 fields.*'2,b,c'.*--delimiter"),
        (b"k,v\n1,\"a\nb\"\n2,\"b\n3,c\n", "", "line 4: a quote opens here and never closes: '2,\"b'.*--no-quotes"),
        (b"k,v\n1,\"a\n2,b\n3,\"c\"\n", "", "line 2: .*middle of a field on line 4"),
        (b"\"k,v\n1,a\n", "", "line 1: a quote"),
        (b"k,v\r\n1,a\r\n2,caf\xe9\r\n", "", "line 3: .*caf.*--encoding"),
        (b"k,\xe9\n1,a\n", "", "line 1: .*--encoding"),
        (b"k,v\n1,a\n2,\x82\n", "--encoding shift_jis", "line 3: .*not valid Shift_JIS"),
        (b"k\0,\0v\0\n\0", "", "--encoding utf-16le"),
        (b"From:,x\nk,v,w\n", "", "line 2: .*--skip 1"),
        (b"price\n1,50 EUR\n2,50 EUR\n3,50 EUR\n", "", "line 2: .*one column"),
        (b"\xfd7zXZ\0", "", "xz -dc"),
        (b"key\n1\n", "--type kye=TEXT", "did you mean 'key'"),
    ];
    for (file, option_text, pattern) in cases {
        assert_fails(read_bytes(file, option_text), pattern);
    }
}

#[test]
fn malformed_row_in_late_block_is_detected_without_scanning_columns() {
    let valid_prefix = format!("k,v\n{}", "1,\"a\nb\"\n".repeat(70_000));
    for (last_row, pattern) in
        [(&b"1,2,3\n"[..], "3 fields"), (b"1,\xff\n", "UTF-8"), (b"1,\"x\n2,y\n", "never closes")]
    {
        let mut table = TestTable::from_bytes([valid_prefix.as_bytes(), last_row].concat(), "").unwrap();
        assert_fails(table.select("1"), &format!("line 140002: .*{pattern}"));
    }
}

#[test]
fn line_numbers_count_titles_blank_lines_and_quoted_newlines() {
    assert_eq!(read_bytes("Title\n\nk,v\r\n1,\"a\r\nb\"\r\n2,c\r\n3,d\r\n", "").unwrap().line_numbers, ["4", "6", "7"]);
    assert_eq!(read_bytes("k\n\n1\r\r2\n", "").unwrap().line_numbers, ["3", "5"]);
}

#[test]
fn unnamed_trailing_column_is_kept_if_any_row_has_a_value() {
    let result = read_bytes(format!("k,,\n{}2,x,\n", "1,,\n".repeat(20_000)), "").unwrap();
    assert_eq!((result.names.join("|"), result.rows[20_000].join("|")), ("k|column2".into(), "2|x".into()));
}

#[test]
fn wide_files_and_long_fields_parse_up_to_the_limit() {
    let build_header =
        |column_count: usize| (0..column_count).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",");
    let mut table = TestTable::from_bytes(format!("{0}\nx{0}\n", build_header(20_000)), "").unwrap();
    assert_eq!(table.select("c19999").unwrap().rows, [["c19999"]]);
    assert_fails(read_bytes(build_header(100_001), ""), "100,000 columns");

    let long_field = "some, \"\"text\"\"\n".repeat(80_000);
    let result = read_bytes(format!("k,v\n1,\"{long_field}\"\n2,b\n"), "").unwrap();
    assert!(result.rows[0][1] == long_field.replace("\"\"", "\""));
    assert_eq!((&result.rows[1][1][..], &result.line_numbers[1][..]), ("b", "80003"));
}

#[test]
fn table_name_is_derived_from_file_name() {
    for (path, name) in [
        ("my-file 1.csv", "my_file_1"),
        ("data/2026-01.CSV.gz", "t2026_01"),
        ("売上.tsv", "売上"),
        ("a.b.parquet", "a_b"),
        ("cafe\u{301}.csv", "café"),
        ("-", "stdin"),
    ] {
        assert_eq!(joinsh::input::derive_table_name(path), name);
    }
}
