//! Evaluates a [`Program`] on one batch.
//!
//! Nodes are evaluated on demand, and the value of a common subexpression is cached. A node that reads a single
//! dictionary-encoded column is evaluated on the dictionary. A node that only some rows need is evaluated either on all
//! rows or on a selection, whichever the cost model favors. A context for a selection gathers an input when a node
//! first reads it, so its cost is independent of the size of the program.

use std::borrow::Cow;
use std::cell::RefCell;

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use elsa::FrozenMap;

use super::operands::Operands;
use super::program::{InputDependency, NodeId, NodeKind, Program, ROW_AT_A_TIME_COST};
use super::{case, in_list, logic, loops, switch, text_meter};
use crate::runtime::Result;
use crate::table::{Batch, Codes, Column, Encoded, Encoding, LazyColumn, RowSelector, SelectionVector, Values};

/// The cost, in the units of `Node::cost`, of selecting a row, gathering its inputs and scattering its result.
const SELECTION_COST: usize = 12;
/// The extra cost per row of gathering inputs that a filter or a join has left behind a selection vector.
const GATHER_COST: usize = 6;
/// The cost per row of looking up a result by dictionary code.
const LOOKUP_COST: usize = 2;
/// A fallible node up to this cost is evaluated speculatively on all rows. If that fails, it is evaluated again on the
/// selected rows only.
const MAX_SPECULATIVE_COST: usize = 16;

/// Columns computed on demand. An entry stays borrowable while others are inserted.
type ColumnCache = FrozenMap<usize, Box<LazyColumn>, foldhash::fast::FixedState>;

/// The inputs of a program for one or more rows, and the common subexpressions computed from them so far.
pub struct EvalContext<'a> {
    program: &'a Program,
    inputs: Inputs<'a>,
    /// The values of shared nodes, by [`NodeId`].
    shared_values: ColumnCache,
    pub row_count: usize,
}

enum Inputs<'a> {
    /// The caller's batch, indexed through [`Program::inputs`].
    Batch(&'a Batch),
    /// Selected rows of `parent`. `gathered` has the inputs that have been read, by input index.
    Selected { parent: &'a EvalContext<'a>, selector: RefCell<RowSelector>, gathered: ColumnCache },
    /// The dictionary of one input, for a node that reads no other input.
    Dictionary(LazyColumn),
}

/// A result that covers at least the selected rows.
pub struct PartialResult<T> {
    pub value: T,
    /// The rows that `value` corresponds to, or `None` for all rows.
    pub row_indices: Option<ScalarBuffer<u32>>,
}

impl PartialResult<BooleanBuffer> {
    /// Expands the result to a mask of `row_count` rows. The bits of unselected rows are unspecified.
    pub fn scatter(self, row_count: usize) -> BooleanBuffer {
        self.row_indices
            .map_or_else(|| self.value.clone(), |row_indices| loops::scatter_bits(&self.value, &row_indices, row_count))
    }
}

impl<'a> EvalContext<'a> {
    pub fn new(program: &'a Program, batch: &'a Batch) -> Self {
        Self::from_parts(program, batch.row_count(), Inputs::Batch(batch))
    }

    fn from_parts(program: &'a Program, row_count: usize, inputs: Inputs<'a>) -> Self {
        Self { program, inputs, shared_values: ColumnCache::default(), row_count }
    }

    fn get_input(&self, input_index: usize) -> &LazyColumn {
        match &self.inputs {
            Inputs::Batch(batch) => &batch.columns()[self.program.inputs[input_index]],
            Inputs::Selected { parent, selector, gathered } => gathered.get(&input_index).unwrap_or_else(|| {
                gathered.insert(input_index, Box::new(selector.borrow_mut().select(parent.get_input(input_index))))
            }),
            Inputs::Dictionary(values) => values,
        }
    }

    /// Returns an input as it was before any selection by this evaluation.
    fn get_root_input(&self, input_index: usize) -> &LazyColumn {
        match &self.inputs {
            Inputs::Selected { parent, .. } => parent.get_root_input(input_index),
            _ => self.get_input(input_index),
        }
    }

