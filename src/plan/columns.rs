//! Column identifiers and the per-query registry of their names and types.

use std::ops::Index;
use std::sync::Arc;

use super::Expr;
use crate::table::{Table, Type};

/// Identifies a column within a query. Ids are unique across the inputs of any one plan node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct ColumnId(u32);

impl ColumnId {
    /// Returns the column's index in its [`ColumnRegistry`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct ColumnInfo {
    pub name: String,
    /// The alias or name of the table or subquery, as written in the query.
    pub qualifier: Option<String>,
    pub ty: Type,
    /// Set when a scan produces the column.
    #[cfg_attr(feature = "cluster", serde(skip))]
    pub origin: Option<ColumnOrigin>,
}

#[derive(Debug, Clone)]
pub struct ColumnOrigin {
    pub table: Arc<dyn Table>,
    pub column_index: usize,
}

/// Every column that a query references or computes, indexed by [`ColumnId`].
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct ColumnRegistry(Vec<ColumnInfo>);

impl ColumnRegistry {
    pub fn add(&mut self, info: ColumnInfo) -> ColumnId {
        self.0.push(info);
        ColumnId(self.0.len() as u32 - 1)
    }

    /// Registers a computed column, which has no source table.
    pub fn add_computed(&mut self, name: impl Into<String>, ty: Type) -> ColumnId {
        self.add(ColumnInfo { name: name.into(), qualifier: None, ty, origin: None })
    }

    /// Returns the columns in the order of their [indices](ColumnId::index).
    pub fn as_slice(&self) -> &[ColumnInfo] {
        &self.0
    }

    /// Returns an expression that references the column `id`.
    pub fn to_expr(&self, id: ColumnId) -> Expr {
        Expr::column(id, self[id].ty)
    }
}

/// The columns of a batch, in order.
pub type Schema = [(ColumnId, Type)];

impl Index<ColumnId> for ColumnRegistry {
    type Output = ColumnInfo;

    fn index(&self, id: ColumnId) -> &ColumnInfo {
        &self.0[id.0 as usize]
    }
}
