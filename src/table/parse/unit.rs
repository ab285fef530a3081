//! The currencies, units and flags that accompany a number.

/// The currencies that are dropped from an amount. A code must be separated from its number by a space, because
/// `CAD101` is an identifier. A number with any other code is a [quantity](strip_unit).
#[rustfmt::skip]
const CURRENCIES: &[&str] = &[
    "$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪", "₫", "₴", "₱", "₦", "฿", "円", "元", "원",
    "R$", "US$", "A$", "C$", "HK$", "NT$", "zł", "Kč", "kr", "Rp", "Rs",
    "USD", "EUR", "GBP", "JPY", "CHF", "CNY", "RMB", "INR", "AUD", "CAD", "NZD", "SEK", "NOK", "DKK", "ISK",
    "PLN", "CZK", "HUF", "RON", "BGN", "UAH", "RUB", "TRY", "ILS", "AED", "SAR", "EGP", "NGN", "KES", "ZAR",
    "BRL", "MXN", "ARS", "CLP", "COP", "HKD", "SGD", "TWD", "KRW", "THB", "IDR", "MYR", "VND", "PKR",
];

/// The units that may follow an integer without a space. Any other such suffix is part of a code, as in `12A`.
#[rustfmt::skip]
const ATTACHED_UNITS: &[&str] = &[
    "k", "K", "M", "x", "mm", "cm", "m", "km", "in", "ft", "mi", "m2", "m3", "mg", "g", "kg", "t", "oz", "lb", "lbs",
    "ml", "mL", "l", "L", "ns", "us", "ms", "s", "min", "h", "d", "kB", "KB", "MB", "GB", "TB", "kb", "mb", "gb", "KiB",
    "MiB", "GiB", "TiB", "W", "kW", "kWh", "V", "Hz", "MHz", "GHz", "px", "pcs",
];

/// An index into the table of currency symbols and codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Currency(u8);

impl Currency {
    /// Removes a currency from either end of `text`, and returns it with the remaining text.
    pub(super) fn strip(text: &str) -> Option<(Self, &str)> {
        let is_symbol_char = |c: char| !c.is_ascii() && !c.is_numeric() || c.is_ascii_alphabetic() || c == '$';
        let find = |symbol: &str, is_spaced: bool| {
            let is_code = symbol.len() == 3 && symbol.bytes().all(|byte| byte.is_ascii_uppercase());
            let is_candidate = !symbol.is_empty() && (is_spaced || !is_code);
            let index = is_candidate.then(|| CURRENCIES.iter().position(|&currency| currency == symbol))??;
            Some(Self(index as u8))
        };
        let after = text.trim_start_matches(is_symbol_char);
        if let Some(currency) = find(&text[..text.len() - after.len()], after.starts_with(' ')) {
            return Some((currency, after.strip_prefix(". ").unwrap_or(after)));
        }
        let before = text.trim_end_matches(is_symbol_char);
        Some((find(&text[before.len()..], before.ends_with(' '))?, before))
    }
}

/// Returns `text` without its unit, flag or bound, as in `12%`, `5 kg`, `10.5 p` and `<0.5`, or `None` if it has none.
/// The caller checks that the result is a number.
pub fn strip_unit(text: &str) -> Option<&str> {
    let text = text.trim();
    let unbounded = text.trim_start_matches(['<', '>', '=', '≤', '≥', '~', '≈', '%']).trim_start();
    let number = strip_suffix(unbounded).or_else(|| strip_currency_code(unbounded)).unwrap_or(unbounded);
    (number.len() < text.len()).then_some(number)
}

fn strip_suffix(text: &str) -> Option<&str> {
    let first_digit = text.find(char::is_numeric)?;
    let starts_unit = |c: char| c.is_alphabetic() || "%％‰°℃℉*+/\"".contains(c);
    let (prefix, unit) = text.split_at(first_digit + text[first_digit..].find(starts_unit)?);
    let number = prefix.trim_end();
    let could_be_code =
        prefix.bytes().all(|byte| byte.is_ascii_digit()) && unit.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_unit = ATTACHED_UNITS.contains(&unit) || !could_be_code && is_short_unit(unit);
    (is_unit && !number.ends_with(['.', ',', '-'])).then_some(number)
}

/// Returns whether `word` looks like `kg`, `DR`, `mg/dL`, `/mo` or `months`, rather than like a name such as `Elm`.
fn is_short_unit(word: &str) -> bool {
    const CAPITALIZED_UNITS: [&str; 6] = ["Year", "Month", "Week", "Day", "Hour", "Minute"];
    if let Some(denominator) = word.strip_prefix('/') {
        return (2..=8).contains(&denominator.len()) && denominator.bytes().all(|byte| byte.is_ascii_lowercase());
    }
    let max_char_count = match word.chars().filter(|c| c.is_uppercase()).count() {
        _ if !word.starts_with(char::is_uppercase) || CAPITALIZED_UNITS.contains(&word.trim_end_matches('s')) => 8,
        _ if word.ends_with('.') => 4,
        1 => 2,
        _ => 3,
    };
    word.chars().count() <= max_char_count && !word.contains(|c: char| c.is_whitespace() || c.is_ascii_digit())
}

/// Removes any three-letter code before an amount with two decimals. `ISO 9001` is not such an amount.
fn strip_currency_code(text: &str) -> Option<&str> {
    let (code, amount) = text.split_once(' ')?;
    let is_code = code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_uppercase());
    (is_code && matches!(amount.as_bytes(), [.., b'.' | b',', _, _])).then_some(amount)
}
