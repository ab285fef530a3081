//! Tests type inference, and the values parsed under the inferred type.

use super::*;

/// Builds a CSV file whose column `v` contains the `|`-separated `cells`.
fn build_column_csv(cells: &str, delimiter: char) -> String {
    let format_row = |cell: &str| {
        if cell.contains(delimiter) { format!("x{delimiter}\"{cell}\"\n") } else { format!("x{delimiter}{cell}\n") }
    };
    format!("k{delimiter}v\n{}", cells.split('|').map(format_row).collect::<String>())
}

fn get_type_and_values(result: &ReadResult) -> (&str, String) {
    (&result.types[1], result.rows.iter().map(|row| &row[1][..]).collect::<Vec<_>>().join("|"))
}

/// `(cells, options, expected type, expected values, message pattern)`. Values of `=` are identical to the cells.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, &str, &str)] = &[
    ("|", "", "NULL", "∅|∅", ""),
    ("0|-5| 9 |\"100\"|", "", "BIGINT", "0|-5|9|100|∅", ""),
    ("9223372036854775807|-9223372036854775808", "", "BIGINT", "=", ""),
    ("9223372036854775808|1", "", "DECIMAL(19,0)", "=", ""),
    ("123456789012345678901234567890123456789|1", "", "TEXT", "=", ""),
    ("1.50|20.00|-0.25", "", "DECIMAL(4,2)", "=", ""),
    ("1|0.125|2.5", "", "DECIMAL(4,3)", "=", ""),
    (".5|5.|+1.5|-0.0", "", "DECIMAL(2,1)", "0.5|5|1.5|0", "^note.*'\\+1.5'"),
    ("1.10|1.1|2", "", "DECIMAL(3,2)", "1.1|1.1|2", "^note.*'1.10' and '1.1' are equal.*--type v=TEXT"),
    ("1.50|2", "", "DECIMAL(3,2)", "1.5|2", ""),
    ("0.12345678901234567|123.5", "", "DECIMAL(20,17)", "=", ""),
    ("0.12345678901234567890123456789|12345678901.5", "", "TEXT", "=", "^warning.*38 digits.*--type v=DOUBLE"),
    ("1e-05|0.30000000000000004|1.500000000000000000", "", "DOUBLE", "1e-05|0.30000000000000004|1.5", ""),
    ("1e-05|12345678901234567.89", "", "TEXT", "=", "^warning.*line 3.*would lose precision"),
    ("0.1234567890123456789|1e-05", "", "TEXT", "=", "^warning.*line 2.*would lose precision"),
    ("1e-05|2.5|1.5E3|-0.0|NaN|-inf", "", "DOUBLE", "1e-05|2.5|1500.0|-0.0|NaN|-inf", ""),
    ("0.30000000000000004|1e-05", "", "DOUBLE", "=", ""),
    ("1e-05|9007199254740993", "", "TEXT", "=", "^warning.*line 3.*'9007199254740993'"),
    ("Nan|Inf", "", "TEXT", "=", ""),
    ("1e-05|1e+999", "", "TEXT", "=", ""),
    ("007|12", "", "TEXT", "=", ""),
    ("0x1F|0x20", "", "TEXT", "=", ""),
    ("12E3|7", "", "TEXT", "=", ""),
    ("12E3|-7", "", "DOUBLE", "12000.0|-7.0", ""),
    ("+4915112345|+8131234567", "", "TEXT", "=", ""),
    ("+5|-3", "", "BIGINT", "5|-3", "^note.*--type v=TEXT"),
    ("1,5|2", "", "TEXT", "=", "^warning.*'1,5' may be a list.*--decimal ,"),
    ("3,10|3,1", "", "TEXT", "=", "^warning.*'3,10' may be a list"),
    ("1,5|2", "--decimal ,", "DECIMAL(2,1)", "1.5|2", ""),
    ("1,5|0,25", "", "DECIMAL(3,2)", "1.5|0.25", ""),
    ("3,50|12,99", "", "DECIMAL(4,2)", "3.50|12.99", ""),
    ("1.234,50|1 234,50|-0,25", "", "DECIMAL(6,2)", "1234.50|1234.50|-0.25", "^note.*--type v=TEXT"),
    ("1,234.50|12,34,567.00|1'000.25", "", "DECIMAL(9,2)", "1234.50|1234567.00|1000.25", "^note.*--type v=TEXT"),
    ("1.234|5.678", "", "DECIMAL(4,3)", "=", ""),
    ("1,234|5", "", "BIGINT", "1234|5", "^note.*--type v=TEXT"),
    ("1.200|950", "", "DECIMAL(6,3)", "1.2|950", "^warning.*'1.200'.*--decimal ,"),
    ("1.200|950", "--decimal .", "DECIMAL(6,3)", "1.2|950", ""),
    ("1.125|2", "", "DECIMAL(4,3)", "=", ""),
    ("1.234|5", "--decimal ,", "BIGINT", "1234|5", "^note.*--type v=TEXT"),
    ("1.234|1.234.567", "", "BIGINT", "1234|1234567", "^note.*--type v=TEXT"),
    ("1.5|2,5", "", "TEXT", "=", "^warning.*line 3.*different decimal separator"),
    ("192.168.100.200|192.168.100.201", "", "TEXT", "=", ""),
    ("10.200.100.200|10.100.100.100", "", "TEXT", "=", ""),
    ("192.168.100.200|5.300.000", "", "BIGINT", "192168100200|5300000", "^note.*--type v=TEXT"),
    ("$9.00|$1,010.50|($5.00)|-$1.00|$-2.00", "", "DECIMAL(6,2)", "9.00|1010.50|-5.00|-1.00|-2.00", "^note.*'\\$9.00'"),
    ("5,00 €|1.200,50\u{a0}€", "", "DECIMAL(6,2)", "5.00|1200.50", "^note"),
    ("¥1,200|￥８００", "", "BIGINT", "1200|800", "^note"),
    ("−5.5|2.5-", "", "DECIMAL(2,1)", "-5.5|-2.5", "^note"),
    ("–1.50|2.00", "", "DECIMAL(3,2)", "-1.50|2.00", ""),
    ("9,-|4,50|1.200,--|€ 3,–", "", "DECIMAL(6,2)", "9.00|4.50|1200.00|3.00", "^note"),
    (" $-   |$5.00", "", "DECIMAL(3,2)", "0.00|5.00", "^note"),
    ("9,50 EUR|EUR 100,00|-1,00 EUR", "", "DECIMAL(5,2)", "9.50|100.00|-1.00", "^note"),
    ("R$ 5,00|R$12,50", "", "DECIMAL(4,2)", "5.00|12.50", "^note"),
    ("Rs. 500|Rs 1200", "", "BIGINT", "500|1200", "^note"),
    ("09.50|100.00", "", "TEXT", "=", ""),
    ("5 EUR|6 USD", "", "TEXT", "=", ""),
    ("CAD101|CAD102", "", "TEXT", "=", ""),
    ("INV 100|INV 101", "", "TEXT", "=", ""),
    ("12%|5%", "", "TEXT", "=", ""),
    ("$5|€6", "", "TEXT", "=", ""),
    ("kg|1|2|NA|3", "", "TEXT", "=", "^warning.*line 2.*'kg'"),
    ("1|#DIV/0!|2", "--null #DIV/0!", "BIGINT", "1|∅|2", ""),
    ("true|FALSE|n/a", "", "BOOLEAN", "true|false|∅", ""),
    ("NO|T|F|Y", "", "TEXT", "=", ""),
    ("1|NA|N/A|#n/a|null|\\N| |\"\"", "", "BIGINT", "1|∅|∅|∅|∅|∅|∅|∅", ""),
    ("..|.|-|:|?|None|nan|9.5", "", "DECIMAL(2,1)", "∅|∅|∅|∅|∅|∅|∅|9.5", "^note.*'\\.\\.', which is read as NULL"),
    ("0000-00-00|0000-00-00 00:00:00|2026-01-31", "", "DATE", "∅|∅|2026-01-31", "^note.*NULL"),
    ("-|None|x", "", "TEXT", "=", ""),
    ("\\N|a|\"\\N\"", "", "TEXT", "∅|a|\\N", "^note.*line 2.*--type v=TEXT"),
    ("\\N|a", "--type v=TEXT", "TEXT", "=", ""),
    ("\"NA\"|NA|\"DE\"|NULL", "", "TEXT", "NA|∅|DE|∅", "^note.*line 3.*'NA'"),
    ("NA|\"DE\"|FR", "", "TEXT", "NA|DE|FR", ""),
    ("NA|a,b", "", "TEXT", "=", ""),
    ("=\"007\"|12|=\"\"|\"=\"\"a\"\"\"\"b\"\"&\"\"c\"\"\"", "", "TEXT", "007|12||a\"bc", "^note.*formulas"),
    ("=A1|=\"a\"+\"b\"", "", "TEXT", "=", ""),
    ("NA|DE| x ", "", "TEXT", "=", ""),
    ("NA|NA", "", "TEXT", "=", "^note.*--null 'NA'"),
    ("\u{a0}5|\u{a0}", "", "BIGINT", "5|∅", ""),
    ("NA|DE", "--null NA", "TEXT", "∅|DE", ""),
    ("2026-01-31|2024-02-29|0001-01-01|9999-12-31", "", "DATE", "=", ""),
    ("2026/1/31|31.01.2026|31 Jan 2026|Jan 31, 2026|2026年1月31日|31-JAN-2026|Sat, January 31st 2026", "", "DATE",
     "2026-01-31|2026-01-31|2026-01-31|2026-01-31|2026-01-31|2026-01-31|2026-01-31", ""),
    ("01.02.2026", "", "DATE", "2026-02-01", ""),
    ("2026-01-31|2026-02-30|2026-03-01", "", "TEXT", "=", "^warning.*line 3.*'2026-02-30'"),
    ("2026-01-31T10:00:00|2026-01-31 10:00:00.25|2026-02-01|1/31/2026 9:05 PM", "", "TIMESTAMP",
     "2026-01-31 10:00:00|2026-01-31 10:00:00.25|2026-02-01 00:00:00|2026-01-31 21:05:00", ""),
    ("2026-02-01T08:00:00+09:00|2026-02-01 09:00+0900", "", "TIMESTAMPTZ", "2026-02-01T08:00:00+09:00|2026-02-01T09:00:00+09:00", ""),
    ("2026-02-01T08:00:00+09:00|2026-02-01T08:00:00Z", "", "TIMESTAMPTZ", "2026-01-31T23:00:00Z|2026-02-01T08:00:00Z", ""),
    ("2026-02-01T08:00:00Z|2026-02-01T08:00:00", "", "TEXT", "=", "^warning.*offset"),
    ("2026-02-01T08:00:00.123456789", "", "TEXT", "=", ""),
    ("10:30:00|23:59:59.5", "", "TIME", "=", ""),
    ("9:05:00|10:30:00|9:05 PM|12:00:01 am", "", "TIME", "09:05:00|10:30:00|21:05:00|00:00:01", ""),
    ("7:33:00|25:10:00|-0:30:00.5", "", "INTERVAL", "07:33:00|25:10:00|-00:30:00.5", ""),
    ("2 days 01:00:00|1 day, 0:30:00", "", "INTERVAL", "2 days 01:00:00|1 day 00:30:00", ""),
    ("9:05|36:30", "--type v=INTERVAL", "INTERVAL", "09:05:00|36:30:00", ""),
    ("9:05|10:30", "", "TEXT", "=", ""),
    ("31 janv. 2026|1er févr. 2026|3. März 2026|4 de abril de 2026|5 mei 2026", "", "DATE",
     "2026-01-31|2026-02-01|2026-03-03|2026-04-04|2026-05-05", ""),
    ("1 jui 2026", "", "TEXT", "=", ""),
    ("31.01.26|01.02.26", "", "TEXT", "=", "^warning.*two-digit year.*--dates"),
    ("31. 1. 2026|1. Feb 2026", "", "DATE", "2026-01-31|2026-02-01", ""),
    ("03/04/2026|05/06/2026", "", "TEXT", "=", "^warning.*line 2.*--dates"),
    ("03/04/2026|03/25/2026", "", "DATE", "2026-03-04|2026-03-25", ""),
    ("03/04/2026|25/03/2026", "", "DATE", "2026-04-03|2026-03-25", ""),
    ("03/25/2026|25/03/2026", "", "TEXT", "=", "^warning.*order"),
    ("03/04/2026", "--dates mdy", "DATE", "2026-03-04", ""),
    ("31/01/26", "", "TEXT", "=", "^warning.*two-digit year.*--dates"),
    ("31/01/26|1/2/99", "--dates dmy", "DATE", "2026-01-31|1999-02-01", ""),
    ("1-2-3|10.1.2|1/2|10-11-12", "", "TEXT", "=", ""),
    ("1.10|2026-01-31|", "--all-text", "TEXT", "1.10|2026-01-31|∅", ""),
    ("007|1.0|NA", "--type v=BIGINT", "BIGINT", "7|1|∅", ""),
    ("1|2.5", "--all-text --type V=decimal(5,2)", "DECIMAL(5,2)", "1.00|2.50", ""),
    ("1,5|2", "--type v=DOUBLE", "DOUBLE", "1.5|2.0", ""),
    ("yes|0", "--type v=BOOLEAN", "BOOLEAN", "true|false", ""),
    ("2026-01-31", "--type v=TIMESTAMP", "TIMESTAMP", "2026-01-31 00:00:00", ""),
    ("|", "--type v=DATE", "DATE", "∅|∅", ""),
];

