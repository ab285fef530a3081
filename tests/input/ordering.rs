//! Tests that text columns of quantities are never ordered as text, and that other text is.

use super::common::{TestDirectory, query_csv, query_error, run_select, take_notice_texts};

/// Builds a tab-delimited file whose column `v` contains the `|`-separated `cells`.
fn build_column_tsv(cells: &str) -> String {
    format!("k\tv\n{}", cells.split('|').map(|cell| format!("x\t{cell}\n")).collect::<String>())
}

/// Returns the values of `expression` in ascending order, separated by `|`, or the error message.
fn sort_values(session: &mut joinsh::Session, expression: &str, table: &str) -> String {
    let sql = format!("string_agg({expression}, '|' ORDER BY {expression}) FROM {table}");
    run_select(session, &sql).unwrap_or_else(|error| format!("error: {error}"))
}

fn sort_cells(cells: &str) -> String {
    let directory = TestDirectory::with_files(&[("t.tsv", &build_column_tsv(cells))]);
    sort_values(&mut directory.create_session(), "v", "t")
}

#[test]
fn parsable_values_sort_by_value_with_the_others_last() {
    for (cells, expected) in [
        ("open|10|open|open|9|open|open|100", "9|10|100|open|open|open|open|open"),
        ("10,5|x|9,25|x|x", "9,25|10,5|x|x|x"),
        ("10|9|A7|100|B12|20|3|C1|D4", "3|9|10|20|100|A7|B12|C1|D4"),
        ("TBD|03/25/2026|TBD|12/01/2025|TBD", "12/01/2025|03/25/2026|TBD|TBD|TBD"),
        ("100.00|09.50|20.00", "09.50|20.00|100.00"),
        ("10:15|9:30|8:05", "8:05|9:30|10:15"),
        ("100:00:00|n.n.|25:00:00|n.n.", "25:00:00|100:00:00|n.n.|n.n."),
    ] {
        assert_eq!(sort_cells(cells), expected);
    }
}

#[test]
fn quantities_without_a_known_order_cannot_be_sorted() {
    for cells in [
        "10.5 p|5.1|2.6 e|: c|: c",
        "100.00 CR|5.00 DR",
        "12 kg|5 kg",
        "05 kg|100 kg",
        "12 Years|5 Years",
        "12 Stk.|5 Stk.",
        "$12/mo|$5/mo",
        "512MB|2GB",
        "<0.5|<10|2",
        "36 months|120 months",
        "+5%|+12%",
        "$10|€9",
        "XOF 100.00|XOF 9.50",
        "Jan-26|Feb-26",
        "March 2026|April 2026",
        "10/2026|2/2026",
        "01/26|12/25",
        "1.2.26|15.1.26",
        "Q4 2025|Q1 2026",
        "31 января 2026|2 февраля 2026",
        "2026年10月|2026年2月",
        "Jan 31, 2026 9:05:00 PM PST|Feb 1, 2026 1:00:00 AM PST",
        "Sat Jan 31 21:05:00 2026|Sun Feb  1 01:00:00 2026",
        "9 AM|10 PM",
        "1:02:03|59:30",
        "10h 5m|2h 30m",
    ] {
        let (actual, first_cell) = (sort_cells(cells), cells.split('|').next().unwrap());
        assert!(actual.starts_with(&format!("error: cannot order '{first_cell}'")), "{cells}: {actual}");
    }
}

#[test]
fn addresses_codes_and_padded_dates_sort_as_text() {
    for cells in [
        "9 Elm Road|10 Oak Lane|7 Broadway",
        "9f3a|10bc|7e1d",
        "12A|3C|7F",
        "12/A|3/B",
        "1012 AB|9711 LM|3011 BR",
        "007|12|3",
        "10.0.0.1|9.1.1.1",
        "1.10.0|1.9.2",
        "00:1a:2b:3c:4d:5e|00:11:22:33:44:55",
        "16:9|4:3",
        "ISO 9001|ISO 27001",
        "1 Low|2 Mid|3 High",
        "2026-10|2026-02|2025-12-31|2026",
        "2026-Q1|2025-Q4",
        "10:15|09:30",
        "a|a|b|b|c|c|d|d|e|e|f|f|g|g|10|9",
    ] {
        let mut expected: Vec<&str> = cells.split('|').collect();
        expected.sort_unstable();
        let directory = TestDirectory::with_files(&[("t.tsv", &build_column_tsv(cells))]);
        let mut session = directory.create_session();
        assert_eq!(sort_values(&mut session, "v", "t"), expected.join("|"));
        assert_eq!(run_select(&mut session, "min(v) FROM t WHERE v >= '0'").unwrap(), expected[0]);
        assert_eq!(take_notice_texts(&mut session), [""; 0], "{cells}");
    }
}

