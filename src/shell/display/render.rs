//! Renders rows as a box table that fits the screen, or with one line per field.

use comfy_table::{CellAlignment, ContentLineStyle, LineStyle, Table, TableStyle};
use unicode_width::UnicodeWidthStr;

use super::color::{Color, Colorizer};
use super::{DisplayInfo, truncate_to_width};
use crate::runtime::message_format::escape_control_chars;
use crate::table::{Batch, Field, Type, format};

const BOX_STYLE: TableStyle = TableStyle::new()
    .top_border(LineStyle::new('┌', '─', '┬', '┐'))
    .header_lines(ContentLineStyle::new('│', '│', '│'))
    .header_separator(LineStyle::new('├', '─', '┼', '┤'))
    .content_lines(ContentLineStyle::new('│', '│', '│'))
    .bottom_border(LineStyle::new('└', '─', '┴', '┘'));

/// The width that a column adds to its text: one space on each side and one border.
const COLUMN_PADDING: usize = 3;

/// Text is truncated to this width before any column is hidden.
const MIN_TRUNCATED_WIDTH: usize = 20;

/// Controls how rows are rendered.
#[derive(Debug, Clone)]
pub struct RenderOptions {
    /// The terminal width in characters. `None` disables truncation and column hiding.
    pub screen_width: Option<usize>,
    /// The maximum number of rows to show. `None` shows all.
    pub max_rows: Option<usize>,
    /// Whether to render one line per field instead of a table.
    pub is_line_mode: bool,
    /// Whether columns that do not fit continue in additional tables instead of being hidden.
    pub show_all_columns: bool,
    pub show_headers: bool,
    pub null_text: String,
    pub colorizer: Colorizer,
}

/// The rows to render: `head`, then an ellipsis row and `tail` if `tail` is non-empty.
pub struct VisibleRows<'a> {
    pub fields: &'a [Field],
    pub head: &'a [Batch],
    pub tail: &'a [Batch],
}

/// Text with control characters escaped. NULL and ellipses are dimmed to distinguish them from values.
#[derive(Clone)]
struct Cell {
    text: String,
    is_dimmed: bool,
}

/// The formatted header and cells of one column.
#[derive(Clone)]
struct DisplayColumn {
    /// The column name, on one line or wrapped onto two.
    name_lines: Vec<String>,
    type_name: String,
    cells: Vec<Cell>,
    alignment: CellAlignment,
    /// The width needed to show the header and every cell untruncated. `width` is the width allotted.
    full_width: usize,
    width: usize,
}

impl DisplayColumn {
    /// Returns this column with its name wrapped after an underscore, if that makes it narrower.
    fn with_wrapped_name(&self) -> Self {
        let name_lines: Vec<String> = self.name_lines.concat().split_inclusive('_').map(String::from).collect();
        let texts = name_lines.iter().chain([&self.type_name]).chain(self.cells.iter().map(|cell| &cell.text));
        match texts.map(|text| text.width()).max() {
            Some(width) if name_lines.len() == 2 && width < self.width => Self { name_lines, width, ..self.clone() },
            _ => self.clone(),
        }
    }
}

fn compute_table_width<'a>(columns: impl IntoIterator<Item = &'a DisplayColumn>) -> usize {
    1 + columns.into_iter().map(|column| column.width + COLUMN_PADDING).sum::<usize>()
}

impl RenderOptions {
    /// Formats the values of `column_index` in `batches`, keeping at most `max_bytes` of each.
    fn format_cells(&self, batches: &[Batch], column_index: usize, ty: Type, max_bytes: usize) -> Vec<Cell> {
        let format_cell = |batch: &Batch, row| {
            let column = batch.get_column(column_index);
            if column.is_null(row) {
                return Cell { text: escape_control_chars(&self.null_text), is_dimmed: true };
            }
            let text = format::format_value(&column.get_value(row), ty);
            let mut text = escape_control_chars(&text[..text.floor_char_boundary(max_bytes)]);
            if self.screen_width.is_some() {
                // Make trailing spaces visible: they are the most common reason that a join key fails to match.
                let trimmed_len = text.trim_end_matches(' ').len();
                text.replace_range(trimmed_len.., &"␣".repeat(text.len() - trimmed_len));
            }
            let looks_like_null = ty.is_text() && text == self.null_text;
            Cell { text: if looks_like_null { format!("\"{text}\"") } else { text }, is_dimmed: false }
        };
        batches.iter().flat_map(|batch| (0..batch.row_count()).map(move |row| format_cell(batch, row))).collect()
    }

