//! ANSI colors, disabled by `NO_COLOR`, by `TERM=dumb` and for streams that are not terminals.

use std::io::IsTerminal;

/// A color or text attribute. The discriminant is its ANSI SGR code.
#[derive(Debug, Clone, Copy)]
pub enum Color {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Magenta = 35,
    Cyan = 36,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Colorizer {
    pub is_enabled: bool,
}

impl Colorizer {
    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let has_no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb_terminal = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { is_enabled: stream.is_terminal() && !has_no_color && !is_dumb_terminal }
    }

    pub fn colorize(self, color: Color, text: &str) -> String {
        if self.is_enabled { format!("\x1b[{}m{text}\x1b[0m", color as u8) } else { text.into() }
    }
}
