//! Tests the Excel workbook reader.

use rust_xlsxwriter::{Format, Formula, Workbook, XlsxError};

use crate::{assert_error_contains, read_file};

fn build_report_workbook() -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Stock")?;
    let number_format = |format: &str| Format::new().set_num_format(format);
    sheet.write(0, 0, "Stock report")?.write_row(2, 1, ["zip", "day", "at", "n"])?;
    sheet.write(3, 1, "00501")?.write_with_format(3, 2, 46_053, &number_format("d/m/yy"))?.write(3, 4, 1.5)?;
    sheet.write_with_format(3, 3, 46_053.5, &number_format("yyyy-mm-dd hh:mm"))?;
    sheet.write(5, 1, "10001")?.write_with_format(5, 3, 46_054, &number_format("yyyy-mm-dd hh:mm"))?;
    sheet.write(5, 4, Formula::new("NA()").set_result("#N/A"))?;
    sheet.write(6, 1, "7")?.write(6, 4, Formula::new("1+1").set_result("2"))?;
    workbook.add_worksheet().set_name("Flags")?.write_column(0, 0, [true, false])?;
    workbook.add_worksheet().set_name("Blank")?;
    workbook.save_to_buffer()
}

#[test]
fn title_rows_are_skipped_and_types_inferred() {
    let actual = read_file("t.xlsx", &build_report_workbook().unwrap(), &[]).unwrap();
    let expected = "zip TEXT,day DATE,at TIMESTAMP,n DECIMAL,_line\n\
                    00501,2026-01-31,2026-01-31 12:00:00,1.5,4\n10001,,2026-02-01 00:00:00,,6\n7,,,2,7\n";
    assert_eq!(actual.to_csv(), expected);
    let [sheets, title, error_cell] = &actual.notices[..] else { panic!("{:?}", actual.notices) };
    for (notice, expected) in [(sheets, "'Flags'"), (title, "Stock report"), (error_cell, "#N/A")] {
        assert!(notice.contains(expected), "{notice}");
    }
}

#[test]
fn options_select_sheet_and_rows() {
    let cases: [(&[&str], &str); 3] = [
        (&["sheet=flags", "no-header="], "column1 BOOLEAN,_line\ntrue,1\nfalse,2\n"),
        (&["sheet=2", "skip=1", "header="], "false NULL,_line\n"),
        (
            &["skip=5", "skip-footer=1", "no-header=", "all-text="],
            "column1 TEXT,column2 TEXT,column3 TEXT,column4 TEXT,_line\n10001,,2026-02-01,#N/A,6\n",
        ),
    ];
    let workbook = build_report_workbook().unwrap();
    for (options, expected) in cases {
        assert_eq!(read_file("no_extension", &workbook, options).unwrap().to_csv(), expected);
    }
    assert_error_contains(read_file("t.xlsx", &workbook, &["sheet=Sales"]), &["'Sales'", "'Stock', 'Flags'"]);
    assert_error_contains(read_file("t.xlsx", &workbook, &["sheet=Blank"]), &["'Blank' is empty"]);
    assert_error_contains(read_file("t.xlsx", &workbook[..workbook.len() / 2], &[]), &["t.xlsx", "truncated"]);
}

#[test]
fn header_detection_ignores_centered_title_and_side_note() -> Result<(), XlsxError> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().write(0, 1, "Stock")?.write_row(2, 0, ["k", "v", "w"])?;
    sheet.write_row(3, 0, [1, 2, 3])?.write_row(4, 0, [4, 5, 6])?;
    workbook.add_worksheet().write_column(0, 0, ["name", "a", "b", "c", "d"])?.write(2, 1, "left")?;
    let workbook = workbook.save_to_buffer()?;
    let read_sheet = |sheet_option: &str| read_file("t.xlsx", &workbook, &[sheet_option]).unwrap().to_csv();
    assert_eq!(read_sheet("sheet=1"), "k BIGINT,v BIGINT,w BIGINT,_line\n1,2,3,4\n4,5,6,5\n");
    assert_eq!(read_sheet("sheet=2"), "name TEXT,column2 TEXT,_line\na,,2\nb,left,3\nc,,4\nd,,5\n");
    Ok(())
}

#[test]
fn number_stored_as_string_emits_notice_with_hint() -> Result<(), XlsxError> {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "k")?.write_column(1, 0, [1, 2])?.write(3, 0, "3")?;
    let workbook = workbook.save_to_buffer()?;
    let notice = read_file("t.xlsx", &workbook, &[]).unwrap().notices.remove(0);
    assert!(notice.contains("'3' is stored as a string") && notice.contains("--type k=BIGINT"), "{notice}");
    assert_eq!(read_file("t.xlsx", &workbook, &["type=k=BIGINT"]).unwrap().to_csv(), "k BIGINT,_line\n1,2\n2,3\n3,4\n");
    Ok(())
}
