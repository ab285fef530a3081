//! The SIMD kernel for ISO 8601 dates and timestamps. It operates on byte [planes], except that fractional seconds and
//! UTC offsets are parsed one field at a time.

use super::kernel::{KernelOutput, KernelValues, REJECTED, find_max_len};
use super::planes::{self, LANES, Plane, map_lanes, to_mask};
use super::type_statistics::Uniformity;
use crate::input::raw_fields::RawFields;
use crate::runtime::cpu::run_vectorized;
use crate::table::parse::{days_from_civil, days_in_month, parse_timestamp_suffix};

const DATE_LEN: u8 = 10;
const TIMESTAMP_LEN: u8 = 19;

const ACCEPTED: u8 = 0;

#[derive(Debug)]
pub struct DateScan {
    /// Whether `values` are timestamps in microseconds, rather than dates in days.
    pub has_time: bool,
    pub values: Vec<i64>,
    /// Number of values with a UTC offset. `offset` records whether they all have the same one.
    pub zoned_count: usize,
    pub offset: Uniformity<i32>,
}

pub fn scan_dates(fields: RawFields, has_time: bool) -> KernelOutput {
    let ((mut values, mut flags), max_len) = run_vectorized(
        #[inline(always)]
        || (scan_groups(fields, has_time), find_max_len(fields)),
    );
    let (mut zoned_count, mut offset) = (0, Uniformity::None);
    if has_time && max_len > TIMESTAMP_LEN as usize {
        for (row, (value, flag)) in
            values.iter_mut().zip(&mut flags).enumerate().filter(|(_, (_, flag))| **flag == ACCEPTED)
        {
            match parse_timestamp_suffix(&fields.get(row)[TIMESTAMP_LEN as usize..]) {
                Some((micros, None)) => *value += micros,
                Some((micros, Some(offset_seconds))) => {
                    *value += micros - i64::from(offset_seconds) * 1_000_000;
                    (zoned_count, offset) = (zoned_count + 1, offset.merge(Uniformity::Uniform(offset_seconds)));
                }
                None => *flag = REJECTED,
            }
        }
    }
    let scan = run_vectorized(
        #[inline(always)]
        || KernelOutput::new(fields, &flags),
    );
    KernelOutput { values: KernelValues::Dates(DateScan { has_time, values, zoned_count, offset }), ..scan }
}

#[inline(always)]
fn scan_groups(fields: RawFields, has_time: bool) -> (Vec<i64>, Vec<u8>) {
    let (mut values, mut flags) = (Vec::with_capacity(fields.len()), Vec::with_capacity(fields.len()));
    let mut group = FieldGroup { planes: [[0; LANES]; PLANE_COUNT], rejected: [0; LANES] };
    for (starts, ends) in fields.starts.chunks(LANES).zip(fields.ends.chunks(LANES)) {
        group.load(RawFields { starts, ends, ..fields }, has_time);
        let days = group.parse_days();
        let group_values = if has_time {
            let seconds = group.parse_seconds();
            map_lanes(|lane| (i64::from(days[lane]) * 86_400 + i64::from(seconds[lane])) * 1_000_000)
        } else {
            map_lanes(|lane| days[lane].into())
        };
        values.extend_from_slice(&group_values[..starts.len()]);
        flags.extend_from_slice(&group.rejected[..starts.len()]);
    }
    (values, flags)
}

/// Number of leading bytes that are loaded from each timestamp.
const PLANE_COUNT: usize = 20;

/// Up to [`LANES`] fields, transposed into planes.
struct FieldGroup {
    /// The leading bytes of the fields, in reverse order.
    planes: [Plane; PLANE_COUNT],
    /// Flags the fields that are not valid ISO values.
    rejected: Plane,
}

