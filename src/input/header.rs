//! Derives table and column names.

use std::collections::HashMap;
use std::path::Path;

const FORMAT_EXTENSIONS: [&str; 24] = [
    "csv", "tsv", "tab", "psv", "txt", "dat", "tbl", "parquet", "pq", "json", "jsonl", "ndjson", "xlsx", "xlsm",
    "xlsb", "xls", "ods", "arrow", "arrows", "feather", "ipc", "db", "sqlite", "sqlite3",
];
const COMPRESSION_EXTENSIONS: [&str; 5] = ["gz", "gzip", "zst", "zstd", "zip"];

/// Returns the file stem without compression and format extensions, and the format extension (`""` if none).
pub(super) fn split_extensions(path: &str) -> (&str, &'static str) {
    fn split_extension<'a>(name: &'a str, extensions: &[&'static str]) -> (&'a str, &'static str) {
        let match_extension = |(stem, extension): (&'a str, &str)| {
            Some((stem, *extensions.iter().find(|candidate| candidate.eq_ignore_ascii_case(extension))?))
        };
        name.rsplit_once('.').and_then(match_extension).unwrap_or((name, ""))
    }
    let name = Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path);
    split_extension(split_extension(name, &COMPRESSION_EXTENSIONS).0, &FORMAT_EXTENSIONS)
}

/// Derives a table name that needs no quoting from `path`: `my-file 1.csv.gz` becomes `my_file_1`.
pub fn derive_table_name(path: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    if path == "-" {
        return "stdin".into();
    }
    // macOS stores file names decomposed (NFD), whereas typed identifiers are composed (NFC).
    let stem: String = split_extensions(path).0.nfc().collect();
    let is_identifier_char =
        |c: char| c.is_alphanumeric() || c == '_' || unicode_normalization::char::is_combining_mark(c);
    let name = stem.split(|c| !is_identifier_char(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.chars().next().is_none_or(char::is_numeric) { format!("t{name}") } else { name }
}

/// Trims `raw_names`, fills in empty ones and makes them unique ignoring case: `a`, `a_2`, `column3`.
pub(super) fn normalize_column_names(raw_names: &[String]) -> Vec<String> {
    let trimmed_names =
        || raw_names.iter().map(|name| name.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    // Maps each name in the header to whether it is still unassigned. Generated names never collide with these.
    let mut is_available: HashMap<String, bool> = trimmed_names().map(|name| (name.to_lowercase(), true)).collect();
    let mut last_suffix: HashMap<String, usize> = HashMap::new();
    let name = |(index, name): (usize, &str)| {
        let base = if name.is_empty() { format!("column{}", index + 1) } else { name.to_string() };
        let key = base.to_lowercase();
        match is_available.get_mut(&key) {
            None => return base,
            Some(is_available @ true) if !name.is_empty() => {
                *is_available = false;
                return base;
            }
            Some(_) => {}
        }
        let suffix = last_suffix.entry(key.clone()).or_insert(1);
        *suffix += 1;
        while is_available.contains_key(&format!("{key}_{suffix}")) {
            *suffix += 1;
        }
        format!("{base}_{suffix}")
    };
    trimmed_names().enumerate().map(name).collect()
}
