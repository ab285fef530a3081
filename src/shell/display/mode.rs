//! The output modes that `.mode` and `--mode` select.

use crate::output::Format;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Table,
    /// One line per field.
    Line,
    Text(Format),
}

impl Mode {
    pub const NAMES: [&str; 7] = ["table", "line", "csv", "tsv", "json", "jsonl", "markdown"];

    /// Parses one of [`Self::NAMES`], or its sqlite3 or DuckDB alias.
    pub fn from_name(name: &str) -> Result<Self> {
        match &*name.to_ascii_lowercase() {
            "table" | "box" | "duckbox" | "column" => Ok(Self::Table),
            "line" => Ok(Self::Line),
            "tabs" => Ok(Self::Text(Format::Tsv)),
            "jsonlines" => Ok(Self::Text(Format::JsonLines)),
            other => Format::from_name(other).filter(|format| format.is_text()).map(Self::Text).ok_or_else(|| {
                Error::new(ErrorKind::Name, format!("there is no mode {}", quote_value(name)))
                    .with_help(format!("the modes are {}", Self::NAMES.join(", ")))
            }),
        }
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.into_iter().find(|name| Self::from_name(name).is_ok_and(|mode| mode == self)).unwrap_or_default()
    }
}
