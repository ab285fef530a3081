//! Previews the first rows of a large file without waiting for type inference.

use super::Session;
use crate::output::Sink;
use crate::plan::{ColumnId, LogicalNode, LogicalPlan, Scan};
use crate::runtime::Result;
use crate::sql::{self, Statement};
use crate::table::{Field, Type};

/// A smaller file can be read in full with no noticeable delay.
const MIN_PREVIEW_FILE_BYTES: u64 = 32 << 20;

const MAX_PREVIEW_ROWS: usize = 1000;

impl Session {
    /// Writes the requested fields to `sink` as raw text and returns the row count, if `sql` only selects columns with
    /// a LIMIT from a large file whose types are not yet inferred. Otherwise returns `None` and writes nothing.
    pub(crate) fn preview(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Option<u64>> {
        self.run_call(|session| {
            let resolver = session.create_resolver();
            let [parsed] = &*sql::parse(sql)? else { return Ok(None) };
            let Statement::Query(query) = resolver.bind_provisionally(parsed)? else { return Ok(None) };
            let column_ids = query.output.iter().map(|(_, id)| *id).collect();
            let Some((scan, columns, Some(limit @ 1..=MAX_PREVIEW_ROWS))) = match_limited_scan(&query.plan, column_ids)
            else {
                return Ok(None);
            };
            let Some(source) = resolver.find_source(&scan.table) else { return Ok(None) };
            if source.get_disk_size().is_none_or(|size| size < MIN_PREVIEW_FILE_BYTES)
                || columns.iter().all(|&column| source.is_inferred(column))
                || columns.iter().any(|&column| !source.is_stored_column(column))
            {
                return Ok(None);
            }
            let batch = source.read_preview(limit, &session.context)?.project(&columns);
            let fields: Vec<Field> = query.output.iter().map(|(name, _)| Field::new(name, Type::TEXT)).collect();
            let (row_count, encoder) = (batch.row_count() as u64, sink.begin(&fields)?);
            let _ = sink.accept(encoder.prepare(batch)?)?;
            sink.end().map(|()| Some(row_count))
        })
    }
}

/// Matches a `plan` that consists only of column projections and limits over a scan. Returns the scan, the table column
/// index of each of `column_ids`, and the smallest limit, if any.
fn match_limited_scan(plan: &LogicalPlan, column_ids: Vec<ColumnId>) -> Option<(&Scan, Vec<usize>, Option<usize>)> {
    fn find_by_id<T>(pairs: &[(ColumnId, T)], id: ColumnId) -> Option<&T> {
        pairs.iter().find(|(candidate_id, _)| *candidate_id == id).map(|(_, value)| value)
    }
    match &plan.node {
        LogicalNode::Scan(scan) => Some((
            scan,
            column_ids.into_iter().map(|id| find_by_id(&scan.columns, id).copied()).collect::<Option<_>>()?,
            None,
        )),
        LogicalNode::Project(exprs) => {
            let input_ids = column_ids.into_iter().map(|id| find_by_id(exprs, id)?.as_column());
            match_limited_scan(&plan.inputs[0], input_ids.collect::<Option<_>>()?)
        }
        &LogicalNode::Limit { offset: 0, limit } => {
            let (scan, columns, input_limit) = match_limited_scan(&plan.inputs[0], column_ids)?;
            Some((scan, columns, limit.into_iter().chain(input_limit).min()))
        }
        _ => None,
    }
}
