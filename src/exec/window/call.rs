//! Evaluates one window function, a block of sorted rows at a time.

use std::ops::Range;

use super::frames::SortedPartitions;
use super::median;
use super::sliding::SlidingAggregate;
use crate::exec::aggregate::{AggregateLayout, IndexSet, apply_filter_clause};
use crate::exec::sort::RowBuffer;
use crate::plan::{AggregateFunction, Expr, FrameBound, WindowCall, WindowFrame, WindowFunction};
use crate::runtime::{Context, Result};
use crate::table::{Batch, Column, Encoded, LazyColumn, SelectionVector, Type, Value};

/// A window call whose arguments and frame bounds are resolved to column indices of the sorted rows.
pub(super) struct CallSpec {
    pub function: WindowFunction,
    pub arguments: Vec<(usize, Type)>,
    pub frame: WindowFrame,
    pub ty: Type,
}

impl CallSpec {
    /// Resolves `call`, and adds the expressions that it reads to `columns`.
    pub fn new(call: &WindowCall, columns: &mut IndexSet<Expr>) -> Self {
        let (mut frame, mut argument_count) = (call.frame, call.arguments.len());
        for index in [&mut frame.start, &mut frame.end].into_iter().filter_map(FrameBound::argument_index_mut) {
            argument_count = argument_count.min(*index);
            *index = columns.get_or_insert_index(call.arguments[*index].clone());
        }
        let arguments = match (call.function, &call.arguments[..argument_count]) {
            (WindowFunction::Shift(_), [value, default]) if default.as_literal() == Some(&Value::Null) => {
                vec![value.clone()]
            }
            (_, arguments) => apply_filter_clause(arguments.iter(), call.filter.as_ref()),
        };
        let arguments = arguments
            .into_iter()
            .map(|argument| (columns.get_or_insert_index(argument.clone()), argument.ty))
            .collect();
        Self { function: call.function, arguments, frame, ty: call.ty }
    }

    pub fn needs_peers(&self) -> bool {
        match self.function {
            WindowFunction::RowNumber | WindowFunction::Shift(_) => false,
            WindowFunction::Rank | WindowFunction::DenseRank => true,
            _ => [self.frame.start, self.frame.end].contains(&FrameBound::Peers),
        }
    }
}

pub(super) enum CallEvaluator {
    RowNumber,
    Rank,
    DenseRank,
    Shift {
        offset: i64,
        value_column: usize,
        default_column: Option<usize>,
    },
    /// The first or last value of the frame.
    FrameEndpoint {
        frame: WindowFrame,
        value_column: usize,
        is_last: bool,
    },
    SlidingAggregate(SlidingAggregate),
    /// The results for all rows, computed in advance.
    Precomputed(RowBuffer),
}

impl CallEvaluator {
    pub fn new(call: &CallSpec, sorted: &SortedPartitions, context: &Context) -> Result<Self> {
        let (frame, arguments) = (call.frame, &call.arguments);
        let columns: Vec<usize> = arguments.iter().map(|&(column, _)| column).collect();
        Ok(match call.function {
            WindowFunction::RowNumber => Self::RowNumber,
            WindowFunction::Rank => Self::Rank,
            WindowFunction::DenseRank => Self::DenseRank,
            WindowFunction::Shift(offset) => {
                Self::Shift { offset, value_column: columns[0], default_column: columns.get(1).copied() }
            }
            WindowFunction::FirstValue => Self::FrameEndpoint { frame, value_column: columns[0], is_last: false },
            WindowFunction::LastValue => Self::FrameEndpoint { frame, value_column: columns[0], is_last: true },
            WindowFunction::Aggregate(function) => {
                let mut layout = AggregateLayout::default();
                layout.add_aggregate(
                    function,
                    &arguments.iter().map(|&(_, ty)| ty).enumerate().collect::<Vec<_>>(),
                    call.ty,
                );
                match function {
                    AggregateFunction::Median => {
                        Self::Precomputed(median::compute_all_medians(&layout, columns[0], call, sorted, context)?)
                    }
                    _ => Self::SlidingAggregate(SlidingAggregate::new(layout, columns, frame, sorted, context)?),
                }
            }
        })
    }

    pub fn evaluate(&self, sorted: &SortedPartitions, block_index: usize) -> Result<LazyColumn> {
        let (buffer, block_rows) = (&sorted.buffer, sorted.buffer.block(block_index));
        let integers =
            |integers: Vec<i64>| Batch::new([Encoded::encode(Column::new(integers, None))], block_rows.len());
        let values = match *self {
            Self::RowNumber => {
                integers(sorted.map_rows(block_index, |row, partition, _| (row - partition.start + 1) as i64)?)
            }
            Self::Rank => integers(
                sorted.map_rows(block_index, |_, partition, peers| (peers.start - partition.start + 1) as i64)?,
            ),
            Self::DenseRank => {
                let count_peer_groups_before = |position| sorted.peers().count_groups_before(position);
                let mut rank = (count_peer_groups_before(block_rows.start)?
                    - count_peer_groups_before(sorted.partitions.get_first_group_start(block_index))?)
                    as i64;
                integers(sorted.map_rows(block_index, |row, partition, peers| {
                    rank = if row == partition.start { 1 } else { rank + i64::from(row == peers.start) };
                    rank
                })?)
            }
            Self::Shift { offset, value_column, default_column } => {
                let shift_row = |row: usize, partition: Range<usize>, _| {
                    row.checked_add_signed(offset as isize).filter(|shifted_row| partition.contains(shifted_row))
                };
                let positions = sorted.map_rows(block_index, shift_row)?;
                let shifted_values = buffer.gather_column(&positions, value_column)?;
                let Some(default_column) = default_column else { return Ok(shifted_values.columns()[0].clone()) };
                let get_source_row =
                    |(row, position): (usize, &Option<_>)| (row + position.map_or(block_rows.len(), |_| 0)) as u32;
                let selection =
                    SelectionVector::new(positions.iter().enumerate().map(get_source_row).collect::<Vec<_>>());
                Batch::concat(
                    &[shifted_values.columns()[0].physical_type()],
                    &[shifted_values, buffer.read_range(block_rows, &[default_column])?],
                )
                .take(selection)
            }
            Self::FrameEndpoint { frame, value_column, is_last } => {
                let get_endpoint = |mut frame: Range<usize>| if is_last { frame.next_back() } else { frame.next() };
                buffer.gather_column(
                    &sorted.compute_frames(block_index, frame)?.into_iter().map(get_endpoint).collect::<Vec<_>>(),
                    value_column,
                )?
            }
            Self::SlidingAggregate(ref sliding) => sliding.evaluate(sorted, block_index)?,
            Self::Precomputed(ref values) => values.read_range(block_rows, &[0])?,
        };
        Ok(values.columns()[0].clone())
    }
}
