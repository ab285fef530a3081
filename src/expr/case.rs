//! CASE and COALESCE.
//!
//! Branches are evaluated in order, each on the rows that no earlier branch has selected. Their results are then merged
//! into one column.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::eval_context::{EvalContext, PartialResult};
use super::loops;
use super::operands::broadcast;
use super::program::{Node, NodeId};
use crate::runtime::Result;
use crate::runtime::cpu::{map_items, run_vectorized};
use crate::table::{Column, Encoded, Encoding, LazyColumn, PhysicalType, Text, Value, View};

/// A text column with more buffers than this is compacted before it is merged with another.
const MAX_BUFFERS: usize = 16;

/// The rows that selected a branch, and the branch's result on at least those rows.
struct Branch {
    selected: BooleanBuffer,
    result: PartialResult<LazyColumn>,
}

pub fn eval_case(context: &EvalContext, node: &Node) -> Result<LazyColumn> {
    let mut undecided = BooleanBuffer::new_set(context.row_count);
    let mut branches = Vec::new();
    for operands in node.arguments.chunks(2) {
        let (selected, result) = match *operands {
            [condition, result] => (
                &context
                    .run_selected(&undecided, condition, |context| context.evaluate_predicate(condition))?
                    .scatter(context.row_count)
                    & &undecided,
                result,
            ),
            _ => (undecided.clone(), operands[0]),
        };
        if selected.has_true() {
            undecided ^= &selected;
            branches.push(Branch { result: evaluate_selected(context, &selected, result)?, selected });
        }
        if !undecided.has_true() {
            break;
        }
    }
    Ok(merge_branches(branches, node.ty.physical_type(), context.row_count))
}

pub fn eval_coalesce(context: &EvalContext, node: &Node) -> Result<LazyColumn> {
    let mut undecided = BooleanBuffer::new_set(context.row_count);
    let mut branches = Vec::new();
    for &argument in &node.arguments {
        let result = evaluate_selected(context, &undecided, argument)?;
        let selected = match result.value.gather_nulls() {
            Some(nulls) if nulls.null_count() == nulls.len() => continue,
            Some(nulls) => &scatter_result_bits(&result, nulls.inner(), context.row_count) & &undecided,
            None => undecided.clone(),
        };
        undecided ^= &selected;
        branches.push(Branch { selected, result });
        if !undecided.has_true() {
            break;
        }
    }
    Ok(merge_branches(branches, node.ty.physical_type(), context.row_count))
}

fn evaluate_selected(context: &EvalContext, selected: &BooleanBuffer, id: NodeId) -> Result<PartialResult<LazyColumn>> {
    context.run_selected(selected, id, |context| context.evaluate(id).map(Cow::into_owned))
}

/// Expands `bits`, which has one bit per value of `result`, to a mask of `row_count` rows.
fn scatter_result_bits(result: &PartialResult<LazyColumn>, bits: &BooleanBuffer, row_count: usize) -> BooleanBuffer {
    match bits.len() {
        1 => loops::repeat_bit(bits.value(0), row_count),
        _ => PartialResult { value: bits.clone(), row_indices: result.row_indices.clone() }.scatter(row_count),
    }
}

