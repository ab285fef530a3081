//! Generates random tables in every column encoding that a result can have.

use crate::table::{Batch, Column, Decimal, Encoded, Field, Interval, SelectionVector, Type, Value};

pub struct Rng(pub u64);

impl Rng {
    pub fn next_bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb) >> 1
    }

    pub fn next_below(&mut self, bound: usize) -> usize {
        (self.next_bits() >> 8) as usize % bound
    }

    pub fn choose<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.next_below(items.len())].clone()
    }

    fn next_signed(&mut self, digit_count: u32) -> i128 {
        (i128::from(self.next_bits()) << 63 | i128::from(self.next_bits())) % 10i128.pow(digit_count)
            * self.choose(&[1, 1, -1])
    }

    /// Generates a value of `ty` whose magnitude or length grows with `size`, which must be less than 40.
    fn generate_value(&mut self, ty: Type, size: u32) -> Value {
        const SPECIAL_STRINGS: [&str; 20] = [
            ",", "\"", "\n", "\r", "\r\n", "\t", " ", ";", "|", "\\", "é", "結", "🙂", "\u{1b}", "=", "#", "_", "*",
            "<", "\u{85}",
        ];
        let next_micros = |rng: &mut Self, span: i64| {
            let unit = 10i64.pow(size % 7);
            rng.next_bits() as i64 % span / unit * unit
        };
        match ty {
            Type::Null => Value::Null,
            Type::Boolean => Value::Bool(self.next_below(2) == 0),
            Type::BigInt => Value::Int(self.next_signed(size.min(19)) as i64),
            Type::Decimal(Decimal { precision, .. }) => match self.next_signed(size.min(precision.into())) {
                digits if precision <= Decimal::MAX_INT64_PRECISION => Value::Int(digits as i64),
                digits => Value::Int128(digits),
            },
            Type::Double => Value::Float(self.next_signed(17) as f64 * 10f64.powi(size as i32 - 30)),
            Type::Date => Value::Int(self.next_below(3_000_000) as i64 - 700_000),
            Type::Time => Value::Int(next_micros(self, Interval::MICROS_PER_DAY)),
            Type::Timestamp | Type::TimestampTz { .. } => Value::Int(next_micros(self, 6 << 50) - (3 << 50)),
            Type::Interval => {
                let (months, days, micros) =
                    (self.next_below(30) as i32, self.next_below(50) as i32, self.next_below(1 << 30) as i64 * 1000);
                Value::Int128(Interval { months, days, micros }.pack().unwrap())
            }
            Type::Text(_) => {
                let (len, rarity) =
                    (self.next_below(size as usize * if size > 30 { 3 } else { 1 } + 1), 1 + size as usize % 4 * 200);
                let mut next_fragment = |_| {
                    if self.next_below(rarity + 1) == 0 {
                        self.choose(&SPECIAL_STRINGS)
                    } else {
                        self.choose(&["k", "q", "z"])
                    }
                };
                (0..len).map(&mut next_fragment).collect::<String>().as_str().into()
            }
        }
    }

    fn generate_batch(&mut self, types: &[Type], row_count: usize) -> Batch {
        let generate_column = |&ty: &Type| {
            let (size, null_tenths, distinct_count) = (
                self.next_below(40) as u32,
                self.choose(&[0, 0, 1, 9]),
                self.choose(&[3, row_count + 1, row_count + 1]),
            );
            let value_pool: Vec<Value> = (0..distinct_count).map(|_| self.generate_value(ty, size)).collect();
            let values: Vec<Value> = (0..row_count)
                .map(|_| if self.next_below(10) < null_tenths { Value::Null } else { self.choose(&value_pool) })
                .collect();
            let column = Column::from_values(ty.physical_type(), &values);
            if self.next_below(2) == 0 { Encoded::encode(column) } else { column.into() }
        };
        Batch::new(types.iter().map(generate_column).collect::<Vec<_>>(), row_count)
    }

    /// Generates a result like that of a left join: every batch gathers some columns from one small build-side table.
    pub fn generate_table(&mut self, types: &[Type]) -> (Vec<Field>, Vec<Batch>) {
        let types: Vec<Type> = (0..1 + self.next_below(6)).map(|_| self.choose(types)).collect();
        let (probe_types, build_types) = types.split_at(self.next_below(types.len() + 1));
        let (build_row_count, is_build_first) = (self.next_below(30), self.next_below(2) == 0);
        let build_batch = self.generate_batch(build_types, build_row_count);
        let generate_joined_batch = |_| {
            let row_count = self.choose(&[1, 5, 64, 150, 700]);
            let next_row_index = |_| {
                Some(self.next_below(build_row_count + 1))
                    .filter(|&row| row < build_row_count)
                    .map_or(SelectionVector::NULL_INDEX, |row| row as u32)
            };
            let build_columns =
                build_batch.take(SelectionVector::from_nullable((0..row_count).map(next_row_index).collect()));
            let probe_columns = self.generate_batch(probe_types, row_count + 3).slice(3, row_count);
            if is_build_first {
                build_columns.append_columns(probe_columns)
            } else {
                probe_columns.append_columns(build_columns)
            }
        };
        let batches = (0..3).map(generate_joined_batch).collect();
        let types = if is_build_first { [build_types, probe_types] } else { [probe_types, build_types] }.concat();
        let to_field =
            |(index, &ty): (usize, &Type)| Field::new(format!("{}{index}", "name".repeat(1 + index % 3 * 2)), ty);
        (types.iter().enumerate().map(to_field).collect(), batches)
    }
}

pub const TYPES: [Type; 17] = [
    Type::TEXT,
    Type::TEXT,
    Type::TEXT,
    Type::BigInt,
    Type::Boolean,
    Type::Decimal(Decimal::new(9, 2)),
    Type::Decimal(Decimal { precision: 18, scale: 6, display_scale: 1 }),
    Type::Decimal(Decimal { precision: 38, scale: 3, display_scale: 0 }),
    Type::Double,
    Type::Date,
    Type::Timestamp,
    Type::TimestampTz { offset: 0 },
    Type::TimestampTz { offset: -12_600 },
    Type::Null,
    Type::Time,
    Type::Decimal(Decimal::new(18, 17)),
    Type::Interval,
];

/// Returns the values of `batches` in row-major order.
pub fn collect_rows(batches: &[Batch]) -> Vec<Vec<Value>> {
    let get_row = |batch: &Batch, row_index| {
        batch.columns().iter().map(|column| column.get_decoded().get_value(row_index)).collect()
    };
    batches.iter().flat_map(|batch| (0..batch.row_count()).map(move |row_index| get_row(batch, row_index))).collect()
}
