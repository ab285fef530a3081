//! EXPLAIN: renders a plan as a text tree or as JSON, optionally with its runtime metrics.

mod describe;
mod expr_formatter;
mod json;
mod metrics;
mod text;

pub use expr_formatter::format_sql;
pub use json::render_json;
pub use text::render_text;