#[test]
fn rare_numbers_among_a_repeated_token_are_found_in_a_large_file() {
    let format_row =
        |row: usize| if row > 1000 && row.is_multiple_of(10) { format!("{row}\n") } else { "pending\n".into() };
    let directory =
        TestDirectory::with_files(&[("t.csv", &format!("v\n{}", String::from_iter((0..20_000).map(format_row))))]);
    assert_eq!(run_select(&mut directory.create_session(), "v FROM t ORDER BY v DESC LIMIT 1").unwrap(), "19990");
}

#[test]
fn json_strings_are_ordered_by_value_but_stay_text() {
    let rows = r#"{"amount": "10.5", "zip": "10001", "day": "25/03/2026", "size": "12 kg"}
        {"amount": "9.25", "zip": "94105", "day": "01/04/2026", "size": "5 kg"}"#;
    let directory = TestDirectory::with_files(&[("t.jsonl", rows)]);
    let mut session = directory.create_session();
    let actual = run_select(&mut session, "max(amount), typeof(max(amount)), max(day), count_if(zip > '5') FROM t");
    assert_eq!(actual.unwrap(), "10.5|TEXT|01/04/2026|1");
    assert!(query_error(&mut session, "SELECT max(size) FROM t").message().contains("'12 kg'"));
    assert_eq!(take_notice_texts(&mut session), [""; 0]);
}

#[test]
fn order_follows_a_column_through_functions_tables_and_files() {
    let directory = TestDirectory::with_files(&[("t.csv", "v;share\n10,5;12 %\n2,5;9,5 %\n1,5;100 %\nopen;1 %\n")]);
    let mut session = directory.create_session();
    session.query("CREATE TABLE stored AS FROM t").unwrap();
    let mut tables = vec!["t".to_owned(), "stored".to_owned()];
    for name in ["u.parquet", "u.xlsx", "u.jsonl"] {
        let path = tables.push_mut(format!("'{}'", directory.join(name).display()));
        session.query(&format!("COPY t TO {path}")).unwrap();
    }
    for table in &tables {
        for expression in ["trim(share)", "upper(share)", "coalesce(share, '')"] {
            assert!(sort_values(&mut session, expression, table).starts_with("error: cannot order"), "{table}");
        }
        assert_eq!(sort_values(&mut session, "replace(share, ' %', '')", table), "1|9,5|12|100", "{table}");
        assert_eq!(sort_values(&mut session, "CAST(v AS TEXT)", table), "1,5|10,5|2,5|open", "{table}");
    }
    for table in &tables[..3] {
        for expression in ["v", "trim(v)", "lower(v)", "nullif(v, '')", "regexp_replace(v, ' ', '')"] {
            assert_eq!(sort_values(&mut session, expression, table), "1,5|2,5|10,5|open", "{expression} of {table}");
        }
    }
}

#[test]
fn summarize_accepts_every_kind_of_text() {
    let directory =
        TestDirectory::with_files(&[("t.csv", "n,share,starts\n10,5%,10:15\n9,12%,9:30\n8,7%,8:00\nx,1%,x\n")]);
    let mut session = directory.create_session();
    let summary = query_csv(&mut session, "SUMMARIZE t");
    let get_range = |line: &str| line.split(',').skip(2).take(2).collect::<Vec<_>>().join("|");
    assert_eq!(summary.lines().map(get_range).collect::<Vec<_>>(), ["min|max", "8|10", "|", "8:00|10:15"]);
}
