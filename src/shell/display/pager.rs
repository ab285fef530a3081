//! Buffers the rows to render: the first and last rows under a row limit, or one page at a time without one.

use std::collections::VecDeque;

use super::render::{RenderOptions, VisibleRows};
use super::statement_sink::DisplayInfo;
use crate::table::{Batch, Field};

/// Without a row limit, a table is rendered whenever this many rows are buffered, so that the result streams.
const PAGE_ROW_COUNT: usize = 10_000;

pub struct Pager {
    fields: Vec<Field>,
    options: RenderOptions,
    head: Vec<Batch>,
    tail: VecDeque<Batch>,
    /// The number of rows received since the last page, including discarded ones.
    row_count: usize,
    tail_row_count: usize,
    has_rendered_page: bool,
    pub display_info: DisplayInfo,
}

impl Pager {
    pub fn new(fields: &[Field], options: RenderOptions) -> Self {
        let (head, tail) = Default::default();
        Self {
            fields: fields.into(),
            options,
            head,
            tail,
            row_count: 0,
            tail_row_count: 0,
            has_rendered_page: false,
            display_info: DisplayInfo::default(),
        }
    }

    /// Returns whether there is a row limit, in which case nothing is rendered until the result ends.
    pub fn is_bounded(&self) -> bool {
        self.options.max_rows.is_some()
    }

    /// Buffers `batch`, and returns a rendered page if one is full.
    pub fn push(&mut self, batch: Batch) -> Option<String> {
        let previous_row_count = self.row_count;
        self.row_count += batch.row_count();
        let Some(max_rows) = self.options.max_rows else {
            self.head.push(batch);
            return (self.row_count >= PAGE_ROW_COUNT).then(|| self.render_page());
        };
        let head_row_count = max_rows.div_ceil(2).saturating_sub(previous_row_count).min(batch.row_count());
        self.head.extend((head_row_count > 0).then(|| batch.slice(0, head_row_count)));
        self.tail.push_back(batch.slice(head_row_count, batch.row_count() - head_row_count));
        self.tail_row_count += batch.row_count() - head_row_count;
        while self.tail_row_count > max_rows / 2
            && let Some(oldest) = self.tail.pop_front()
        {
            let drop_count = oldest.row_count().min(self.tail_row_count - max_rows / 2);
            self.tail_row_count -= drop_count;
            if drop_count < oldest.row_count() {
                self.tail.push_front(oldest.slice(drop_count, oldest.row_count() - drop_count));
            }
        }
        None
    }

    /// Renders the buffered rows and clears the buffer.
    pub fn render_page(&mut self) -> String {
        if std::mem::replace(&mut self.has_rendered_page, true) && self.row_count == 0 {
            return String::new();
        }
        let (mut head, mut tail) = (std::mem::take(&mut self.head), Vec::from(std::mem::take(&mut self.tail)));
        self.display_info.shown_row_count = self.options.max_rows.filter(|&max_rows| max_rows < self.row_count);
        if self.display_info.shown_row_count.is_none() {
            head.append(&mut tail);
        }
        self.row_count = 0;
        let rows = VisibleRows { fields: &self.fields, head: &head, tail: &tail };
        if self.options.is_line_mode {
            self.options.render_lines(&rows)
        } else {
            self.options.render_table(&rows, &mut self.display_info)
        }
    }
}
