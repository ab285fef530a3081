//! The REPL: a line editor with history, syntax highlighting and completion.

mod complete;
mod complete_command;
mod editor_helper;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow};
use rustix::termios::{QueueSelector, tcflush};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};

use self::complete::TableSchema;
use self::editor_helper::EditorHelper;
use super::display::color::{Color, Colorizer};
use super::display::{get_screen_width, report, truncate_to_width};
use super::runner::{Shell, State};
use crate::runtime::message_format::escape_control_chars;
use crate::session::TableInfo;
use crate::sql::quote_identifier;

const PROMPT: &str = "joinsh> ";
const MAX_HISTORY_ENTRIES: usize = 5000;

/// Reads and runs input from the terminal until the user exits.
pub fn run_repl(shell: &mut Shell) -> Result<()> {
    let (cancel, interrupted) = (shell.session.canceller(), Arc::clone(&shell.is_interrupted));
    ctrlc::set_handler(move || {
        interrupted.store(true, Relaxed);
        cancel.cancel();
    })
    .context("cannot handle Ctrl-C")?;
    let mut editor = create_editor().context("cannot use the terminal")?;
    let mut history_path = get_history_path();
    // The history file does not exist on the first run.
    let _ = history_path.as_ref().map(|path| editor.load_history(path));
    shell.session.keep_columns(true);
    shell.is_interactive = true;
    let greeting = format_greeting(&shell.session.tables()?);
    shell.output.print_if_terminal(&greeting)?;
    while shell.state == State::Running {
        editor.set_helper(Some(EditorHelper::new(
            shell.session.tables().into_iter().flatten().map(TableSchema::from).collect(),
        )));
        let input = match editor.readline(&(PROMPT, Colorizer::for_stream(&io::stdout()).colorize(Color::Bold, PROMPT)))
        {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(cause)) if cause.kind() == io::ErrorKind::InvalidData => {
                // The rest of a pasted statement must not run as a statement of its own.
                let _ = tcflush(io::stdin(), QueueSelector::IFlush);
                report::print_error(&anyhow!("the input is not UTF-8, so it was discarded"), None);
                continue;
            }
            Err(cause) => return Err(cause).context("cannot read from the terminal"),
        };
        editor.add_history_entry(input.trim_end()).context("cannot update the history")?;
        if let Some(path) = &history_path
            && let Err(cause) = editor.append_history(path)
        {
            report::print_note(format!("the history cannot be saved in {}: {cause}", path.display()));
            history_path = None;
        }
        shell.is_interrupted.store(false, Relaxed);
        shell.run_script(translate_command_alias(&input).unwrap_or(input).as_bytes(), None);
        // An error at the prompt neither ends the session nor discards its output files.
        shell.has_failed = false;
        if shell.state == State::Halted {
            shell.state = State::Running;
        }
    }
    Ok(())
}

fn create_editor() -> rustyline::Result<Editor<EditorHelper, FileHistory>> {
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .max_history_size(MAX_HISTORY_ENTRIES)?;
    Editor::with_config(config.build())
}

fn get_history_path() -> Option<PathBuf> {
    match std::env::var_os("JOINSH_HISTORY") {
        Some(path) => (!path.is_empty()).then(|| path.into()),
        None => std::env::home_dir().map(|home| home.join(".joinsh_history")),
    }
}

/// Translates a command from another shell, such as `quit` or psql's `\d`, to the equivalent dot command.
fn translate_command_alias(input: &str) -> Option<String> {
    let input = input.trim().trim_end_matches(';');
    let (word, arguments) = input.split_once(' ').unwrap_or((input, ""));
    let command = match (&*word.to_ascii_lowercase(), arguments) {
        ("quit" | "exit" | "\\q", "") => "quit",
        ("help" | "?", "") | ("\\?" | "\\h", _) => "help",
        ("\\d" | "\\dt", "") => "tables",
        ("\\d", _) => "schema",
        ("\\i", _) => "read",
        ("\\o", _) => "output",
        // Treat any other backslash command as a dot command, so that it does not wait for a semicolon as SQL would.
        _ => word.strip_prefix('\\')?,
    };
    Some(format!(".{command} {arguments}"))
}

fn format_greeting(tables: &[TableInfo]) -> String {
    let names: Vec<String> =
        tables.iter().map(|table| escape_control_chars(&quote_identifier(&table.entry.name))).collect();
    let are_examples = tables.iter().all(|table| table.entry.is_example);
    let (label, hint) = match &*names {
        _ if are_examples => {
            ("Example tables", "SELECT R.hoge, S.fuga FROM R INNER JOIN S ON R.id = S.hoge_id;".into())
        }
        [name] => ("Table", format!("SELECT * FROM {name} LIMIT 10;")),
        _ => ("Tables", format!("SELECT * FROM {} LIMIT 10;  or .keys, to see how the tables join", names[0])),
    };
    let load_hint = if are_examples { ". Add your own with .load FILE" } else { "" };
    let table_list =
        truncate_to_width(&format!("{label}: {}{load_hint}", names.join(", ")), get_screen_width().unwrap_or(80));
    format!("joinsh {} · .help lists the commands\n{table_list}\nTry: {hint}", env!("CARGO_PKG_VERSION"))
}
