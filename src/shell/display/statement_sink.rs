//! The sink that receives the result of one statement or dot command.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::pager::Pager;
use super::progress::ProgressIndicator;
use super::render::RenderOptions;
use crate::output::{self, ControlCharEscaper, Destination, EncodedBatch, Encoder, Format, Sink, Style};
use crate::runtime::message_format::{format_thousands, pluralize};
use crate::runtime::{Error, Result};
use crate::table::{Batch, Field};

/// Where and how to write the result, if the statement produces one.
pub enum ResultTarget<'a> {
    Rendered(&'a mut Destination<'static>, RenderOptions),
    Text { destination: &'a mut Destination<'static>, format: Format, style: Style, is_on_screen: bool },
    Binary(&'a mut dyn Sink),
    Failed(Error),
}

enum ResultWriter<'a> {
    Rendered(&'a mut Destination<'static>, Box<Pager>),
    Owned(Box<dyn Sink + 'a>),
    Borrowed(&'a mut dyn Sink),
}

/// Accepts at most one result. The destination is not touched unless a result begins.
pub struct StatementSink<'a> {
    target: Option<ResultTarget<'a>>,
    writer: Option<ResultWriter<'a>>,
    /// The progress bar to clear before writing rows, if they may go to the same terminal.
    progress_bar: Option<&'a mut Option<ProgressIndicator>>,
}

/// Where a result was written, and what was omitted from the screen.
#[derive(Debug, Default)]
pub struct DisplayInfo {
    pub path: Option<String>,
    /// `None` if all rows were shown.
    pub shown_row_count: Option<usize>,
    /// `(total, shown)`, or `None` if all columns were shown.
    pub column_counts: Option<(usize, usize)>,
    /// Whether any value was truncated.
    pub is_truncated: bool,
}

impl DisplayInfo {
    /// Returns a status line such as `1,000 rows (40 shown) · .maxrows shows more`.
    pub fn format_summary(&self, row_count: u64) -> String {
        let mut segments = vec![pluralize(row_count, "row")];
        if let Some(path) = &self.path {
            segments[0] += &format!(" for {path}");
        }
        if let Some(shown_count) = self.shown_row_count {
            segments[0] += &format!(" ({} shown)", format_thousands(shown_count as u64));
        }
        match self.column_counts {
            Some((total_count, shown_count)) => {
                segments.push(format!(
                    "{} ({shown_count} shown) · .mode line shows all",
                    pluralize(total_count as u64, "column")
                ));
            }
            None if self.is_truncated && self.shown_row_count.is_none() => {
                segments.push(".mode line shows long values in full".into())
            }
            None => segments.extend(self.shown_row_count.map(|_| ".maxrows shows more".into())),
        }
        segments.join(" · ")
    }
}

impl<'a> StatementSink<'a> {
    pub fn new(target: ResultTarget<'a>, progress_bar: Option<&'a mut Option<ProgressIndicator>>) -> Self {
        Self { target: Some(target), writer: None, progress_bar }
    }

    pub fn has_begun(&self) -> bool {
        self.target.is_none()
    }

    pub fn finish(self) -> Result<DisplayInfo> {
        match self.writer {
            Some(ResultWriter::Rendered(_, pager)) => Ok(pager.display_info),
            Some(ResultWriter::Owned(sink)) => sink.commit().map(|()| DisplayInfo::default()),
            Some(ResultWriter::Borrowed(_)) | None => Ok(DisplayInfo::default()),
        }
    }

    fn writer_mut(&mut self) -> &mut ResultWriter<'a> {
        self.writer.as_mut().expect("`begin` was called")
    }

    fn clear_progress_bar(&mut self) {
        self.progress_bar.take().and_then(Option::take);
    }
}

impl Sink for StatementSink<'_> {
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        let writer = match self.target.take().expect("`begin` is called at most once per statement") {
            ResultTarget::Rendered(destination, render_options) => {
                ResultWriter::Rendered(destination, Pager::new(fields, render_options).into())
            }
            ResultTarget::Text { destination, format, style, is_on_screen: true } => {
                ResultWriter::Owned(output::to_writer(ControlCharEscaper(destination), format, style))
            }
            ResultTarget::Text { destination, format, style, .. } => {
                ResultWriter::Owned(destination.reborrow()?.into_sink(format, style))
            }
            ResultTarget::Binary(sink) => ResultWriter::Borrowed(sink),
            ResultTarget::Failed(error) => return Err(error),
        };
        match self.writer.insert(writer) {
            ResultWriter::Rendered(..) => Ok(Arc::new(|batch: Batch| Ok(EncodedBatch::new(batch)))),
            ResultWriter::Owned(sink) => sink.begin(fields),
            ResultWriter::Borrowed(sink) => sink.begin(fields),
        }
    }

    fn accept(&mut self, encoded: EncodedBatch) -> Result<ControlFlow<()>> {
        if !matches!(self.writer_mut(), ResultWriter::Rendered(_, pager) if pager.is_bounded()) {
            self.clear_progress_bar();
        }
        match self.writer_mut() {
            ResultWriter::Rendered(destination, pager) => pager
                .push(encoded.take())
                .map_or(Ok(()), |page| write_and_flush(destination, &page))
                .map(ControlFlow::Continue),
            ResultWriter::Owned(sink) => sink.accept(encoded),
            ResultWriter::Borrowed(sink) => sink.accept(encoded),
        }
    }

    fn end(&mut self) -> Result<()> {
        self.clear_progress_bar();
        match self.writer_mut() {
            ResultWriter::Rendered(destination, pager) => write_and_flush(destination, &pager.render_page()),
            ResultWriter::Owned(sink) => sink.end(),
            ResultWriter::Borrowed(sink) => sink.end(),
        }
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.finish().map(drop)
    }
}

pub(super) fn write_and_flush(destination: &mut Destination, text: &str) -> Result<()> {
    // Write in chunks: a terminal is slow, and cancellation is checked only between writes.
    let mut chunks = text.as_bytes().chunks(32 << 10);
    let write_result = chunks.try_for_each(|chunk| destination.write_all(chunk)).and_then(|()| destination.flush());
    write_result.map_err(|cause| destination.to_write_error(&cause))
}
