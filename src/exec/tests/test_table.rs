//! Seeded random tables, and a harness that runs an operator on them.

use crate::exec::pipeline::{Operator, Pipeline, create_source};
use crate::plan::{ColumnId, ColumnRegistry, Expr};
use crate::runtime::{Context, Result};
use crate::table::hash::mix_bits;
use crate::table::{Batch, Column, Decimal, Encoded, SelectionVector, Type, Value};

pub type Row = Vec<Value>;

pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(mix_bits(seed + 1))
    }

    pub fn next_below(&mut self, limit: usize) -> usize {
        self.0 = mix_bits(self.0.wrapping_add(1));
        self.0 as usize % limit
    }

    pub fn is_one_in(&mut self, denominator: usize) -> bool {
        self.next_below(denominator) == 0
    }

    pub fn choose_item<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.next_below(items.len())]
    }
}

/// A column's name, type and nullability, and a function from the row index and a random number to its value.
type ColumnSpec = (&'static str, Type, bool, fn(i64, i64) -> Value);

const COLUMNS: [ColumnSpec; 13] = [
    ("few", Type::BigInt, true, |_, random| Value::Int(random % 4 - 1)),
    ("dense", Type::BigInt, false, |_, random| Value::Int(random % 5000)),
    ("rising", Type::BigInt, false, |row, _| Value::Int(row / 3 * 1000)),
    ("drifting", Type::BigInt, true, |row, random| Value::Int(random % 50 - row * row / 9000)),
    ("unique", Type::BigInt, false, |_, random| Value::Int(random)),
    ("huge", Type::BigInt, true, |_, random| {
        Value::Int([i64::MAX, i64::MIN + 9999][random as usize % 3 / 2] - random % 9999)
    }),
    ("price", Type::Decimal(Decimal::new(12, 2)), false, |_, random| Value::Int(100_000 + random % 700)),
    ("wide", Type::Decimal(Decimal::new(30, 1)), true, |_, random| Value::Int128(i128::from(random % 9 - 4) << 80)),
    ("float", Type::Double, true, |_, random| {
        Value::Float((random % 41 - 20) as f64 * [0.1, -0.1][random as usize % 2])
    }),
    ("flag", Type::Boolean, true, |_, random| Value::Bool(random % 5 > 0)),
    ("tag", Type::TEXT, true, |_, random| ["", "a", "b", "a tag that is long"][random as usize % 4].into()),
    ("name", Type::TEXT, true, |_, random| {
        format!("{}{}", "name ".repeat(random as usize % 4), random % 9001).as_str().into()
    }),
    ("nothing", Type::Null, true, |_, _| Value::Null),
];

pub struct TestTable {
    pub rows: Vec<Row>,
    schema: Vec<(ColumnId, Type)>,
    columns: ColumnRegistry,
    morsels: Vec<Vec<Batch>>,
}

impl TestTable {
    pub const PERMUTATION_ROWS: i64 = 180_000;

    pub fn new(row_count: usize, seed: u64) -> Self {
        Self::from_specs(&COLUMNS, row_count, seed)
    }

    /// Creates a table whose only column, `n`, is a permutation of the integers below [`Self::PERMUTATION_ROWS`].
    pub fn new_permutation() -> Self {
        Self::from_specs(
            &[("n", Type::BigInt, false, |row, _| Value::Int(row * 7919 % Self::PERMUTATION_ROWS))],
            Self::PERMUTATION_ROWS as usize,
            0,
        )
    }

    fn from_specs(specs: &[ColumnSpec], row_count: usize, seed: u64) -> Self {
        let (rng, mut columns) = (&mut Rng::new(seed + 1000), ColumnRegistry::default());
        let schema = specs.iter().map(|&(name, ty, ..)| (columns.add_computed(name, ty), ty)).collect();
        // The first quarter has no NULLs, so that accumulators and indexes must handle their late appearance.
        let mut generate_cell = |row: usize, &(_, _, is_nullable, generate_value): &ColumnSpec| match is_nullable
            && row >= row_count / 4
            && rng.is_one_in(6)
        {
            true => Value::Null,
            false => generate_value(row as i64, rng.next_below(1 << 62) as i64),
        };
        let rows: Vec<Row> =
            (0..row_count).map(|row| specs.iter().map(|spec| generate_cell(row, spec)).collect()).collect();

        let (mut morsels, mut remaining_rows) = (vec![Vec::new()], &rows[..]);
        while !remaining_rows.is_empty() {
            let batch_rows = remaining_rows
                .split_off(..remaining_rows.len().min(1 + rng.next_below((row_count / 3).clamp(1, 8192))))
                .unwrap();
            // Each batch is flat or encoded, and is stored either directly or reversed behind a selection vector.
            let (is_encoded, has_selection) = (rng.is_one_in(2), rng.is_one_in(2));
            let build_column = |(index, (_, ty, ..)): (usize, &ColumnSpec)| {
                let mut values: Row = batch_rows.iter().map(|row| row[index].clone()).collect();
                if has_selection {
                    values.reverse();
                }
                let column = Column::from_values(ty.physical_type(), &values);
                if is_encoded { Encoded::encode(column) } else { column.into() }
            };
            let batch = Batch::new(specs.iter().enumerate().map(build_column), batch_rows.len());
            let reverse_selection = SelectionVector::new((0..batch_rows.len() as u32).rev().collect::<Vec<_>>());
            if rng.is_one_in(7) {
                morsels.push(Vec::new());
            }
            morsels.last_mut().unwrap().push(if has_selection { batch.take(reverse_selection) } else { batch });
        }
        Self { rows, schema, columns, morsels }
    }

    pub fn get_column(&self, name: &str) -> Expr {
        self.columns.to_expr(self.schema.iter().find(|(id, _)| self.columns[*id].name == name).unwrap().0)
    }

    pub fn choose_column(&self, rng: &mut Rng) -> Expr {
        self.columns.to_expr(rng.choose_item(&self.schema).0)
    }

    /// Evaluates `expr`, which is a column or a literal, on `row`.
    pub fn evaluate_expr<'a>(&self, expr: &'a Expr, row: &'a Row) -> &'a Value {
        let find_column_index = || self.schema.iter().position(|(id, _)| expr.as_column() == Some(*id)).unwrap();
        expr.as_literal().unwrap_or_else(|| &row[find_column_index()])
    }

    /// Pairs each of `items` with a placeholder column ID, which operators ignore.
    pub fn attach_column_ids<T>(&self, items: Vec<T>) -> Vec<(ColumnId, T)> {
        items.into_iter().map(|item| (self.schema[0].0, item)).collect()
    }

    pub fn create_pipeline<'a>(&'a self, context: &'a Context) -> Pipeline<'a> {
        let operator = create_source(self.morsels.len(), 3, |morsel, emit| {
            self.morsels[morsel].iter().cloned().try_for_each(emit)
        });
        Pipeline { operator, schema: self.schema.clone(), context }
    }

    /// Returns an operator's output without a memory limit and with a low one. Asserts that neither depends on the
    /// thread count.
    pub fn run_operator<'a>(
        &'a self,
        build_operator: impl Fn(Pipeline<'a>) -> Result<Box<dyn Operator + 'a>> + Sync,
    ) -> [Vec<Row>; 2] {
        // A single integer column is cheap enough to sort with several merge passes.
        let low_memory_limit = 100_000 + 2 * self.rows.len() * (self.schema.len() - 1);
        [usize::MAX, low_memory_limit].map(|limit| {
            let [serial_rows, parallel_rows] = [1, 3].map(|thread_count| {
                let context: &Context = Box::leak(Box::default());
                context.memory.set_limit(limit);
                let batch_to_rows = |batch: Batch| {
                    assert!(batch.row_count() > 0);
                    let row = |row| batch.columns().iter().map(|column| column.get_decoded().get_value(row)).collect();
                    Ok((0..batch.row_count()).map(row).collect::<Vec<Row>>())
                };
                let run_pipeline = || {
                    Pipeline { operator: build_operator(self.create_pipeline(context))?, schema: Vec::new(), context }
                        .map_collect(batch_to_rows)
                };
                let batches =
                    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(run_pipeline);
                assert_eq!(context.memory.reserved_bytes(), 0);
                batches.unwrap().into_iter().flatten().collect::<Vec<Row>>()
            });
            assert!(serial_rows == parallel_rows, "the rows depend on the number of threads");
            serial_rows
        })
    }
}
