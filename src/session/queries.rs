//! Plans and executes queries.

use super::Session;
use crate::diagnose::Diagnosis;
use crate::exec::pipeline::Pipeline;
use crate::exec::{Profile, ProfileOptions};
use crate::join::Trace;
use crate::output::Sink;
use crate::plan::{ColumnInfo, ColumnRegistry, Query};
use crate::planner::{self, explain};
use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{Cancel, Context, Error, Result};
use crate::sql::{Explain, quote_identifier};
use crate::table::{Batch, Field};

impl Session {
    /// Executes a user's `query` and passes its pipeline to `consume`, with expectation checks and join warnings.
    pub(super) fn run_with_diagnostics<T>(
        &mut self,
        query: Query,
        consume: impl FnOnce(Pipeline) -> Result<T>,
    ) -> Result<T> {
        let inlined = planner::inline_ctes(&query);
        let diagnosis = Diagnosis::new(&inlined, &self.context)
            .with_engine(&self.engine)
            .with_expectations(self.settings.expectations);
        if !diagnosis.has_joins() {
            return self.run_without_diagnostics(query, consume);
        }
        diagnosis.enforce_expectations()?;
        let mut options = self.settings.planner.clone();
        options.counts_matches = self.counts_matches && diagnosis.prepare_match_counting(&mut options);
        let planned = self.engine.plan_query(query.clone(), &options, &self.context)?;
        let execution = self.engine.run(&planned, ProfileOptions::default(), &self.context, consume);
        let (result, profile) = execution.map_err(|error| name_operand(error, &planned.columns))?;
        diagnosis.emit_warnings(&planned, &profile)?;
        if self.counts_matches {
            self.match_line = diagnosis.build_match_line(&planned, &profile)?;
        }
        Ok(result)
    }

    pub(super) fn run_without_diagnostics<T>(
        &self,
        query: Query,
        consume: impl FnOnce(Pipeline) -> Result<T>,
    ) -> Result<T> {
        let planned = self.engine.plan_query(query, &self.settings.planner, &self.context)?;
        let execution = self.engine.run(&planned, ProfileOptions::default(), &self.context, consume);
        Ok(execution.map_err(|error| name_operand(error, &planned.columns))?.0)
    }

    /// Writes the rows of a user's `query` to `sink` as one result, and returns their count.
    pub(super) fn execute_query(&mut self, query: Query, sink: &mut dyn Sink) -> Result<u64> {
        let (fields, context) = (query.to_fields(), self.context.clone());
        let row_count = self.run_with_diagnostics(query, |pipeline| write_result(pipeline, &fields, sink, &context))?;
        sink.end().map(|()| row_count)
    }

    /// Like [`Self::execute_query`], but without join diagnostics, for a query that joinsh generated.
    pub(super) fn execute_internal_query(&self, query: Query, sink: &mut dyn Sink) -> Result<u64> {
        let fields = query.to_fields();
        let row_count =
            self.run_without_diagnostics(query, |pipeline| write_result(pipeline, &fields, sink, &self.context))?;
        sink.end().map(|()| row_count)
    }

    pub(super) fn explain_query(&self, options: Explain, query: Query) -> Result<String> {
        let planned = self.engine.plan_query(query, &self.settings.planner, &self.context)?;
        let instrumentation = ProfileOptions { measure_time: true, trace_joins: options.verbose };
        let discard = |pipeline: Pipeline| pipeline.fold(|| (), |(), _| Ok(()), Ok);
        let execution =
            options.analyze.then(|| self.engine.run(&planned, instrumentation, &self.context, discard)).transpose()?;
        let profile = execution.as_ref().map(|(_, profile)| profile);
        if options.verbose && !profile.is_some_and(has_join_trace) {
            self.context.note(format!(
                "VERBOSE shows steps under ANALYZE, for a SortMergeJoin or MpcJoin of up to {} rows per side; \
                 SET join_algorithm = 'sort_merge' or 'mpc' selects one",
                Trace::MAX_ROWS
            ))?;
        }
        let render = if options.json { explain::render_json } else { explain::render_text };
        Ok(render(&planned, profile))
    }
}

/// Writes the name of the failing table column into the hint of `error`, qualified if the name is ambiguous.
fn name_operand(error: Error, columns: &ColumnRegistry) -> Error {
    error.name_operand(|column_index| {
        let column = columns.as_slice().get(column_index).filter(|column| column.origin.is_some())?;
        let is_namesake = |other: &ColumnInfo| {
            other.origin.is_some()
                && other.qualifier != column.qualifier
                && other.name.eq_ignore_ascii_case(&column.name)
        };
        let qualifier = column.qualifier.iter().filter(|_| columns.as_slice().iter().any(is_namesake));
        let parts: Vec<String> = qualifier.chain([&column.name]).map(|part| quote_identifier(part)).collect();
        Some(escape_control_chars(&parts.join(".")))
    })
}

fn has_join_trace(profile: &Profile) -> bool {
    profile.join.as_ref().is_some_and(|join| !join.trace.is_empty()) || profile.inputs.iter().any(has_join_trace)
}

/// Begins a result in `sink`, streams `pipeline` into it, and returns the row count. The caller ends the result.
fn write_result(pipeline: Pipeline, fields: &[Field], sink: &mut dyn Sink, context: &Context) -> Result<u64> {
    let encoder = sink.begin(fields)?;
    let mut total_row_count = 0;
    let encode = |batch: Batch| Ok((batch.row_count(), encoder.prepare(batch)?));
    pipeline.for_each_in_order(encode, |(row_count, encoded)| {
        // Check for cancellation on each batch: many may be queued for a slow sink.
        Cancel::check_current_thread()?;
        total_row_count += row_count as u64;
        encoded.warning.map_or(Ok(()), |warning| context.warn(warning))?;
        sink.accept(encoded)
    })?;
    Ok(total_row_count)
}
