//! Finds the rows of a JSON document that is not simply a list of objects.
//!
//! Such a document is parsed in memory. An array of objects inside it is then scanned in place, and the other shapes
//! are rewritten as JSON Lines or as CSV.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::rewrite::{self, Member};
use crate::input::Options;
use crate::input::byte_source::ByteSource;
use crate::input::decoded_file::{DecodedFile, HEAD_BYTES, trim_bom_and_whitespace};
use crate::runtime::message_format::{escape_control_chars, quote_value};
use crate::runtime::{Context, Error, ErrorKind, Level, Notice, Result};

/// Number of nested objects that are searched for an array of rows.
const MAX_ENVELOPE_DEPTH: usize = 4;

/// Number of paths that a message lists.
const MAX_LISTED_PATHS: usize = 5;

pub enum JsonRows {
    /// The offsets in the file of an array of objects, or of a sequence of objects.
    Objects(Range<u64>),
    JsonLines(Vec<u8>),
    Csv(Vec<u8>),
}

/// Returns the rows of `source`, the decoded text of `file`, and a notice if they are not the whole document.
pub fn find_rows(
    file: &DecodedFile,
    source: &ByteSource,
    options: &Options,
    context: &Context,
) -> Result<(JsonRows, Option<Notice>)> {
    let (name, whole_file) = (file.name(), JsonRows::Objects(0..source.len()));
    let path = options.json_path.as_deref().map(|path| path.trim_start_matches('$').trim_start_matches('.'));
    let head = source.read_range(0, HEAD_BYTES)?;
    let is_list_of_objects = match trim_bom_and_whitespace(&head) {
        [b'[', elements @ ..] => !elements.trim_ascii_start().starts_with(b"["),
        _ => path.is_some() || matches!(file.detect_extension(), "jsonl" | "ndjson"),
    };
    if is_list_of_objects && path.is_none_or(str::is_empty) {
        return Ok((whole_file, None));
    }
    let document = read_single_value(name, source, context)?.unwrap_or_default();
    let Ok(root) = serde_json::from_slice::<&RawValue>(trim_bom_and_whitespace(&document)) else {
        return match path {
            None | Some("") => Ok((whole_file, None)),
            Some(_) => Err(Error::new(
                ErrorKind::Input,
                format!("{name} is not one valid JSON value, as --json-path requires"),
            )),
        };
    };
    let to_rows = |value: &RawValue, siblings: &[Member]| {
        let start = (value.get().as_ptr().addr() - document.as_ptr().addr()) as u64;
        let rewritten = rewrite::rewrite_arrays(value, siblings).map(JsonRows::Csv);
        rewritten.unwrap_or(JsonRows::Objects(start..start + value.get().len() as u64))
    };
    let make_notice = |level, text: String| Some(Notice { level, text: format!("{name}: {text}") });
    let (value, siblings) = follow_path(name, root, path.unwrap_or_default())?;
    let members = list_members(value);
    if let Some(table) = rewrite::rewrite_keyed_table(&members) {
        let (level, orientation) = (if table.is_ambiguous { Level::Warning } else { Level::Note }, table.member_role);
        let text =
            format!("each key of the object is read as a {orientation}; --json-path '$' reads the document as one row");
        return Ok((JsonRows::JsonLines(table.json_lines), make_notice(level, text).filter(|_| path.is_none())));
    }
    if path.is_some() {
        return Ok((to_rows(value, &siblings), None));
    }
    Ok(match &find_arrays_of_rows(members)[..] {
        [] => (to_rows(root, &[]), None),
        [array] if !is_empty_array(array.value) => {
            let text = format!(
                "reading the rows of {}; --json-path '$' reads the document as one row",
                quote_value(&array.path)
            );
            (to_rows(array.value, &array.siblings), make_notice(Level::Note, text))
        }
        arrays => {
            let format_option = |array: &NestedArray| {
                format!("--json-path '{}'", escape_control_chars(&array.path).replace('\'', r"'\''"))
            };
            let choices: Vec<String> = arrays.iter().take(MAX_LISTED_PATHS).map(format_option).collect();
            let text = format!(
                "the document is read as one row, but its rows may be in an array; use {} to read those, or --json-path '$' to confirm",
                choices.join(" or ")
            );
            (whole_file, make_notice(Level::Warning, text))
        }
    })
}

