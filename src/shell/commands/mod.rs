//! The dot commands. [`COMMANDS`] drives dispatch, help and completion.

mod help;
mod joins;
mod split;
mod tables;

use std::ops::RangeInclusive;

pub use help::list_topics;
pub use split::split_arguments;

use anyhow::{Result, bail};

use super::display::Mode;
use super::runner::{Shell, State};
use crate::runtime::message_format::{find_closest_name, quote_value};
use crate::runtime::{Error, ErrorKind};

pub struct Command {
    pub name: &'static str,
    usage: &'static str,
    summary: &'static str,
    /// Additional text that `.help NAME` prints after `summary`.
    details: &'static str,
    pub argument_kind: ArgumentKind,
    arity: RangeInclusive<usize>,
    handler: fn(&mut Shell, &[String]) -> Result<()>,
}

/// The kind of a command's arguments, which determines how they are split and completed.
#[derive(Clone, Copy, PartialEq)]
pub enum ArgumentKind {
    Choices(&'static [&'static str]),
    Path,
    /// A file path, or `|` and a shell command that extends to the end of the line.
    OutputTarget,
    /// File paths and input options.
    InputFiles,
    Tables,
    Topics,
    /// The remainder of the line, as a single argument.
    RestOfLine,
}

const ON_OFF: ArgumentKind = ArgumentKind::Choices(&["on", "off"]);

