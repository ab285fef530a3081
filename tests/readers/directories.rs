//! Tests directories as tables, partition columns, and globs that match an output file.

use arrow_array::Int64Array;

use crate::columnar::{build_batch, write_parquet};
use crate::common::TestDirectory;
use crate::{assert_error_contains, query_path};

fn create_tree(files: &[(&str, &[u8])]) -> TestDirectory {
    let directory = TestDirectory::with_files(&[]);
    for (path, content) in files {
        std::fs::create_dir_all(directory.join(path).parent().unwrap()).unwrap();
        directory.write(path, content);
    }
    directory
}

#[test]
fn partition_directories_become_columns() {
    let parquet = write_parquet(&build_batch("v", Int64Array::from(vec![7])), None);
    for (extension, content) in [("parquet", &parquet[..]), ("csv", b"v\n7\n")] {
        let paths =
            ["year=2025/city=S%C3%A3o%20Paulo/v=0", "year=999/city=007", "year=__HIVE_DEFAULT_PARTITION__/city=A"]
                .map(|partition| format!("sales/{partition}/part.{extension}"));
        let mut files: Vec<(&str, &[u8])> = paths.iter().map(|path| (path.as_str(), content)).collect();
        files.extend([("sales/_SUCCESS", &b"ok"[..]), ("sales/.part.crc", b"0"), ("sales/README.md", b"# Sales")]);
        let directory = create_tree(&files);
        for path in ["sales".into(), format!("sales/**/*.{extension}")] {
            let query = |sql| query_path(directory.join(&path).to_str().unwrap(), &[], sql).unwrap();
            query("FROM t ORDER BY year").assert_eq("v,year,city\n7,999,007\n7,2025,São Paulo\n7,,A\n", &[]);
            query("SELECT sum(v) AS v FROM t WHERE year > 1000").assert_eq("v\n7\n", &[]);
        }
    }
}

#[test]
fn directory_that_is_not_one_table_is_an_error() {
    let parquet = write_parquet(&build_batch("v", Int64Array::from(vec![7])), None);
    let directory = create_tree(&[
        ("text/a.csv", b"v\n1\n"),
        ("mixed/a.csv", b"v\n1\n"),
        ("mixed/b.parquet", &parquet),
        ("delta/a.parquet", &parquet),
        ("delta/_delta_log/0.json", b"{}"),
    ]);
    for (name, expected) in [("text", "text/*.csv'"), ("mixed", "mixed/*.parquet'"), ("delta", "deleted rows")] {
        assert_error_contains(query_path(directory.join(name).to_str().unwrap(), &[], "FROM t"), expected);
    }
}

#[test]
fn glob_skips_the_file_that_is_written() {
    let cases: [&[&str]; 4] = [
        &["-c", "FROM 's*.csv'", "-o", "sall.csv"],
        &["t=s*.csv", "-c", ".once sall.csv", "-c", "FROM t"],
        &["t=s*.csv", "-c", "COPY t TO './sall.csv'"],
        &["-c", "CREATE VIEW v AS FROM 's*.csv'; COPY (FROM v) TO 'sall.csv'"],
    ];
    for arguments in cases {
        let directory = TestDirectory::with_files(&[("s1.csv", "k\n1\n"), ("sall.csv", "k\n1\n")]);
        let output = directory.run_joinsh(arguments, "");
        assert_eq!(directory.read("sall.csv"), "k\n1\n");
        assert!(output.exit_code == 0 && output.stderr.contains("sall.csv is not read"), "{output:?}");
    }
}
