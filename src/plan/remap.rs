//! Assigns new column ids to a copy of a plan, so that it can appear in one query beside the original.

use std::collections::HashMap;

use super::{ColumnId, Expr, JoinKind, LogicalNode, LogicalPlan, RecursiveUnion};

/// Maps each column defined by a plan to its id in a copy of that plan.
pub type ColumnMapping = HashMap<ColumnId, ColumnId>;

/// Replaces each column of `expr` that is in `mapping`.
pub fn remap_columns(expr: &mut Expr, mapping: &ColumnMapping) {
    expr.replace(&mut |subexpr| Some(Expr::column(*mapping.get(&subexpr.as_column()?)?, subexpr.ty)));
}

impl LogicalPlan {
    /// Replaces the id of every column that the plan defines with its entry in `mapping`. A missing entry is created by
    /// `duplicate_column`. References to outer columns are left unchanged.
    pub fn remap_columns(
        &mut self,
        mapping: &mut ColumnMapping,
        duplicate_column: &mut impl FnMut(ColumnId) -> ColumnId,
    ) {
        self.inputs.iter_mut().for_each(|input| input.remap_columns(mapping, duplicate_column));
        self.node.exprs_mut().into_iter().for_each(|expr| remap_columns(expr, mapping));
        for id in self.node.column_ids_mut() {
            *id = *mapping.entry(*id).or_insert_with(|| duplicate_column(*id));
        }
    }
}

impl LogicalNode {
    /// Returns the ids that the node holds outside its expressions: the columns that it defines, and a union's sources.
    pub fn column_ids_mut(&mut self) -> Vec<&mut ColumnId> {
        fn collect_ids<T>(pairs: &mut [(ColumnId, T)]) -> Vec<&mut ColumnId> {
            pairs.iter_mut().map(|(id, _)| id).collect()
        }
        match self {
            Self::Scan(scan) => collect_ids(&mut scan.columns),
            Self::CteScan(scan) => collect_ids(&mut scan.columns),
            Self::Project(exprs) => collect_ids(exprs),
            Self::Aggregate { keys, aggregates } => {
                collect_ids(keys).into_iter().chain(collect_ids(aggregates)).collect()
            }
            Self::Window { calls, .. } => collect_ids(calls),
            Self::Union { columns, sources } => columns.iter_mut().chain(sources.iter_mut().flatten()).collect(),
            Self::RecursiveUnion(RecursiveUnion { columns, sources, .. }) => {
                columns.iter_mut().chain(sources.iter_mut().flatten()).collect()
            }
            Self::Series(series) => vec![&mut series.column],
            Self::Join(join) => {
                if let JoinKind::Mark(mark) = &mut join.kind {
                    vec![mark]
                } else {
                    Vec::new()
                }
            }
            Self::Filter(_) | Self::Sort { .. } | Self::Limit { .. } | Self::Reduce(_) | Self::ReductionInput(_) => {
                Vec::new()
            }
        }
    }
}
