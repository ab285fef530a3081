//! Compiles the arguments that must be compiled before use: patterns, format strings and time zone names.
//!
//! A constant pattern is compiled once per statement. Otherwise the rows of a batch are grouped by pattern before the
//! kernel sees them. Each distinct pattern is then compiled once per batch, and only one is in memory at a time. That
//! bounds the memory in bytes, even though a compiled regular expression can take megabytes and grows as it is used.

use std::borrow::Cow;

use hashbrown::HashMap;

use crate::expr::operands::{Kernel, Operands};
use crate::plan::Expr;
use crate::runtime::{Cancel, Error, ErrorKind, Result};
use crate::table::{Column, LazyColumn, Value};

/// Matching one row can be slow, so cancellation is checked once per this many rows, and before each compilation.
const ROWS_PER_CANCEL_CHECK: usize = 16;

/// Compiles a pattern with its options. An omitted argument is passed as the empty string.
type CompileFn<T> = fn(&str, &str) -> Result<T>;

/// The indices of a pattern and of its options among the arguments of a function.
#[derive(Clone, Copy)]
pub struct PatternArguments {
    pattern_index: usize,
    options_index: Option<usize>,
}

impl PatternArguments {
    pub const fn new(pattern_index: usize) -> Self {
        Self { pattern_index, options_index: None }
    }

    pub const fn with_options(self, options_index: usize) -> Self {
        Self { options_index: Some(options_index), ..self }
    }

    /// Returns the pattern and the options. `get_text` returns `None` for an omitted argument.
    fn map<T: Copy>(self, omitted: T, get_text: impl Fn(usize) -> Option<T>) -> [T; 2] {
        [Some(self.pattern_index), self.options_index].map(|index| index.and_then(&get_text).unwrap_or(omitted))
    }

    fn get_source<'a>(self, operands: &'a Operands, row: usize) -> [&'a str; 2] {
        self.map("", |index| (index < operands.operand_count()).then(|| operands.get_strings(index).get_str(row)))
    }

    /// Compiles the pattern if it and its options are constants.
    pub fn compile_constant<T>(self, arguments: &[Expr], compile: CompileFn<T>) -> Result<Option<T>> {
        let [pattern, options] = self.map(Some(""), |index| arguments.get(index).map(as_constant_text));
        pattern.zip(options).map(|(pattern, options)| compile(pattern, options)).transpose()
    }
}

/// The compiled pattern for each row of one batch.
pub struct PatternCache<'a, T> {
    constant: Option<&'a T>,
    operands: &'a Operands<'a>,
    pattern_arguments: PatternArguments,
    compile: CompileFn<T>,
    /// The source and the compiled form of the previous row's pattern.
    previous: Option<([&'a str; 2], T)>,
    lookup_count: usize,
}

impl<T> PatternCache<'_, T> {
    #[inline(always)]
    pub fn get(&mut self, row: usize) -> Result<&T> {
        self.lookup_count += 1;
        if self.lookup_count.is_multiple_of(ROWS_PER_CANCEL_CHECK) {
            Cancel::check_current_thread()?;
        }
        if let Some(constant) = self.constant { Ok(constant) } else { self.get_or_compile(row) }
    }

    #[inline(never)]
    fn get_or_compile(&mut self, row: usize) -> Result<&T> {
        let source = self.pattern_arguments.get_source(self.operands, row);
        self.previous.take_if(|(previous_source, _)| *previous_source != source);
        match &mut self.previous {
            Some((_, compiled)) => Ok(compiled),
            empty => {
                Cancel::check_current_thread()?;
                Ok(&empty.insert((source, (self.compile)(source[0], source[1])?)).1)
            }
        }
    }
}

/// Builds a kernel that calls `run` with compiled patterns. Fails if a constant pattern is invalid.
pub fn compile_pattern_kernel<T: Send + Sync + 'static>(
    arguments: &[Expr],
    pattern_arguments: PatternArguments,
    compile: CompileFn<T>,
    run: impl Fn(&Operands, &mut PatternCache<T>) -> Result<Column> + Send + Sync + 'static,
) -> Result<Kernel> {
    let constant = pattern_arguments.compile_constant(arguments, compile)?;
    Ok(Box::new(move |operands| {
        let constant = constant.as_ref();
        let run_in_order = |operands: &Operands| {
            run(
                operands,
                &mut PatternCache { constant, operands, pattern_arguments, compile, previous: None, lookup_count: 0 },
            )
        };
        let Some(new_indices) = constant.map_or_else(|| group_rows(operands, pattern_arguments), |_| None) else {
            return run_in_order(operands);
        };
        let mut old_indices = vec![0; new_indices.len()];
        (0u32..).zip(&new_indices).for_each(|(row, &new_index)| old_indices[new_index as usize] = row);
        let reorder = |value: &Cow<LazyColumn>| match value.len() {
            1 => Cow::Owned(value.as_ref().clone()),
            _ => Cow::Owned(value.get_decoded().take(&old_indices).into()),
        };
        let values: Vec<Cow<LazyColumn>> = operands.values.iter().map(reorder).collect();
        Ok(run_in_order(&Operands { values: &values, ..*operands })?.take(&new_indices))
    }))
}

/// Returns the index of each row after a counting sort by pattern, or `None` if equal patterns are already adjacent.
fn group_rows(operands: &Operands, pattern_arguments: PatternArguments) -> Option<Vec<u32>> {
    let (mut group_by_source, mut group_sizes) = (HashMap::new(), Vec::new());
    let assign_group = |row| {
        let group = *group_by_source.entry(pattern_arguments.get_source(operands, row)).or_insert(group_sizes.len());
        group_sizes.resize(group_by_source.len(), 0u32);
        group_sizes[group] += 1;
        group
    };
    let groups: Vec<usize> = (0..operands.row_count).map(assign_group).collect();
    if groups.is_sorted() {
        return None;
    }
    let take_range = |next_index: &mut u32, size: u32| std::mem::replace(next_index, *next_index + size);
    let mut next_indices: Vec<u32> =
        group_sizes.into_iter().scan(0, |start, size| Some(take_range(start, size))).collect();
    Some(groups.into_iter().map(|group| take_range(&mut next_indices[group], 1)).collect())
}

pub fn as_constant_text(argument: &Expr) -> Option<&str> {
    match argument.as_literal()? {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

pub fn value_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Value, message)
}
