//! Formats a local time.

use super::{Item, LocalTime, TimeFormat};
use crate::expr::calendar::SECOND;

impl TimeFormat {
    /// Appends `local_micros` to `out`. `utc_offset` is in seconds, and is `None` for a value without a time zone.
    pub fn write(&self, local_micros: i64, utc_offset: Option<i32>, out: &mut Vec<u8>) {
        let (time, offset_seconds) = (LocalTime::new(local_micros), i64::from(utc_offset.unwrap_or(0)));
        for &item in &self.0 {
            match item {
                Item::Literal(byte) => out.push(byte),
                Item::Number { field, width, padding } => write_number(time.get_field(field), width, padding, out),
                Item::Name { field, names, max_len } => {
                    let name = names[(time.get_field(field) - field.get_first_named_value()) as usize];
                    out.extend(name.bytes().take(max_len));
                }
                Item::Fraction { digit_count } => {
                    let fraction = time.time_micros % SECOND * 1000 / 10i64.pow(9 - digit_count);
                    write_number(fraction, digit_count as usize, Some(b'0'), out);
                }
                Item::Offset { always_has_minutes } => {
                    write_offset(offset_seconds, 1 + usize::from(always_has_minutes), out)
                }
                Item::ZoneName => match utc_offset {
                    None => {}
                    Some(0) => out.extend_from_slice(b"UTC"),
                    Some(_) => write_offset(offset_seconds, 2, out),
                },
                Item::EpochSeconds => write_number(local_micros.div_euclid(SECOND) - offset_seconds, 0, None, out),
            }
        }
    }
}

fn write_number(number: i64, width: usize, padding: Option<u8>, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    if let Some(padding) = padding.filter(|_| number >= 0) {
        out.extend(std::iter::repeat_n(padding, width.saturating_sub(digits.len())));
    }
    out.extend_from_slice(digits);
}

/// Writes `±HH:MM:SS`, omitting trailing zero components after the first `min_component_count`.
fn write_offset(offset_seconds: i64, min_component_count: usize, out: &mut Vec<u8>) {
    let magnitude = offset_seconds.abs();
    let components = [magnitude / 3600, magnitude / 60 % 60, magnitude % 60];
    let component_count = components.iter().rposition(|&component| component != 0).map_or(0, |index| index + 1);
    let separators = [if offset_seconds < 0 { b'-' } else { b'+' }, b':', b':'];
    for (separator, component) in separators.into_iter().zip(components).take(component_count.max(min_component_count))
    {
        out.push(separator);
        write_number(component, 2, Some(b'0'), out);
    }
}