impl FieldGroup {
    #[inline(always)]
    fn load(&mut self, fields: RawFields, has_time: bool) {
        let starts = planes::pad_offsets(fields.starts);
        let lens = planes::compute_lengths(&starts, &planes::pad_offsets(fields.ends));
        self.rejected =
            map_lanes(|lane| to_mask(if has_time { lens[lane] < TIMESTAMP_LEN } else { lens[lane] != DATE_LEN }));
        let offsets_at = |byte_index: u32| map_lanes(|lane| starts[lane].wrapping_add(byte_index));
        let (later_planes, first_planes) = self.planes.split_last_chunk_mut().expect("there are over eight planes");
        planes::load_eight_planes(fields.bytes, &starts, first_planes);
        let (last_planes, middle_planes) = later_planes.split_at_mut(4);
        if has_time {
            planes::load_eight_planes(fields.bytes, &offsets_at(8), &mut middle_planes.as_chunks_mut().0[0]);
            planes::load_four_planes(fields.bytes, &offsets_at(16), &mut last_planes.as_chunks_mut().0[0]);
        } else {
            planes::load_four_planes(fields.bytes, &offsets_at(8), &mut middle_planes.as_chunks_mut().0[1]);
        }
    }

    #[inline(always)]
    fn get_plane(&self, byte_index: usize) -> Plane {
        self.planes[PLANE_COUNT - 1 - byte_index]
    }

    #[inline(always)]
    fn reject_unless(&mut self, is_valid: impl Fn(usize) -> bool) {
        self.rejected = map_lanes(|lane| self.rejected[lane] | to_mask(!is_valid(lane)));
    }

    /// Parses the two digits at `byte_index`, and rejects the fields in which they are not a number below `limit`.
    #[inline(always)]
    fn parse_two_digits(&mut self, byte_index: usize, limit: u8) -> Plane {
        let (tens, ones) = (self.get_plane(byte_index), self.get_plane(byte_index + 1));
        let (tens, ones) =
            (map_lanes(|lane| tens[lane].wrapping_sub(b'0')), map_lanes(|lane| ones[lane].wrapping_sub(b'0')));
        let number = map_lanes(|lane| tens[lane].wrapping_mul(10).wrapping_add(ones[lane]));
        self.reject_unless(|lane| (tens[lane].max(ones[lane]) < 10) & (number[lane] < limit));
        number
    }

    #[inline(always)]
    fn parse_days(&mut self) -> [i32; LANES] {
        let (century, year) = (self.parse_two_digits(0, 100), self.parse_two_digits(2, 100));
        let (month, day) = (self.parse_two_digits(5, 13), self.parse_two_digits(8, 32));
        let (first_dash, second_dash) = (self.get_plane(4), self.get_plane(7));
        self.reject_unless(|lane| (first_dash[lane] == b'-') & (second_dash[lane] == b'-'));
        self.reject_unless(|lane| (century[lane] | year[lane]).min(month[lane]).min(day[lane]) != 0);
        let year = map_lanes(|lane| u16::from(century[lane]) * 100 + u16::from(year[lane]));
        self.reject_unless(|lane| day[lane] <= days_in_month(year[lane].into(), month[lane].into()) as u8);
        map_lanes(|lane| days_from_civil(year[lane].into(), month[lane].into(), day[lane].into()))
    }

    #[inline(always)]
    fn parse_seconds(&mut self) -> [u32; LANES] {
        let (hour, minute, second) =
            (self.parse_two_digits(11, 24), self.parse_two_digits(14, 60), self.parse_two_digits(17, 60));
        let (time_separator, first_colon, second_colon) = (self.get_plane(10), self.get_plane(13), self.get_plane(16));
        self.reject_unless(|lane| {
            ((time_separator[lane] == b' ') | (time_separator[lane] == b'T'))
                & (first_colon[lane] == b':')
                & (second_colon[lane] == b':')
        });
        map_lanes(|lane| u32::from(u16::from(hour[lane]) * 60 + u16::from(minute[lane])) * 60 + u32::from(second[lane]))
    }
}
