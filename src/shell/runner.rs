//! Runs scripts one statement or dot command at a time, and reports each outcome.

use std::fs::File;
use std::io::{BufRead, BufReader, stdin};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::arguments::{Arguments, InputFile};
use super::commands;
use super::display::report::{self, ScriptLocation};
use super::display::{DisplayInfo, OutputRouter, is_broken_pipe};
use super::input_files::for_each_table;
use super::lexer::tokenize;
use super::script::{Script, Step};
use crate::runtime::message_format::pluralize;
use crate::runtime::{Error, ErrorKind, expand_home};
use crate::session::{Outcome, Session};

/// The nesting limit of `.read`, which stops a script that reads itself.
const MAX_SCRIPT_DEPTH: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    /// An error has aborted every open script. The REPL resets this state and continues.
    Halted,
    /// `.quit` or `.exit` requested this exit status.
    Exiting(u8),
}

pub struct Shell {
    pub session: Session,
    pub output: OutputRouter,
    pub state: State,
    /// Whether any step has failed.
    pub has_failed: bool,
    /// Set by `.bail`.
    pub stops_on_error: bool,
    pub is_timer_enabled: bool,
    /// Whether the current input comes directly from the prompt.
    pub is_interactive: bool,
    /// Set by Ctrl-C, and checked before each step so that the rest of the script is cancelled too.
    pub is_interrupted: Arc<AtomicBool>,
    script_depth: usize,
}

