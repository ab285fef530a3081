//! Reads one table or view of a SQLite database, without modifying the database.
//!
//! The first statement that needs rows copies all of them with a single SELECT, which sees a consistent state even if
//! another process is writing. The copy is stored in chunks, which spill to disk when memory runs short.
//!
//! SQLite types values, not columns. So a column with REAL affinity is DOUBLE, and the type of any other is inferred
//! from its values, of which strings stay strings.

mod connection;

use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use self::connection::{QueryError, with_connection};
pub use self::connection::{list_tables, make_not_a_file_error};
use super::find_requested_type;
use crate::input::Options;
use crate::input::byte_source::ByteSource;
use crate::input::notices::format_type_option;
use crate::input::raw_fields::RawFieldsBuilder;
use crate::input::reader::{RawColumn, Reader};
use crate::runtime::message_format::quote_value;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::table::{BATCH_ROWS, Batch, Chunk, Column, Encoded, Encoding, TextBuilder, Type, Value, format};

pub const MAGIC: &[u8] = b"SQLite format 3\0";
const MAX_BLOCK_BYTES: usize = 4 << 20;

/// The first byte of a stored field, which is followed by its text. NULL is stored as an empty field.
const NUMBER_TAG: u8 = b'n';
const STRING_TAG: u8 = b's';

#[derive(Debug)]
pub struct SqliteReader {
    name: String,
    source: Arc<ByteSource>,
    table: String,
    column_names: Vec<String>,
    /// Whether each column is read as DOUBLE.
    is_double: Vec<bool>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
}

#[derive(Debug)]
struct Snapshot {
    /// The index of each block's first row, and its rows.
    blocks: Vec<(usize, Chunk)>,
    /// The error for each column that has an unreadable value.
    column_errors: Vec<Option<Error>>,
}

fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Returns whether a column declared as `declared_type` has REAL affinity, by the rules of SQLite's manual.
fn has_real_affinity(declared_type: &str) -> bool {
    let declared_type = declared_type.to_ascii_uppercase();
    let contains_any = |words: &[&str]| words.iter().any(|word| declared_type.contains(word));
    !contains_any(&["INT", "CHAR", "CLOB", "TEXT", "BLOB"]) && contains_any(&["REAL", "FLOA", "DOUB"])
}

impl SqliteReader {
    pub fn open(name: &str, source: &Arc<ByteSource>, table: &str, options: &Options) -> Result<Self> {
        let (column_names, is_double) = with_connection(name, source, |connection| {
            // Hidden columns of kind 1 belong to virtual tables, and `*` omits them. The other kinds are generated.
            let mut statement = connection.prepare("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1")?;
            let columns = statement.query_map([table], |row| {
                let (name, declared_type): (String, String) = row.try_into()?;
                let is_overridden = find_requested_type(options, &name).is_some() || !options.nulls.is_empty();
                Ok((name, has_real_affinity(&declared_type) && !is_overridden))
            })?;
            Ok(columns.collect::<Result<(Vec<String>, Vec<bool>), _>>()?)
        })?;
        let (name, source, table) = (name.into(), Arc::clone(source), table.into());
        Ok(Self { name, source, table, column_names, is_double, snapshot: Mutex::default() })
    }

    fn get_snapshot(&self, context: &Context) -> Result<Arc<Snapshot>> {
        let mut snapshot = lock(&self.snapshot);
        if let Some(snapshot) = &*snapshot {
            return Ok(Arc::clone(snapshot));
        }
        let copied = with_connection(&self.name, &self.source, |connection| self.copy_rows(connection, context))?;
        Ok(Arc::clone(snapshot.insert(copied.into())))
    }

    fn copy_rows(&self, connection: &Connection, context: &Context) -> Result<Snapshot, QueryError> {
        let table = quote_name(&self.table);
        // Unless it is qualified, a quoted name that no longer exists would be taken for a string.
        let select_list: Vec<String> =
            self.column_names.iter().map(|name| format!("{table}.{}", quote_name(name))).collect();
        let mut statement = connection.prepare(&format!("SELECT {} FROM {table}", select_list.join(", ")))?;
        let (mut rows, mut row_index, mut is_at_end) = (statement.query([])?, 0, false);
        let mut snapshot = Snapshot { blocks: Vec::new(), column_errors: vec![None; self.column_names.len()] };
        while !is_at_end {
            let mut builders: Vec<ColumnBuilder> = self.is_double.iter().map(|_| ColumnBuilder::default()).collect();
            let (first_row_index, mut byte_count) = (row_index, 0);
            while row_index - first_row_index < BATCH_ROWS && byte_count < MAX_BLOCK_BYTES {
                let Some(row) = rows.next()? else {
                    is_at_end = true;
                    break;
                };
                row_index += 1;
                for (column, builder) in builders.iter_mut().enumerate() {
                    let value = row.get_ref(column)?;
                    byte_count += value.as_bytes().map_or(size_of::<u128>(), <[u8]>::len);
                    let is_valid =
                        if self.is_double[column] { builder.push_double(value) } else { builder.push_field(value) };
                    if !is_valid {
                        snapshot.column_errors[column]
                            .get_or_insert_with(|| self.make_value_error(row_index, column, value));
                    }
                }
            }
            let columns = builders.into_iter().zip(&self.is_double).map(|(builder, &is_double)| match is_double {
                true => Encoded::from(Column::new(builder.doubles, Some(builder.validity.into()))),
                false => Encoded::from(Column::new(builder.fields.finish(), None)),
            });
            let chunk = Chunk::new(&Batch::new(columns, row_index - first_row_index), context);
            snapshot.blocks.push((first_row_index, chunk.map_err(QueryError::Other)?));
        }
        snapshot.blocks.retain(|(_, chunk)| chunk.row_count() > 0);
        Ok(snapshot)
    }