#[test]
fn column_types_are_inferred() {
    for &(cells, option_text, ty, expected_values, message) in CASES {
        let result = read_bytes(build_column_csv(cells, ','), &format!("--keep-all-rows {option_text}"))
            .unwrap_or_else(|error| panic!("{cells}: {error}"));
        assert_eq!(
            get_type_and_values(&result),
            (ty, if expected_values == "=" { cells } else { expected_values }.into()),
            "{cells}"
        );
        result.assert_messages_match(&[message][..usize::from(!message.is_empty())]);
    }
}

/// Each cell is written to a separate file, so its type is inferred in isolation before the results are merged.
#[test]
fn inferred_type_is_independent_of_file_boundaries() {
    for &(cells, option_text, ty, expected_values, _) in CASES {
        let directory = TestDirectory::with_files(&[]);
        for (index, cell) in cells.split('|').enumerate() {
            directory.write(&format!("{index}.csv"), build_column_csv(cell, ','));
        }
        let result = TestTable::open(directory, "*.csv", option_text)
            .and_then(|mut table| table.read())
            .unwrap_or_else(|error| panic!("{cells}: {error}"));
        assert_eq!(
            get_type_and_values(&result),
            (ty, if expected_values == "=" { cells } else { expected_values }.into()),
            "{cells}"
        );
    }
}

