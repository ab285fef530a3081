//! Recognizes the label of a summary row, such as `Total`, `North total` or `合計`.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// In lower case. The averages are never sums, but a row with such a label may get a warning.
#[rustfmt::skip]
const LABEL_WORDS: &[&str] = &[
    "total", "totals", "subtotal", "subtotals", "sum", "totale", "totali", "totales", "totaal", "totalt", "totais", "suma",
    "summa", "summe", "gesamt", "insgesamt", "gesamtsumme", "zwischensumme", "gesamtergebnis", "ergebnis", "somme", "soma",
    "razem", "celkem", "toplam", "yhteensä", "итого", "итог", "всего", "計", "计", "합계", "소계", "총계",
    "average", "mean",
];

/// Labels in scripts that have no spaces between words.
const UNSPACED_LABELS: &[&str] = &["合計", "小計", "総計", "集計", "總計", "合计", "小计", "总计"];

/// The label of a pandas margin. It is a common word, so it must be the whole cell.
const PANDAS_LABEL: &str = "All";

const MAX_LABEL_BYTES: usize = 80;
const MAX_LABEL_WORDS: usize = 5;

/// Matches each label that contains no other, in lower, upper and title case.
static STEMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let is_stem = |word: &&&str| !LABEL_WORDS.iter().any(|other| other != *word && word.contains(other));
    let list_cases = |word: &&str| {
        let (initial, rest) = word.split_at(word.ceil_char_boundary(1));
        [word.to_string(), word.to_uppercase(), initial.to_uppercase() + rest]
    };
    let mut patterns: Vec<String> = LABEL_WORDS.iter().filter(is_stem).flat_map(list_cases).collect();
    patterns.push(PANDAS_LABEL.into());
    patterns.dedup();
    let mut builder = AhoCorasick::builder();
    builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostFirst);
    builder.build(patterns).expect("the patterns are few and short")
});

/// Returns `false` if no part of `text` is a [label](is_total_label). It is fast on long text.
pub fn may_contain_total_label(text: &[u8]) -> bool {
    let is_word_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    // A stem inside another word, as in `summer`, is common in free text. Only ASCII words have known boundaries.
    STEMS.find_iter(text).any(|stem| {
        let start =
            stem.start() - text[..stem.start()].iter().rev().take(MAX_LABEL_BYTES).take_while(is_word_byte).count();
        let end = stem.end() + text[stem.end()..].iter().take(MAX_LABEL_BYTES).take_while(is_word_byte).count();
        !text[start..end].is_ascii() || is_total_label(&text[start..end])
    })
}

/// Returns whether `cell` is a few words that start or end with a word for a total.
pub fn is_total_label(cell: &[u8]) -> bool {
    if !(3..=MAX_LABEL_BYTES).contains(&cell.len()) || !STEMS.is_match(cell) {
        return false;
    }
    let text = String::from_utf8_lossy(cell).to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let is_label_word = |word: &&str| {
        LABEL_WORDS.contains(word)
            || UNSPACED_LABELS.iter().any(|label| word.starts_with(label) || word.ends_with(label))
    };
    cell == PANDAS_LABEL.as_bytes()
        || words.len() <= MAX_LABEL_WORDS && words.first().into_iter().chain(words.last()).any(is_label_word)
}
