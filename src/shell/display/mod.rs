//! All shell output: results, status lines, errors and the progress bar.

pub mod color;
mod command_pipe;
mod layout;
mod mode;
mod output_target;
mod pager;
mod progress;
mod render;
pub mod report;
mod router;
mod statement_sink;

pub use layout::{format_two_columns, get_screen_width, truncate_to_width, wrap_items};
pub use mode::Mode;
pub use output_target::is_broken_pipe;
pub use router::OutputRouter;
pub use statement_sink::DisplayInfo;
