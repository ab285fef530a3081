//! The commands that load and describe tables: `.load`, `.import`, `.tables` and `.schema`.

use anyhow::Result;

use super::build_usage_error;
use crate::catalog::{CatalogEntry, CatalogObject};
use crate::runtime::message_format::{escape_control_chars, pluralize};
use crate::session::{Loaded, TableInfo};
use crate::shell::arguments::{InputFile, parse_input_options};
use crate::shell::display::report::escape_lines;
use crate::shell::display::{format_two_columns, wrap_items};
use crate::shell::input_files::for_each_table;
use crate::shell::runner::Shell;
use crate::sql::quote_identifier;
use crate::table::{Field, Table};

/// The maximum number of columns that `.load` lists with their types.
const MAX_LISTED_COLUMNS: usize = 60;

pub fn run_load(shell: &mut Shell, arguments: &[String]) -> Result<()> {
    let (arguments, options) = parse_input_options(arguments)?;
    match &*arguments {
        [argument] => load_file(shell, &InputFile::new(argument, options)),
        [path, name] => {
            load_file(shell, &InputFile { name: name.clone(), has_explicit_name: true, path: path.clone(), options })
        }
        _ => Err(build_usage_error("load")),
    }
}

pub fn run_import(shell: &mut Shell, arguments: &[String]) -> Result<()> {
    // Accept and ignore sqlite3's `--csv` flag: the format is detected.
    let arguments: Vec<String> =
        arguments.iter().filter(|&argument| argument != "--csv" && argument != "-csv").cloned().collect();
    let (arguments, options) = parse_input_options(&arguments)?;
    let [path, name] = &*arguments else { return Err(build_usage_error("import")) };
    if shell.session.has_table(name) {
        return Ok(shell.session.append(name, path, &options)?);
    }
    load_file(shell, &InputFile { name: name.clone(), has_explicit_name: true, path: path.clone(), options })
}

fn load_file(shell: &mut Shell, file: &InputFile) -> Result<()> {
    for_each_table(shell, file, load_table)
}

fn load_table(shell: &mut Shell, file: &InputFile) -> Result<()> {
    let Loaded { rows, columns, format } = shell.session.load(&file.name, &file.path, &file.options)?;
    let omitted_count = columns.len().checked_sub(MAX_LISTED_COLUMNS).filter(|&omitted_count| omitted_count > 0);
    let mut definitions: Vec<String> = columns.iter().take(MAX_LISTED_COLUMNS).map(format_column_definition).collect();
    definitions.extend(omitted_count.map(|omitted_count| format!("and {omitted_count} more")));
    definitions.iter_mut().rev().skip(1).for_each(|item| item.push(','));
    let summary = escape_control_chars(&format!(
        "{}: {} from {} ({format})",
        quote_identifier(&file.name),
        pluralize(rows, "row"),
        file.path
    ));
    shell
        .output
        .print_if_terminal(&format!("{summary}\n{}", wrap_items(definitions.iter().map(String::as_str)).trim_end()))
}

fn format_column_definition(field: &Field) -> String {
    escape_control_chars(&format!("{} {}", quote_identifier(&field.name), field.ty))
}

pub fn run_tables(shell: &mut Shell) -> Result<()> {
    let tables = shell.session.tables()?;
    let describe_table = |TableInfo { entry, columns }: &TableInfo| {
        let mut details = vec![pluralize(columns.len() as u64, "column")];
        match &entry.object {
            CatalogObject::File(source) => {
                details.extend(source.get_disk_size().map(|size| bytesize::ByteSize(size).to_string()))
            }
            CatalogObject::Stored(stored) => details.push(pluralize(stored.table.row_count() as u64, "row")),
            CatalogObject::View(_) => details.push("view".into()),
        }
        details.extend(if entry.is_example {
            Some("example".into())
        } else {
            entry.object.path().map(escape_control_chars)
        });
        (escape_control_chars(&quote_identifier(&entry.name)), details.join(" · "))
    };
    let text = match shell.output.is_on_screen() {
        true => format_two_columns(tables.iter().map(describe_table)),
        false => tables.iter().map(|table| escape_control_chars(&table.entry.name) + "\n").collect(),
    };
    shell.output.write_text(&text)
}

pub fn run_schema(shell: &mut Shell, names: &[String]) -> Result<()> {
    let entries: Vec<CatalogEntry> = match names {
        [] => shell.session.tables()?.into_iter().map(|table| table.entry).collect(),
        _ => names.iter().map(|name| shell.session.get_entry(name).cloned()).collect::<Result<_, _>>()?,
    };
    let text: Result<String> = entries.iter().map(|entry| format_create_statement(shell, entry)).collect();
    shell.output.write_text(&text?)
}

/// Returns the CREATE TABLE or CREATE VIEW statement that describes `entry`.
fn format_create_statement(shell: &mut Shell, entry: &CatalogEntry) -> Result<String> {
    let name = escape_control_chars(&quote_identifier(&entry.name));
    if let CatalogObject::View(sql) = &entry.object {
        return Ok(format!("CREATE VIEW {name} AS {};\n", escape_lines(&sql.replace('\t', "    "))));
    }
    let columns = shell.session.columns(&entry.name)?;
    let mut lines: Vec<String> = columns.iter().map(format_column_definition).collect();
    if let CatalogObject::Stored(stored) = &entry.object {
        stored.constraints.not_null_columns().iter().for_each(|&column_index| lines[column_index] += " NOT NULL");
        lines.extend(stored.constraints.unique_keys().map(|key| {
            let names: Vec<String> =
                key.iter().map(|&column_index| quote_identifier(&columns[column_index].name)).collect();
            escape_control_chars(&format!("UNIQUE ({})", names.join(", ")))
        }));
    }
    Ok(format!("CREATE TABLE {name} (\n  {}\n);\n", lines.join(",\n  ")))
}
