//! Wraps, aligns and truncates text by display width.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Returns the terminal width in characters, or `None` if there is no terminal or its size is unknown.
pub fn get_screen_width() -> Option<usize> {
    terminal_size::terminal_size().map(|(width, _)| width.0.into())
}

/// Joins `items` with spaces into indented lines that fit the screen.
pub fn wrap_items<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let width = get_screen_width().unwrap_or(80).min(100);
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut().filter(|line| line.width() + 1 + item.width() < width) {
            Some(line) => *line += &format!(" {item}"),
            None => lines.push(format!("  {item}")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Formats one line per pair, with the second elements aligned.
pub fn format_two_columns(pairs: impl IntoIterator<Item = (String, String)>) -> String {
    let pairs: Vec<_> = pairs.into_iter().collect();
    let max_left_width = pairs.iter().map(|(left, _)| left.width()).max().unwrap_or(0);
    pairs
        .iter()
        .map(|(left, right)| format!("{left}{}  {right}\n", " ".repeat(max_left_width - left.width())))
        .collect()
}

/// Returns `text` if it fits in `width`, and otherwise its longest prefix that fits with a trailing `…`.
pub fn truncate_to_width(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used_width = 0;
    let prefix = text.graphemes(true).take_while(|grapheme| {
        used_width += grapheme.width();
        used_width < width
    });
    prefix.chain(["…"]).collect()
}