/// Returns all of `source` if it is one JSON value. Reads only as much as it takes to find a second value or an error.
fn read_single_value(name: &str, source: &ByteSource, context: &Context) -> Result<Option<Vec<u8>>> {
    let mut len = HEAD_BYTES;
    loop {
        context.check_cancelled()?;
        let bytes = source.read_range(0, len)?;
        let text = trim_bom_and_whitespace(&bytes);
        let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) if !text[values.byte_offset()..].trim_ascii().is_empty() => return Ok(None),
            Some(Err(error)) if !error.is_eof() => return Ok(None),
            _ if bytes.len() as u64 == source.len() => return Ok(Some(bytes)),
            _ => len = (8 * len).min(source.len() as usize),
        }
        if len > context.memory.available_bytes() {
            let message = format!("{name}: a JSON document that is not a list of objects must fit in the memory limit");
            return Err(
                Error::new(ErrorKind::Limit, message).with_help("raise --memory-limit, or save the rows as JSON Lines")
            );
        }
    }
}

/// Returns the members of an object in document order, and nothing for any other value.
pub fn list_members(value: &RawValue) -> Vec<Member<'_>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(value.get()).unwrap_or_default();
    let mut members: Vec<Member> = members.into_iter().map(|(key, value)| Member { key, value }).collect();
    members.sort_by_key(|member| member.value.get().as_ptr());
    members
}

/// Returns the value at `path`, and the members of the object that contains it.
fn follow_path<'a>(name: &str, root: &'a RawValue, path: &str) -> Result<(&'a RawValue, Vec<Member<'a>>)> {
    let (mut value, mut siblings, mut remaining_path) = (root, Vec::new(), path);
    while !remaining_path.is_empty() {
        siblings = match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            Ok(elements) => {
                (0..).zip(elements).map(|(index, value): (usize, _)| Member { key: index.to_string(), value }).collect()
            }
            Err(_) => list_members(value),
        };
        // A key may itself contain a dot.
        let strip_key = |member: &Member<'a>| {
            let rest = remaining_path.strip_prefix(&member.key)?;
            Some((member.value, rest.strip_prefix('.').or(rest.is_empty().then_some(rest))?))
        };
        (value, remaining_path) =
            siblings.iter().filter_map(strip_key).min_by_key(|(_, rest)| rest.len()).ok_or_else(|| {
                let error =
                    Error::new(ErrorKind::Input, format!("{name} has no value at --json-path {}", quote_value(path)));
                let keys: Vec<String> =
                    siblings.iter().take(4 * MAX_LISTED_PATHS).map(|member| quote_value(&member.key)).collect();
                if keys.is_empty() {
                    error
                } else {
                    error.with_help(format!("the keys at that level are {}", keys.join(", ")))
                }
            })?;
    }
    Ok((value, siblings))
}

struct NestedArray<'a> {
    path: String,
    value: &'a RawValue,
    siblings: Vec<Member<'a>>,
}

/// Returns the arrays of objects or of arrays that are least deeply nested in `members`, or else the empty arrays.
fn find_arrays_of_rows(members: Vec<Member<'_>>) -> Vec<NestedArray<'_>> {
    let (mut objects, mut empty_arrays) = (vec![(String::new(), members)], Vec::new());
    for _ in 0..MAX_ENVELOPE_DEPTH {
        let (mut arrays, mut nested_objects) = (Vec::new(), Vec::new());
        for (prefix, members) in &objects {
            for Member { key, value } in members {
                let describe = || NestedArray {
                    path: format!("{prefix}{key}"),
                    value,
                    siblings: rewrite::select_column_names(members),
                };
                match value.get().strip_prefix('[').map(str::trim_start) {
                    Some(elements) if elements.starts_with(['{', '[']) => arrays.push(describe()),
                    Some("]") => empty_arrays.push(describe()),
                    None if value.get().starts_with('{') => {
                        nested_objects.push((format!("{prefix}{key}."), list_members(value)))
                    }
                    _ => {}
                }
            }
        }
        if !arrays.is_empty() {
            return arrays;
        }
        objects = nested_objects;
    }
    empty_arrays
}

fn is_empty_array(value: &RawValue) -> bool {
    value.get()[1..].trim_start() == "]"
}
