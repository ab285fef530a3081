//! Bound statements, as plain data.

use std::ops::Range;

use crate::plan::Query;

/// A bound statement, ready for the session to execute.
#[derive(Debug, Clone)]
pub enum Statement {
    /// A query, SHOW TABLES or SUMMARIZE.
    Query(Query),
    Explain(Explain, Query),
    /// Only `result` is executed. It is correct only after the types of the columns that `subject` scans have been
    /// inferred.
    Describe {
        subject: Query,
        result: Query,
    },
    CreateTable(CreateTable),
    /// Appends rows. `query` returns every column of `table`, including hidden ones, in the column's type.
    Insert {
        table: String,
        query: Query,
    },
    /// Replaces all rows of `table`: UPDATE, DELETE, or an INSERT that widens a column. `query` returns every column,
    /// including hidden ones, and its types become the column types. Constraints are preserved.
    ReplaceRows {
        table: String,
        query: Query,
    },
    /// An UPDATE or DELETE of the row with a given unique key. `query` returns the new rows of the chunks in
    /// `chunk_range`, with the table's column types.
    ReplaceChunks {
        table: String,
        chunk_range: Range<usize>,
        query: Query,
    },
    CreateView {
        name: String,
        on_conflict: OnCreateConflict,
        sql: String,
    },
    /// Without IF EXISTS, all `names` exist. The binder does not check that they are of this `kind`.
    Drop {
        kind: ObjectKind,
        names: Vec<String>,
    },
    /// `name` is lowercase. `value` is `None` for RESET.
    Set {
        name: String,
        value: Option<String>,
    },
    CopyTo(CopyTo, Query),
    /// CREATE INDEX or DROP INDEX. The binder has already emitted a note that indexes are not stored.
    NoOp,
}

impl Statement {
    /// Returns the query whose scans determine the file columns that the statement requires.
    pub fn find_input_query(&self) -> Option<&Query> {
        match self {
            Self::Query(query)
            | Self::Explain(_, query)
            | Self::Describe { subject: query, .. }
            | Self::CreateTable(CreateTable { query, .. })
            | Self::Insert { query, .. }
            | Self::ReplaceRows { query, .. }
            | Self::ReplaceChunks { query, .. }
            | Self::CopyTo(_, query) => Some(query),
            Self::CreateView { .. } | Self::Drop { .. } | Self::Set { .. } | Self::NoOp => None,
        }
    }
}

/// The options of EXPLAIN.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Explain {
    pub analyze: bool,
    pub verbose: bool,
    pub json: bool,
}

#[derive(Debug, Clone)]
pub struct CreateTable {
    pub name: String,
    pub on_conflict: OnCreateConflict,
    /// Defines the columns, whose names are unique, and the initial rows. It returns no rows if there is no AS clause.
    pub query: Query,
    /// The value for [`StoredTable::has_declared_types`](crate::catalog::StoredTable::has_declared_types).
    pub has_declared_types: bool,
    /// Indices of the NOT NULL columns, including those of the primary key.
    pub not_null_columns: Vec<usize>,
    /// Column indices of the primary key and of each UNIQUE constraint. A key that contains NULL is never a duplicate.
    pub unique_keys: Vec<Vec<usize>>,
}

/// The behavior of CREATE when an object with the same name exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnCreateConflict {
    Fail,
    /// OR REPLACE.
    Replace,
    /// IF NOT EXISTS.
    Keep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
}

/// The path and options of `COPY … TO`. An option is `None` if the statement omits it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CopyTo {
    pub path: String,
    /// The lowercase format name, not yet validated. It overrides the extension of `path`.
    pub format: Option<String>,
    pub has_header: Option<bool>,
    pub null_text: Option<String>,
    pub delimiter: Option<String>,
    pub has_decimal_comma: bool,
    pub sheet_name: Option<String>,
}
