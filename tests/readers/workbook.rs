//! Tests how the cells of workbooks are converted.

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet, XlsxError};

use crate::{assert_error_contains, build_zip, query_file};

fn build_xlsx(write: impl FnOnce(&mut Worksheet) -> Result<&mut Worksheet, XlsxError>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    write(workbook.add_worksheet()).unwrap();
    workbook.save_to_buffer().unwrap()
}

/// Builds an OpenDocument workbook. Each of `rows` is the XML of one row's cells.
fn build_ods(rows: &[&str]) -> Vec<u8> {
    let rows: String = rows.iter().map(|cells| format!("<table:table-row>{cells}</table:table-row>")).collect();
    let content = format!(
        r#"<office:document-content><table:table table:name="S">{rows}</table:table></office:document-content>"#
    );
    build_zip(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ])
}

#[test]
fn number_format_determines_type_and_value() {
    let cases: [(&str, [f64; 2], &str); 12] = [
        ("00000", [501.0, 10001.0], "TEXT,00501\nTEXT,10001"),
        ("00000", [10001.0, 123456.0], "BIGINT,10001\nBIGINT,123456"),
        ("000\\-0000", [10001.0, 1234567.0], "TEXT,001-0001\nTEXT,123-4567"),
        ("00", [-1.0, 12.0], "BIGINT,-1\nBIGINT,12"),
        ("0\" standard\"", [1.0, 2.0], "BIGINT,1\nBIGINT,2"),
        ("G/標準", [1234.0, 2.0], "BIGINT,1234\nBIGINT,2"),
        ("G/通用格式", [1234.0, 2.0], "BIGINT,1234\nBIGINT,2"),
        ("[$-412]G/표준\"원\"", [1234.0, 2.0], "BIGINT,1234\nBIGINT,2"),
        ("ggge\"年\"m\"月\"d\"日\"", [46_053.0, 1.0], "DATE,2026-01-31\nDATE,1900-01-01"),
        ("h:mm", [0.25, 0.5], "TIME,06:00:00\nTIME,12:00:00"),
        ("[h]:mm", [0.25, 0.5], "INTERVAL,06:00:00\nINTERVAL,12:00:00"),
        ("[h]:mm:ss", [5.0, -1.5], "INTERVAL,120:00:00\nINTERVAL,-36:00:00"),
    ];
    for (code, numbers, expected) in cases {
        let format = Format::new().set_num_format(code);
        let bytes = build_xlsx(|sheet| sheet.write(0, 0, "x")?.write_column_with_format(1, 0, numbers, &format));
        let output = query_file("t.xlsx", &bytes, &[], "SELECT typeof(x) AS type, x FROM t").unwrap();
        output.assert_eq(&format!("type,x\n{expected}\n"), &[]);
    }
}

#[test]
fn date_before_1900_has_a_warning() {
    let format = Format::new().set_num_format("yyyy-mm-dd");
    let bytes = build_xlsx(|sheet| sheet.write(0, 0, "day")?.write_column_with_format(1, 0, [-1, 46_053], &format));
    query_file("t.xlsx", &bytes, &[], "FROM t")
        .unwrap()
        .assert_eq("day\n1899-12-29\n2026-01-31\n", &["off by one day"]);
}

#[test]
fn uncalculated_formula_is_null_where_its_column_is_used() {
    let bytes = build_xlsx(|sheet| {
        sheet.write_row(0, 0, ["n", "total", "difference"])?.write_column(1, 0, [1, 2])?;
        sheet.write_column(1, 1, [Formula::new("A2*10"), Formula::new("A3*10")])?;
        sheet.write_column(1, 2, [Formula::new("A2-1").set_result("0"), Formula::new("A3-1").set_result("1")])
    });
    let query = |sql| query_file("t.xlsx", &bytes, &[], sql).unwrap();
    query("SELECT count(total) AS n FROM t").assert_eq("n\n0\n", &["line 2: column 'total' has 2 formulas"]);
    query("SELECT n, difference FROM t").assert_eq("n,difference\n1,0\n2,1\n", &[]);
}

