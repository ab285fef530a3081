//! Tests ZIP archives, SQLite databases and compressed files.

use std::io::Write;

use rusqlite::Connection;

use crate::common::{TestDirectory, query_csv};
use crate::{assert_error_contains, build_zip, query_file, query_path};

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn create_feed_directory() -> TestDirectory {
    let directory = TestDirectory::with_files(&[]);
    let members: [(&str, &[u8]); 7] = [
        ("trips.txt", b"trip,route\na,1\nb,2\n"),
        ("data/routes.csv.gz", &compress_gzip(b"route,name\n1,North\n")),
        ("2025/sales.csv", b"n\n1\n"),
        ("2026/sales.csv", b"n\n2\n"),
        ("empty.txt", b""),
        ("manual.pdf", b"%PDF"),
        ("__MACOSX/._trips.txt", b"\0"),
    ];
    directory.write("feed.zip", build_zip(&members));
    directory
}

#[test]
fn zip_members_are_tables_in_every_position() {
    let directory = create_feed_directory();
    let tables = directory.run_joinsh(&["feed.zip", "-c", ".tables"], "");
    assert_eq!(tables.stdout, "routes\nt2025_sales_csv\nt2026_sales_csv\ntrips\n");
    assert!(tables.stderr.starts_with("note: skipped the table empty"), "{tables:?}");
    let cases: [&[&str]; 4] = [
        &["feed.zip", "-c", "SELECT name FROM trips JOIN routes USING (route)"],
        &["old=feed.zip", "--type", "name=TEXT", "-c", "SELECT name FROM old_trips JOIN old_routes USING (route)"],
        &["-c", ".load feed.zip", "-c", "SELECT name FROM trips JOIN routes USING (route)"],
        &["-c", "SELECT name FROM 'feed.zip/trips.txt' JOIN '*.zip/data/routes.csv.gz' ON trips.route = routes.route"],
    ];
    for arguments in cases {
        let output = directory.run_joinsh(arguments, "");
        assert_eq!(output.stdout, "name\nNorth\n", "{output:?}");
    }
}

#[test]
fn path_selects_zip_members() {
    let directory = create_feed_directory();
    let query = |path| query_path(directory.join(path).to_str().unwrap(), &[], "SELECT sum(n) AS n FROM t");
    query("feed.zip/*/sales.csv").unwrap().assert_eq("n\n3\n", &[]);
    assert_error_contains(query("feed.zip"), "contains 5 tables; select one");
    assert_error_contains(query("feed.zip/trip.txt"), "feed.zip/trips.txt'");
    let piped = directory.run_joinsh(&["-", "-c", "FROM stdin"], build_zip(&[("export", b"n\n1\n")]));
    assert_eq!(piped.stdout, "n\n1\n");
}

#[test]
fn zip_checksum_is_verified() {
    let content = b"n\n1\n";
    let mut bytes = build_zip(&[("t.csv", content)]);
    let mut checksum = flate2::Crc::new();
    checksum.update(content);
    let offset = memchr::memmem::rfind(&bytes, &checksum.sum().to_le_bytes()).unwrap();
    bytes[offset] ^= 1;
    assert_error_contains(query_file("t.zip", &bytes, &[], "FROM t"), "checksum");
}

#[test]
fn gzip_may_be_padded_with_zeros_but_not_with_other_bytes() {
    let archive = [compress_gzip(b"n\n1\n"), vec![0; 100], compress_gzip(b"2\n"), vec![0; 100_000]].concat();
    query_file("t.csv.gz", &archive, &[], "FROM t").unwrap().assert_eq("n\n1\n2\n", &[]);
    assert_error_contains(query_file("t.csv.gz", &[&archive[..], b"3\n"].concat(), &[], "FROM t"), "corrupt");
}

#[test]
fn zstd_may_have_a_long_window() {
    // A frame with a 1 GiB window and one raw block of four bytes.
    let archive = b"\x28\xb5\x2f\xfd\x00\xa0\x21\x00\x00n\n1\n";
    query_file("t.csv.zst", archive, &[], "FROM t").unwrap().assert_eq("n\n1\n", &[]);
}

fn create_shop_database(journal_mode: &str) -> (TestDirectory, Connection) {
    let directory = TestDirectory::with_files(&[]);
    let connection = Connection::open(directory.join("shop #1.db")).unwrap();
    connection.pragma_update(None, "journal_mode", journal_mode).unwrap();
    let sql = r#"
        CREATE TABLE items (sku TEXT PRIMARY KEY, n INTEGER, price NUMERIC, weight REAL, day, size REAL, photo BLOB) WITHOUT ROWID;
        INSERT INTO items VALUES ('007', 5, 1.5, 0.25, '2026-01-31', 'big', x'ff'), ('12', NULL, 2, '', NULL, 1, NULL);
        CREATE VIEW "odd ""name""" AS SELECT n * 2 AS n FROM items;"#;
    connection.execute_batch(sql).unwrap();
    (directory, connection)
}

#[test]
fn sqlite_values_keep_their_types() {
    let (directory, _) = create_shop_database("DELETE");
    let query = |options, sql| query_path(directory.join("shop #1.db/ITEMS").to_str().unwrap(), options, sql);
    let output = query(&[], "SELECT sku, n, price, weight, typeof(weight) AS type, day + 1 AS day FROM t").unwrap();
    output.assert_eq("sku,n,price,weight,type,day\n007,5,1.5,0.25,DOUBLE,2026-02-01\n12,,2,,DOUBLE,\n", &[]);
    assert_error_contains(query(&[], "SELECT photo FROM t"), "row 1: column 'photo' contains binary data");
    assert_error_contains(query(&[], "SELECT size FROM t"), "--null 'big' to read that as NULL, or --type size=TEXT");
    query(&["null=big"], "SELECT sum(size) AS size FROM t").unwrap().assert_eq("size\n1.0\n", &[]);
    query(&["type=size=TEXT"], "SELECT size FROM t").unwrap().assert_eq("size\nbig\n1.0\n", &[]);
}

#[test]
fn sqlite_database_is_left_unchanged() {
    let (directory, connection) = create_shop_database("WAL");
    drop(connection);
    let read_database = || std::fs::read(directory.join("shop #1.db")).unwrap();
    let original = read_database();
    let sql = r#"SELECT sum(n) AS n FROM "odd ""name""""#;
    let output = directory.run_joinsh(&["shop #1.db", "-c", sql], "");
    assert_eq!(output.stdout, "n\n10\n", "{output:?}");
    assert!(read_database() == original);
    assert_eq!(directory.list_file_names(), ["shop #1.db"]);
    assert_error_contains(
        query_file("t.db.gz", &compress_gzip(&original), &[], "FROM t"),
        "must be an uncompressed file",
    );
}

#[test]
fn sqlite_change_in_the_write_ahead_log_is_seen() {
    let (directory, connection) = create_shop_database("WAL");
    let mut session = joinsh::Session::new().unwrap();
    let sql = format!("SELECT count(*) AS n FROM '{}'", directory.join("shop #1.db/items").display());
    assert_eq!(query_csv(&mut session, &sql), "n\n2\n");
    connection.execute_batch("INSERT INTO items (sku) VALUES ('new')").unwrap();
    assert_eq!(query_csv(&mut session, &sql), "n\n3\n");
}
