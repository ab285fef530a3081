//! Compares the CSV reader with a plain, sequential use of csv-core, with block boundaries at every byte and under every instruction set.

use proptest::prelude::*;

use super::block::Block;
use super::dialect::{Delimiter, Dialect, RowFormat};
use super::reference::{ISAS, read_speculatively, read_with_csv_core};
use super::{BLOCK_BYTES, index};
use crate::input::Options;
use crate::input::byte_source::ByteSource;
use crate::runtime::cpu::Isa;

fn generate_file(header: &str, row: impl Strategy<Value = Vec<String>>) -> impl Strategy<Value = String> {
    let (header, line) = (header.to_string(), (row, "\n|\n|\r\n|\r").prop_map(|(fields, end)| fields.join(",") + &end));
    (prop::collection::vec(line, 0..30), any::<bool>()).prop_map(move |(lines, omit_final_newline)| {
        let text = format!("{header}\n{}", lines.concat());
        if omit_final_newline { text.trim_end_matches(['\r', '\n']).into() } else { text }
    })
}

const WELL_QUOTED_FIELD: &str = "[ab1é ]{0,9}|\"(a|é|,|\n|\r|\r\n|\"\"|7,x\n){0,8}\"";
const ANY_FIELD: &str = "| | ?a[a\"]{0,3}|\"(a|,|\n|\"\"){0,4}\"";

fn assert_matches_reference(text: &str, column_count: usize, block_bytes: usize) {
    let expected = read_with_csv_core(text.as_bytes(), column_count);
    for isa in ISAS {
        for block_bytes in [block_bytes, BLOCK_BYTES] {
            assert_eq!(
                read_speculatively(text.as_bytes(), block_bytes, isa).unwrap(),
                expected,
                "{isa:?}, {block_bytes}"
            );
        }
    }
}

/// Generates a comment, or a non-blank row of three fields.
fn generate_line() -> impl Strategy<Value = String> {
    let row = ("x|\"[a,\n]\"", WELL_QUOTED_FIELD, WELL_QUOTED_FIELD).prop_map(|(a, b, c)| [a, b, c].join(","));
    (prop_oneof![4 => row, 1 => "#[a,\"é]{0,9}"], "\n|\r\n|\r").prop_map(|(line, end)| line + &end)
}

/// Splits `text` as one block of three columns, on the vectorized path with `isa`, or else with the scalar parser.
/// Returns the value and quoting of each field by column, the start of each row, and the line count.
fn split_block(text: &str, isa: Option<Isa>) -> impl PartialEq + std::fmt::Debug + use<> {
    let options = Options { comment: Some("#".into()), ..Options::default() };
    let format = RowFormat::new(Dialect::new(Delimiter::Byte(b','), &options), 3);
    let (mut block, len) = (Block::default(), text.len() as u64);
    block.window.reset(0);
    block.window.extend(&ByteSource::from_slice(text.as_bytes()), len, len).unwrap();
    let extent = block.window.to_index(0)..block.window.text().len();
    match isa {
        Some(isa) => assert!(block.try_index_uniform_rows(isa, extent, &format), "the block is uniform"),
        None => assert!(block.split_rows(extent, &format).is_ok()),
    }
    let row_starts: Vec<usize> = (0..block.statistics.row_count).map(|row| block.get_row_start(row)).collect();
    let columns = [0, 1, 2].map(|column| {
        let fields = block.extract_column(column, &format);
        (0..fields.len()).map(|row| (fields.get(row).to_vec(), fields.is_quoted(row))).collect::<Vec<_>>()
    });
    (columns, row_starts, block.statistics.line_count)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 48,
        ..ProptestConfig::default()
    })]

    #[test]
    fn uniform_rows_match_reference(text in generate_file("a,b,c", prop::collection::vec(WELL_QUOTED_FIELD, 3)), block_bytes in 8..200usize) {
        assert_matches_reference(&text, 3, block_bytes);
    }

    #[test]
    fn single_column_matches_reference(text in generate_file("a", prop::collection::vec(WELL_QUOTED_FIELD, 1)), block_bytes in 4..80usize) {
        assert_matches_reference(&text, 1, block_bytes);
    }

    #[test]
    fn ragged_rows_and_stray_quotes_match_reference(
        text in generate_file("a,b,c", prop::collection::vec(ANY_FIELD, 0..4)),
        block_bytes in 1..40usize,
    ) {
        assert_matches_reference(&text, 3, block_bytes);
    }

    #[test]
    fn malformed_text_result_is_independent_of_block_size(text in "[aaa,\"\n\r]{0,60}", block_bytes in 1..20usize) {
        let text = format!("a,b,c\n{text}");
        let read_result = |block_bytes| {
            read_speculatively(text.as_bytes(), block_bytes, Isa::Avx512).map_err(|error| error.to_string())
        };
        prop_assert_eq!(read_result(block_bytes), read_result(BLOCK_BYTES));
    }

    #[test]
    fn vectorized_path_accepts_uniform_rows_and_matches_scalar_parser(lines in prop::collection::vec(generate_line(), 1..40)) {
        let text = lines.concat();
        let expected = split_block(&text, None);
        for isa in ISAS {
            prop_assert_eq!(&split_block(&text, Some(isa)), &expected, "{:?}", isa);
        }
    }

    #[test]
    fn simd_scan_accepts_well_quoted_text_on_every_isa(text in generate_file("a,b", prop::collection::vec(WELL_QUOTED_FIELD, 0..70))) {
        let run_scan = |isa| {
            let (text, mut offsets) = (format!("{text}\n"), vec![0; index::compute_offsets_capacity(text.len() + 1)]);
            let summary = index::scan_separators(isa, text.as_bytes(), b',', 0, &mut offsets).expect("the text has no stray quotes");
            offsets.truncate(summary.separator_count);
            (summary, offsets)
        };
        prop_assert!(ISAS.iter().all(|&isa| run_scan(isa) == run_scan(Isa::Portable)));
    }
}

#[test]
fn block_boundary_at_any_byte_matches_reference() {
    let text = "a,b\r\n1,\"7,x\n8,\"\"y\"\"\r\n9,z\"\r\n\r\n2,5\" é\r3\n\"\",\"\n\"\n,\n4,\",\"";
    (1..text.len()).for_each(|block_bytes| assert_matches_reference(text, 2, block_bytes));
}

#[test]
fn strip_boundary_at_any_byte_matches_reference() {
    for row in ["\"7,\r\n\"\"y\"\"\",\"\"\r\n", "1,2\r\n", "é,\"z\"\n"] {
        for padding_len in 4090 - row.len()..4096 {
            let text = format!("a,b\n{},0\n{row}{},9\n", "x".repeat(padding_len), "y".repeat(4200));
            assert_matches_reference(&text, 2, BLOCK_BYTES);
        }
    }
}