    fn format_column(&self, rows: &VisibleRows, column_index: usize) -> DisplayColumn {
        let Field { name, ty, .. } = &rows.fields[column_index];
        let max_bytes = self.screen_width.map_or(usize::MAX, |width| 32 * width);
        let mut cells = self.format_cells(rows.head, column_index, *ty, max_bytes);
        if !rows.tail.is_empty() {
            cells.push(Cell { text: "⋮".into(), is_dimmed: true });
            cells.extend(self.format_cells(rows.tail, column_index, *ty, max_bytes));
        }
        let (name, type_name) = (escape_control_chars(name), format_type_name(*ty));
        let max_value_width = cells.iter().map(|cell| cell.text.width()).max().unwrap_or(0);
        let full_width =
            if self.show_headers { max_value_width.max(name.width()).max(type_name.len()) } else { max_value_width };
        // Truncate only text values: a truncated number would read as a different number.
        let width =
            full_width.min(if ty.is_text() { MIN_TRUNCATED_WIDTH } else { MIN_TRUNCATED_WIDTH.max(max_value_width) });
        let alignment = if ty.is_number() { CellAlignment::Right } else { CellAlignment::Left };
        DisplayColumn { name_lines: vec![name], type_name, cells, alignment, full_width, width }
    }

    /// Returns the columns that fit the screen, taken alternately from the left and right ends, and their count.
    /// An ellipsis column, which is not counted, replaces the hidden ones.
    fn fit_columns(&self, rows: &VisibleRows) -> (Vec<DisplayColumn>, usize) {
        let column_count = rows.fields.len();
        let mut available_width = self.screen_width.unwrap_or(usize::MAX).saturating_sub(1);
        let mut sides = [Vec::new(), Vec::new()];
        for step in 0..column_count {
            let mut column =
                self.format_column(rows, if step % 2 == 0 { step / 2 } else { column_count - 1 - step / 2 });
            if self.screen_width.is_none() {
                column.width = column.full_width;
            }
            let ellipsis_width = if step + 1 < column_count { 1 + COLUMN_PADDING } else { 0 };
            if step > 0 && column.width + COLUMN_PADDING + ellipsis_width > available_width {
                available_width = available_width.saturating_sub(1 + COLUMN_PADDING);
                break;
            }
            available_width = available_width.saturating_sub(column.width + COLUMN_PADDING);
            sides[step % 2].push(column);
        }
        let [mut columns, right_columns] = sides;
        let shown_count = columns.len() + right_columns.len();
        if shown_count < column_count {
            let cells = vec![Cell { text: "…".into(), is_dimmed: true }; columns[0].cells.len()];
            let alignment = CellAlignment::Left;
            columns.push(DisplayColumn {
                name_lines: vec!["…".into()],
                type_name: String::new(),
                cells,
                alignment,
                full_width: 1,
                width: 1,
            });
        }
        columns.extend(right_columns.into_iter().rev());
        while available_width > 0
            && let Some(narrowest) =
                columns.iter_mut().filter(|column| column.width < column.full_width).min_by_key(|column| column.width)
        {
            narrowest.width += 1;
            available_width -= 1;
        }
        (columns, shown_count)
    }

    fn render_cell(&self, cell: &Cell, width: usize) -> String {
        let text = truncate_to_width(&cell.text, width);
        if cell.is_dimmed { self.colorizer.colorize(Color::Dim, &text) } else { text }
    }