    /// Returns a context for the rows in `selection`, which must not be empty.
    pub fn select_rows(&self, selection: SelectionVector) -> EvalContext<'_> {
        let (row_count, selector) = (selection.row_indices().len(), RowSelector::new(selection).into());
        let inputs = Inputs::Selected { parent: self, selector, gathered: ColumnCache::default() };
        EvalContext::from_parts(self.program, row_count, inputs)
    }

    /// Evaluates node `id`. Returns one value per row, or a scalar that applies to all rows.
    pub fn evaluate(&self, id: NodeId) -> Result<Cow<'_, LazyColumn>> {
        let node = &self.program[id];
        Ok(match &node.kind {
            NodeKind::Input(input_index) => Cow::Borrowed(self.get_input(*input_index)),
            NodeKind::Constant(value) => Cow::Borrowed(value),
            _ if !node.is_shared => Cow::Owned(self.compute_node(id)?),
            _ => Cow::Borrowed(match self.shared_values.get(&id) {
                Some(cached) => cached,
                None => self.shared_values.insert(id, Box::new(self.compute_node(id)?)),
            }),
        })
    }

    /// Returns the mask of the rows for which node `id` is TRUE.
    pub fn evaluate_predicate(&self, id: NodeId) -> Result<BooleanBuffer> {
        let node = &self.program[id];
        let bits = match node.kind {
            NodeKind::And | NodeKind::Or if !node.is_shared => match self.evaluate_on_dictionary(id) {
                Some(value) => value.get_decoded().to_true_mask(),
                None => logic::evaluate_predicate(self, node)?,
            },
            _ => self.evaluate(id)?.get_decoded().to_true_mask(),
        };
        Ok(if bits.len() == self.row_count { bits } else { loops::repeat_bit(bits.value(0), self.row_count) })
    }

    fn compute_node(&self, id: NodeId) -> Result<LazyColumn> {
        if let Some(value) = self.evaluate_on_dictionary(id) {
            return Ok(value);
        }
        let node = &self.program[id];
        match &node.kind {
            NodeKind::Call(kernel, types) => {
                let mut values = Vec::with_capacity(types.len());
                for &argument in &node.arguments {
                    values.push(self.evaluate(argument)?);
                }
                let row_count = values.iter().map(|value| value.len()).max().unwrap_or(1);
                kernel(&Operands { values: &values, types, ty: node.ty, row_count })
                    .inspect(text_meter::record_result)
                    .map(LazyColumn::from)
            }
            NodeKind::And | NodeKind::Or => logic::evaluate_three_valued(self, node).map(LazyColumn::from),
            NodeKind::Case => case::eval_case(self, node),
            NodeKind::Switch => switch::eval_switch(self, node),
            NodeKind::Coalesce => case::eval_coalesce(self, node),
            NodeKind::Input(_) | NodeKind::Constant(_) => unreachable!("a leaf is not computed"),
        }
    }

    /// Evaluates node `id` on the dictionary of the only column that it reads. Returns `None` if that is not possible
    /// or raises an error: the failing entry may be unused, so the caller must then evaluate the rows.
    fn evaluate_on_dictionary(&self, id: NodeId) -> Option<LazyColumn> {
        let node = &self.program[id];
        let InputDependency::Single(input_index) = node.dependency else { return None };
        let column = self.get_input(input_index);
        if !node.propagates_null && has_nulls(column) {
            return None;
        }
        let (values, codes, nulls) = column
            .try_as_dictionary()
            .or_else(|| (node.cost >= ROW_AT_A_TIME_COST).then(|| range_to_dictionary(column))?)?;
        let entry_count = values.len();
        let context = Self::from_parts(self.program, entry_count, Inputs::Dictionary(Column::new(values, None).into()));
        let results = context.evaluate(id).ok()?;
        (results.len() == entry_count).then(|| map_codes(results.get_decoded(), codes, nulls))
    }

    /// Calls `run`, which evaluates node `id`, on at least the `selected` rows. `selected` must have a set bit. Only
    /// selected rows can cause an error.
    pub fn run_selected<T>(
        &self,
        selected: &BooleanBuffer,
        id: NodeId,
        run: impl Fn(&EvalContext) -> Result<T>,
    ) -> Result<PartialResult<T>> {
        let node = &self.program[id];
        let selected_count = selected.count_set_bits();
        if selected_count == self.row_count || node.dependency == InputDependency::Constant {
            return Ok(PartialResult { value: run(self)?, row_indices: None });
        }
        let cost = self.estimate_row_cost(id);
        let is_selection_cheaper =
            selected_count.saturating_mul(cost.saturating_add(SELECTION_COST)) < self.row_count.saturating_mul(cost);
        if !is_selection_cheaper
            && (!node.can_fail || node.cost <= MAX_SPECULATIVE_COST)
            && let Ok(value) = run(self)
        {
            return Ok(PartialResult { value, row_indices: None });
        }
        let selection = SelectionVector::from_mask(selected);
        let row_indices = Some(selection.row_indices().clone());
        Ok(PartialResult { value: run(&self.select_rows(selection))?, row_indices })
    }

    /// Estimates the cost per row of evaluating node `id` in this context.
    fn estimate_row_cost(&self, id: NodeId) -> usize {
        let node = &self.program[id];
        if node.is_shared && self.shared_values.get(&id).is_some() {
            return 0;
        }
        let (input, is_single_input) = match node.dependency {
            InputDependency::Single(input_index) => (self.get_root_input(input_index), true),
            _ => (self.get_root_input(0), false),
        };
        let is_dictionary = is_single_input && matches!(input.source().encoding, Encoding::Dictionary { .. });
        let needs_gather = matches!(self.inputs, Inputs::Selected { .. }) || input.selection().is_some();
        let gather_cost = if needs_gather { GATHER_COST } else { 0 };
        gather_cost.saturating_add(if is_dictionary { LOOKUP_COST } else { node.cost })
    }
}

/// Treats a frame-of-reference column with a small range, such as a few years of dates, as dictionary-encoded. Returns
/// the same parts as [`LazyColumn::try_as_dictionary`].
fn range_to_dictionary(column: &LazyColumn) -> Option<(Values, Codes, Option<NullBuffer>)> {
    match column.source().encoding {
        Encoding::FrameOfReference { max_offset: span, .. } if (span as usize) < column.len() / 2 => {
            match column.gather_encoded() {
                Encoded { encoding: Encoding::FrameOfReference { base, offsets, .. }, nulls } => {
                    Some(((base..=base + i64::from(span)).collect::<Vec<_>>().into(), offsets, nulls))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn has_nulls(column: &LazyColumn) -> bool {
    column.source().nulls.is_some() || column.selection().is_some_and(|selection| selection.validity().is_some())
}

/// Builds the column whose value in each row is `results[code]`.
fn map_codes(results: &Column, codes: Codes, nulls: Option<NullBuffer>) -> LazyColumn {
    let result_nulls = results.nulls.as_ref().map(|nulls| NullBuffer::new(in_list::gather_bits(nulls.inner(), &codes)));
    let encoding = match &results.values {
        Values::Bool(bits) => Encoding::Flat(in_list::gather_bits(bits, &codes).into()),
        values => Encoding::Dictionary { values: values.clone(), codes },
    };
    Encoded { encoding, nulls: NullBuffer::union(nulls.as_ref(), result_nulls.as_ref()) }.into()
}
