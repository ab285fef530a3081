//! Checks `table::sort` against the standard library's sort and the row comparator.

use std::cmp::Ordering;

use crate::runtime::Context;
use crate::table::hash::mix_bits;
use crate::table::sort::{self, KeyColumn};
use crate::table::{Column, PhysicalType, Value};

/// Generates a value from a row index and a random word.
type Generator<T> = fn(u64, u64) -> T;

fn build_thread_pool(thread_count: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap()
}

#[test]
fn word_sort_is_stable_for_every_distribution() {
    let generators: [Generator<u64>; 7] = [
        |_, random| random,
        |_, random| random % 5,
        |_, random| random >> (random % 64),
        |row, _| row / 3,
        |row, _| u64::MAX - row,
        |row, random| if row == 7 { u64::MAX } else { random % 100_000 },
        |_, random| (random % 3) << 62 | random >> 60 << 30 | random >> 20 & 7,
    ];
    for (index, generate) in generators.iter().enumerate() {
        for row_count in [0, 1, 20, 21, 1000, 65_536, 280_000] {
            let words: Vec<u64> = (0..row_count).map(|row| generate(row, mix_bits(row + 1))).collect();
            let mut expected: Vec<(u64, u32)> = words.iter().copied().zip(0..).collect();
            expected.sort_unstable();
            let sorted =
                build_thread_pool(1 + index % 3).install(|| sort::sort_words(&words, &Context::default())).unwrap();
            assert!(sorted == expected.into_iter().unzip(), "generator {index}, {row_count} rows");
        }
    }
}

const COLUMN_GENERATORS: [(PhysicalType, Generator<Value>); 12] = [
    (PhysicalType::Bool, |_, random| Value::Bool(random % 8 == 0)),
    (PhysicalType::Int, |_, _| Value::Int(4)),
    (PhysicalType::Int, |_, random| Value::Int((random % 40) as i64 - 20)),
    (PhysicalType::Int, |_, random| Value::Int([i64::MIN, -1, 0, i64::MAX][random as usize % 4])),
    (PhysicalType::Int, |row, _| Value::Int(row as i64 / 2)),
    (PhysicalType::Int128, |_, random| Value::Int128([i128::MIN, -5, 1 << 64, 3, i128::MAX][random as usize % 5])),
    (PhysicalType::Float, |_, random| Value::Float([f64::NAN, -0.0, 0.0, 1.5, -f64::INFINITY][random as usize % 5])),
    (PhysicalType::Text, |_, random| format!("id{}", random % 300).as_str().into()),
    (PhysicalType::Text, |_, random| "\0".repeat(random as usize % 24).as_str().into()),
    (PhysicalType::Text, |_, random| format!("{}{}", "é/".repeat(random as usize % 9), random >> 61).as_str().into()),
    (PhysicalType::Text, |row, random| {
        format!("{} is long and shared {:x}", row % 50 / 49, random % 999).as_str().into()
    }),
    (PhysicalType::Text, |_, _| Value::Null),
];

#[test]
fn sorted_indices_agree_with_key_comparator() {
    for seed in 0..400 {
        let random_below = |salt: u64, limit: u64| mix_bits(mix_bits(seed + 1) + salt) % limit;
        let row_count = if seed % 50 == 0 { 90_000 } else { random_below(0, 600) };
        let generate_column = |key_index: u64| {
            let (physical_type, generate) = COLUMN_GENERATORS[random_below(10 + key_index, 12) as usize];
            let generate_value = |row: u64| match mix_bits(random_below(key_index, u64::MAX) ^ row) {
                random if random_below(20 + key_index, 3) == 0 && random >> 40 & 7 == 0 => Value::Null,
                random => generate(row, random),
            };
            Column::from_values(physical_type, &(0..row_count).map(generate_value).collect::<Vec<_>>())
        };
        let columns: Vec<Column> = (1..=1 + random_below(9, 4)).map(generate_column).collect();
        let key = |(column, key)| KeyColumn {
            column,
            descending: random_below(key, 2) == 0,
            nulls_first: random_below(key + 9, 2) == 0,
        };
        let keys: Vec<KeyColumn> = columns.iter().zip(30..).map(key).collect();

        let indices = build_thread_pool(1 + random_below(50, 3) as usize)
            .install(|| sort::sort_indices(&keys, row_count as usize, &Context::default()));
        let indices = indices.unwrap();
        let compare = |a: u32, b: u32| {
            let key_orderings = keys.iter().map(|key| key.compare(a as usize, key.column, b as usize));
            key_orderings.fold(Ordering::Equal, Ordering::then).then(a.cmp(&b))
        };
        assert_eq!(indices.len(), row_count as usize);
        assert!(indices.is_sorted_by(|&a, &b| compare(a, b).is_lt()), "seed {seed}");
    }
}
