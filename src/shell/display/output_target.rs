//! A target of results: standard output, a command, or a file, which is not visible at its path until it is committed.

use std::io::{self, stdout};
use std::path::Path;

use anyhow::{Result, ensure};

use super::command_pipe::CommandPipe;
use super::report;
use crate::output::{Destination, Format, Sink, Style, XlsxSink};
use crate::runtime::{Error, ErrorKind, expand_home};

pub struct OutputTarget {
    /// The file's path, or `|COMMAND`. `None` for standard output.
    pub name: Option<String>,
    pub writer: TargetWriter,
    /// Whether rows may reach the screen, even through a pipe.
    pub may_reach_screen: bool,
    command: Option<CommandPipe>,
    state: WriteState,
}

/// The state of a target. Writes only advance it, in declaration order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum WriteState {
    Empty,
    Written,
    /// A statement failed after it had started writing to a file.
    PartiallyWritten,
    /// The target is a pipe whose reader has exited.
    Closed,
}

pub enum TargetWriter {
    /// Accepts multiple results and plain text. The format comes from the extension; `None` uses the current mode.
    Text(Destination<'static>, Option<Format>),
    Workbook(Box<XlsxSink<'static>>),
    Parquet(Box<dyn Sink>),
}

/// Returns whether `error` is a write to a pipe whose reader has exited.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    report::get_error_kind(error) == Some(ErrorKind::Io(io::ErrorKind::BrokenPipe))
}

impl OutputTarget {
    fn new(name: Option<String>, writer: TargetWriter) -> Self {
        Self { name, writer, may_reach_screen: false, command: None, state: WriteState::Empty }
    }

    pub fn open_stdout() -> Result<Self> {
        let is_regular_file = rustix::fs::fstat(stdout())
            .is_ok_and(|status| rustix::fs::FileType::from_raw_mode(status.st_mode).is_file());
        let writer = TargetWriter::Text(Destination::open_stdout()?, None);
        Ok(Self { may_reach_screen: !is_regular_file, ..Self::new(None, writer) })
    }

    pub fn create_file(path: &Path) -> Result<Self> {
        let destination = Destination::create_file(path)?;
        let writer = match Format::from_path(path) {
            Some(Format::Xlsx) => TargetWriter::Workbook(XlsxSink::new(destination, Style::default()).into()),
            Some(Format::Parquet) => TargetWriter::Parquet(destination.into_sink(Format::Parquet, Style::default())),
            format => TargetWriter::Text(destination, format),
        };
        Ok(Self::new(Some(path.display().to_string()), writer))
    }

    /// Opens the `argument` of `.once` or `.output`: a path, or `|COMMAND`.
    pub fn from_argument(argument: &str) -> Result<Self> {
        let Some(command_line) = argument.strip_prefix('|').map(str::trim) else {
            return Self::create_file(&expand_home(argument));
        };
        ensure!(!command_line.is_empty(), "expected a command after |");
        let command = CommandPipe::new(command_line);
        let writer = TargetWriter::Text(Destination::from_writer(command.clone()), None);
        Ok(Self { may_reach_screen: true, command: Some(command), ..Self::new(Some(argument.into()), writer) })
    }

    pub fn is_closed(&self) -> bool {
        self.state == WriteState::Closed
    }

    /// Records the `result` of a statement that started writing to this target.
    pub fn record_write<T>(&mut self, result: &Result<T>) {
        let is_file = self.name.is_some() && self.command.is_none();
        self.state = self.state.max(match result {
            Err(error) if is_broken_pipe(error) => WriteState::Closed,
            Err(_) if is_file => WriteState::PartiallyWritten,
            _ => WriteState::Written,
        });
    }

    /// Returns the error with which any further write fails, if there is one.
    pub fn find_write_error(&self) -> Option<Error> {
        match (self.state, &self.name) {
            (WriteState::Closed, _) => Some(Error::io("cannot write the result", &io::ErrorKind::BrokenPipe.into())),
            (WriteState::PartiallyWritten, Some(path)) => {
                let message = format!("{path} is left unchanged, because a statement failed while writing it");
                Some(Error::new(ErrorKind::Io(io::ErrorKind::Other), message))
            }
            _ => None,
        }
    }

    /// Publishes the file, or waits for the command.
    pub fn commit(self) -> Result<()> {
        if let Some(command) = &self.command {
            // Every result has been flushed.
            return command.wait();
        }
        match (self.state, &self.name) {
            (WriteState::Closed, _) => return Ok(()),
            // The file may be one of the inputs, so never replace it with an empty file.
            (WriteState::Empty, Some(path)) if Path::new(path).is_file() => {
                report::print_note(format!("{path} is left unchanged, because no result was written to it"));
                return Ok(());
            }
            _ => self.find_write_error().map_or(Ok(()), Err)?,
        }
        let result = match self.writer {
            TargetWriter::Text(destination, _) => destination.commit(),
            TargetWriter::Workbook(sink) => sink.commit(),
            TargetWriter::Parquet(sink) => sink.commit(),
        };
        result.map_err(anyhow::Error::from).or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })
    }
}