#[test]
fn error_values_are_null_and_their_hints_work() {
    let errors = vec![Formula::new("1/0").set_result("#DIV/0!"); 3];
    let bytes = build_xlsx(|sheet| sheet.write(0, 0, "x")?.write_column(1, 0, [9, 100])?.write_column(3, 0, errors));
    let query = |options| query_file("t.xlsx", &bytes, options, "SELECT count(*) AS n, min(x) AS x FROM t").unwrap();
    query(&[]).assert_eq("n,x\n5,9\n", &["--null '#DIV/0!' accepts that, and --type x=TEXT"]);
    query(&["null=#DIV/0!"]).assert_eq("n,x\n5,9\n", &[]);
    query(&["type=x=TEXT"]).assert_eq("n,x\n5,#DIV/0!\n", &[]);
}

#[test]
fn merged_range_fills_data_cells_but_not_titles_or_blank_rows() {
    let format = Format::new();
    let bytes = build_xlsx(|sheet| {
        sheet.merge_range(0, 0, 0, 1, "Sales by region", &format)?.write_row(1, 0, ["region", "n"])?;
        sheet.merge_range(2, 0, 3, 0, "North", &format)?.write_column(2, 1, [5, 7])?;
        sheet.merge_range(4, 0, 5, 0, "South", &format)?.write(4, 1, 11)
    });
    let output = query_file("t.xlsx", &bytes, &[], "FROM t").unwrap();
    output.assert_eq("region,n\nNorth,5\nNorth,7\nSouth,11\n", &["Sales by region", "'region' has 1 merged cell"]);
}

#[test]
fn total_of_durations_has_a_warning_whose_hints_work() {
    let format = Format::new().set_num_format("[h]:mm");
    let bytes = build_xlsx(|sheet| {
        sheet.write_column(0, 0, ["name", "a", "b", "Total"])?.write(0, 1, "worked")?;
        sheet.write_column_with_format(1, 1, [0.25, 0.5, 0.75], &format)
    });
    let query = |options| query_file("t.xlsx", &bytes, options, "SELECT count(*) AS n FROM t").unwrap();
    query(&[]).assert_eq("n\n3\n", &["--skip-lines 4 skips it"]);
    query(&["skip-lines=4"]).assert_eq("n\n2\n", &[]);
    query(&["keep-all-rows="]).assert_eq("n\n3\n", &[]);
}

#[test]
fn flipped_bit_never_changes_a_result() {
    let bytes = build_xlsx(|sheet| sheet.write(0, 0, "n")?.write_column(1, 0, 0..100));
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(&bytes)).unwrap();
    let sheet = archive.by_name("xl/worksheets/sheet1.xml").unwrap();
    let start = sheet.data_start().unwrap() as usize;
    for offset in (start..start + sheet.compressed_size() as usize - 1).step_by(11) {
        let mut corrupt = bytes.clone();
        corrupt[offset] ^= 4;
        match query_file("t.xlsx", &corrupt, &[], "SELECT sum(n) AS n FROM t") {
            Ok(output) => output.assert_eq("n\n4950\n", &[]),
            result => assert_error_contains(result, "corrupt"),
        }
    }
}

#[test]
fn ods_has_times_durations_padding_merges_and_formulas() {
    let cell = |attributes: &str, text: &str| {
        format!("<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>")
    };
    let time = |value: &str| cell(&format!(r#"office:value-type="time" office:time-value="{value}""#), "");
    let zip = |text: &str| {
        cell(&format!(r#"office:value-type="float" office:value="{}""#, text.trim_start_matches('0')), text)
    };
    let header = ["region", "zip", "opens", "worked", "total"].map(|name| cell(r#"office:value-type="string""#, name));
    let merged = cell(r#"office:value-type="string" table:number-rows-spanned="2""#, "North");
    let formula = cell(r#"table:formula="of:=1+1""#, "");
    let bytes = build_ods(&[
        &header.concat(),
        &[merged, zip("00501"), time("PT09H30M00S"), time("PT07H00M00S"), formula].concat(),
        &["<table:covered-table-cell/>".into(), zip("10001"), time("PT17H29M59.999999S"), time("PT36H00M00S")].concat(),
    ]);
    let sql = "SELECT *, typeof(opens) || ' ' || typeof(worked) AS types FROM t";
    query_file("t.ods", &bytes, &[], sql).unwrap().assert_eq(
        "region,zip,opens,worked,total,types\n\
         North,00501,09:30:00,07:00:00,,TIME INTERVAL\nNorth,10001,17:30:00,36:00:00,,TIME INTERVAL\n",
        &["merged cell", "1 formula"],
    );
}
