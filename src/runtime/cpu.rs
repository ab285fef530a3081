//! Run-time selection of SIMD instruction sets, so that one binary runs on every CPU, and helpers for vectorized loops.

use std::sync::LazyLock;

/// The supported instruction sets, ordered from least to most capable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    Portable,
    /// AVX2, BMI1, BMI2, LZCNT, POPCNT and PCLMULQDQ.
    Avx2,
    /// The features of [`Self::Avx2`], plus AVX-512 F, BW, CD, DQ, VL, VBMI and VBMI2.
    Avx512,
}

/// Returns the best instruction set that this CPU supports. `JOINSH_CPU=portable` or `avx2` caps it.
#[inline]
pub fn get_isa() -> Isa {
    static ISA: LazyLock<Isa> = LazyLock::new(|| {
        detect_isa().min(match std::env::var("JOINSH_CPU").as_deref() {
            Ok("portable") => Isa::Portable,
            Ok("avx2") => Isa::Avx2,
            _ => Isa::Avx512,
        })
    });
    *ISA
}

fn detect_isa() -> Isa {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has_features {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        if has_features!("avx2" "bmi1" "bmi2" "lzcnt" "popcnt" "pclmulqdq") {
            let has_avx512 =
                has_features!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl" "avx512vbmi" "avx512vbmi2");
            return if has_avx512 { Isa::Avx512 } else { Isa::Avx2 };
        }
    }
    Isa::Portable
}

/// Runs `kernel` compiled for the best available instruction set.
///
/// Only inlined code benefits, so mark the closure `#[inline(always)]`, and prefer loops that fill a slice to
/// `collect`.
#[inline(always)]
pub fn run_vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn run_avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")]
        fn run_avx512<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        match get_isa() {
            // SAFETY: `detect_isa` verified every feature that `run_avx512` enables.
            Isa::Avx512 => return unsafe { run_avx512(kernel) },
            // SAFETY: `detect_isa` verified every feature that `run_avx2` enables.
            Isa::Avx2 => return unsafe { run_avx2(kernel) },
            Isa::Portable => {}
        }
    }
    kernel()
}

/// Applies `convert` to each item in a vectorized loop. `convert` should capture by value: a captured reference is
/// reloaded for each item, which prevents vectorization.
#[inline(always)]
pub fn map_items<T: Copy, U>(items: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
    map_flagged(items, move |item| (convert(item), false)).0
}

/// Like [`map_items`], but `convert` also returns a flag. Returns the results and whether any flag was set.
#[inline(always)]
pub fn map_flagged<T: Copy, U>(items: &[T], convert: impl Fn(T) -> (U, bool)) -> (Vec<U>, bool) {
    map_pairs_flagged(items, items, move |item, _| convert(item))
}

/// Like [`map_flagged`], for the pairs of `left` and `right`. Panics if `right` is shorter than `left`.
#[inline(always)]
pub fn map_pairs_flagged<A: Copy, B: Copy, U>(
    left: &[A],
    right: &[B],
    convert: impl Fn(A, B) -> (U, bool),
) -> (Vec<U>, bool) {
    let mut converted = Vec::with_capacity(left.len());
    let (slots, right) = (&mut converted.spare_capacity_mut()[..left.len()], &right[..left.len()]);
    // `extend` is not always inlined, and zero-initializing would cost an extra pass.
    let flags = run_vectorized(
        #[inline(always)]
        move || {
            // A 64-bit flag has the same SIMD lane width as the values.
            let mut flags = 0;
            for (slot, (&a, &b)) in slots.iter_mut().zip(left.iter().zip(right)) {
                let (result, flag) = convert(a, b);
                slot.write(result);
                flags |= u64::from(flag);
            }
            flags
        },
    );
    // SAFETY: `slots`, `left` and `right` have the same length, so the loop has written every slot.
    unsafe { converted.set_len(left.len()) };
    (converted, flags != 0)
}

/// Applies `convert` to the first `N` items, and pads the result with default values if there are fewer.
#[inline(always)]
pub fn map_block<T: Copy, U: Copy + Default, const N: usize>(items: &[T], convert: impl Fn(T) -> U) -> [U; N] {
    let mut block = [U::default(); N];
    match items.first_chunk::<N>() {
        // With a known length the loop is unrolled.
        Some(items) => block.iter_mut().zip(items).for_each(|(slot, &item)| *slot = convert(item)),
        None => block.iter_mut().zip(items).for_each(|(slot, &item)| *slot = convert(item)),
    }
    block
}

/// Packs the eight bytes of `flags`, each 0 or 1, into eight bits with one multiplication.
#[inline(always)]
pub fn pack_byte_flags(flags: u64) -> u64 {
    flags.wrapping_mul(0x0102_0408_1020_4080) >> 56
}

/// Returns `items[index]`, or the last item if `index` is out of range. Avoids `min`, which may compile to a branch.
#[inline(always)]
pub fn get_or_last<T: Copy>(items: &[T], index: usize) -> T {
    items[std::hint::select_unpredictable(index < items.len(), index, items.len().wrapping_sub(1))]
}

/// Prefetches `items[index]` into the cache. An out-of-range `index` is harmless.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that reads nothing and cannot fault, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn map_items_matches_iterator_map(items: Vec<u16>) {
            let convert = |item: u16| u64::from(item) * 3 + 1;
            assert_eq!(super::map_items(&items, convert), Vec::from_iter(items.iter().copied().map(convert)));
        }

        #[test]
        fn map_pairs_flagged_matches_iterator_map(pairs: Vec<(u8, u8)>) {
            let (left, right): (Vec<u8>, Vec<u8>) = pairs.iter().copied().unzip();
            let (sums, flags): (Vec<u8>, Vec<bool>) = pairs.iter().map(|&(a, b)| a.overflowing_add(b)).unzip();
            assert_eq!(super::map_pairs_flagged(&left, &right, u8::overflowing_add), (sums, flags.contains(&true)));
        }
    }
}
