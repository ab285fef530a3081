//! Parses the command line, including the input options that it shares with `.load` and `.import`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind as UsageErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::display::Mode;
use crate::input::{OPTION_SPECS, Options, derive_table_name};
use crate::runtime::{Error, ErrorKind, Result};
use crate::session::Setting;

const HELP_TEMPLATE: &str = "\
joinsh {version}: a SQL shell for joining CSV files

Examples:
  joinsh                                  try it on the example tables R and S
  joinsh orders.csv customers.csv         open files as tables, and get a prompt
  joinsh a.csv b.csv -c 'SELECT * FROM a JOIN b USING (id)'
  joinsh a.csv b.csv -c 'SELECT * FROM a LEFT JOIN b USING (id)' -c .why
  joinsh sales='2026-*.csv.gz' -f report.sql -o report.xlsx --strict
  cat old.csv | joinsh - --encoding shift_jis -c 'FROM stdin' --mode json

Usage: joinsh [[NAME=]FILE [input options]]... [-c SQL | -f SCRIPT]... [options]
       joinsh scheduler|worker [options]    run a cluster node

{all-args}

Without -c or -f, joinsh runs standard input as a script, or starts a prompt on a terminal.
A join builds on its smaller input and streams the larger; data over the memory limit spills to disk.
Exit status: 0 on success, 1 after an error, 2 for invalid arguments.
";

#[derive(Debug)]
pub struct Arguments {
    pub files: Vec<InputFile>,
    /// The input options that precede the first file, which apply to every file.
    pub default_options: Options,
    /// A note to print when only the last of several files has options, which the user may have intended for all.
    pub option_scope_note: Option<String>,
    pub scripts: Vec<ScriptSource>,
    pub output_path: Option<PathBuf>,
    pub mode: Option<Mode>,
    pub bom: bool,
    pub strict: bool,
    /// The `(setting name, value)` pairs specified as options.
    pub settings: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct InputFile {
    pub name: String,
    /// Whether the user chose `name`, which is otherwise derived from `path`.
    pub has_explicit_name: bool,
    pub path: String,
    pub options: Options,
}

/// The argument of `-c` (inline text) or `-f` (a path).
#[derive(Debug)]
pub enum ScriptSource {
    Inline(String),
    File(String),
}

fn build_input_args() -> impl Iterator<Item = Arg> {
    OPTION_SPECS.iter().map(|spec| {
        let option = Arg::new(spec.name).long(spec.name).help(spec.help).action(ArgAction::Append);
        let option =
            option.help_heading("Input options (apply to the preceding file, or to all files if placed first)");
        match spec.value_name {
            // `--` starts a comment in SQL.
            Some(value) if spec.name == "comment" => option.value_name(value).allow_hyphen_values(true),
            Some(value) => option.value_name(value).allow_negative_numbers(true),
            None => option.num_args(0).default_missing_value(""),
        }
    })
}

/// The options that assign a session setting, as `(option name, setting name)`.
const SETTING_OPTIONS: [(&str, &str); 4] =
    [("memory-limit", "memory_limit"), ("threads", "threads"), ("cluster", "cluster"), ("keys", "cluster_keys")];

/// Builds the argument for `option`, one of [`SETTING_OPTIONS`]. Its value is validated as `SET` validates it.
pub fn build_setting_arg(option: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    let validate = move |text: &str| {
        let mut matching_settings = SETTING_OPTIONS.iter().filter(|(option_name, _)| *option_name == option);
        matching_settings.try_for_each(|(_, name)| Setting::from_name(name)?.validate(text)).map(|()| text.to_owned())
    };
    Arg::new(option).long(option).value_name(value_name).help(help).value_parser(validate)
}

pub fn build_memory_limit_arg() -> Arg {
    build_setting_arg("memory-limit", "SIZE", "Such as 512MB; by default, 80% of system memory")
}

pub fn build_keys_arg() -> Arg {
    build_setting_arg("keys", "DIR", "The cluster's key directory; by default, ~/.config/joinsh/keys")
}

/// Returns `(setting name, value)` for each of [`SETTING_OPTIONS`] that is present in `matches`.
pub fn collect_settings(matches: &ArgMatches) -> Vec<(&'static str, String)> {
    let get_setting_value =
        |&(option, name): &(&str, _)| Some((name, matches.try_get_one::<String>(option).ok()??.clone()));
    SETTING_OPTIONS.iter().filter_map(get_setting_value).collect()
}

fn build_command() -> Command {
    let option = |name: &'static str, value_name, help| Arg::new(name).long(name).value_name(value_name).help(help);
    let flag = |name: &'static str, help| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    let modes = PossibleValuesParser::new(Mode::NAMES).try_map(|name| Mode::from_name(&name));
    Command::new("joinsh")
        .version(env!("CARGO_PKG_VERSION"))
        .help_template(HELP_TEMPLATE)
        .override_usage("joinsh [[NAME=]FILE [input options]]... [-c SQL | -f SCRIPT]... [options]")
        .args_override_self(true)
        .args([
            Arg::new("files")
                .value_name("[NAME=]FILE")
                .action(ArgAction::Append)
                .help("CSV, JSON, Parquet, Arrow, Excel, SQLite or ZIP; a glob; - is standard input"),
            option("command", "SQL", "Run statements and dot commands")
                .short('c')
                .action(ArgAction::Append)
                .allow_hyphen_values(true),
            option("file", "SCRIPT", "Run a script").short('f').action(ArgAction::Append),
            option("output", "FILE", "Write results to FILE; its extension selects the format")
                .short('o')
                .value_parser(value_parser!(PathBuf)),
            option("mode", "MODE", "table, line, csv, tsv, json, jsonl or markdown")
                .value_parser(modes)
                .hide_possible_values(true),
            flag("bom", "Write CSV for Excel: a byte-order mark, and formulas as text"),
            flag("strict", "Make every warning an error"),
            build_memory_limit_arg(),
            build_setting_arg("cluster", "ADDRESS", "Run on the workers of this scheduler"),
            build_keys_arg(),
        ])
        .args(build_input_args())
}

/// Returns `(argument name, value)` for every value of the arguments in `names`, in command-line order.
fn collect_values_in_order<'a>(
    matches: &'a ArgMatches,
    names: impl IntoIterator<Item = &'a str>,
) -> Vec<(&'a str, &'a str)> {
    let mut indexed_values = Vec::new();
    for name in names {
        let values = matches.get_many::<String>(name).into_iter().flatten();
        indexed_values.extend(
            matches.indices_of(name).into_iter().flatten().zip(values).map(|(index, value)| (index, name, value)),
        );
    }
    indexed_values.sort();
    indexed_values.into_iter().map(|(_, name, value)| (name, value.as_str())).collect()
}

