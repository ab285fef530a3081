//! Tests the names and layout of the sheets in written workbooks.

use std::io::Read;

use calamine::{Reader, Xlsx};

use crate::common::TestDirectory;
use crate::run_successfully;

fn read_sheet_names(directory: &TestDirectory, name: &str) -> Vec<String> {
    calamine::open_workbook::<Xlsx<_>, _>(directory.join(name)).unwrap().sheet_names()
}

#[test]
fn sheet_command_names_only_the_next_sheet() {
    let directory = TestDirectory::with_files(&[]);
    let script = ".sheet Sheet2\nCREATE TABLE t AS FROM R;\nFROM t;\nFROM S;\n.sheet 'Q1 売上'\n.headers off\nSELECT 'a', 1 UNION ALL SELECT 'b', 2";
    run_successfully(&directory, &["-o", "t.xlsx", "-c", script]);
    assert_eq!(read_sheet_names(&directory, "t.xlsx"), ["Sheet2", "Sheet3", "Q1 売上"]);
    let arguments = ["t.xlsx", "--sheet", "Q1 売上", "--no-header", "-c", "FROM t"];
    assert_eq!(run_successfully(&directory, &arguments), "column1,column2\na,1\nb,2\n");
}

#[test]
fn unusable_sheet_name_fails_before_anything_is_written() {
    for (name, expected) in
        [("FIRST", "already has a sheet"), ("a[1]", "1 to 31"), ("''", "1 to 31"), ("history", "reserves")]
    {
        let directory = TestDirectory::with_files(&[]);
        let output = directory.run_joinsh(
            &[],
            format!(".bail off\n.output t.xlsx\n.sheet first\nFROM R;\n.sheet {name}\nFROM S;\n.output"),
        );
        assert!(output.stderr.contains(expected), "{name}: {output:?}");
        assert_eq!(read_sheet_names(&directory, "t.xlsx"), ["first", "Sheet2"]);
    }
}

#[test]
fn copy_names_its_sheet_and_warns_when_it_replaces_another() {
    let directory = TestDirectory::with_files(&[]);
    let output = directory.run_joinsh(&[], "COPY R TO 't.xlsx' (SHEET 'Left'); COPY S TO 't.xlsx' (SHEET 'Right')");
    assert!(output.stderr.starts_with("warning: ") && output.stderr.contains("'Left' is lost"), "{output:?}");
    assert_eq!(read_sheet_names(&directory, "t.xlsx"), ["Right"]);
}

#[test]
fn header_is_frozen_and_columns_fit_their_widest_value() {
    let directory = TestDirectory::with_files(&[]);
    let sql = "SELECT 1 AS n, CASE i WHEN 9000 THEN 123456789012345 ELSE i END AS id, repeat('結', 10) AS wide,
        repeat('x', 500) AS long, 1 AS a_header_of_25_characters FROM range(9001) t(i)";
    run_successfully(&directory, &["-o", "t.xlsx", "-c", sql]);
    let mut archive = zip::ZipArchive::new(std::fs::File::open(directory.join("t.xlsx")).unwrap()).unwrap();
    let mut xml = String::new();
    archive.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut xml).unwrap();
    assert!(xml.contains(r#"ySplit="1""#) && xml.contains(r#"state="frozen""#));
    let widths: Vec<&str> =
        xml.split(r#" width=""#).skip(1).map(|rest| rest.split(['.', '"']).next().unwrap()).collect();
    assert_eq!(widths, ["9", "17", "22", "62", "27"]);
}
