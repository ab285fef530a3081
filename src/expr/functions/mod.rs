//! The function registry, from which binding, help, completion and `docs/functions.md` are derived. Each submodule
//! declares one group of functions, followed by their kernels.

mod aggregates;
mod cleaning;
mod conditional;
mod date_format;
mod date_parts;
mod dates;
mod formatting;
mod like;
mod mixed_text;
mod number_notation;
mod numbers;
mod pattern_cache;
mod ranges;
mod regex_syntax;
mod regexes;
pub(crate) mod signature;
#[cfg(test)]
mod tests;
mod text_building;
mod text_parts;

use std::sync::LazyLock;

pub(crate) use cleaning::{repair_encoding, strip_accents, to_lowercase};
pub(crate) use date_parts::is_boundary_count_unit;
use hashbrown::HashMap;
pub(crate) use ranges::{MAX_FRACTION_SCALE, find_integer_range};
use signature::{FunctionKind, ScalarFunction};

/// A registry entry: the documentation and implementation of one SQL function.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The call syntax. Arguments in square brackets are optional.
    pub usage: &'static str,
    pub summary: &'static str,
    /// An example query without the leading SELECT. It may read only the example tables `R` and `S`.
    pub example: &'static str,
    /// The formatted rows of `example`, separated by `, `.
    pub result: &'static str,
    pub(crate) form: FunctionKind,
}

/// A section of the function reference.
pub struct FunctionGroup {
    pub title: &'static str,
    pub functions: &'static [Function],
}

pub const GROUPS: &[FunctionGroup] = &[
    FunctionGroup { title: "Cleaning text", functions: cleaning::FUNCTIONS },
    FunctionGroup { title: "Parts of text", functions: text_parts::FUNCTIONS },
    FunctionGroup { title: "Building text", functions: text_building::FUNCTIONS },
    FunctionGroup { title: "Formatting", functions: formatting::FUNCTIONS },
    FunctionGroup { title: "LIKE and similarity", functions: like::FUNCTIONS },
    FunctionGroup { title: "Regular expressions", functions: regexes::FUNCTIONS },
    FunctionGroup { title: "Numbers", functions: numbers::FUNCTIONS },
    FunctionGroup { title: "Ranges", functions: ranges::FUNCTIONS },
    FunctionGroup { title: "Dates and times", functions: dates::FUNCTIONS },
    FunctionGroup { title: "Parts of dates", functions: date_parts::FUNCTIONS },
    FunctionGroup { title: "Dates as text", functions: date_format::FUNCTIONS },
    FunctionGroup { title: "Columns with non-conforming values", functions: mixed_text::FUNCTIONS },
    FunctionGroup { title: "Conditionals and scripting", functions: conditional::FUNCTIONS },
    FunctionGroup { title: "Aggregates", functions: aggregates::AGGREGATES },
    FunctionGroup { title: "Window functions", functions: aggregates::WINDOW_FUNCTIONS },
];

pub fn iter_all() -> impl Iterator<Item = &'static Function> {
    GROUPS.iter().flat_map(|group| group.functions)
}

/// Finds a function by name or alias, case-insensitively.
pub fn find_by_name(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        iter_all().flat_map(|function| function.iter_names().map(move |name| (name, function))).collect()
    });
    BY_NAME.get(name).or_else(|| BY_NAME.get(name.to_ascii_lowercase().as_str())).copied()
}

/// Returns the signature and kernel of the scalar function `name`.
pub(crate) fn find_scalar(name: &str) -> Option<&'static ScalarFunction> {
    match &find_by_name(name)?.form {
        FunctionKind::Scalar(scalar) => Some(scalar),
        _ => None,
    }
}

impl Function {
    /// Returns the primary name, followed by the aliases.
    pub fn iter_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// Creates an entry whose name is the part of `usage` before the parenthesis.
    const fn new(usage: &'static str, summary: &'static str) -> Self {
        let mut name_length = 0;
        while usage.as_bytes()[name_length] != b'(' {
            name_length += 1;
        }
        Self {
            name: usage.split_at(name_length).0,
            aliases: &[],
            usage,
            summary,
            example: "",
            result: "",
            form: FunctionKind::Window,
        }
    }

    const fn with_aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn with_example(self, query: &'static str, result: &'static str) -> Self {
        Self { example: query, result, ..self }
    }

    const fn with_form(self, kind: FunctionKind) -> Self {
        Self { form: kind, ..self }
    }

    const fn with_scalar(self, scalar: ScalarFunction) -> Self {
        self.with_form(FunctionKind::Scalar(scalar))
    }
}