#[test]
fn value_that_violates_type_override_is_an_error() {
    for (cells, ty, pattern) in [
        ("1|1.5", "BIGINT", "line 3: '1.5' in column 'v' is not a valid BIGINT"),
        ("1|x", "DOUBLE", "line 3: 'x'"),
        ("1|1000", "DECIMAL(4,2)", "line 3: '1000'"),
        ("1.005", "DECIMAL(4,2)", "line 2: '1.005'"),
        ("2026-01-31 10:00:00", "DATE", "line 2"),
        ("2026-01-31 10:00:00Z", "TIMESTAMP", "line 2"),
        ("10:30:00.1234567", "TIME", "line 2"),
        ("03/04/2026", "DATE", "--dates"),
    ] {
        assert_fails(read_bytes(build_column_csv(cells, ','), &format!("--type v={ty}")), pattern);
    }
}

#[test]
fn unscanned_columns_determine_decimal_separator() {
    let late_evidence_file = format!("a;b\n{}1.234;2,5\n", "1.234;2\n".repeat(70_000));
    for (file, expected_first) in
        [("a;b\n1.234;2,5\n", "1234"), ("a;b\n1.234;2.5\n", "1.234"), (&late_evidence_file, "1234")]
    {
        let result = TestTable::from_bytes(file, "").unwrap().select("a").unwrap();
        assert!(result.types[0] != "TEXT" && result.messages.iter().all(|message| message.starts_with("note")));
        assert_eq!(result.rows[0][0], expected_first);
    }
    let ambiguous = read_bytes(build_column_csv("1.234|5", ';'), "").unwrap();
    assert_eq!(get_type_and_values(&ambiguous), ("TEXT", "1.234|5".into()));
    ambiguous.assert_messages_match(&["^warning.*--decimal"]);

    let tab_file = format!("price\tsize\n{}", "1.250\t8,9\n".repeat(60_000));
    let inferred_from_sibling = read_bytes(&tab_file, "").unwrap();
    assert_eq!(inferred_from_sibling.rows[0], ["1250", "8.9"]);
    inferred_from_sibling.assert_messages_match(&["^note.*'price'.*'1.250'.*--decimal"]);
    assert_eq!(read_bytes(tab_file + "1.250\tS,M\n", "").unwrap().rows[0], ["1.250", "8,9"]);
}

