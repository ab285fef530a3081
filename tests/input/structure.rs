//! Tests the detection of dialects, headers and rows that are not data, and the options that override it.

use super::*;

/// A file, its options, the expected table, and a pattern for each expected message.
type Case<'a> = (&'a str, &'a str, &'a str, &'a [&'a str]);

#[track_caller]
fn assert_cases(file_name: &str, cases: &[Case]) {
    let check_case = |&(file, option_text, expected_table, patterns): &Case| {
        let directory = TestDirectory::with_files(&[(file_name, file)]);
        let actual = TestTable::open(directory, file_name, option_text).and_then(|mut table| table.read());
        let is_expected =
            actual.as_ref().is_ok_and(|actual| actual.to_text() == expected_table && actual.has_messages(patterns));
        (!is_expected)
            .then(|| format!("{file:?} {option_text}: {:?}", actual.map(|actual| (actual.to_text(), actual.messages))))
    };
    let failures: Vec<String> = cases.iter().filter_map(check_case).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn dialect_is_detected_or_specified() {
    #[rustfmt::skip]
    assert_cases("t.csv", &[
        ("k,v\n1,\"say \\\"a\\\", C:\\tmp\"\n2,\"\\\\\"\n", "", "k|v / 1|say \"a\", C:\\tmp / 2|\\", &[]),
        ("k,v\n1,\"C:\\tmp\\\"\n2,\"D:\\\"\n", "", "k|v / 1|C:\\tmp\\ / 2|D:\\", &[]),
        ("k,v\n1,'Lee, Ann'\n2,'O''Neil'\n", "", "k|v / 1|Lee, Ann / 2|O'Neil", &[]),
        ("k,v\n1,'a'\n2,'b'\n", "", "k|v / 1|a / 2|b", &["^warning.*single quotes"]),
        ("v,k\n'tis,1\nrunnin',2\n'90s,3\n", "", "v|k / 'tis|1 / runnin'|2 / '90s|3", &[]),
        ("k,v\n1,~a,b~\n2,\"c\n", "--quote ~", "k|v / 1|a,b / 2|\"c", &[]),
        ("k,v\n1, \"a, b\"\n2, \"c\" d\n3, \"e\n", "", "k|v / 1|a, b / 2| \"c\" d / 3| \"e", &[]),
        ("k::v\n1::a:b\n2::\"c::d\ne\"\n3::\n", "--delimiter ::", "k|v / 1|a:b / 2|c::d\ne / 3|∅", &[]),
        ("k¦v\n1¦é\n", "--delimiter ¦", "k|v / 1|é", &[]),
        ("  k   v \n  1\t\"a  b\"\n\n 22   c  \n", "--delimiter whitespace", "k|v / 1|a  b / 22|c", &[]),
        ("k\x01v\n1\x01a,b\n", "", "k|v / 1|a,b", &[]),
        ("k,m,v\na,x;y\nb,x;y\nc,x;y\n", "", "k|m|v / a|x;y|∅ / b|x;y|∅ / c|x;y|∅", &["^warning.*fewer fields"]),
        ("# it's \"new\nk;v\n# first shift\na;5\nb;7\n", "", "k|v / a|5 / b|7", &["^note.*1 line of comments", "^note.*1 comment line"]),
        ("k,v\n%% note\n1,a\n", "--comment %%", "k|v / 1|a", &[]),
        ("# export\n#k,v\n1,2\n3,4\n", "", "#k|v / 1|2 / 3|4", &["^note.*'# export'"]),
        ("k,v\n1,a\n2,\"b\n3,c\n4,d\n5,e", "--skip-lines 5-,3", "k|v / 1|a / 3|c", &[]),
        ("x\nk,v\ny\n1,a\n2,b\n3,c\n", "--skip-lines 1,3,4-5,5,9-12", "k|v / 3|c", &[]),
    ]);
}

#[test]
fn header_is_located_by_column_types() {
    #[rustfmt::skip]
    assert_cases("t.csv", &[
        ("1,a,-0.5\n2,b,1.5\n", "", "column1|column2|column3 / 1|a|-0.5 / 2|b|1.5", &["^warning.*--header"]),
        ("a@x.test,Oslo\nb@x.test,Rome\n", "", "column1|column2 / a@x.test|Oslo / b@x.test|Rome", &["^warning.*--header"]),
        ("Name:;x\nFrom:;2026-01-01\nTo:;2026-01-31\n\nk;v;n\na;b;5\n", "", "k|v|n / a|b|5", &["^note.*4 lines above"]),
        ("7,a\n", "", "column1|column2 / 7|a", &["^warning.*--header"]),
        ("size,10,20\na,1,2\n", "--header", "size|10|20 / a|1|2", &[]),
        ("k,2030,2031\na,1999,2005\n", "", "k|2030|2031 / a|1999|2005", &[]),
        ("k,1990,2020\na,5,7\n", "", "k|1990|2020 / a|5|7", &[]),
        ("a,1990\nb,2020\n", "", "column1|column2 / a|1990 / b|2020", &["^warning"]),
        ("0,1,2\n5,7,9\n", "", "0|1|2 / 5|7|9", &[]),
        ("k,2026-01-31\na,5\n", "", "k|2026-01-31 / a|5", &[]),
        ("\"v\",\"n\"\n\"r1\",\"a\",5\n\"r2\",\"b\",7\n", "", "column1|v|n / r1|a|5 / r2|b|7", &["^note.*row names"]),
        ("Name,Stock\nDate,2026-01-31\n\nk,n\na,5\nb,7\n", "", "k|n / a|5 / b|7", &["^warning.*3 lines above"]),
        ("From,x,\n,,\nk,v,1999\na,b,5\nc,d,7\n", "", "k|v|1999 / a|b|5 / c|d|7", &["^note.*2 lines above"]),
        ("March\nk;n\na;5\n", "", "k|n / a|5", &["^note.*'March'"]),
        ("k,v\na,x\n\nb,y\nc,z\n", "", "k|v / a|x / b|y / c|z", &[]),
    ]);
}

#[test]
fn rows_that_are_not_data_are_skipped_or_reported() {
    #[rustfmt::skip]
    assert_cases("t.csv", &[
        ("k,n\na,4\nb,9\nTotal,13\n", "", "k|n / a|4 / b|9", &["^note.*line 4.*total.*--keep-all-rows"]),
        ("k,n\na,4\nb,9\nTotal,13\n", "--keep-all-rows", "k|n / a|4 / b|9 / Total|13", &[]),
        ("k;n\n1;1.200,50\n2;9,25\nSumme;1.209,75\n", "--all-text", "k|n / 1|1.200,50 / 2|9,25", &["^note.*line 4"]),
        ("k,n\n合計,13\na,4\nb,9\n", "", "k|n / a|4 / b|9", &["^note.*line 2"]),
        ("k,n\na,-4\nb,4\nTOTAL:,0\n", "", "k|n / a|-4 / b|4", &["^note.*line 4"]),
        ("k,n,p\na,4,0.5\nb,9,1.5\nc,2,1.0\nTotal,15,1.0\n", "", "k|n|p / a|4|0.5 / b|9|1.5 / c|2|1.0", &["^note"]),
        ("k,n\na,4\nb,9\nX total,13\nc,2\nY total,2\nGrand total,15\n", "", "k|n / a|4 / b|9 / c|2", &["^note.*3 rows"]),
        ("k,n\nTotal,20\nX total,13\na,4\nb,9\nY total,7\nc,2\nd,5\n", "", "k|n / a|4 / b|9 / c|2 / d|5", &["^note.*3 rows"]),
        ("id,k,n\n1,Aral,4\n2,BP,9\n3,Total,6\n", "", "id|k|n / 1|Aral|4 / 2|BP|9 / 3|Total|6", &[]),
        ("id,k\n1,Aral\n2,BP\n3,Total\n", "", "id|k / 1|Aral / 2|BP / 3|Total", &[]),
        ("k,n\na,3.33\nb,3.33\nTotal,6.67\n", "", "k|n / a|3.33 / b|3.33 / Total|6.67", &["^warning.*--skip-lines 4 "]),
        ("k,n\na,4\nb,9\n,13\n", "", "k|n / a|4 / b|9 / ∅|13", &["^warning.*--skip-lines 4 "]),
        ("k,v\na,x\n\u{feff}k,v\nb,y\nk,v\n", "", "k|v / a|x / b|y", &["^note.*line 3.*2 rows repeating the header"]),
        ("word\nany\nword\n", "", "word / any / word", &[]),
        ("k|n\n--|---\n1|5\n", "", "k|n / 1|5", &["^note.*dashes"]),
        ("|k|n|\n|---|---|\n|1|5|\n", "", "column1|k|n / ∅|1|5", &["^note.*dashes"]),
        ("k,n\na,4\nb,9\nAll,13\n", "", "k|n / a|4 / b|9", &["^note.*total"]),
        ("k,n\na,5\nb,\n", "", "k|n / a|5 / b|∅", &[]),
        ("k,n\na,5\nb,7\nPrinted on 3 May,\n", "", "k|n / a|5 / b|7 / Printed on 3 May|∅", &["^warning.*--skip-lines 4 "]),
    ]);
}

#[test]
fn json_shapes_are_read_as_tables() {
    let (two_rows, one_row) = ("k|n / a|5 / b|7", r#"ok|rows / true|[{"n":5}]"#);
    #[rustfmt::skip]
    assert_cases("t.json", &[
        (r#"{"ok":true,"data":{"rows":[{"k":"a","n":5},{"k":"b","n":7}]},"tags":["x"]}"#, "", two_rows, &["^note.*'data.rows'"]),
        (r#"{"x":[{"y":1}],"a.b":[[{"k":"a","n":5},{"k":"b","n":7}]]}"#, "--json-path $.a.b.0", two_rows, &[]),
        (r#"{"ok":true,"rows":[{"n":5}]}"#, "--json-path $", one_row, &[]),
        (r#"[["k","n"],["a","5"],["b",7],["Total",12]]"#, "", two_rows, &["^note.*total"]),
        (r#"{"columns":["k","n"],"index":[0,1],"data":[["a",5],["b",7]]}"#, "", two_rows, &["^note.*'data'"]),
        (r#"{"k":{"0":"a","1":"b"},"n":{"0":5,"1":7}}"#, "", two_rows, &["^note.*column"]),
        (r#"{"0":{"k":"a","n":5},"1":{"k":"b","n":7}}"#, "", two_rows, &["^note.*row"]),
        (r#"{"k":["a","b"],"n":[5,7]}"#, "", two_rows, &["^note.*column"]),
        (r#"{"k":{"3":"a","8":null}}"#, "", "index|k / 3|a / 8|∅", &["^note"]),
        ("{\"ok\":true,\"rows\":[{\"n\":5}]}\n{\"ok\":false}", "", &format!("{one_row} / false|∅"), &[]),
    ]);
    assert_cases("t.jsonl", &[(r#"{"ok":true,"rows":[{"n":5}]}"#, "", one_row, &[])]);
    assert_cases("t.csv", &[(r#"[{"k":"a","n":5},{"k":"b","n":7}]"#, "", two_rows, &[])]);
}

#[test]
fn other_formats_are_rejected_by_name() {
    assert_fails(read_bytes("\n<table>\n<tr><td>1</td></tr>\n</table>\n", ""), "is an HTML page");
    assert_fails(read_bytes("<?xml version=\"1.0\"?>\n<rows/>\n", ""), "is an XML document");
    assert_fails(read_bytes("%PDF-1.7\n", ""), "is a PDF document");
    assert_cases("t.csv", &[("<K>,<V>\n1,<b>a</b>\n", "", "<K>|<V> / 1|<b>a</b>", &[])]);
}

#[test]
fn rows_that_are_not_data_are_found_in_any_block() {
    let rows = format!("7,{},2.5\n", "x".repeat(200)).repeat(3000);
    let comment_rows = format!("# part\n{rows}").repeat(3);
    for (file, option_text, patterns) in [
        (
            format!("Title\n# note\nk,v,n\n{rows}{rows}{rows}Total,,22500\n"),
            "",
            &["^note.*Title", "^note.*line 9004.*total"][..],
        ),
        (
            format!("# note\nk,v,n\n{comment_rows}7,Total,22500\n"),
            "",
            &["^note", "^note.*3 comment", "^note.*line 9006"],
        ),
        (
            format!("k,v,n\n{}7,Total,22500\n", format!("{rows}7,Subtotal,7500\n").repeat(3)),
            "",
            &["^note.*line 3002.*4 rows"],
        ),
        (format!("k,v,n\n{rows}").repeat(3), "", &["^note.*line 3002.*2 rows repeating"]),
        (format!("k,v,n\n{rows}\"\n{rows}a,b,c,d\n{rows}\n\""), "--skip-lines 3002,6003,9004-", &[]),
    ] {
        let actual = TestTable::from_bytes(file, option_text).unwrap().select("k, n").unwrap();
        assert!(actual.rows.len() == 9000 && actual.rows.iter().all(|row| row == &["7", "2.5"]), "{patterns:?}");
        assert!(actual.line_numbers[8999].parse::<usize>().unwrap() > 9000);
        actual.assert_messages_match(patterns);
    }
    let mut table = TestTable::from_bytes(format!("k,v,n\n{rows}{rows}id,unit,kg\n{rows}"), "").unwrap();
    table.select("1").unwrap().assert_messages_match(&["^warning.*--skip-lines 6002 "]);
}

#[test]
fn workbook_rows_get_the_same_check() -> Result<(), rust_xlsxwriter::XlsxError> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet().write_row(0, 0, ["From", "Oslo"])?.write_row(2, 0, ["k", "v", "n"])?;
    sheet.write_column(3, 0, ["a", "b", "Total"])?.write_column(3, 1, ["x", "y"])?.write_column(3, 2, [4, 9, 13])?;
    let actual = read_bytes(workbook.save_to_buffer()?, "").unwrap();
    assert_eq!(actual.to_text(), "k|v|n / a|x|4 / b|y|9");
    actual.assert_messages_match(&["^note.*2 lines above", "^note.*line 6.*total"]);
    Ok(())
}

#[test]
fn rejected_rows_of_several_files_are_written_to_one_file() {
    let files = [("a.csv", "k,v\n1,a\n2,b,\"c\nd\"\r\n3\n4,e\n"), ("b.csv", "k,v\n5,f\n6,g\n7,h,\n")];
    let directory = TestDirectory::with_files(&files);
    let [a, b, rejects] = ["a.csv", "b.csv", "bad.csv"].map(|name| directory.join(name).display().to_string());
    let sql = |rejects: &str| {
        format!(
            "SELECT sum(k) AS k FROM (FROM read_csv('{a}', rejects = '{rejects}') UNION ALL FROM read_csv('{b}', rejects = '{rejects}'))"
        )
    };
    let mut session = Session::new().unwrap();
    assert_eq!(common::query_csv(&mut session, &sql(&rejects)), "k\n16\n");
    let actual = common::query_csv(
        &mut session,
        &format!("SELECT file = '{a}' AS in_a, line, text FROM '{rejects}' ORDER BY ALL"),
    );
    assert_eq!(actual, "in_a,line,text\nfalse,4,\"7,h,\"\ntrue,3,\"2,b,\"\"c\nd\"\"\"\ntrue,5,3\n");
    assert_fails(session.query(&sql(&b)), "would overwrite");
    assert_eq!(std::fs::read_to_string(&b).unwrap(), files[1].1);
}

#[test]
fn file_functions_take_options_as_named_arguments() {
    let directory = TestDirectory::with_files(&[("t.txt", "x\n1:?\n2:-9\n3:4\n")]);
    let (path, mut session) = (directory.join("t.txt").display().to_string(), Session::new().unwrap());
    let mut query = |select_list: &str, arguments: &str| {
        common::query_csv(&mut session, &format!("SELECT {select_list} FROM read_csv('{path}', {arguments})"))
    };
    let arguments = "delim = ':', skip := 1, header => false, nullstr = ['?', '-9'], types = {'column1': 'VARCHAR'}";
    assert_eq!(query("max(column1 || '') AS k, sum(column2) AS n", arguments), "k,n\n3,4\n");
    let arguments = "skip_lines = '2-3', all_varchar = true, union_by_name = true, filename = true";
    assert_eq!(query("*", arguments), format!("x,filename\n3:4,{path}\n"));
    assert_fails(session.query(&format!("FROM read_csv('{path}', header = 'maybe')")), "header takes true or false");
}
