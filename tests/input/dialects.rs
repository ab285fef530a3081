//! Tests that one table parses identically in every combination of delimiter, line terminator, encoding and locale.

use super::*;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

type Formatter<T> = fn(T) -> String;

pub const NUMBER_FORMATS: [Formatter<(u32, u32, u32)>; 6] = [
    |(thousands, units, cents)| format!("{thousands}{units:03}.{cents:02}"),
    |(thousands, units, cents)| format!("{thousands}{units:03},{cents:02}"),
    |(thousands, units, cents)| format!("{thousands},{units:03}.{cents:02}"),
    |(thousands, units, cents)| format!("{thousands}.{units:03},{cents:02}"),
    |(thousands, units, cents)| format!("{thousands}\u{202f}{units:03},{cents:02} €"),
    |(thousands, units, cents)| format!("${thousands},{units:03}.{cents:02}"),
];

pub const DATE_FORMATS: [Formatter<(u32, u32)>; 7] = [
    |(month, day)| format!("2026-{month:02}-{day:02}"),
    |(month, day)| format!("2026/{month}/{day}"),
    |(month, day)| format!("{day:02}.{month:02}.2026"),
    |(month, day)| format!("{day:02}/{month:02}/2026"),
    |(month, day)| format!("{month}/{day}/2026"),
    |(month, day)| format!("{} {day}, 2026", MONTHS[month as usize - 1]),
    |(month, day)| format!("2026年{month}月{day}日"),
];

fn generate_csv(
    separator: &str,
    line_end: &str,
    quote_all: bool,
    number_format_index: usize,
    date_format_index: usize,
) -> String {
    let row = |row: u32| {
        let name = ["Ann", "O\"Neil", "a,b;c", "", "two\nlines", "太郎 | x"][row as usize % 6];
        let amount = NUMBER_FORMATS[number_format_index]((1 + row * 7, row * 131 % 1000, row * 5));
        [row.to_string(), name.into(), amount, DATE_FORMATS[date_format_index]((1 + row % 12, 2 + row * 2))]
    };
    let quote_field = |text: String| match quote_all || text.contains(['"', '\n']) || text.contains(&separator[..1]) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    };
    let rows = std::iter::once(["id", "name", "amount", "day"].map(String::from)).chain((0..12).map(row));
    rows.map(|row| row.map(quote_field).join(separator) + line_end).collect()
}

#[test]
fn files_in_different_dialects_join() {
    let files = [("a.csv", generate_csv(",", "\n", false, 2, 4)), ("b.csv", generate_csv(";", "\r\n", true, 4, 2))];
    let directory = common::TestDirectory::with_files(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    let sql = "SELECT count(*) AS n, count(b.name) AS named FROM a JOIN b USING (id, amount, day)";
    assert_eq!(common::query_csv(&mut directory.create_session(), sql).trim_end(), "n,named\n12,10");
}

#[test]
fn every_dialect_parses_to_the_same_table() {
    let expected = read_bytes(generate_csv(",", "\n", false, 0, 0), "").unwrap();
    assert_eq!(expected.types, ["BIGINT", "TEXT", "DECIMAL(7,2)", "DATE"]);
    assert_eq!(expected.rows[1], ["1", "O\"Neil", "8131.05", "2026-02-04"]);
    let mut case_number = 0;
    for separator in [",", ";", "\t", "|", ", "] {
        for line_end in ["\n", "\r\n", "\r"] {
            for (number_format_index, date_format_index) in (0..NUMBER_FORMATS.len()).flat_map(|number_format_index| {
                (0..DATE_FORMATS.len()).map(move |date_format_index| (number_format_index, date_format_index))
            }) {
                case_number += 1;
                let text =
                    generate_csv(separator, line_end, case_number % 4 == 0, number_format_index, date_format_index);
                let text_with_bom = format!("\u{feff}{text}");
                let (bytes, option_text) = match case_number % 5 {
                    0 => (text_with_bom.into_bytes(), ""),
                    1 => (text_with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(), ""),
                    2 => (text_with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(), ""),
                    3 => (encoding_rs::GB18030.encode(&text).0.into_owned(), "--encoding gb18030"),
                    _ => (text.clone().into_bytes(), ""),
                };
                let actual = read_bytes(bytes, option_text).unwrap_or_else(|error| panic!("{error}\n{text}"));
                assert_eq!(
                    (actual.to_text(), &actual.types, &actual.line_numbers),
                    (expected.to_text(), &expected.types, &expected.line_numbers),
                    "{text}"
                );
                assert!(actual.messages.iter().all(|message| message.starts_with("note")), "{:?}", actual.messages);
            }
        }
    }
}
