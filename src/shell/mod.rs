//! The command-line interface: arguments, scripts, dot commands and the REPL. No other module prints.

mod arguments;
mod commands;
mod display;
mod input_files;
mod lexer;
mod prompt;
mod runner;
mod script;
mod servers;
#[cfg(test)]
mod tests;

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use anyhow::Result;

use self::arguments::{Arguments, ScriptSource};
use self::display::report;
use self::runner::{Shell, State};
#[cfg(fuzzing)]
pub use self::{commands::split_arguments, script::Script};

/// Runs the shell, the scheduler or a worker, as the process arguments select, and returns the exit code.
pub fn main() -> ExitCode {
    suppress_caught_panic_output();
    let result = match std::env::args_os().nth(1) {
        Some(subcommand) if subcommand == "scheduler" => servers::run_scheduler().map(|()| ExitCode::SUCCESS),
        Some(subcommand) if subcommand == "worker" => servers::run_worker().map(|()| ExitCode::SUCCESS),
        _ => run_shell(&Arguments::parse(std::env::args_os()).unwrap_or_else(|error| error.exit())),
    };
    result.unwrap_or_else(|error| {
        report::print_error(&error, None);
        ExitCode::FAILURE
    })
}

/// Installs a panic hook that prints nothing for thread-pool threads unless `RUST_BACKTRACE` is set.
///
/// The session converts those panics to errors, for example when the Parquet library decodes a corrupt page.
fn suppress_caught_panic_output() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if rayon::current_thread_index().is_none() || std::env::var("RUST_BACKTRACE").is_ok_and(|value| value != "0") {
            default_hook(panic);
        }
    }));
}

fn run_shell(arguments: &Arguments) -> Result<ExitCode> {
    let mut shell = Shell::new(arguments)?;
    shell.run_and_report(None, |shell| shell.open_files(arguments));
    for task in &arguments.scripts {
        match task {
            _ if shell.state != State::Running => break,
            ScriptSource::Inline(text) => shell.run_script(text.as_bytes(), None),
            ScriptSource::File(path) => shell.run_and_report(None, |shell| shell.run_file(path)),
        }
    }
    if arguments.scripts.is_empty() && shell.state == State::Running {
        if stdin().is_terminal() {
            // The statements that ran succeeded, so their output files are committed even if the terminal fails.
            let repl_result = prompt::run_repl(&mut shell);
            let exit_code = shell.finish()?;
            return repl_result.map(|()| exit_code);
        }
        shell.run_script(stdin().lock(), Some("stdin"));
    }
    shell.finish()
}
