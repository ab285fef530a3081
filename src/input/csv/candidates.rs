//! Selects the dialect in which the first rows of a file are most consistent.
//!
//! For each candidate delimiter, the comment prefix and the quoting are chosen first. The best-scoring delimiter then
//! wins. A departure from RFC 4180 must improve the [score](Sample::compute_score), and a near tie is a warning.

use super::dialect::{Delimiter, Dialect};
use super::lines::get_line_at;
use super::sample::{Head, Sample};

/// Candidate delimiters in tie-break order: those that are rarer in prose and numbers come first.
const DELIMITERS: [u8; 6] = *b"\x1f\x01\t;|,";

const COMMENT_PREFIXES: [&str; 2] = ["#", "//"];

/// A delimiter whose share of typed columns is greater by this much wins a tie without a warning. The comma
/// does not, because splitting at decimal commas also yields typed columns.
const DECISIVE_TYPED_SHARE: f64 = 0.3;

/// The sample in the selected dialect, and the description of a near tie, if there was one.
pub struct Selection {
    pub sample: Sample,
    pub warning: Option<String>,
}

/// Selects among all delimiters. `default_delimiter` applies if none of them splits the header.
pub fn select_dialect(head: Head, default_delimiter: u8) -> Selection {
    // A delimiter that the rows of the default one's sample lack cannot split them.
    let default = select_with_delimiter(head, Delimiter::Byte(default_delimiter));
    let sampled_text =
        &head.text[head.start..if default.sample.error.is_some() { head.text.len() } else { default.sample.end }];
    let others: Vec<Selection> = DELIMITERS
        .into_iter()
        .filter(|&delimiter| delimiter != default_delimiter && sampled_text.contains(&delimiter))
        .map(|delimiter| select_with_delimiter(head, Delimiter::Byte(delimiter)))
        // In a TSV file, a line without commas above lines with commas is a header, not a title.
        .filter(|other| default_delimiter != b'\t' || other.sample.get_table_rows().len() == other.sample.rows.len())
        .filter(|other| is_split(&other.sample))
        .collect();
    if others.is_empty() {
        return default;
    }
    let rank = |selection: Selection| {
        let sample = &selection.sample;
        // Without data rows, the delimiter that yields more columns is more likely.
        let tiebreak =
            if sample.rows.len() == 1 { sample.count_columns() as f64 } else { sample.compute_typed_share() };
        (sample.compute_score(head), tiebreak, selection)
    };
    let mut ranked: Vec<_> = others.into_iter().chain(is_split(&default.sample).then_some(default)).map(rank).collect();
    ranked.sort_by_key(|(.., selection)| {
        DELIMITERS.iter().position(|&delimiter| delimiter == selection.sample.dialect.delimiter.first_byte())
    });
    ranked.sort_by(|left, right| (right.0, right.1).partial_cmp(&(left.0, left.1)).expect("a score is not NaN"));
    let (score, tiebreak, mut best) = ranked.remove(0);
    if let Some((second_score, second_tiebreak, second)) = ranked.first()
        && *second_score == score
        && (tiebreak - second_tiebreak < DECISIVE_TYPED_SHARE
            || best.sample.dialect.delimiter == Delimiter::Byte(b',') && best.sample.rows.len() > 1)
    {
        let (chosen, other) = (&best.sample.dialect.delimiter, &second.sample.dialect.delimiter);
        best.warning = Some(format!(
            "the delimiter could be {chosen} or {other}; using {chosen}, which --delimiter {other} overrides"
        ));
    }
    best
}

pub fn has_comment_prefix(line: &[u8]) -> bool {
    COMMENT_PREFIXES.iter().any(|prefix| line.starts_with(prefix.as_bytes()))
}

fn is_split(sample: &Sample) -> bool {
    sample.count_columns() > 1 || sample.has_row_names()
}

/// Selects the comment prefix and the quoting, unless the options specify them.
pub fn select_with_delimiter(head: Head, delimiter: Delimiter) -> Selection {
    let (head, sample) = select_comment_prefix(head, Dialect::new(delimiter, head.options));
    if head.options.no_quotes || head.options.quote.is_some() && head.options.escape.is_some() {
        return Selection { sample, warning: None };
    }
    select_quoting(head, sample)
}

