//! Tests joins on keys that are built to collide in the hash function.

use crate::Session;
use crate::table::{Column, hash};
use crate::test_support::query_csv;

/// Returns the input that [`hash::mix_bits`] maps to `value`.
fn invert_mix(mut value: u64) -> u64 {
    let inverse = |odd: u64| (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
    value = (value ^ value >> 32).wrapping_mul(inverse(0xb7e1_5162_8aed_2a6b));
    value = (value ^ value >> 29 ^ value >> 58).wrapping_mul(inverse(0x9e37_79b9_7f4a_7c15));
    value ^ value >> 32
}

/// These joins would take hours if they compared every pair of rows with equal hashes.
#[test]
fn keys_with_colliding_hashes_join_correctly() {
    const ROW_COUNT: i64 = 30_000;
    let a: Vec<i64> = (0..ROW_COUNT).collect();
    let b: Vec<i64> =
        a.iter().map(|&a| invert_mix(hash::mix_bits(hash::mix_bits(a as u64)).wrapping_neg()) as i64).collect();
    let columns = [&a, &b].map(|keys| Column::new(keys.clone(), None));
    assert!(hash::hash_rows(&columns, a.len()).iter().all(|&hash| hash == 0), "the keys no longer collide");

    let rows: String = a.iter().zip(&b).map(|(a, b)| format!("{a},{b},{}\n", a * 7919 % ROW_COUNT)).collect();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("t.csv");
    std::fs::write(&path, format!("a,b,n\n{rows}")).unwrap();
    let mut session = Session::new().unwrap();
    session.register("t", path.to_str().unwrap(), &Default::default()).unwrap();
    query_csv(&mut session, "SET expect_joins = 'many_to_many'; CREATE TABLE u AS FROM t WHERE a % 2 = 0");
    // One heavy key, plus enough other keys that the two columns cannot be packed into one 64-bit normalized key.
    query_csv(&mut session, "CREATE TABLE heavy AS SELECT k.a, k.b, u.n FROM u, (FROM t WHERE a < 1) k");
    query_csv(&mut session, "INSERT INTO heavy FROM t WHERE a BETWEEN 1 AND 100");
    let condition = "x.a = y.a AND x.b = y.b";
    for algorithm in ["mpc", "sort_merge"] {
        session.set("join_algorithm", algorithm).unwrap();
        for (from_clause, expected_count) in [
            (format!("t x JOIN u y ON {condition}"), ROW_COUNT / 2),
            (format!("t x JOIN u y ON {condition} AND x.n >= y.n"), ROW_COUNT / 2),
            (format!("t x JOIN u y ON ({condition}) OR x.n = y.n"), ROW_COUNT / 2),
            (format!("t x ANTI JOIN u y ON {condition}"), ROW_COUNT / 2),
            (format!("heavy x SEMI JOIN t y ON {condition}"), ROW_COUNT / 2 + 100),
            (format!("t x JOIN heavy y ON {condition}"), ROW_COUNT / 2 + 100),
        ] {
            assert_eq!(
                query_csv(&mut session, &format!("SELECT count(*) AS n FROM {from_clause}")),
                format!("n\n{expected_count}\n"),
                "{from_clause}"
            );
        }
    }
}
