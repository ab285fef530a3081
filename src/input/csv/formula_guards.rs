//! Removes the [formula guards](formula_guard) that joinsh writes into CSV for Excel.
//!
//! An apostrophe is a guard only in a file that has a byte-order mark and LF line terminators, and only at the start of a
//! quoted field. Excel itself writes CRLF and does not quote such a field, so the apostrophes in its files are data.

use crate::input::raw_fields::RawFields;
use crate::table::formula_guard::{self, PREFIX};

#[derive(Debug, Clone, Copy)]
pub(super) struct FormulaGuards {
    may_be_present: bool,
}

fn is_guarded(text: &[u8]) -> bool {
    text.first() == Some(&PREFIX) && formula_guard::is_required(text)
}

impl FormulaGuards {
    /// `head` is the start of the decoded file.
    pub fn detect(head: &[u8]) -> Self {
        let has_lf_terminator = head.iter().find(|byte| matches!(byte, b'\r' | b'\n')) == Some(&b'\n');
        Self { may_be_present: head.starts_with("\u{feff}".as_bytes()) && has_lf_terminator }
    }

    pub fn remove_from_names(self, column_names: &mut [String]) {
        for name in column_names.iter_mut().filter(|name| self.may_be_present && is_guarded(name.as_bytes())) {
            name.remove(0);
        }
    }

    /// Calls `visit` with `fields`, without their guards.
    pub fn visit_unguarded<T>(self, fields: RawFields, visit: impl FnOnce(RawFields) -> T) -> T {
        let has_guard =
            |row: usize| fields.bytes[fields.starts[row] as usize - 1] == b'"' && is_guarded(fields.get(row));
        if !self.may_be_present || !(0..fields.len()).any(has_guard) {
            return visit(fields);
        }
        let starts: Vec<u32> = (0..fields.len()).map(|row| fields.starts[row] + u32::from(has_guard(row))).collect();
        visit(RawFields { starts: &starts, ..fields })
    }
}
