//! Seeded property tests of the reader's invariant: an untidy file is never misread in silence, and a clean one is read
//! without a notice.

use proptest::prelude::*;
use proptest::sample::select;

use super::dialects::{DATE_FORMATS, NUMBER_FORMATS};
use super::*;

/// Text that resembles quoting, escapes, comments, delimiters and totals.
#[rustfmt::skip]
const AWKWARD_TEXT: &[&str] = &[
    "plain", "Total", "Total Wine", "O'Neil", "'tis", "rock 'n' roll", "runnin'", r"C:\tmp\new", r"D:\", "Lee, Ann", "a;b",
    "x|y", "5\" disk", "\"quoted\"", "#1 seller", "// todo", "two\nlines", "--", "<b>", "太郎",
];

#[derive(Debug, Clone)]
struct Row {
    name: &'static str,
    cents: u32,
    month_and_day: (u32, u32),
}

fn generate_rows(row_count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Row>> {
    let row = (select(AWKWARD_TEXT), 100_000..9_000_000u32, (1..=12u32, 1..=28u32));
    prop::collection::vec(row.prop_map(|(name, cents, month_and_day)| Row { name, cents, month_and_day }), row_count)
}

#[derive(Debug, Clone, Copy)]
struct Style {
    delimiter: &'static str,
    line_end: &'static str,
    quote: char,
    uses_backslash: bool,
    quotes_all_text: bool,
    number_format_index: usize,
    date_format_index: usize,
}

impl Style {
    const RFC_4180: Self = Self {
        delimiter: ",",
        line_end: "\n",
        quote: '"',
        uses_backslash: false,
        quotes_all_text: false,
        number_format_index: 0,
        date_format_index: 0,
    };

    fn generate() -> impl Strategy<Value = Self> {
        let separators = (select(&[",", ";", "\t", "|", ", "][..]), select(&["\n", "\r\n", "\r"][..]));
        let quoting = (select(&['"', '"', '"', '\''][..]), prop::bool::weighted(0.25), any::<bool>());
        (separators, quoting, 0..NUMBER_FORMATS.len(), 0..DATE_FORMATS.len()).prop_map(
            |(
                (delimiter, line_end),
                (quote, uses_backslash, quotes_all_text),
                number_format_index,
                date_format_index,
            )| {
                // Single quotes around one field in a file cannot be told from apostrophes.
                let quotes_all_text = quotes_all_text || quote == '\'';
                Self {
                    delimiter,
                    line_end,
                    quote,
                    uses_backslash,
                    quotes_all_text,
                    number_format_index,
                    date_format_index,
                }
            },
        )
    }

    fn format_amount(&self, cents: u32) -> String {
        NUMBER_FORMATS[self.number_format_index]((cents / 100_000, cents / 100 % 1000, cents % 100))
    }

    fn format_line(&self, cells: &[impl AsRef<str>]) -> String {
        let quote = self.quote;
        let format_cell = |cell: &str| {
            let is_text = cell.contains(char::is_alphabetic);
            if !(self.quotes_all_text && is_text || cell.contains([quote, '\n']) || cell.contains(&self.delimiter[..1]))
            {
                cell.into()
            } else if self.uses_backslash {
                format!("{quote}{}{quote}", cell.replace(quote, &format!("\\{quote}")))
            } else {
                format!("{quote}{}{quote}", cell.replace(quote, &format!("{quote}{quote}")))
            }
        };
        cells.iter().map(|cell| format_cell(cell.as_ref())).collect::<Vec<_>>().join(self.delimiter) + self.line_end
    }

    fn format_row(&self, id: usize, row: &Row) -> String {
        let date = DATE_FORMATS[self.date_format_index](row.month_and_day);
        self.format_line(&[id.to_string(), row.name.into(), self.format_amount(row.cents), date])
    }
}

const HEADER: [&str; 4] = ["id", "name", "amount", "day"];

/// In these lines, `|` separates cells, and `SUM` stands for the sum of the amounts.
const PREAMBLES: &[&[&str]] = &[
    &[],
    &["Sales report"],
    &["Sales report|||", "|||"],
    &["# exported at noon, by the shop", "# v2"],
    &["Account|North", "Printed|2026-01-31", ""],
    &["Sales", "Account|North|Currency|EUR", ""],
];
const SUBHEADERS: &[&[&str]] = &[&[], &[], &[], &["--|----|------|---"], &["no.|text|euros|date"], &["|Total|SUM|"]];
const FOOTERS: &[&[&str]] = &[
    &[],
    &["Total||SUM|"],
    &["", "|Summe|SUM|", "Page 1 of 1|||"],
    &["||SUM|"],
    &["id|name|amount|day"],
    &["Source: the shop's own records"],
    &["", "id|buyer|paid|on", "1|Ada|5|2026-01-01"],
];

fn format_expected_rows(rows: &[Row]) -> Vec<Vec<String>> {
    let format_row = |(id, row): (usize, &Row)| {
        let (amount, date) = (Style::RFC_4180.format_amount(row.cents), DATE_FORMATS[0](row.month_and_day));
        vec![id.to_string(), row.name.into(), amount, date]
    };
    (1..).zip(rows).map(format_row).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..ProptestConfig::default()
    })]

    #[test]
    fn untidy_file_yields_its_table_or_a_warning_or_an_error(
        rows in generate_rows(2..12),
        style in Style::generate(),
        (preamble, subheader, footer) in (select(PREAMBLES), select(SUBHEADERS), select(FOOTERS)),
        has_header in prop::bool::weighted(0.9),
    ) {
        // Without a header, a preamble line of four names cannot be told from one.
        prop_assume!(has_header || !preamble.iter().any(|line| line.ends_with("EUR")));
        let sum = style.format_amount(rows.iter().map(|row| row.cents).sum());
        let format_lines = |lines: &[&str]| -> String {
            let format_line = |line: &&str| match line.starts_with('#') {
                true => format!("{line}{}", style.line_end),
                false => style.format_line(&line.replace("SUM", &sum).split('|').collect::<Vec<_>>()),
            };
            lines.iter().map(format_line).collect()
        };
        let header = if has_header { style.format_line(&HEADER) + &format_lines(subheader) } else { String::new() };
        let body: String = (1..).zip(&rows).map(|(id, row)| style.format_row(id, row)).collect();
        let file = [format_lines(preamble), header, body, format_lines(footer)].concat();
        if let Ok(actual) = TestTable::from_bytes(&file, "").and_then(|mut table| table.select("*")) {
            let is_table = actual.names == HEADER && actual.rows == format_expected_rows(&rows);
            let has_warning = actual.messages.iter().any(|message| message.starts_with("warning"));
            prop_assert!(is_table || has_warning, "{file:?} was read as {:?}, with {:?}", actual.to_text(), actual.messages);
        }
    }

    #[test]
    fn clean_awkward_table_is_read_without_a_notice(
        rows in generate_rows(1..12),
        names in select(&[HEADER, ["#", "brand", "2025", "day"], ["", "Total", "1999", "it's"], ["<id>", "a, b", "sum", "x;y"]][..]),
        delimiter in select(&[",", ";", "\t"][..]),
        quotes_all_text in any::<bool>(),
    ) {
        let style = Style { delimiter, quotes_all_text, ..Style::RFC_4180 };
        let body: String = (1..).zip(&rows).map(|(id, row)| style.format_row(id, row)).collect();
        let file = style.format_line(&names) + &body;
        let actual = TestTable::from_bytes(&file, "").and_then(|mut table| table.select("*")).unwrap();
        prop_assert_eq!(&actual.names[1..], &names[1..], "{:?}", file);
        prop_assert_eq!((actual.rows, actual.messages), (format_expected_rows(&rows), Vec::new()), "{:?}", file);
    }
}