    /// Distributes all columns over as few screen-wide tables as possible. Each table repeats the first column.
    fn split_into_tables(&self, rows: &VisibleRows, screen_width: usize) -> Vec<Vec<DisplayColumn>> {
        let half_width = (screen_width.saturating_sub(1) / 2).saturating_sub(COLUMN_PADDING);
        let widen = |column: DisplayColumn| DisplayColumn {
            width: column.full_width.min(half_width).max(column.width),
            ..column
        };
        let columns: Vec<_> =
            (0..rows.fields.len()).map(|column_index| widen(self.format_column(rows, column_index))).collect();
        let wrapped_columns: Vec<_> = columns.iter().map(DisplayColumn::with_wrapped_name).collect();
        if compute_table_width(&columns) > screen_width && compute_table_width(&wrapped_columns) <= screen_width {
            return vec![wrapped_columns];
        }
        let mut tables: Vec<Vec<DisplayColumn>> = Vec::new();
        for column in &columns {
            match tables.last_mut() {
                None => tables.push(vec![column.clone()]),
                Some(last) if last.len() == 1 || compute_table_width(last.iter().chain([column])) <= screen_width => {
                    last.push(column.clone());
                }
                Some(_) => tables.push(vec![columns[0].clone(), column.clone()]),
            }
        }
        tables
    }

    /// Renders `rows` as a table, and records hidden columns and truncated values in `display_info`.
    pub fn render_table(&self, rows: &VisibleRows, display_info: &mut DisplayInfo) -> String {
        let tables = match self.screen_width {
            Some(screen_width) if self.show_all_columns => self.split_into_tables(rows, screen_width),
            _ => {
                let (columns, shown_count) = self.fit_columns(rows);
                display_info.column_counts =
                    (shown_count < rows.fields.len()).then_some((rows.fields.len(), shown_count));
                vec![columns]
            }
        };
        let is_truncated = |column: &DisplayColumn| column.cells.iter().any(|cell| cell.text.width() > column.width);
        display_info.is_truncated = tables.iter().flatten().any(is_truncated);
        tables.iter().map(|columns| self.render_box(columns)).collect()
    }

    fn render_box(&self, columns: &[DisplayColumn]) -> String {
        let mut table = Table::new();
        table.load_style(BOX_STYLE);
        if self.show_headers {
            let header_height = columns.iter().map(|column| column.name_lines.len()).max().unwrap_or(0);
            table.set_header(columns.iter().map(|column| {
                let name = column
                    .name_lines
                    .iter()
                    .map(|line| self.colorizer.colorize(Color::Bold, &truncate_to_width(line, column.width)) + "\n");
                "\n".repeat(header_height - column.name_lines.len())
                    + &String::from_iter(name)
                    + &self.colorizer.colorize(Color::Dim, &column.type_name)
            }));
        }
        for row in 0..columns.first().map_or(0, |column| column.cells.len()) {
            table.add_row(columns.iter().map(|column| self.render_cell(&column.cells[row], column.width)));
        }
        table
            .column_iter_mut()
            .zip(columns)
            .for_each(|(table_column, column)| table_column.set_cell_alignment(column.alignment));
        if table.column_count() == 0 { String::new() } else { format!("{table}\n") }
    }

    /// Renders each field untruncated on its own line, with a blank line after each row.
    pub fn render_lines(&self, rows: &VisibleRows) -> String {
        let names: Vec<String> = rows.fields.iter().map(|field| escape_control_chars(&field.name)).collect();
        let max_name_width = names.iter().map(|name| name.width()).max().unwrap_or(0);
        let labels: Vec<String> = names
            .iter()
            .map(|name| " ".repeat(max_name_width - name.width()) + &self.colorizer.colorize(Color::Bold, name))
            .collect();
        let render_records = |batches: &[Batch]| {
            let fields = rows.fields.iter().enumerate();
            let columns: Vec<_> = fields
                .map(|(column_index, field)| self.format_cells(batches, column_index, field.ty, usize::MAX))
                .collect();
            let mut text = String::new();
            for row in 0..batches.iter().map(Batch::row_count).sum() {
                for (label, cells) in labels.iter().zip(&columns) {
                    text += &format!("{label} = {}\n", self.render_cell(&cells[row], usize::MAX));
                }
                text.push('\n');
            }
            text
        };
        let gap =
            if rows.tail.is_empty() { String::new() } else { self.colorizer.colorize(Color::Dim, "⋮") + "\n\n" };
        render_records(rows.head) + &gap + &render_records(rows.tail)
    }
}

/// Returns the lowercase name of `ty`, without a decimal's precision and scale so that it fits a narrow column.
fn format_type_name(ty: Type) -> String {
    match ty {
        Type::Decimal(_) => "decimal".into(),
        other => other.to_string().to_lowercase(),
    }
}
