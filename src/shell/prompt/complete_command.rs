//! Tab completion for dot commands.

use super::complete::{Completion, TableSchema, filter_by_prefix};
use crate::input::OPTION_SPECS;
use crate::shell::commands::{self, ArgumentKind, COMMANDS};
use crate::sql::quote_identifier;

/// Returns the completions for `line`, the text of the command up to `cursor`.
pub fn complete_dot_command(line: &str, cursor: usize, tables: &[TableSchema]) -> Completion {
    let line = line.trim_start();
    let prefix = line.rsplit(char::is_whitespace).next().unwrap_or_default();
    let candidates = match line[1..].split_once(char::is_whitespace) {
        None => COMMANDS.iter().map(|command| format!(".{}", command.name)).collect(),
        Some((name, _)) => match commands::find_command(name).map(|command| command.argument_kind) {
            Some(ArgumentKind::InputFiles) if prefix.starts_with('-') => {
                OPTION_SPECS.iter().map(|spec| format!("--{}", spec.name)).collect()
            }
            Some(ArgumentKind::InputFiles | ArgumentKind::Path | ArgumentKind::OutputTarget) => {
                return Completion::Paths;
            }
            Some(ArgumentKind::Tables) => tables.iter().map(|schema| quote_identifier(&schema.name)).collect(),
            Some(ArgumentKind::Choices(choices)) => choices.iter().map(|&choice| choice.into()).collect(),
            Some(ArgumentKind::Topics) => commands::list_topics().map(String::from).collect(),
            Some(ArgumentKind::RestOfLine) | None => Vec::new(),
        },
    };
    Completion::Candidates(cursor - prefix.len(), filter_by_prefix(prefix, candidates))
}
