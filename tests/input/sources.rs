//! Tests input sources: compressed files, globs and paths.

use std::io::Write;

use joinsh::ErrorKind;

use super::*;

fn generate_numbers(row_count: usize) -> String {
    format!("n\n{}", (0..row_count).map(|row| format!("{row}\n")).collect::<String>())
}

fn compress_gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn compress_zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

#[test]
fn compressed_input_is_read_fully_or_rejected_as_truncated() {
    for compress in [compress_gzip, compress_zstd] {
        assert_eq!(read_bytes([compress("k\n1\n"), compress("2\n")].concat(), "").unwrap().to_text(), "k / 1 / 2");
        let compressed = compress(&generate_numbers(5000));
        assert_eq!(read_bytes(&compressed, "").unwrap().rows[4999][0], "4999");
        for truncated_len in [8, compressed.len() / 2, compressed.len() - 1] {
            assert_fails(read_bytes(&compressed[..truncated_len], ""), "t.csv: the archive is truncated");
        }
    }
}

#[test]
fn glob_unions_columns_by_name() {
    let files = [
        ("m1.csv", "k,v\n1,a\n"),
        ("m2.csv", "V;k;extra\n\"b\nb\";2,5;z\nc;3;z\n"),
        ("m3.csv", ""),
        ("m5.csv", "\u{feff}\r\n"),
        (".m4.csv", "x"),
    ];
    let mut table = TestTable::open(TestDirectory::with_files(&files), "*.csv", "").unwrap();
    let result = table.read().unwrap();
    assert_eq!(
        (&result.to_text()[..], result.line_numbers.join(" ")),
        ("k|v|extra / 1|a|∅ / 2.5|b\nb|z / 3|c|z", "2 2 4".into())
    );
    result.assert_messages_match(&["^note.*'extra' is missing from 1 file"]);
    assert_eq!(
        table.select("_file").unwrap().rows.concat(),
        ["m1.csv", "m2.csv", "m2.csv"].map(|name| table.directory.join(name).display().to_string())
    );
}

#[test]
fn files_with_different_delimiters_do_not_share_format_inference() {
    for (first_file, second_file, expected, option) in [
        ("k;v\n1;2,5\n", "k,v\n2,1.234\n", "k|v / 1|2,5 / 2|1.234", "--decimal"),
        ("k;v\n1;1,234\n", "k,v\n2,2.5\n", "k|v / 1|1,234 / 2|2.5", "--decimal"),
        ("k;v\n1;31/01/2026\n", "k,v\n2,03/04/2026\n", "k|v / 1|31/01/2026 / 2|03/04/2026", "--dates"),
    ] {
        let directory = TestDirectory::with_files(&[("a.csv", first_file), ("b.csv", second_file)]);
        let result = TestTable::open(directory, "*.csv", "").unwrap().read().unwrap();
        assert_eq!(result.to_text(), expected);
        result.assert_messages_match(&[&format!("^warning.*{option}")]);
    }
}

#[test]
fn existing_path_is_literal_and_missing_path_is_an_error() {
    let files = [("a[1].csv", "k\n1\n"), ("a1.csv", "k\n2\n"), ("sales.csv", "k")];
    let read = |name| TestTable::open(TestDirectory::with_files(&files), name, "")?.read();
    assert_eq!(read("a[1].csv").unwrap().to_text(), "k / 1");
    assert_fails(read("b*.csv"), "no file matches");
    assert_fails(read("slaes.csv"), "cannot read .*slaes.csv.*did you mean .*sales.csv");
    assert_fails(read(""), "is a directory");
}

#[test]
fn line_over_length_limit_is_rejected() {
    let line = zstd::encode_all(std::io::Read::take(std::io::repeat(b'x'), 1 << 20), 1).unwrap().repeat(200);
    let error = read_bytes([compress_zstd(&generate_numbers(5000)), line].concat(), "").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
}
