//! Routes results to standard output, a file or a command, in the selected mode.

use std::io::{IsTerminal, stderr, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::color::{Color, Colorizer};
use super::output_target::{OutputTarget, TargetWriter, is_broken_pipe};
use super::progress::ProgressIndicator;
use super::render::RenderOptions;
use super::statement_sink::{DisplayInfo, ResultTarget, StatementSink, write_and_flush};
use super::{Mode, get_screen_width, report};
use crate::output::{Format, Sink, Style, validate_sheet_name};
use crate::runtime::{Error, Progress};
use crate::shell::arguments::Arguments;

/// The initial value of `.maxrows`.
const DEFAULT_MAX_ROWS: usize = 40;

/// The open targets. A result goes to the first of them, in declaration order.
struct Targets {
    /// Set by `.once`.
    once: Option<OutputTarget>,
    /// Set by `.output`.
    redirected: Option<OutputTarget>,
    /// Set by `-o`.
    default: Option<OutputTarget>,
    stdout: OutputTarget,
}

impl Targets {
    fn get_current(&self) -> &OutputTarget {
        self.once.as_ref().or(self.redirected.as_ref()).or(self.default.as_ref()).unwrap_or(&self.stdout)
    }

    fn get_current_mut(&mut self) -> &mut OutputTarget {
        self.once.as_mut().or(self.redirected.as_mut()).or(self.default.as_mut()).unwrap_or(&mut self.stdout)
    }

    /// Records the `result` of a write to the current target, and closes the `.once` target.
    fn finish_write<T>(&mut self, result: Result<T>) -> Result<T> {
        self.get_current_mut().record_write(&result);
        let has_succeeded = result.as_ref().err().is_none_or(is_broken_pipe);
        self.once.take().filter(|_| has_succeeded).map_or(Ok(()), OutputTarget::commit)?;
        result
    }
}

/// The output settings of the shell, and its open targets.
pub struct OutputRouter {
    /// The mode that the user selected. `None` means a table on a terminal and CSV elsewhere.
    pub mode: Option<Mode>,
    pub show_headers: bool,
    pub null_text: Option<String>,
    pub max_rows: Option<usize>,
    bom: bool,
    /// Set by `.sheet`, until a result is written to a workbook.
    next_sheet_name: Option<String>,
    targets: Targets,
    is_terminal: bool,
    progress_bar: Option<ProgressIndicator>,
}

impl OutputRouter {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let default_path = arguments.output_path.as_deref().filter(|path| *path != "-");
        let default = default_path.map(OutputTarget::create_file).transpose()?;
        Ok(Self {
            mode: arguments.mode,
            show_headers: true,
            null_text: None,
            max_rows: Some(DEFAULT_MAX_ROWS),
            bom: arguments.bom,
            next_sheet_name: None,
            targets: Targets { once: None, redirected: None, default, stdout: OutputTarget::open_stdout()? },
            is_terminal: stdout().is_terminal(),
            progress_bar: None,
        })
    }

    /// Returns whether standard output is a terminal.
    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// Returns whether the next result goes to a terminal.
    pub fn is_on_screen(&self) -> bool {
        self.is_terminal && self.targets.get_current().name.is_none()
    }

    /// Returns whether the next result goes to a pipe whose reader has exited.
    pub fn is_closed(&self) -> bool {
        self.targets.get_current().is_closed()
    }

    /// Returns whether the next result goes to a terminal in table or line mode.
    pub fn renders_on_screen(&self) -> bool {
        self.is_on_screen() && matches!(self.get_effective_mode(), Mode::Table | Mode::Line)
    }

    pub fn get_effective_mode(&self) -> Mode {
        self.mode.unwrap_or(if self.is_on_screen() { Mode::Table } else { Mode::Text(Format::Csv) })
    }

    /// Returns a colorizer that is enabled only if the next result goes to a terminal that accepts color.
    pub fn get_colorizer(&self) -> Colorizer {
        if self.is_on_screen() { Colorizer::for_stream(&stdout()) } else { Colorizer::default() }
    }

    /// Returns the files that results are written to, including the one that standard output may be redirected to.
    pub fn list_output_paths(&self) -> Vec<PathBuf> {
        let targets = [&self.targets.once, &self.targets.redirected, &self.targets.default].into_iter().flatten();
        targets.filter_map(|target| target.name.as_deref()).chain(["/dev/stdout"]).map(PathBuf::from).collect()
    }

    fn build_style(&self) -> Style {
        Style {
            headers: self.show_headers,
            null_text: self.null_text.clone().unwrap_or_default(),
            bom: self.bom,
            ..Style::default()
        }
    }

    /// Commits the current `.output` target, if any, and redirects later results to `argument`, a path or `|COMMAND`.
    /// `None` ends redirection.
    pub fn redirect(&mut self, argument: Option<&str>) -> Result<()> {
        self.clear_progress();
        self.targets.redirected.take().map_or(Ok(()), OutputTarget::commit)?;
        self.targets.redirected = argument.map(OutputTarget::from_argument).transpose()?;
        Ok(())
    }

    pub fn redirect_once(&mut self, argument: &str) -> Result<()> {
        self.targets.once = Some(OutputTarget::from_argument(argument)?);
        Ok(())
    }

    /// Names the next sheet. An unusable `name` fails now, because a failed statement would discard the whole workbook.
    pub fn set_next_sheet_name(&mut self, name: &str) -> Result<()> {
        let existing_names = match &self.targets.get_current().writer {
            TargetWriter::Workbook(workbook) => workbook.sheet_names(),
            _ => &[],
        };
        validate_sheet_name(name, existing_names)?;
        self.next_sheet_name = Some(name.into());
        Ok(())
    }

    /// Calls `action` with a sink that accepts at most one result.
    pub fn with_result_sink<T>(
        &mut self,
        action: impl FnOnce(&mut dyn Sink) -> Result<T, Error>,
    ) -> Result<(T, DisplayInfo)> {
        self.with_sink(false, action)
    }

    /// Like [`Self::with_result_sink`], but columns that do not fit the screen continue in additional tables.
    pub fn with_report_sink<T>(
        &mut self,
        action: impl FnOnce(&mut dyn Sink) -> Result<T, Error>,
    ) -> Result<(T, DisplayInfo)> {
        self.with_sink(true, action)
    }

    fn with_sink<T>(
        &mut self,
        show_all_columns: bool,
        action: impl FnOnce(&mut dyn Sink) -> Result<T, Error>,
    ) -> Result<(T, DisplayInfo)> {
        let (mode, style, is_on_screen) = (self.get_effective_mode(), self.build_style(), self.is_on_screen());
        let render_options = RenderOptions {
            screen_width: is_on_screen.then(|| get_screen_width().unwrap_or(80)),
            max_rows: self.max_rows.filter(|_| is_on_screen),
            is_line_mode: mode == Mode::Line,
            show_all_columns,
            show_headers: self.show_headers,
            null_text: self.null_text.clone().unwrap_or_else(|| "NULL".into()),
            colorizer: self.get_colorizer(),
        };
        let target = self.targets.get_current_mut();
        let (path, progress_bar) = (target.name.clone(), target.may_reach_screen.then_some(&mut self.progress_bar));
        let result_target = match (target.find_write_error(), &mut target.writer) {
            (Some(error), _) => ResultTarget::Failed(error.with_help("start the file again with .output")),
            (_, TargetWriter::Text(destination, format)) => match format.map_or(mode, Mode::Text) {
                Mode::Text(format) => ResultTarget::Text { destination, format, style, is_on_screen },
                Mode::Table | Mode::Line => ResultTarget::Rendered(destination, render_options),
            },
            (_, TargetWriter::Workbook(workbook)) => {
                workbook.style = Style { sheet_name: self.next_sheet_name.clone(), ..style };
                ResultTarget::Binary(&mut **workbook)
            }
            (_, TargetWriter::Parquet(sink)) => ResultTarget::Binary(&mut **sink),
        };
        let mut sink = StatementSink::new(result_target, progress_bar);
        let result = action(&mut sink);
        let has_begun = sink.has_begun();
        let result = result.and_then(move |value| Ok((value, DisplayInfo { path, ..sink.finish()? })));
        if !has_begun {
            return Ok(result?);
        }
        if result.is_ok() && matches!(target.writer, TargetWriter::Workbook(_)) {
            self.next_sheet_name = None;
        }
        self.targets.finish_write(result.map_err(Into::into))
    }

    /// Writes `text` to the current target, or to standard output if that is a Parquet or Excel file.
    pub fn write_text(&mut self, text: &str) -> Result<()> {
        self.clear_progress();
        match &mut self.targets.get_current_mut().writer {
            TargetWriter::Text(destination, _) => {
                let result = write_and_flush(destination, text);
                self.targets.finish_write(result.map_err(Into::into))
            }
            _ => self.write_to_stdout(text),
        }
    }

    fn write_to_stdout(&mut self, text: &str) -> Result<()> {
        let TargetWriter::Text(destination, _) = &mut self.targets.stdout.writer else { unreachable!("it is text") };
        Ok(write_and_flush(destination, text)?)
    }

    /// Prints `text` and a newline, only if standard output is a terminal.
    pub fn print_if_terminal(&mut self, text: &str) -> Result<()> {
        self.clear_progress();
        if self.is_terminal { self.write_to_stdout(&format!("{text}\n")) } else { Ok(()) }
    }

    /// Prints a dimmed status line, only if standard output is a terminal.
    pub fn print_status(&mut self, text: &str) -> Result<()> {
        self.print_if_terminal(&Colorizer::for_stream(&stdout()).colorize(Color::Dim, &report::escape_lines(text)))
    }

    pub fn start_progress(&mut self, progress: Arc<Progress>) {
        self.progress_bar = stderr().is_terminal().then(|| ProgressIndicator::start(progress));
    }

    pub fn clear_progress(&mut self) {
        self.progress_bar = None;
    }

    /// Commits the `.output` and `-o` targets. An unused `.once` file is left unchanged.
    pub fn commit(self) -> Result<()> {
        [self.targets.redirected, self.targets.default].into_iter().flatten().try_for_each(OutputTarget::commit)
    }
}