#[test]
fn other_columns_do_not_determine_decimal_separator_in_comma_delimited_file() {
    let result = read_bytes("price,amount\n\"3,50\",\"1,250\"\n\"0,75\",900\n", "").unwrap();
    assert_eq!(result.to_text(), "price|amount / 3.50|1250 / 0.75|900");
}

#[test]
fn plausible_decimal_comma_in_tab_delimited_file_is_a_warning() {
    for (cells, message) in [
        ("1.234|950", Some("^warning.*--decimal")),
        ("1,250|2,375", Some("^warning.*--decimal")),
        ("1,250|900", Some("^note.*--type v=TEXT")),
        ("1.250|2.375", None),
        ("1.250|1500", None),
    ] {
        read_bytes(build_column_csv(cells, '\t'), "").unwrap().assert_messages_match(message.as_slice());
    }
}

#[test]
fn text_markers_are_found_in_any_block() {
    let filler: String = (0..60_000).map(|row| format!("{row},\"name {row}\"\n")).collect();
    let result = read_bytes(format!("k,v\n0,NA\n{filler}1,\\N\n2,\"NA\"\n3,NA\n"), "").unwrap();
    let last_values: Vec<&str> = result.rows[60_000..].iter().map(|row| &row[1][..]).collect();
    assert_eq!((&result.rows[0][1][..], &last_values[..]), ("∅", &["name 59999", "∅", "NA", "∅"][..]));
}

