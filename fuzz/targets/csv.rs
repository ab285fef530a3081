//! Compares the CSV reader with csv-core. The first byte selects the column count and the block size; the rest are rows.

#![no_main]

use joinsh::fuzzing::{ISAS, read_speculatively, read_with_csv_core};

/// Returns the field count of the widest row, or `None` if the two readers are not meant to agree on `text`. They differ on
/// a closing quote that does not end its field, and on which rows are blank.
fn find_max_field_count(text: &[u8]) -> Option<usize> {
    #[derive(PartialEq)]
    enum State {
        FieldStart,
        Unquoted,
        Quoted,
        AfterQuote,
    }
    let (mut state, mut field_count, mut max_field_count) = (State::FieldStart, 1, 1);
    for byte in str::from_utf8(text).ok()?.bytes() {
        state = match (state, byte) {
            (_, 0 | b'\t' | 0x1a) => return None,
            (State::FieldStart | State::AfterQuote, b'"') => State::Quoted,
            (State::Quoted, b'"') => State::AfterQuote,
            (State::Quoted, _) => State::Quoted,
            (_, b',' | b'\r' | b'\n') => {
                field_count = if byte == b',' { field_count + 1 } else { 1 };
                max_field_count = field_count.max(max_field_count);
                State::FieldStart
            }
            (State::AfterQuote, _) => return None,
            _ => State::Unquoted,
        };
    }
    (state != State::Quoted).then_some(max_field_count)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [shape, rows @ ..] = input else { return };
    let (column_count, block_bytes) = (usize::from(shape % 4) + 1, usize::from(shape / 4) * 3 + 2);
    let text = [["a", "b", "c", "d"][..column_count].join(",").as_bytes(), b"\n", rows].concat();
    let read = |block_bytes, isa| read_speculatively(&text, block_bytes, isa).ok();
    let [portable_isa, simd_isas @ ..] = ISAS;
    let expected = read(text.len(), portable_isa);
    if find_max_field_count(rows).is_some_and(|field_count| field_count <= column_count) {
        assert_eq!(expected, Some(read_with_csv_core(&text, column_count)));
    }
    for isa in simd_isas {
        assert_eq!(read(text.len(), isa), expected, "with {isa:?}");
        assert_eq!(read(block_bytes, isa), expected, "with {isa:?}, in blocks of {block_bytes} bytes");
    }
});
