//! The number formats that change what a cell's number means, other than dates and times.

use crate::table::{Type, Value, format};

/// Translations of `General` that contain date or time codes, in lower case.
const LOCALIZED_GENERAL_NAMES: [&str; 10] =
    ["g/標準", "g/通用格式", "g/표준", "standard", "standaard", "estándar", "geral", "général", "allmänt", "yleinen"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum NumberFormat {
    /// Any format that affects only the display, or that `calamine` interprets.
    #[default]
    Other,
    /// A translation of `General` that `calamine` mistakes for a date format.
    LocalizedGeneral,
    /// The digit mask of an identifier, such as `00000` or `000-0000`.
    ZeroPadded(String),
}

impl NumberFormat {
    /// Classifies the format code `code` by its first section, which applies to positive numbers.
    pub fn parse(code: &str) -> Self {
        let section = code.split(';').next().unwrap_or_default();
        let unquoted = section.split('"').step_by(2).collect::<String>().to_lowercase();
        if LOCALIZED_GENERAL_NAMES.iter().any(|name| unquoted.contains(name)) {
            return Self::LocalizedGeneral;
        }
        // A color or a locale in brackets may precede the mask, and `_ ` or `_)` may pad it.
        let mask = section.rsplit(']').next().unwrap_or_default().trim_end_matches(['_', ' ', ')']);
        let mask = mask.replace(['\\', '"'], "");
        let is_mask = mask.starts_with("00") && mask.ends_with('0') && mask.bytes().all(|byte| b"0-".contains(&byte));
        if is_mask && !section.contains(['<', '>', '=']) { Self::ZeroPadded(mask) } else { Self::Other }
    }

    /// Formats `number` without rounding. A mask applies only to a non-negative integer.
    pub fn format_number(&self, number: f64) -> String {
        if number.fract() != 0.0 || number.abs() >= 1e18 {
            return format::format_value(&Value::Float(number), Type::Double);
        }
        let digits = (number as i64).to_string();
        let (Self::ZeroPadded(mask), 0.0..) = (self, number) else { return digits };
        let mut remaining_digits = digits.chars().rev();
        let fill_placeholder = |c| if c == '0' { remaining_digits.next().unwrap_or('0') } else { c };
        let mut reversed: Vec<char> = mask.chars().rev().map(fill_placeholder).collect();
        reversed.extend(remaining_digits);
        reversed.into_iter().rev().collect()
    }
}
