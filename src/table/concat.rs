//! Parallel concatenation of batches and columns.
//!
//! A segment is the column of one input batch. The result stays encoded if the encodings of all segments are
//! compatible, and is flat otherwise.

use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBufferBuilder};
use hashbrown::HashMap;
use rayon::prelude::*;

use super::{
    BATCH_ROWS, Batch, Codes, Column, Encoded, Encoding, LazyColumn, PhysicalType, Text, TextBuilder, Values, View,
};
use crate::runtime::parallel::split_by_lengths;
use crate::with_codes;

impl Batch {
    /// Concatenates `batches`, whose columns have `physical_types`. The total row count must be below 2^32.
    pub fn concat(physical_types: &[PhysicalType], batches: &[Self]) -> Self {
        let batches: Vec<&Self> = batches.iter().filter(|batch| batch.row_count() > 0).collect();
        let columns = physical_types.iter().enumerate().map(|(index, &physical_type)| {
            let segments: Vec<&LazyColumn> = batches.iter().map(|batch| &batch.columns()[index]).collect();
            Encoded::concat(physical_type, &segments)
        });
        Self::new(columns, batches.iter().map(|batch| batch.row_count()).sum())
    }
}

impl Encoded {
    pub fn concat(physical_type: PhysicalType, segments: &[&LazyColumn]) -> Self {
        let segments: Vec<Self> = match segments {
            [] => return Column::new_null(physical_type, 0).into(),
            [only] => return only.gather_encoded(),
            _ => segments
                .par_iter()
                .with_min_len(compute_segments_per_task(segments.iter().map(|segment| segment.len())))
                .map(|segment| segment.gather_encoded())
                .collect(),
        };
        let encoding = match physical_type {
            PhysicalType::Bool => {
                let mut bits = BooleanBufferBuilder::new(0);
                segments.iter().for_each(|segment| bits.append_buffer(segment.decode().as_bools()));
                Encoding::Flat(bits.finish().into())
            }
            PhysicalType::Int => try_concat_sequences(&segments)
                .or_else(|| try_concat_frame_of_reference(&segments))
                .unwrap_or_else(|| concat_flat(&segments, Column::as_ints)),
            PhysicalType::Int128 => concat_flat(&segments, Column::as_int128s),
            PhysicalType::Float => concat_flat(&segments, Column::as_floats),
            PhysicalType::Text => try_concat_dictionaries(&segments).unwrap_or_else(|| concat_flat_text(&segments)),
        };
        let mut nulls = NullBufferBuilder::new(0);
        for segment in &segments {
            match &segment.nulls {
                Some(segment_nulls) => nulls.append_buffer(segment_nulls),
                None => nulls.append_n_non_nulls(segment.len()),
            }
        }
        Self { encoding, nulls: nulls.finish() }
    }
}

/// Returns the number of segments that gives each task a few batches of work, so that a small input stays on the
/// calling thread.
fn compute_segments_per_task(lengths: impl ExactSizeIterator<Item = usize>) -> usize {
    4 * BATCH_ROWS * lengths.len() / lengths.sum::<usize>().max(1) + 1
}

/// Allocates the output array and calls `fill` in parallel with each segment's index and its slice of the output.
fn fill_segments<T: Copy + Default + Send>(segments: &[Encoded], fill: impl Fn(usize, &mut [T]) + Sync) -> Vec<T> {
    let lengths = || segments.iter().map(Encoded::len);
    let mut output = vec![T::default(); lengths().sum()];
    let output_slices = split_by_lengths(&mut output, lengths()).into_par_iter().enumerate();
    output_slices
        .with_min_len(compute_segments_per_task(lengths()))
        .for_each(|(segment_index, output_slice)| fill(segment_index, output_slice));
    output
}

fn concat_flat<T: Copy + Default + Send>(segments: &[Encoded], get_values: fn(&Column) -> &[T]) -> Encoding
where
    Vec<T>: Into<Values>,
{
    Encoding::Flat(
        fill_segments(segments, |segment_index, output_slice| {
            output_slice.copy_from_slice(get_values(&segments[segment_index].decode()))
        })
        .into(),
    )
}

/// Concatenates `get_codes` of each segment index, in the narrowest width that fits `max_code`.
fn concat_codes(segments: &[Encoded], max_code: u32, get_codes: impl Fn(usize) -> Vec<u32> + Sync) -> Codes {
    macro_rules! concat_with_width {
        ($width:ty) => {
            fill_segments(segments, |segment_index, output_slice: &mut [$width]| {
                output_slice.iter_mut().zip(get_codes(segment_index)).for_each(|(slot, code)| *slot = code as $width);
            })
            .into()
        };
    }
    match max_code {
        ..=0xff => concat_with_width!(u8),
        0x100..=0xffff => concat_with_width!(u16),
        _ => concat_with_width!(u32),
    }
}