    fn make_value_error(&self, row_number: usize, column: usize, value: ValueRef) -> Error {
        let name = &self.column_names[column];
        let location = format!("{}, row {row_number}: column {}", self.name, quote_value(name));
        let Ok(text) = std::str::from_utf8(value.as_bytes().unwrap_or_default()).map(quote_value) else {
            let error = Error::new(ErrorKind::Input, format!("{location} contains binary data that is not text"));
            return error.with_help("leave it out of the query");
        };
        Error::new(ErrorKind::Input, format!("{location} is declared as floating-point, but contains {text}"))
            .with_help(format!("use --null {text} to read that as NULL, or {}", format_type_option(name, "TEXT")))
    }
}

/// Accumulates one column of a block, either as doubles or as tagged fields.
#[derive(Default)]
struct ColumnBuilder {
    doubles: Vec<f64>,
    validity: Vec<bool>,
    fields: TextBuilder,
    buffer: Vec<u8>,
}

impl ColumnBuilder {
    /// Appends `value` as a double. Returns `false` if it is neither a number, NULL nor empty.
    fn push_double(&mut self, value: ValueRef) -> bool {
        let number = match value {
            ValueRef::Real(number) => Some(number),
            ValueRef::Integer(number) => Some(number as f64),
            _ => None,
        };
        self.doubles.push(number.unwrap_or_default());
        self.validity.push(number.is_some());
        // sqlite3's `.import` stores an empty field as an empty string.
        value.as_bytes().map_or(true, <[u8]>::is_empty)
    }

    /// Appends `value` as a tagged field. Returns `false` if it is not valid UTF-8.
    fn push_field(&mut self, value: ValueRef) -> bool {
        let mut append = |tag, text: &[u8]| {
            self.buffer.push(tag);
            self.buffer.extend_from_slice(text);
        };
        let is_valid = value.as_bytes().map_or(true, |bytes| simdutf8::basic::from_utf8(bytes).is_ok());
        match value {
            ValueRef::Integer(number) => append(NUMBER_TAG, itoa::Buffer::new().format(number).as_bytes()),
            ValueRef::Real(number) => {
                append(NUMBER_TAG, format::format_value(&Value::Float(number), Type::Double).as_bytes())
            }
            ValueRef::Text(text) | ValueRef::Blob(text) if is_valid => append(STRING_TAG, text),
            _ => {}
        }
        self.fields.push(&self.buffer);
        self.buffer.clear();
        is_valid
    }
}

impl Reader for SqliteReader {
    fn column_names(&self) -> &[String] {
        &self.column_names
    }

    fn describe_format(&self) -> String {
        "SQLite".into()
    }

    fn get_declared_type(&self, column: usize) -> Option<Type> {
        self.is_double[column].then_some(Type::Double)
    }

    fn count_blocks(&self, context: &Context) -> Result<usize> {
        Ok(self.get_snapshot(context)?.blocks.len())
    }

    fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        context: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize> {
        let snapshot = self.get_snapshot(context)?;
        let (_, chunk) = &snapshot.blocks[block_index];
        for &column in columns {
            snapshot.column_errors[column].clone().map_or(Ok(()), Err)?;
            let values = chunk.read(&[column])?.get_column(0).clone();
            if self.is_double[column] {
                visit(RawColumn::Typed(values.into()))?;
                continue;
            }
            let mut fields = RawFieldsBuilder::default();
            for field in values.as_text().iter() {
                match field {
                    [] => fields.push_null(),
                    [NUMBER_TAG, text @ ..] => fields.push_value(text),
                    [_, text @ ..] => fields.push_string(text),
                }
            }
            visit(RawColumn::Text(fields.as_fields()))?;
        }
        Ok(chunk.row_count())
    }

    fn read_line_numbers(&self, block_index: usize, context: &Context) -> Result<Encoded> {
        let snapshot = self.get_snapshot(context)?;
        let (first_row_index, chunk) = &snapshot.blocks[block_index];
        let encoding = Encoding::Sequence { start: *first_row_index as i64 + 1, len: chunk.row_count() };
        Ok(Encoded { encoding, nulls: None })
    }
}