/// Merges `branches`, whose selections are disjoint, into one column. A row that selected no branch is NULL.
fn merge_branches(mut branches: Vec<Branch>, layout: PhysicalType, row_count: usize) -> LazyColumn {
    branches.retain(|branch| branch.result.value.gather_nulls().is_none_or(|nulls| nulls.null_count() < nulls.len()));
    match &branches[..] {
        [] => return Column::new_null(layout, 1).into(),
        [branch] if !branch.selected.has_false() => return broadcast(Cow::Borrowed(&branch.result.value), row_count),
        _ => {}
    }
    let merge_bits = |get_bits: &dyn Fn(&Column) -> Option<&BooleanBuffer>| {
        branches.iter().fold(BooleanBuffer::new_unset(row_count), |merged, branch| {
            match get_bits(branch.result.value.get_decoded()) {
                Some(bits) => &merged | &(&scatter_result_bits(&branch.result, bits, row_count) & &branch.selected),
                None => &merged | &branch.selected,
            }
        })
    };
    let nulls = NullBuffer::new(merge_bits(&|column| column.nulls.as_ref().map(NullBuffer::inner)));
    let get_column = |branch_index: usize| branches[branch_index].result.value.get_decoded();
    let encoding = match layout {
        PhysicalType::Bool => Encoding::Flat(merge_bits(&|column| Some(column.as_bools())).into()),
        PhysicalType::Int => Encoding::Flat(
            blend_values(&branches, row_count, |branch_index| get_column(branch_index).as_ints().into()).into(),
        ),
        PhysicalType::Int128 => Encoding::Flat(
            blend_values(&branches, row_count, |branch_index| get_column(branch_index).as_int128s().into()).into(),
        ),
        PhysicalType::Float => Encoding::Flat(
            blend_values(&branches, row_count, |branch_index| get_column(branch_index).as_floats().into()).into(),
        ),
        PhysicalType::Text if branches.len() <= 256 && branches.iter().all(|branch| branch.result.value.len() == 1) => {
            let labels: Vec<Value> =
                (0..branches.len()).map(|branch_index| get_column(branch_index).get_value(0)).collect();
            let codes = blend_values(&branches, row_count, |branch_index| vec![branch_index as u8].into()).into();
            Encoding::Dictionary { values: Column::from_values(layout, &labels).values, codes }
        }
        PhysicalType::Text => Encoding::Flat(merge_text(&branches, row_count).into()),
    };
    Encoded { encoding, nulls: Some(nulls).filter(|nulls| nulls.null_count() > 0) }.into()
}

fn merge_text(branches: &[Branch], row_count: usize) -> Text {
    let iter_texts = || branches.iter().map(|branch| branch.result.value.get_decoded().as_text());
    let mut with_buffers = iter_texts().filter(|text| !text.buffers().is_empty());
    let first = with_buffers.next().unwrap_or_else(|| branches[0].result.value.get_decoded().as_text());
    if with_buffers.all(|text| Arc::ptr_eq(text.buffers(), first.buffers())) {
        return first.with_views(blend_values(branches, row_count, |branch_index| {
            branches[branch_index].result.value.get_decoded().as_text().views()[..].into()
        }));
    }
    let mut buffers: Vec<Buffer> = Vec::new();
    let rebased = iter_texts().map(|text| {
        let text = if text.buffers().len() > MAX_BUFFERS { text.to_compact() } else { text.clone() };
        let buffer_offset = buffers.len() as u32;
        buffers.extend_from_slice(text.buffers());
        map_items(text.views(), |view| View(view).with_buffer_index_offset(buffer_offset).0)
    });
    let views: Vec<Vec<u128>> = rebased.collect();
    Text::new(blend_values(branches, row_count, |branch_index| views[branch_index][..].into()), buffers)
}

/// Copies the values of each branch to the rows that selected it.
fn blend_values<'a, T: Copy + Default + 'a>(
    branches: &[Branch],
    row_count: usize,
    get_values: impl Fn(usize) -> Cow<'a, [T]>,
) -> Vec<T> {
    let mut merged = vec![T::default(); row_count];
    for (branch_index, branch) in branches.iter().enumerate() {
        match (&*get_values(branch_index), &branch.result.row_indices) {
            (&[value], _) => overwrite_selected(&mut merged, &branch.selected, std::iter::repeat(&[value; 64][..])),
            (values, None) => overwrite_selected(&mut merged, &branch.selected, values.chunks(64)),
            // COALESCE also evaluates rows that the branch does not select, but a later branch overwrites those.
            (values, Some(row_indices)) => {
                row_indices.iter().zip(values).for_each(|(&row, &value)| merged[row as usize] = value)
            }
        }
    }
    merged
}

#[inline(always)]
fn overwrite_selected<'a, T: Copy + 'a>(
    merged: &mut [T],
    selected: &BooleanBuffer,
    blocks: impl Iterator<Item = &'a [T]>,
) {
    run_vectorized(
        #[inline(always)]
        || {
            for ((slots, values), mask_word) in
                merged.chunks_mut(64).zip(blocks).zip(selected.bit_chunks().iter_padded())
            {
                for (bit, (slot, &value)) in slots.iter_mut().zip(values).enumerate() {
                    *slot = if mask_word >> bit & 1 == 1 { value } else { *slot };
                }
            }
        },
    );
}
