//! Classifies how strongly two column names suggest a join key.

/// Suffixes that are typical of key column names.
const KEY_SUFFIXES: [&str; 6] = ["id", "key", "code", "no", "number", "sku"];

/// The longest table prefix of a column name, as in `ps_partkey`.
const MAX_TABLE_PREFIX_BYTES: usize = 2;

/// How two column names are related, from the weakest evidence to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameMatch {
    Unrelated,
    /// Both are `id`, which nearly every table has.
    BareId,
    /// `agent_id` and `id`.
    IdSuffix,
    /// `year` and `year`.
    Same,
    /// `shop_id` and `shop_id`; `l_partkey` and `p_partkey`; `from_stop_id` and `stops.stop_id`.
    SameKey,
    /// `customer_id` and `customers.id`, or `Customer.CustomerId`.
    NamesTable,
}

impl NameMatch {
    /// Returns whether the names alone indicate a join key.
    pub fn indicates_key(self) -> bool {
        self >= Self::SameKey
    }

    /// Returns the strength of the evidence, from 0 to 1.
    pub(super) fn to_weight(self) -> f64 {
        match self {
            Self::Unrelated | Self::BareId => 0.0,
            Self::Same => 0.25,
            Self::IdSuffix => 0.5,
            Self::SameKey => 0.75,
            Self::NamesTable => 1.0,
        }
    }
}

/// The name of a column and of its table, normalized once for many comparisons.
#[derive(Debug, Clone)]
pub struct ColumnName {
    singular_table: String,
    name: String,
    without_table_prefix: Option<String>,
    is_key: bool,
}

impl ColumnName {
    pub fn new(table: &str, column: &str) -> Self {
        let name = normalize_name(column);
        let prefixed = column.split_once('_').filter(|(prefix, _)| prefix.len() <= MAX_TABLE_PREFIX_BYTES);
        Self {
            singular_table: singularize(&normalize_name(table)),
            without_table_prefix: prefixed.map(|(_, suffix)| normalize_name(suffix)),
            is_key: name != "id" && KEY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)),
            name,
        }
    }

    /// Returns whether the name denotes a specific key: true for `order_id`, false for a bare `id`.
    pub(super) fn is_key(&self) -> bool {
        self.is_key
    }

    pub fn compare(&self, other: &Self) -> NameMatch {
        let is_same = self.name == other.name;
        let is_same_without_prefix =
            self.without_table_prefix.is_some() && self.without_table_prefix == other.without_table_prefix;
        let is_id_suffix = |a: &Self, b: &Self| a.name == "id" && b.name.ends_with("id");
        let role = self.find_role_towards(other).into_iter().chain(other.find_role_towards(self)).min();
        if role == Some("") {
            NameMatch::NamesTable
        } else if role.is_some() || self.is_key && (is_same || is_same_without_prefix) {
            NameMatch::SameKey
        } else if is_same {
            if self.name == "id" { NameMatch::BareId } else { NameMatch::Same }
        } else if is_id_suffix(self, other) || is_id_suffix(other, self) {
            NameMatch::IdSuffix
        } else {
            NameMatch::Unrelated
        }
    }

    /// If the name ends with the table and the column of `target`, returns what precedes them: `from` for
    /// `from_stop_id` towards `stops.id` or `stops.stop_id`.
    fn find_role_towards(&self, target: &Self) -> Option<&str> {
        let column = target.name.strip_prefix(&target.singular_table).unwrap_or(&target.name);
        let role = self.name.strip_suffix(column)?.strip_suffix(&target.singular_table)?;
        // A short table name is the suffix of many words.
        let is_distinctive = role.is_empty() || target.singular_table.len() > MAX_TABLE_PREFIX_BYTES;
        (self.is_key && !column.is_empty() && is_distinctive).then_some(role)
    }
}

fn normalize_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn singularize(noun: &str) -> String {
    match noun.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => noun.strip_suffix('s').unwrap_or(noun).into(),
    }
}