impl Shell {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let (mut session, output) = (Session::new()?, OutputRouter::new(arguments)?);
        session.set_strict(arguments.strict);
        session.set_copy_bom(arguments.bom);
        session.set_input_options(arguments.default_options.clone());
        session.count_matches(output.is_terminal());
        arguments.settings.iter().try_for_each(|(name, value)| session.set(name, value))?;
        Ok(Self {
            session,
            output,
            state: State::Running,
            has_failed: false,
            stops_on_error: true,
            is_timer_enabled: false,
            is_interactive: false,
            is_interrupted: Arc::default(),
            script_depth: 0,
        })
    }

    pub fn open_files(&mut self, arguments: &Arguments) -> Result<()> {
        if let Some(text) = arguments.option_scope_note.clone() {
            report::print_note(text);
        }
        if arguments.files.is_empty() {
            return Ok(self.session.add_examples()?);
        }
        let register =
            |shell: &mut Self, file: &InputFile| Ok(shell.session.register(&file.name, &file.path, &file.options)?);
        arguments.files.iter().try_for_each(|file| for_each_table(self, file, register))
    }

    pub fn run_file(&mut self, path: &str) -> Result<()> {
        if self.script_depth == MAX_SCRIPT_DEPTH {
            self.state = State::Halted;
            bail!("scripts are nested more than {MAX_SCRIPT_DEPTH} deep");
        }
        self.output.clear_progress();
        let (reader, name): (Box<dyn BufRead>, _) = match path {
            "-" => (Box::new(BufReader::new(stdin())), "stdin"),
            _ => {
                let file = File::open(expand_home(path)).with_context(|| format!("cannot read {path}"))?;
                (Box::new(BufReader::new(file)), path)
            }
        };
        let was_interactive = std::mem::take(&mut self.is_interactive);
        self.script_depth += 1;
        self.run_script(reader, Some(name));
        self.script_depth -= 1;
        self.is_interactive = was_interactive;
        Ok(())
    }

    pub fn run_script(&mut self, reader: impl BufRead, name: Option<&str>) {
        let mut script = Script::new(reader);
        while self.state == State::Running
            && let Some(step) = script.next()
        {
            match step {
                Ok(step) => {
                    let location =
                        ScriptLocation { script_name: name, line_number: step.line_number, text: &step.text };
                    self.run_and_report(Some(location), |shell| shell.run_step(&step));
                }
                Err(error) => self.run_and_report(
                    Some(ScriptLocation { script_name: name, line_number: script.line_number(), text: "" }),
                    |_| Err(error),
                ),
            }
        }
    }

    /// Runs `action` with a progress bar, then prints its notices and any error, which is attributed to `location`.
    pub fn run_and_report(&mut self, location: Option<ScriptLocation>, action: impl FnOnce(&mut Self) -> Result<()>) {
        self.output.start_progress(self.session.progress());
        self.session.set_output_paths(self.output.list_output_paths());
        let result = if self.is_interrupted.load(Relaxed) { Err(Error::cancelled().into()) } else { action(self) };
        self.report_notices();
        let Err(error) = result else { return };
        if is_broken_pipe(&error) {
            // The reader has all that it wants. Later steps still run, because they may write files.
            if self.is_interactive && self.output.is_closed() {
                report::print_note("the output pipe is closed; .output FILE sends results elsewhere".into());
            }
            return;
        }
        let is_cancelled = report::get_error_kind(&error) == Some(ErrorKind::Cancelled);
        if is_cancelled {
            // End the line on which the terminal echoed ^C.
            report::print_line("");
        }
        report::print_error(&error, location);
        self.has_failed = true;
        if self.stops_on_error || is_cancelled {
            self.state = State::Halted;
        }
    }

    fn report_notices(&mut self) {
        self.output.clear_progress();
        self.session.take_notices().iter().for_each(report::print_notice);
    }

    fn run_step(&mut self, step: &Step) -> Result<()> {
        if step.is_command() {
            commands::run_command(self, &step.text)
        } else {
            self.run_timed(|shell| shell.run_sql(&step.text))
        }
    }

    /// Runs `action`, and prints its elapsed time if `.timer` is on.
    pub fn run_timed(&mut self, action: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = Instant::now();
        action(self)?;
        let seconds = start.elapsed().as_secs_f64();
        if self.is_timer_enabled {
            self.report_notices();
            report::print_line(&format!("Time: {seconds:.4} s"));
        }
        Ok(())
    }

    fn run_sql(&mut self, sql: &str) -> Result<()> {
        let starts_with_keyword = |keyword| tokenize(sql).next().is_some_and(|first| first.matches(keyword));
        if self.is_interactive
            && (starts_with_keyword("select") || starts_with_keyword("from"))
            && self.output.renders_on_screen()
        {
            let (preview_row_count, display_info) =
                self.output.with_result_sink(|sink| self.session.preview(sql, sink))?;
            if let Some(row_count) = preview_row_count {
                let label = "preview: raw field text, before type inference";
                return self.output.print_status(&format!("{} · {label}", display_info.format_summary(row_count)));
            }
        }
        let (outcomes, display_info) = match starts_with_keyword("summarize") {
            true => self.output.with_report_sink(|sink| self.session.execute(sql, sink))?,
            false => self.output.with_result_sink(|sink| self.session.execute(sql, sink))?,
        };
        outcomes.into_iter().try_for_each(|outcome| self.report_outcome(outcome, &display_info))
    }

    fn report_outcome(&mut self, outcome: Outcome, display_info: &DisplayInfo) -> Result<()> {
        let summary = match outcome {
            Outcome::Plan(text) => return self.output.write_text(&text),
            Outcome::Done => return Ok(()),
            _ if !self.output.is_terminal() => return Ok(()),
            Outcome::Rows(row_count) => display_info.format_summary(row_count),
            Outcome::Added { rows: 0, table } => format!("no rows added to {table}"),
            Outcome::Added { table, rows } => format!("{} added to {table}", pluralize(rows, "row")),
            Outcome::Rewritten { table, rows } => format!("{table} now has {}", pluralize(rows, "row")),
            Outcome::Copied { path, rows } => format!("{} written to {path}", pluralize(rows, "row")),
        };
        match self.session.match_line() {
            Some(match_summary) => self.output.print_status(&format!("{summary} · {match_summary}")),
            None => self.output.print_status(&summary),
        }
    }

    /// Commits the output files if every step succeeded, and returns the exit status.
    pub fn finish(self) -> Result<ExitCode> {
        // Leak the session: process exit frees large tables faster than dropping them.
        std::mem::forget(self.session);
        match self.state {
            State::Exiting(status @ 1..) => Ok(status.into()),
            _ if self.has_failed => Ok(ExitCode::FAILURE),
            _ => self.output.commit().map(|()| ExitCode::SUCCESS),
        }
    }
}