impl Arguments {
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let mut command = build_command();
        let matches = command.try_get_matches_from_mut(arguments)?;
        let (mut files, mut default_options) = (Vec::<InputFile>::new(), Options::default());
        for (name, value) in
            collect_values_in_order(&matches, OPTION_SPECS.iter().map(|spec| spec.name).chain(["files"]))
        {
            if name == "files" {
                files.push(InputFile::new(value, default_options.clone()));
            } else {
                let options = files.last_mut().map_or(&mut default_options, |file| &mut file.options);
                options.set(name, value).map_err(|error| command.error(UsageErrorKind::InvalidValue, error))?;
                default_options.shared_types = default_options.types.len();
            }
        }
        let to_script_source = |(name, value): (&str, &str)| {
            if name == "file" { ScriptSource::File(value.into()) } else { ScriptSource::Inline(value.into()) }
        };
        let scripts: Vec<ScriptSource> =
            collect_values_in_order(&matches, ["command", "file"]).into_iter().map(to_script_source).collect();
        let stdin_script_count = scripts
            .iter()
            .filter(|to_script_source| matches!(to_script_source, ScriptSource::File(path) if path == "-"))
            .count();
        if files.iter().filter(|file| file.path == "-").count() + stdin_script_count + usize::from(scripts.is_empty())
            > 1
        {
            let message = "standard input can be read only once; if it is a table, pass the SQL with -c or -f";
            return Err(command.error(UsageErrorKind::ArgumentConflict, message));
        }
        Ok(Self {
            option_scope_note: format_scope_note(&files, &default_options),
            files,
            default_options,
            scripts,
            output_path: matches.get_one("output").cloned(),
            mode: matches.get_one("mode").copied(),
            bom: matches.get_flag("bom"),
            strict: matches.get_flag("strict"),
            settings: collect_settings(&matches),
        })
    }
}

fn format_scope_note(files: &[InputFile], default_options: &Options) -> Option<String> {
    let (last_file, earlier_files) = files.split_last()?;
    let only_last_has_options =
        last_file.options != *default_options && earlier_files.iter().all(|file| file.options == *default_options);
    (only_last_has_options && !earlier_files.is_empty()).then(|| {
        format!("the options after {} apply to that file only; before the first file they apply to all", last_file.path)
    })
}

impl InputFile {
    /// Parses `argument` as `[NAME=]FILE`. The path of an existing file is never split at `=`.
    pub fn new(argument: &str, options: Options) -> Self {
        let is_name = |name: &str| !name.is_empty() && !name.contains(['/', '*', '?']);
        match argument.split_once('=').filter(|(name, _)| is_name(name) && !Path::new(argument).exists()) {
            Some((name, path)) => Self { name: name.into(), has_explicit_name: true, path: path.into(), options },
            None => {
                Self { name: derive_table_name(argument), has_explicit_name: false, path: argument.into(), options }
            }
        }
    }
}

/// Splits a dot command's `arguments` into positional arguments and input options.
pub fn parse_input_options(arguments: &[String]) -> Result<(Vec<String>, Options)> {
    let command = Command::new("").no_binary_name(true).disable_help_flag(true).args(build_input_args());
    let matches = command.arg(Arg::new("positional").action(ArgAction::Append)).try_get_matches_from(arguments);
    let matches = matches.map_err(|error| {
        let text = error.to_string();
        Error::new(ErrorKind::Syntax, text.lines().next().unwrap_or_default().trim_start_matches("error: "))
            .with_help(".help load lists the options")
    })?;
    let mut options = Options::default();
    for (name, value) in collect_values_in_order(&matches, OPTION_SPECS.iter().map(|spec| spec.name)) {
        options.set(name, value)?;
    }
    Ok((matches.get_many("positional").into_iter().flatten().cloned().collect(), options))
}