#[test]
fn notice_is_emitted_once_and_only_for_scanned_columns() {
    let mut table = TestTable::from_bytes("a,b,c\n1,1,1.1\n2,x,1.10\n3,3,2\n", "").unwrap();
    assert_eq!(["a", "b", "b", "c"].map(|name| table.select(name).unwrap().messages.len()), [0, 1, 0, 1]);
    table.session.query("FROM t x JOIN t y USING (a)").unwrap();
    assert!(table.session.take_notices().is_empty());
    table.session.query("FROM t x JOIN t y USING (c)").unwrap();
    assert!(table.session.take_notices().iter().any(|notice| notice.text.contains("--type c=TEXT")));
}

#[test]
fn nulls_and_null_tokens_survive_a_round_trip() {
    let (directory, mut session) = (TestDirectory::with_files(&[]), Session::new().unwrap());
    for (rows, expected, warning_count) in [
        ("('a'), (NULL), ('\\N'), ('NA')", "a / ∅ / \\N / NA", 0),
        ("('a', 'b'), (NULL, NULL), ('', ''), ('', 'b')", "a|b / ∅|∅ / | / |b", 0),
        ("('a', 'b'), ('', NULL)", "a|b / ∅|∅", 1),
    ] {
        session.query(&format!("COPY (VALUES {rows}) TO '{}'", directory.join("t.csv").display())).unwrap();
        assert_eq!(session.take_notices().len(), warning_count, "{rows}");
        // A blank line makes the block irregular, so that the scalar parser splits it.
        for text in [directory.read("t.csv"), directory.read("t.csv").replacen("\"\"", "\n\"\"", 1)] {
            assert_eq!(read_bytes(text, "").unwrap().to_text().split_once(" / ").unwrap().1, expected);
        }
    }
}
