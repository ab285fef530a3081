//! Rewrites tables that JSON stores by position or by column, so that the CSV or JSON Lines reader can read them.

use serde_json::value::RawValue;

use super::shape::list_members;

/// A key of an object, and its value as written.
#[derive(Debug, Clone)]
pub struct Member<'a> {
    pub key: String,
    pub value: &'a RawValue,
}

/// Returns the members that name the columns of an array of arrays beside them, as in pandas' `orient="split"`.
pub fn select_column_names<'a>(members: &[Member<'a>]) -> Vec<Member<'a>> {
    members.iter().filter(|member| member.key == "columns").cloned().collect()
}

/// Formats `array` as CSV, or returns `None` if it is not an array of arrays. `siblings` may provide the header.
pub fn rewrite_arrays(array: &RawValue, siblings: &[Member]) -> Option<Vec<u8>> {
    let rows: Vec<Vec<&RawValue>> = serde_json::from_str(array.get()).ok().filter(|rows: &Vec<_>| !rows.is_empty())?;
    let header = select_column_names(siblings).first().and_then(|member| serde_json::from_str(member.value.get()).ok());
    let mut csv = Vec::with_capacity(array.get().len());
    for row in header.iter().chain(&rows) {
        for (index, value) in row.iter().map(|value| value.get()).enumerate() {
            csv.extend((index > 0).then_some(b','));
            let text = match value.as_bytes()[0] {
                b'n' if row.len() > 1 => continue,
                b'n' => String::new(),
                b'"' => serde_json::from_str(value).ok()?,
                b'[' | b'{' => value.into(),
                _ => {
                    csv.extend(value.bytes());
                    continue;
                }
            };
            csv.extend(format!("\"{}\"", text.replace('"', "\"\"")).bytes());
        }
        csv.push(b'\n');
    }
    Some(csv)
}

/// A table that was an object of columns, or an object of rows.
pub struct KeyedTable {
    pub json_lines: Vec<u8>,
    /// What each member of the object became: `column` or `row`.
    pub member_role: &'static str,
    /// Whether the other role is equally plausible.
    pub is_ambiguous: bool,
}

/// Recognizes `members` as a table if all are objects with the same keys, or all are equally long arrays of scalars.
/// The row keys become the column `index`, unless they count from 0.
pub fn rewrite_keyed_table(members: &[Member]) -> Option<KeyedTable> {
    let is_scalar = |value: &RawValue| !value.get().starts_with(['[', '{']);
    let is_integer = |key: &&str| key.parse::<i64>().is_ok();
    let outer_keys: Vec<&str> = members.iter().map(|member| member.key.as_str()).collect();
    if members.first()?.value.get().starts_with('[') {
        let is_column = |values: &Vec<&RawValue>| values.iter().all(|value| is_scalar(value));
        let parse_column = |member: &Member<'_>| {
            serde_json::from_str(member.value.get()).ok().filter(is_column).map(|values| values.len())
        };
        let row_count = parse_column(&members[0]).filter(|&row_count| row_count > 0)?;
        members.iter().all(|member| parse_column(member) == Some(row_count)).then_some(())?;
        let columns: Vec<Vec<&RawValue>> =
            members.iter().map(|member| serde_json::from_str(member.value.get())).collect::<Result<_, _>>().ok()?;
        let json_lines = format_json_lines(&outer_keys, None, row_count, |row, column| columns[column][row]);
        return Some(KeyedTable { json_lines, member_role: "column", is_ambiguous: false });
    }
    let first_object = list_members(members[0].value);
    let inner_keys: Vec<&str> = first_object.iter().map(|member| member.key.as_str()).collect();
    let has_row_numbers = inner_keys.iter().all(is_integer);
    if inner_keys.is_empty()
        || !has_row_numbers && (members.len() < 2 || !first_object.iter().all(|member| is_scalar(member.value)))
    {
        return None;
    }
    let list_values = |member: &Member<'_>| list_members(member.value).iter().map(|inner| &inner.key).eq(&inner_keys);
    members.iter().all(list_values).then_some(())?;
    let objects: Vec<Vec<Member>> = members.iter().map(|member| list_members(member.value)).collect();
    let get_value = |outer: usize, inner: usize| objects[outer][inner].value;
    // A column is all strings or has none, apart from nulls.
    let is_homogeneous = |values: &mut dyn Iterator<Item = &RawValue>| {
        let mut is_string = values.filter(|value| value.get() != "null").map(|value| value.get().starts_with('"'));
        is_string.next().is_none_or(|first| is_string.all(|other| other == first))
    };
    let (outer_indices, inner_indices) = (0..outer_keys.len(), 0..inner_keys.len());
    let may_be_columns = outer_indices
        .clone()
        .all(|outer| is_homogeneous(&mut inner_indices.clone().map(|inner| get_value(outer, inner))));
    let may_be_rows = inner_indices
        .clone()
        .all(|inner| is_homogeneous(&mut outer_indices.clone().map(|outer| get_value(outer, inner))));
    let has_numbered_members = outer_keys.iter().all(is_integer);
    Some(if !has_row_numbers && (has_numbered_members || may_be_rows && !may_be_columns) {
        let json_lines = format_json_lines(&inner_keys, Some(&outer_keys), outer_keys.len(), get_value);
        KeyedTable { json_lines, member_role: "row", is_ambiguous: false }
    } else {
        let json_lines =
            format_json_lines(&outer_keys, Some(&inner_keys), inner_keys.len(), |row, column| get_value(column, row));
        KeyedTable {
            json_lines,
            member_role: "column",
            is_ambiguous: !has_row_numbers && may_be_rows == may_be_columns,
        }
    })
}

/// Formats `row_count` rows. `get_value` takes a row index and a column index.
fn format_json_lines<'a>(
    column_names: &[&str],
    row_keys: Option<&[&str]>,
    row_count: usize,
    get_value: impl Fn(usize, usize) -> &'a RawValue,
) -> Vec<u8> {
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    let row_keys = row_keys.filter(|keys| !keys.iter().zip(0usize..).all(|(key, row)| key.parse() == Ok(row)));
    let is_numbered = row_keys
        .is_some_and(|keys| keys.iter().all(|key| key.parse::<i64>().is_ok_and(|number| number.to_string() == *key)));
    let mut index_name = String::from("index");
    while column_names.contains(&index_name.as_str()) {
        index_name.push('_');
    }
    let (quoted_names, mut json_lines): (Vec<String>, _) =
        (column_names.iter().map(|name| quote(name)).collect(), String::new());
    for row in 0..row_count {
        json_lines.push('{');
        if let Some(keys) = row_keys {
            json_lines +=
                &format!("\"{index_name}\":{},", if is_numbered { keys[row].into() } else { quote(keys[row]) });
        }
        for (column, name) in quoted_names.iter().enumerate() {
            json_lines.extend([name, ":", get_value(row, column).get(), ","]);
        }
        json_lines.pop();
        json_lines += "}\n";
    }
    json_lines.into()
}
