//! Opens a file argument as one table, or as several if it is a ZIP archive or a SQLite database.

use anyhow::Result;

use super::arguments::InputFile;
use super::display::report;
use super::runner::Shell;
use crate::input::Options;
use crate::runtime::{Error, ErrorKind};

/// Each table parses its container's directory again, so the time to open all of them is quadratic.
const MAX_CONTAINED_TABLES: usize = 2000;

/// Calls `open` for each table in `file`. An explicit name is the name of an only table, and otherwise a prefix.
///
/// A member that cannot be opened, such as a `README.txt`, is skipped with a note, unless no member can be opened.
pub fn for_each_table(
    shell: &mut Shell,
    file: &InputFile,
    open: impl Fn(&mut Shell, &InputFile) -> Result<()>,
) -> Result<()> {
    let tables = shell.session.list_contained_tables(&file.path)?;
    let table_count = tables.len();
    if table_count == 0 || table_count == 1 && file.has_explicit_name {
        return open(shell, file);
    }
    if table_count > MAX_CONTAINED_TABLES {
        let message = format!("{} contains more than the limit of {MAX_CONTAINED_TABLES} tables", file.path);
        let help = format!("select one, as in '{}', or read them as one table with a glob", tables[0].path);
        return Err(Error::new(ErrorKind::Limit, message).with_help(help).into());
    }
    let shared_types = if table_count > 1 { file.options.types.len() } else { file.options.shared_types };
    let mut failures = Vec::new();
    for table in tables {
        let name = if file.has_explicit_name { format!("{}_{}", file.name, table.name) } else { table.name };
        let options = Options { shared_types, ..file.options.clone() };
        let member = InputFile { name, has_explicit_name: true, path: table.path, options };
        match open(shell, &member) {
            Err(error) if matches!(report::get_error_kind(&error), Some(ErrorKind::Input | ErrorKind::Unsupported)) => {
                failures.push((member.name, error))
            }
            result => result?,
        }
    }
    if failures.len() == table_count {
        return Err(failures.swap_remove(0).1);
    }
    for (name, error) in failures {
        report::print_note(format!("skipped the table {name}: {error}"));
    }
    Ok(())
}