fn try_concat_sequences(segments: &[Encoded]) -> Option<Encoding> {
    let Encoding::Sequence { start, .. } = segments[0].encoding else { return None };
    let len = segments.iter().try_fold(0, |preceding_len, segment| match segment.encoding {
        Encoding::Sequence { start: segment_start, len } if segment_start == start + preceding_len as i64 => {
            Some(preceding_len + len)
        }
        _ => None,
    })?;
    Some(Encoding::Sequence { start, len })
}

fn try_concat_frame_of_reference(segments: &[Encoded]) -> Option<Encoding> {
    let frames = segments.iter().map(|segment| match &segment.encoding {
        Encoding::FrameOfReference { base, max_offset, offsets } => {
            Some((*base, base + i64::from(*max_offset), offsets))
        }
        _ => None,
    });
    let frames: Vec<_> = frames.collect::<Option<_>>()?;
    let base = frames.iter().map(|frame| frame.0).min()?;
    let max_offset = u32::try_from(frames.iter().map(|frame| frame.1).max()?.checked_sub(base)?).ok()?;
    let offsets = concat_codes(segments, max_offset, |segment_index| {
        let (segment_base, _, offsets) = frames[segment_index];
        offsets.map(|offset| offset + (segment_base - base) as u32)
    });
    Some(Encoding::FrameOfReference { base, max_offset, offsets })
}

/// Merges the segments' dictionaries if they total fewer than one entry per 8 rows. Each row of a flat segment counts
/// as an entry.
fn try_concat_dictionaries(segments: &[Encoded]) -> Option<Encoding> {
    let dictionaries = segments.iter().map(|segment| match &segment.encoding {
        Encoding::Dictionary { values: Values::Text(values), codes } => Some((values, Some(codes))),
        Encoding::Flat(Values::Text(values)) => Some((values, None)),
        _ => None,
    });
    let dictionaries: Vec<_> = dictionaries.collect::<Option<_>>()?;
    let entry_count: usize = dictionaries.iter().map(|(values, _)| values.len()).sum();
    if entry_count * 8 >= segments.iter().map(Encoded::len).sum() {
        return None;
    }
    let mut merged = TextBuilder::default();
    let mut codes_by_value: HashMap<&[u8], u32> = HashMap::new();
    let mut intern_value = |value| {
        let next_code = codes_by_value.len() as u32;
        *codes_by_value.entry(value).or_insert_with(|| {
            merged.push(value);
            next_code
        })
    };
    let code_mappings: Vec<Vec<u32>> =
        dictionaries.iter().map(|(values, _)| values.iter().map(&mut intern_value).collect()).collect();
    let codes = concat_codes(segments, (codes_by_value.len() as u32).saturating_sub(1), |segment_index| {
        match dictionaries[segment_index].1 {
            Some(codes) => with_codes!(codes, codes => super::column::gather(&code_mappings[segment_index], codes)),
            None => code_mappings[segment_index].clone(),
        }
    });
    Some(Encoding::Dictionary { values: merged.finish().into(), codes })
}

fn concat_flat_text(segments: &[Encoded]) -> Encoding {
    // Segments selected from the same source share its buffers, which are added to the result only once.
    let mut buffers: Vec<Buffer> = Vec::new();
    let mut first_buffer_by_source: HashMap<*const Buffer, u32> = HashMap::new();
    let register_buffers = |segment: &Encoded| match &segment.encoding {
        Encoding::Flat(Values::Text(text)) | Encoding::Dictionary { values: Values::Text(text), .. } => {
            *first_buffer_by_source.entry(text.buffers().as_ptr()).or_insert_with(|| {
                buffers.extend_from_slice(text.buffers());
                (buffers.len() - text.buffers().len()) as u32
            })
        }
        _ => unreachable!("every segment of a text column contains text"),
    };
    let first_buffer_indices: Vec<u32> = segments.iter().map(register_buffers).collect();
    let views = fill_segments(segments, |segment_index, output_slice: &mut [u128]| {
        for (slot, &view) in output_slice.iter_mut().zip(segments[segment_index].decode().as_text().views()) {
            *slot = View(view).with_buffer_index_offset(first_buffer_indices[segment_index]).0;
        }
    });
    Encoding::Flat(Text::new(views, buffers).into())
}
