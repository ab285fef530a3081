//! Maps aggregates to shared accumulators: `sum(x)` and `avg(x)` sum `x` once.

use std::cmp::Ordering;
use std::ops::Range;

use super::accumulator::{Accumulator, AccumulatorKind, GroupIds};
use super::finalizer::Finalizer;
use super::index_set::IndexSet;
use crate::plan::AggregateFunction;
use crate::runtime::Result;
use crate::table::{Column, LazyColumn, PhysicalType, Type};

/// The accumulators and finalizers of some aggregates. Its state columns are those of its accumulators, concatenated.
#[derive(Default)]
pub(in crate::exec) struct AggregateLayout {
    /// Each distinct accumulator, with the indices of its argument columns.
    accumulators: IndexSet<(AccumulatorKind, Vec<usize>)>,
    /// The end of each accumulator's range of state columns.
    state_ends: Vec<usize>,
    finalizers: Vec<(Finalizer, Type)>,
}

impl AggregateLayout {
    /// Adds `function` of `arguments` (column index and type), and returns its result index. For a median, the caller
    /// must supply only the middle rows of each group.
    pub fn add_aggregate(&mut self, function: AggregateFunction, arguments: &[(usize, Type)], ty: Type) -> usize {
        use AggregateFunction as Function;
        let columns: Vec<usize> = arguments.iter().map(|&(column, _)| column).collect();
        let argument_type = arguments.first().map_or(Type::Null, |&(_, ty)| ty);
        let mut add_state = |kind: AccumulatorKind| {
            let columns = if kind == AccumulatorKind::RowCount { Vec::new() } else { columns.clone() };
            let column_count = kind.state_column_count();
            let index = self.accumulators.get_or_insert_index((kind, columns));
            if index == self.state_ends.len() {
                self.state_ends.push(self.state_column_count() + column_count);
            }
            self.state_ends[index] - column_count
        };
        let arg_extremum = |extremum| {
            AccumulatorKind::ArgExtremum(arguments.iter().map(|(_, ty)| ty.physical_type()).collect(), extremum)
        };
        let sum_kind = match argument_type {
            Type::Double => AccumulatorKind::FloatSum,
            Type::Interval => AccumulatorKind::IntervalSum,
            _ => AccumulatorKind::ExactSum,
        };
        let scale = argument_type.as_decimal().map_or(0, |decimal| decimal.scale);
        let finalizer = match function {
            Function::Count if arguments.is_empty() => Finalizer::Identity(add_state(AccumulatorKind::RowCount)),
            Function::Count => Finalizer::Count {
                row_count_column: add_state(AccumulatorKind::RowCount),
                null_count_column: add_state(AccumulatorKind::NullCount),
            },
            _ if argument_type == Type::Null => Finalizer::Null,
            Function::Sum if sum_kind == AccumulatorKind::ExactSum => Finalizer::ExactSum(add_state(sum_kind)),
            Function::Sum => Finalizer::Identity(add_state(sum_kind)),
            Function::Median if matches!(argument_type.physical_type(), PhysicalType::Bool | PhysicalType::Text) => {
                Finalizer::Identity(add_state(arg_extremum(Some(Ordering::Less))))
            }
            Function::Median if argument_type == Type::Double || matches!(ty, Type::Decimal(_)) => {
                Finalizer::Midpoint {
                    min_column: add_state(arg_extremum(Some(Ordering::Less))),
                    max_column: add_state(arg_extremum(Some(Ordering::Greater))),
                    scale,
                }
            }
            Function::Avg | Function::Median => Finalizer::Mean {
                sum_column: add_state(sum_kind),
                row_count_column: add_state(AccumulatorKind::RowCount),
                null_count_column: add_state(AccumulatorKind::NullCount),
                scale,
            },
            Function::Min | Function::ArgMin | Function::BoolAnd => {
                Finalizer::Identity(add_state(arg_extremum(Some(Ordering::Less))))
            }
            Function::Max | Function::ArgMax | Function::BoolOr => {
                Finalizer::Identity(add_state(arg_extremum(Some(Ordering::Greater))))
            }
            Function::AnyValue => Finalizer::Identity(add_state(arg_extremum(None))),
            Function::StringAgg => Finalizer::Identity(add_state(AccumulatorKind::StringAgg)),
            Function::Variance { is_population: population } | Function::Stddev { is_population: population } => {
                let is_stddev = matches!(function, Function::Stddev { .. });
                Finalizer::Variance {
                    moments_column: add_state(AccumulatorKind::Moments),
                    is_population: population,
                    is_stddev,
                    scale,
                }
            }
        };
        self.finalizers.push((finalizer, ty));
        self.finalizers.len() - 1
    }

    /// Returns the total number of state columns.
    pub fn state_column_count(&self) -> usize {
        self.state_ends.last().copied().unwrap_or(0)
    }

    pub fn create_states(&self) -> AggregateStates<'_> {
        let accumulators = self.accumulators.items.iter().map(|(kind, _)| kind.create_accumulator()).collect();
        AggregateStates { layout: self, accumulators }
    }

    /// Returns each accumulator kind with its columns of `states`.
    fn split_states<'a>(&self, states: &'a [LazyColumn]) -> impl Iterator<Item = (&AccumulatorKind, Vec<&'a Column>)> {
        let accumulators = self.accumulators.items.iter().zip(&self.state_ends);
        accumulators.map(|((kind, _), &end)| {
            (kind, states[end - kind.state_column_count()..end].iter().map(LazyColumn::get_decoded).collect())
        })
    }

    /// Returns the merged state of each of the `ranges` of `states`. The starts and the ends of the non-empty ranges
    /// must be non-decreasing.
    pub fn merge_ranges(&self, states: &[LazyColumn], ranges: &[Range<u32>]) -> Result<Vec<LazyColumn>> {
        let mut merged = Vec::new();
        for (kind, state_columns) in self.split_states(states) {
            merged.extend(kind.merge_ranges(&state_columns, ranges)?.into_iter().map(LazyColumn::from));
        }
        Ok(merged)
    }

    /// Computes one result column per aggregate from `states`.
    pub fn finalize_states(&self, states: &[LazyColumn], group_count: usize) -> Result<Vec<LazyColumn>> {
        self.finalizers.iter().map(|(finalizer, ty)| finalizer.finalize(states, group_count, *ty)).collect()
    }
}

/// The running states of a layout's accumulators, for a set of groups.
pub(in crate::exec) struct AggregateStates<'a> {
    layout: &'a AggregateLayout,
    accumulators: Vec<Box<dyn Accumulator>>,
}

impl AggregateStates<'_> {
    pub fn update(&mut self, groups: &GroupIds, columns: &[LazyColumn]) -> Result<()> {
        for ((_, argument_columns), accumulator) in self.layout.accumulators.items.iter().zip(&mut self.accumulators) {
            accumulator.update(
                groups,
                &argument_columns.iter().map(|&column| columns[column].get_decoded()).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    pub fn merge(&mut self, groups: &GroupIds, states: &[LazyColumn]) -> Result<()> {
        let mut pairs = self.accumulators.iter_mut().zip(self.layout.split_states(states));
        pairs.try_for_each(|(accumulator, (_, state_columns))| accumulator.merge(groups, &state_columns))
    }

    pub fn memory_bytes(&self) -> usize {
        self.accumulators.iter().map(|accumulator| accumulator.memory_bytes()).sum()
    }

    pub fn finish(self, group_count: usize) -> Vec<LazyColumn> {
        self.accumulators
            .into_iter()
            .flat_map(|accumulator| accumulator.finish(group_count))
            .map(LazyColumn::from)
            .collect()
    }
}