/// Samples `head`, with comments if it opens with one. If a line with the comment prefix is the header, as in `#id,name`,
/// the returned head starts there.
fn select_comment_prefix<'a>(head: Head<'a>, dialect: Dialect) -> (Head<'a>, Sample) {
    let first_text = head.text[head.start..].trim_ascii_start();
    let prefix = COMMENT_PREFIXES.into_iter().find(|prefix| first_text.starts_with(prefix.as_bytes()));
    let Some(prefix) = prefix.filter(|_| head.options.comment.is_none()) else {
        return (head, Sample::new(head, dialect));
    };
    let sample = Sample::new(head, Dialect { comment: Some(prefix.into()), ..dialect.clone() });
    let (delimiter, column_count) = (dialect.delimiter.first_byte(), sample.count_columns());
    // A comment may contain delimiters. A row differs from one in having the width and the spacing of the other rows.
    let is_row = |&&start: &&usize| {
        let line = get_line_at(head.text, start, start);
        let is_prose = match column_count {
            ..2 => line[prefix.len()..].starts_with(b" "),
            _ => {
                !sample.dialect.has_space_after_delimiter
                    && line.split(|&byte| byte == delimiter).skip(1).all(|field| field.starts_with(b" "))
            }
        };
        let line_head = Head { text: &head.text[..head.text.len().min(start + line.len() + 1)], start, ..head };
        !is_prose && (column_count == 0 || Sample::new(line_head, dialect.clone()).count_columns() == column_count)
    };
    let first_row_start = sample.records.first().map_or(usize::MAX, |(record, _)| record.start);
    let leading_comments =
        &sample.comment_starts[..sample.comment_starts.partition_point(|&start| start < first_row_start)];
    match leading_comments.iter().rev().take_while(is_row).last() {
        Some(&start) if !sample.has_evident_header() => {
            let first_line = head.first_line + super::lines::count_lines(&head.text[head.start..start]);
            let head = Head { start, first_line, ..head };
            (head, Sample::new(head, dialect))
        }
        _ if leading_comments.is_empty() => (head, Sample::new(head, dialect)),
        _ => (head, sample),
    }
}

/// Compares `sample`, which has the default quoting, with samples that have backslash escapes, single quotes or none.
fn select_quoting(head: Head, mut sample: Sample) -> Selection {
    let text = &head.text[head.start..if sample.error.is_some() { head.text.len() } else { sample.end }];
    let has_sequence = |sequence: [u8; 2]| memchr::memmem::find(text, &sequence).is_some();
    let count_quoted_rows =
        |sample: &Sample| sample.records.iter().filter(|(record, _)| record.quoted_field_count > 0).count();
    let try_backslash = |sample: Sample| match sample.dialect.quote {
        Some(quote) if head.options.escape.is_none() && has_sequence([b'\\', quote]) => {
            let escaped = Sample::new(head, Dialect { escape: Some(b'\\'), ..sample.dialect.clone() });
            let is_better = escaped.compute_score(head) > sample.compute_score(head) && count_quoted_rows(&escaped) > 0;
            if is_better { escaped } else { sample }
        }
        _ => sample,
    };
    sample = try_backslash(sample);
    if head.options.quote.is_some() {
        return Selection { sample, warning: None };
    }
    let is_multiline =
        |sample: &Sample| sample.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.contains(['\n', '\r']));
    if count_quoted_rows(&sample) == 0
        && sample.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.trim_start().starts_with('\''))
    {
        let single_quoted = try_backslash(Sample::new(head, Dialect { quote: Some(b'\''), ..sample.dialect.clone() }));
        let (score, default_score) = (single_quoted.compute_score(head), sample.compute_score(head));
        let quoted_row_count = count_quoted_rows(&single_quoted);
        let is_well_quoted = single_quoted.records.iter().all(|(record, _)| !record.has_stray_quotes);
        if score > default_score && quoted_row_count > 0 && is_well_quoted {
            return Selection { sample: single_quoted, warning: None };
        }
        if score == default_score && 2 * quoted_row_count > sample.rows.len() && !is_multiline(&single_quoted) {
            let warning = "most rows have a field in single quotes, which are removed; use --quote '\"' to keep them, \
                           or --quote \"'\" to confirm";
            return Selection { sample: single_quoted, warning: Some(warning.into()) };
        }
    }
    // Two literal quotes, such as ditto marks, would merge the rows between them into one field.
    let is_ambiguous = is_multiline(&sample) && sample.count_columns() > 1 && {
        let unquoted = Sample::new(head, Dialect { quote: None, escape: None, ..sample.dialect.clone() });
        unquoted.compute_score(head).is_uniform && unquoted.has_consistent_types()
    };
    let warning = "each line inside its quoted fields could be a row of its own; use --no-quotes if quotes are \
                   ordinary characters, or --quote '\"' to confirm";
    Selection { sample, warning: is_ambiguous.then(|| warning.into()) }
}