pub static COMMANDS: &[Command] = &[
    Command {
        name: "load",
        usage: "FILE [NAME] [OPTIONS]",
        summary: "Read a whole file now, as a table",
        details: "The table is a snapshot: later changes to the file do not affect it.",
        argument_kind: ArgumentKind::InputFiles,
        arity: 1..=usize::MAX,
        handler: |shell, arguments| shell.run_timed(|shell| tables::run_load(shell, arguments)),
    },
    Command {
        name: "import",
        usage: "FILE TABLE [OPTIONS]",
        summary: "Like .load, but append if the table exists",
        details: "Columns match by name if all the file's names are in the table; else by position, with no header.",
        argument_kind: ArgumentKind::InputFiles,
        arity: 2..=usize::MAX,
        handler: |shell, arguments| shell.run_timed(|shell| tables::run_import(shell, arguments)),
    },
    Command {
        name: "tables",
        usage: "",
        summary: "List the tables and views",
        details: "SUMMARIZE t; shows each column's null count, distinct count, minimum and maximum.",
        argument_kind: ArgumentKind::Choices(&[]),
        arity: 0..=0,
        handler: |shell, _| tables::run_tables(shell),
    },
    Command {
        name: "schema",
        usage: "[TABLE]",
        summary: "Show columns and their types",
        details: "Types are inferred from every row, so a file that has not been read is read first.",
        argument_kind: ArgumentKind::Tables,
        arity: 0..=usize::MAX,
        handler: tables::run_schema,
    },
    Command {
        name: "why",
        usage: "",
        summary: "Explain why the last join lost or repeated rows",
        details: "Each finding has a count, an example with its line, and an ON clause or query that fixes it.",
        argument_kind: ArgumentKind::Choices(&[]),
        arity: 0..=0,
        handler: |shell, _| shell.run_timed(joins::run_why),
    },
    Command {
        name: "unmatched",
        usage: "TABLE",
        summary: "List the unmatched rows of the last join",
        details: "TABLE is the name or alias that the query used.",
        argument_kind: ArgumentKind::Tables,
        arity: 1..=1,
        handler: |shell, arguments| shell.run_timed(|shell| joins::run_unmatched(shell, &arguments[0])),
    },
    Command {
        name: "keys",
        usage: "[TABLE TABLE]",
        summary: "Find the columns on which tables could join",
        details: "Pairs are ranked by shared values, uniqueness and name. With no tables, all are mapped.",
        argument_kind: ArgumentKind::Tables,
        arity: 0..=2,
        handler: |shell, arguments| shell.run_timed(|shell| joins::run_keys(shell, arguments)),
    },
    Command {
        name: "mode",
        usage: "[MODE]",
        summary: "table, line, csv, tsv, json, jsonl or markdown",
        details: "line shows every field in full, one per line. Without MODE, prints the current mode.",
        argument_kind: ArgumentKind::Choices(&Mode::NAMES),
        arity: 0..=1,
        handler: |shell, arguments| match arguments {
            [name] => Ok(Mode::from_name(name).map(|mode| shell.output.mode = Some(mode))?),
            _ => shell.output.write_text(&format!("{}\n", shell.output.get_effective_mode().name())),
        },
    },
    Command {
        name: "maxrows",
        usage: "N|all",
        summary: "Set how many rows the screen shows",
        details: "A longer result shows its first and last rows. Files and pipes always get every row.",
        argument_kind: ArgumentKind::Choices(&["all"]),
        arity: 1..=1,
        handler: |shell, arguments| {
            let is_unlimited = ["all", "0", "-1"].contains(&&*arguments[0]);
            shell.output.max_rows =
                (!is_unlimited).then(|| arguments[0].parse()).transpose().map_err(|_| build_usage_error("maxrows"))?;
            Ok(())
        },
    },
    Command {
        name: "headers",
        usage: "on|off",
        summary: "Show or hide the column names",
        details: "",
        argument_kind: ON_OFF,
        arity: 1..=1,
        handler: |shell, arguments| {
            parse_on_off(&arguments[0]).map(|is_enabled| shell.output.show_headers = is_enabled)
        },
    },
    Command {
        name: "nullvalue",
        usage: "TEXT",
        summary: "Set what NULL prints as",
        details: "The default is NULL in a table, and an empty field in CSV.",
        argument_kind: ArgumentKind::Choices(&[]),
        arity: 1..=1,
        handler: |shell, arguments| {
            shell.output.null_text = Some(arguments[0].clone());
            Ok(())
        },
    },
    Command {
        name: "output",
        usage: "[FILE]",
        summary: "Redirect results to a file or to |COMMAND",
        details: "The extension selects the format. The file is replaced atomically on exit, or by the next .output. \
                  Without FILE, redirection ends.",
        argument_kind: ArgumentKind::OutputTarget,
        arity: 0..=1,
        handler: |shell, arguments| {
            shell.output.redirect(arguments.first().map(String::as_str).filter(|&path| path != "stdout"))
        },
    },
    Command {
        name: "once",
        usage: "FILE",
        summary: "Send the next result to a file, or to |COMMAND",
        details: "The extension selects the format: .csv, .tsv, .json, .jsonl, .md, .parquet, .xlsx; add .gz or .zst.",
        argument_kind: ArgumentKind::OutputTarget,
        arity: 1..=1,
        handler: |shell, arguments| shell.output.redirect_once(&arguments[0]),
    },
    Command {
        name: "sheet",
        usage: "NAME",
        summary: "Name the next sheet written to a workbook",
        details: "Each result that -o, .output or .once writes to an .xlsx file is one sheet.",
        argument_kind: ArgumentKind::Choices(&[]),
        arity: 1..=1,
        handler: |shell, arguments| shell.output.set_next_sheet_name(&arguments[0]),
    },
    Command {
        name: "read",
        usage: "FILE",
        summary: "Run a script",
        details: "",
        argument_kind: ArgumentKind::Path,
        arity: 1..=1,
        handler: |shell, arguments| shell.run_file(&arguments[0]),
    },
    Command {
        name: "print",
        usage: "TEXT",
        summary: "Write a line to the current output",
        details: "",
        argument_kind: ArgumentKind::RestOfLine,
        arity: 1..=1,
        handler: |shell, arguments| shell.output.write_text(&format!("{}\n", arguments[0])),
    },
    Command {
        name: "timer",
        usage: "on|off",
        summary: "Report each statement's time",
        details: "",
        argument_kind: ON_OFF,
        arity: 1..=1,
        handler: |shell, arguments| parse_on_off(&arguments[0]).map(|is_enabled| shell.is_timer_enabled = is_enabled),
    },
    Command {
        name: "bail",
        usage: "on|off",
        summary: "Stop a script at its first error, or continue",
        details: "The default is on. Either way, the exit status after an error is 1.",
        argument_kind: ON_OFF,
        arity: 1..=1,
        handler: |shell, arguments| parse_on_off(&arguments[0]).map(|is_enabled| shell.stops_on_error = is_enabled),
    },
    Command {
        name: "help",
        usage: "[TOPIC]",
        summary: "Explain a command, function or setting",
        details: "",
        argument_kind: ArgumentKind::Topics,
        arity: 0..=1,
        handler: help::show_help,
    },
    Command {
        name: "quit",
        usage: "",
        summary: "Exit (or press Ctrl-D)",
        details: "",
        argument_kind: ArgumentKind::Choices(&[]),
        arity: 0..=0,
        handler: run_exit,
    },
    Command {
        name: "exit",
        usage: "[STATUS]",
        summary: "Exit with a status code",
        details: "Unless the status is 0, open output files are left unchanged.",
        argument_kind: ArgumentKind::Choices(&[]),
        arity: 0..=1,
        handler: run_exit,
    },
];

