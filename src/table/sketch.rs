//! The sketch that estimates a distinct count in one pass over the values.
//!
//! The planner must not scan its tables, and needs value frequencies too, so it uses a sample instead. Its
//! `KeyDistribution` records the measurements that justify both estimators.

use super::{Column, hash};

/// A HyperLogLog sketch that estimates the number of distinct values with an error of about 2%.
#[derive(Debug, Clone)]
pub struct DistinctSketch(Vec<u8>);

impl Default for DistinctSketch {
    fn default() -> Self {
        Self(vec![0; Self::REGISTER_COUNT])
    }
}

impl DistinctSketch {
    const REGISTER_COUNT: usize = 2048;

    /// Adds the non-NULL values of `column`.
    pub fn add_column(&mut self, column: &Column) {
        let hashes = hash::hash_rows([column], column.len()).into_iter().enumerate();
        self.add_hashes(hashes.filter(|&(row, _)| !column.is_null(row)).map(|(_, hash)| hash));
    }

    /// Adds values by their [hashes](hash).
    pub fn add_hashes(&mut self, hashes: impl IntoIterator<Item = u64>) {
        let registers = &mut self.0[..Self::REGISTER_COUNT];
        for hash in hashes {
            // The value 0 hashes to 0, which would get the maximum rank, so flip the top bit.
            let hash = hash.wrapping_add(1 << 63);
            let register = &mut registers[hash as usize % Self::REGISTER_COUNT];
            let rank = (hash | 1).leading_zeros() as u8 + 1;
            if rank > *register {
                *register = rank;
            }
        }
    }

    #[must_use]
    pub fn merge(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(rank, other_rank)| *rank = *other_rank.max(rank));
        self
    }

    pub fn estimate_count(&self) -> usize {
        let register_count = Self::REGISTER_COUNT as f64;
        let harmonic_sum: f64 = self.0.iter().map(|&rank| 1.0 / (1u128 << rank) as f64).sum();
        let raw_estimate = 0.7213 / (1.0 + 1.079 / register_count) * register_count * register_count / harmonic_sum;
        let empty_register_count = self.0.iter().filter(|&&rank| rank == 0).count() as f64;
        // At low cardinalities, linear counting over the empty registers is more accurate.
        let estimate = if raw_estimate <= 2.5 * register_count && empty_register_count > 0.0 {
            register_count * (register_count / empty_register_count).ln()
        } else {
            raw_estimate
        };
        estimate.round() as usize
    }
}
