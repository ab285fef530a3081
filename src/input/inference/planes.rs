//! Transposes a group of fields into byte planes. Each plane has the byte at one position of every field.
//!
//! Each step of a kernel is then the same branch-free arithmetic on a whole plane, which any SIMD instruction set
//! executes for as many fields at once as its registers have bytes.

use crate::runtime::cpu::map_block;

/// Number of fields that a kernel processes at a time, in stack arrays.
pub const LANES: usize = 64;

/// One byte per field of a group. When it is used as a flag, a byte is `0xff` or 0.
pub type Plane = [u8; LANES];

/// Fills `planes` from the eight bytes at each of `offsets`, last byte first.
#[inline(always)]
pub fn load_eight_planes(bytes: &[u8], offsets: &[u32; LANES], planes: &mut [Plane; 8]) {
    let words = map_lanes(|lane| u64::from_le_bytes(load_clamped(bytes, offsets[lane])));
    // Splitting in half three times needs the fewest shuffles.
    let words32 = [map_lanes(|lane| (words[lane] >> 32) as u32), map_lanes(|lane| words[lane] as u32)];
    for (words32, planes) in words32.iter().zip(planes.as_chunks_mut().0) {
        split_into_planes(words32, planes);
    }
}

/// Like [`load_eight_planes`], for four bytes.
#[inline(always)]
pub fn load_four_planes(bytes: &[u8], offsets: &[u32; LANES], planes: &mut [Plane; 4]) {
    split_into_planes(&map_lanes(|lane| u32::from_le_bytes(load_clamped(bytes, offsets[lane]))), planes);
}

/// Loads `N` bytes at `offset`. Clamping the offset replaces the bounds check, and needs no branch.
#[inline(always)]
fn load_clamped<const N: usize>(bytes: &[u8], offset: u32) -> [u8; N] {
    let max_offset = bytes.len().checked_sub(N).expect("fields are padded");
    bytes[(offset as usize).min(max_offset)..][..N].as_chunks().0[0]
}

#[inline(always)]
fn split_into_planes(words32: &[u32; LANES], planes: &mut [Plane; 4]) {
    let words16 = [map_lanes(|lane| (words32[lane] >> 16) as u16), map_lanes(|lane| words32[lane] as u16)];
    for (words16, planes) in words16.iter().zip(planes.as_chunks_mut().0) {
        *planes = [map_lanes(|lane| (words16[lane] >> 8) as u8), map_lanes(|lane| words16[lane] as u8)];
    }
}

/// Copies `offsets` into an array, with 0 in the unused lanes.
#[inline(always)]
pub fn pad_offsets(offsets: &[u32]) -> [u32; LANES] {
    map_block(offsets, |offset| offset)
}

/// Returns the length of each field, saturated at 255.
#[inline(always)]
pub fn compute_lengths(starts: &[u32; LANES], ends: &[u32; LANES]) -> Plane {
    map_lanes(|lane| ends[lane].wrapping_sub(starts[lane]).min(u8::MAX.into()) as u8)
}

/// Like [`std::array::from_fn`], but always inlined, so that it is compiled with the caller's target features.
#[inline(always)]
pub fn map_lanes<T: Copy + Default>(compute: impl Fn(usize) -> T) -> [T; LANES] {
    let mut values = [T::default(); LANES];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = compute(lane);
    }
    values
}

#[inline(always)]
pub fn to_mask(condition: bool) -> u8 {
    u8::from(condition).wrapping_neg()
}

#[inline(always)]
pub fn reduce_max(plane: &Plane) -> u8 {
    plane.iter().fold(0, |max, &byte| max.max(byte))
}