/// The shortest abbreviation of each command that has one. A typo must not end the session, and `.s` means `.schema`.
const MIN_ABBREVIATIONS: [&str; 3] = ["quit", "exit", "sh"];

/// Returns the only command that `name` abbreviates, or `None` if there is none or more than one.
pub fn find_command(name: &str) -> Option<&'static Command> {
    let name = name.to_ascii_lowercase();
    let is_too_short = |command: &Command| {
        MIN_ABBREVIATIONS.iter().any(|prefix| command.name.starts_with(prefix) && name.len() < prefix.len())
    };
    let mut matching = COMMANDS.iter().filter(|command| command.name.starts_with(&name) && !is_too_short(command));
    matching.next().filter(|_| matching.next().is_none())
}

fn build_unknown_command_error(name: &str) -> Error {
    let help = match find_closest_name(name, COMMANDS.iter().map(|command| command.name)) {
        _ if !name.is_empty() && ["quit", "exit"].iter().any(|full_name| full_name.starts_with(name)) => {
            ".help lists the commands; .quit and .exit cannot be abbreviated".into()
        }
        Some(closest) => format!("did you mean .{closest}?"),
        None => ".help lists the commands".into(),
    };
    Error::new(ErrorKind::Name, format!("there is no command {}", quote_value(&format!(".{name}")))).with_help(help)
}

/// Parses and runs `line`, which must start with a dot.
pub fn run_command(shell: &mut Shell, line: &str) -> Result<()> {
    let (name, argument_text) = line[1..].split_once(char::is_whitespace).unwrap_or((&line[1..], ""));
    let (name, argument_text) = (name.trim_end_matches(';'), argument_text.trim());
    let command = find_command(name).ok_or_else(|| build_unknown_command_error(name))?;
    let arguments = match (command.argument_kind, split_arguments(argument_text)) {
        (ArgumentKind::RestOfLine, Ok(arguments)) if arguments.len() == 1 && argument_text.starts_with(['"', '\'']) => {
            arguments
        }
        (ArgumentKind::RestOfLine, _) => vec![argument_text.into()],
        (ArgumentKind::OutputTarget, _) if argument_text.starts_with('|') => vec![argument_text.into()],
        (_, result) => result?,
    };
    if command.arity.contains(&arguments.len()) {
        (command.handler)(shell, &arguments)
    } else {
        Err(build_usage_error(command.name))
    }
}

impl Command {
    fn format_synopsis(&self) -> String {
        format!(".{} {}", self.name, self.usage).trim_end().into()
    }
}

fn build_usage_error(name: &str) -> anyhow::Error {
    let usage = find_command(name).map(Command::format_synopsis).unwrap_or_default();
    Error::new(ErrorKind::Syntax, format!("wrong arguments for .{name}")).with_help(format!("write {usage}")).into()
}

fn parse_on_off(argument: &str) -> Result<bool> {
    match &*argument.to_ascii_lowercase() {
        "on" | "yes" | "true" | "1" => Ok(true),
        "off" | "no" | "false" | "0" => Ok(false),
        _ => bail!("expected on or off, found {}", quote_value(argument)),
    }
}

fn run_exit(shell: &mut Shell, arguments: &[String]) -> Result<()> {
    let status = arguments.first().map_or(Ok(0), |status| status.parse()).map_err(|_| build_usage_error("exit"))?;
    shell.state = State::Exiting(status);
    Ok(())
}
