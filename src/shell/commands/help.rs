//! The `.help` command: help on dot commands, functions, settings and selected SQL statements.

use anyhow::Result;

use super::{ArgumentKind, COMMANDS, Command};
use crate::expr::functions::{self, Function, GROUPS};
use crate::input::OPTION_SPECS;
use crate::runtime::message_format::{find_closest_name, quote_value};
use crate::runtime::{Error, ErrorKind};
use crate::session::{SETTINGS, Session, Setting};
use crate::shell::display::{format_two_columns, wrap_items};
use crate::shell::runner::Shell;

const HELP_FOOTER: &str = "
SQL ends with a semicolon. EXPLAIN ANALYZE before a query shows how it ran.
Tab completes, Ctrl-R searches the history, and Ctrl-C stops a statement.
More: .help join, .help functions, .help settings, or .help and a name.
";

/// Help on the SQL that differs most between dialects, as `(topic, syntax, description)`.
const STATEMENTS: [(&str, &str, &str); 4] = [
    (
        "join",
        "FROM a [LEFT | RIGHT | FULL | SEMI | ANTI | ASOF] JOIN b ON a.x = b.y",
        "Pairs the rows that satisfy the condition; USING (x) is short for a.x = b.x. LEFT, RIGHT and FULL also keep \
         unmatched rows. SEMI keeps the rows of a that have a match, and ANTI those that have none. ASOF takes the \
         nearest match, as in ON a.time >= b.time. .keys finds join columns, and .why explains the result.",
    ),
    (
        "explain",
        "EXPLAIN [ANALYZE] [VERBOSE] query;",
        "Shows the plan, with the reason for each join's algorithm. ANALYZE runs the query and adds its metrics. \
         VERBOSE then shows the steps of a small SortMergeJoin or MpcJoin.",
    ),
    ("summarize", "SUMMARIZE table;", "Shows each column's minimum, maximum, distinct count and null count."),
    (
        "copy",
        "COPY (query) TO 'file' [(OPTION value, ...)];",
        "Writes the result to a file. The extension selects the format. The options are FORMAT, HEADER, NULL, DELIMITER, \
         DECIMAL and SHEET.",
    ),
];

/// Returns every topic that `.help` accepts.
pub fn list_topics() -> impl Iterator<Item = &'static str> {
    let commands = COMMANDS.iter().map(|command| command.name);
    let names = SETTINGS.iter().map(|setting| setting.name).chain(functions::iter_all().flat_map(Function::iter_names));
    ["functions", "settings"].into_iter().chain(STATEMENTS.map(|(topic, ..)| topic)).chain(commands).chain(names)
}

pub fn show_help(shell: &mut Shell, arguments: &[String]) -> Result<()> {
    let text = match arguments {
        [topic] => format_topic_help(
            &topic.trim_start_matches('.').trim_end_matches(['(', ')']).to_lowercase(),
            &shell.session,
        )?,
        _ => {
            format_two_columns(COMMANDS.iter().map(|command| (command.format_synopsis(), command.summary.into())))
                + HELP_FOOTER
        }
    };
    shell.output.write_text(&text)
}

fn format_topic_help(topic: &str, session: &Session) -> Result<String> {
    if let Some(command) = COMMANDS.iter().find(|command| command.name == topic) {
        return Ok(format_command_help(command));
    }
    if let Some(function) = functions::find_by_name(topic) {
        return Ok(format_function_help(function));
    }
    if let Ok(setting) = Setting::from_name(topic) {
        return format_setting_help(setting, session);
    }
    if let Some((_, syntax, description)) = STATEMENTS.iter().find(|(name, ..)| *name == topic) {
        return Ok(format!("{syntax}\n{}", format_paragraph(description)));
    }
    match topic {
        "functions" => {
            let format_names = |functions: &[Function]| {
                format_paragraph(&functions.iter().map(|function| function.name).collect::<Vec<_>>().join(", "))
            };
            Ok(GROUPS.iter().map(|group| format!("{}\n{}", group.title, format_names(group.functions))).collect())
        }
        "settings" | "set" => SETTINGS.iter().map(|setting| format_setting_help(setting, session)).collect(),
        _ => {
            let help = find_closest_name(topic, list_topics()).map(|closest| format!("did you mean {closest}?"));
            Err(Error::new(ErrorKind::Name, format!("there is no help on {}", quote_value(topic)))
                .with_help(help.unwrap_or_else(|| "try .help, .help functions or .help settings".into()))
                .into())
        }
    }
}

fn format_paragraph(text: &str) -> String {
    wrap_items(text.split_whitespace())
}

fn format_command_help(command: &Command) -> String {
    let text = format!(
        "{}\n{}",
        command.format_synopsis(),
        format_paragraph(&format!("{}. {}", command.summary, command.details))
    );
    if command.argument_kind != ArgumentKind::InputFiles {
        return text;
    }
    let options = OPTION_SPECS
        .iter()
        .map(|spec| (format!("  --{} {}", spec.name, spec.value_name.unwrap_or("")), spec.help.into()));
    format!("{text}\n{}", format_two_columns(options))
}

fn format_function_help(function: &Function) -> String {
    let Function { usage, summary, aliases, example, result, .. } = function;
    let alias_note = if aliases.is_empty() { String::new() } else { format!("Also called {}.", aliases.join(", ")) };
    format!("{usage}\n{}  SELECT {example};  -- {result}\n", format_paragraph(&format!("{summary} {alias_note}")))
}

fn format_setting_help(setting: &Setting, session: &Session) -> Result<String> {
    let Setting { name, summary, example, .. } = setting;
    let choices = (setting.choices)();
    let choice_list = if choices.len() > 1 { format!(": {}", choices.join(", ")) } else { String::new() };
    Ok(format!(
        "SET {name} = {example};\n{}",
        format_paragraph(&format!("{summary}{choice_list}. Current value: {}.", session.get(name)?))
    ))
}
