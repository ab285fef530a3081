//! Tests that output files are written atomically, and that write failures are reported.

use std::fs::{self, Permissions};
use std::io::{ErrorKind as IoErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;

use joinsh::output::{Format, Sink, Style, to_file};
use joinsh::{ErrorKind, Result, Session};

/// Returns an uncommitted sink for `path` that has received the results of `sql`.
fn create_sink_with_results(path: &Path, sql: &str) -> Result<Box<dyn Sink>> {
    let mut sink = to_file(path, Format::Csv, Style::default())?;
    Session::new()?.execute(sql, &mut *sink)?;
    Ok(sink)
}

/// Returns an uncommitted sink for `path` that has received the integers `0..row_count`.
fn create_filled_sink(path: &Path, row_count: usize) -> Result<Box<dyn Sink>> {
    create_sink_with_results(path, &format!("FROM range({row_count}) t(n)"))
}

fn list_file_names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn file_is_unchanged_until_commit() {
    for name in ["t.csv", "t.json.gz", "t.parquet", "t.xlsx"] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(name);
        drop(create_filled_sink(&path, 20_000).unwrap());
        assert!(list_file_names(directory.path()).is_empty());
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
        let sink = create_filled_sink(&path, 20_000).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        sink.commit().unwrap();
        let replaced = fs::metadata(&path).unwrap();
        assert_eq!((replaced.len() > 10_000, replaced.permissions().mode() & 0o777), (true, 0o640));
        assert_eq!(list_file_names(directory.path()), [name]);
    }
}

#[test]
fn symlinks_are_followed_even_when_dangling() {
    let directory = tempfile::tempdir().unwrap();
    let path_of = |name| directory.path().join(name);
    symlink("second.csv", path_of("first.csv")).unwrap();
    symlink("real.csv", path_of("second.csv")).unwrap();
    for (row_count, expected) in [(1, "n\n0\n"), (2, "n\n0\n1\n")] {
        create_filled_sink(&path_of("first.csv"), row_count).unwrap().commit().unwrap();
        assert_eq!(fs::read_to_string(path_of("real.csv")).unwrap(), expected);
        assert!(path_of("first.csv").is_symlink() && path_of("second.csv").is_symlink());
    }
}

#[test]
fn fifo_is_written_in_place() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read_to_string(&path).unwrap());
        create_filled_sink(&path, 2).unwrap().commit().unwrap();
        assert_eq!(reader.join().unwrap(), "n\n0\n1\n");
    });
    assert!(fs::metadata(&path).unwrap().file_type().is_fifo());
}

#[test]
fn invalid_path_fails_on_open() {
    let directory = tempfile::tempdir().unwrap();
    symlink("loop.csv", directory.path().join("loop.csv")).unwrap();
    for name in ["absent/t.csv", ".", "loop.csv", "absent/"] {
        let error = create_filled_sink(&directory.path().join(name), 0).err().expect(name);
        assert!(error.message().starts_with("cannot write /"), "{error}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn full_disk_is_an_error_in_every_format() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["t.csv", "t.jsonl.zst", "t.parquet", "t.xlsx"] {
        symlink("/dev/full", directory.path().join(name)).unwrap();
        for row_count in [1, 20_000] {
            let error =
                create_filled_sink(&directory.path().join(name), row_count).and_then(|sink| sink.commit()).unwrap_err();
            assert_eq!(
                (error.kind(), error.message().contains(name)),
                (ErrorKind::Io(IoErrorKind::StorageFull), true),
                "{error}"
            );
        }
    }
}

#[test]
fn compressed_output_decompresses_to_uncompressed_output() {
    let directory = tempfile::tempdir().unwrap();
    for row_count in [0, 3, 40_000] {
        let [uncompressed, gzip, zstd] = ["t.json", "t.json.gz", "t.JSON.zst"].map(|name| {
            create_filled_sink(&directory.path().join(name), row_count).unwrap().commit().unwrap();
            fs::read(directory.path().join(name)).unwrap()
        });
        let mut decompressed = Vec::new();
        flate2::read::MultiGzDecoder::new(&gzip[..]).read_to_end(&mut decompressed).unwrap();
        assert!(decompressed == uncompressed && zstd::decode_all(&zstd[..]).unwrap() == uncompressed);
    }
    let empty_path = directory.path().join("empty.gz");
    create_sink_with_results(&empty_path, "").unwrap().commit().unwrap();
    assert_eq!(flate2::read::GzDecoder::new(&fs::read(empty_path).unwrap()[..]).read(&mut [0]).unwrap(), 0);
}

#[test]
fn unsupported_extension_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["t.xls", "t.csv.BZ2", "t.zip"] {
        assert_eq!(
            create_filled_sink(&directory.path().join(name), 1).err().unwrap().kind(),
            ErrorKind::Unsupported,
            "{name}"
        );
    }
    assert!(list_file_names(directory.path()).is_empty());
}

#[test]
fn exceeding_a_format_limit_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    for (name, sql, expected) in [
        ("t.xlsx", "SELECT NULL FROM range(1048576)", "1,048,576 rows"),
        ("t.xlsx", "SELECT repeat('x', 32768)", "32,767 characters"),
        ("t.parquet", "SELECT INTERVAL '-1 month'", "the interval -1 month"),
        ("t.parquet", "SELECT 1; SELECT 2", "only one result"),
    ] {
        let error = create_sink_with_results(&directory.path().join(name), sql).and_then(Sink::commit).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}
