//! Resolves the expressions of a physical join to column indices in its input batches.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::JoinOptions;
use crate::exec::pipeline::{Operator, Pipeline, project_batches};
use crate::expr::{CompiledExpr, Projection};
use crate::join::sort_merge::Inequality;
use crate::join::{BUILD, KeyColumns, PROBE};
use crate::plan::{self, ColumnId, ColumnRegistry, Comparison, Expr, JoinKind, PhysicalJoin, Side};
use crate::runtime::{Context, Result};
use crate::table::{Batch, PhysicalType, Type};

pub(super) struct JoinKeyColumns {
    pub keys: Vec<KeyColumns>,
    pub range_conditions: Vec<Inequality>,
}

/// The column layout of a join. Two-element arrays are indexed by `BUILD` and `PROBE`. Each side's batches have one
/// column per distinct expression that the join needs from that side.
pub(super) struct JoinLayout<'a> {
    pub join: &'a PhysicalJoin,
    pub context: &'a Context,
    pub options: JoinOptions,
    pub schemas: [Vec<(ColumnId, Type)>; 2],
    pub key_sets: Vec<JoinKeyColumns>,
    /// The residual predicate, and the build and probe columns that are concatenated to form its input.
    pub residual: Option<(CompiledExpr, [Vec<usize>; 2])>,
    /// The columns of each side that are output.
    pub output_columns: [Vec<usize>; 2],
}

/// The distinct expressions that the join needs from one input.
#[derive(Default)]
struct InputProjection {
    exprs: Vec<Expr>,
    index_by_expr: HashMap<Expr, usize>,
}

impl InputProjection {
    fn add_expr(&mut self, expr: &Expr) -> usize {
        *self.index_by_expr.entry(expr.clone()).or_insert_with(|| {
            self.exprs.push(expr.clone());
            self.exprs.len() - 1
        })
    }

    /// Adds the columns of `input` that are in `column_ids`, and returns their schema and indices.
    fn add_columns(
        &mut self,
        input: &Pipeline,
        column_ids: &BTreeSet<ColumnId>,
    ) -> (Vec<(ColumnId, Type)>, Vec<usize>) {
        let columns = input.schema.iter().filter(|(id, _)| column_ids.contains(id));
        columns.map(|&(id, ty)| ((id, ty), self.add_expr(&Expr::column(id, ty)))).unzip()
    }

    fn apply_to<'a>(&self, input: Pipeline<'a>) -> Result<Pipeline<'a>> {
        let projection = Projection::new(&self.exprs, &input.schema)?;
        let mut registry = ColumnRegistry::default();
        let schema = self.exprs.iter().map(|expr| (registry.add_computed("", expr.ty), expr.ty)).collect();
        Ok(Pipeline { operator: project_batches(input.operator, projection), schema, ..input })
    }
}

impl<'a> JoinLayout<'a> {
    /// Returns the layout, and the build and probe `inputs` projected to its columns.
    pub fn new(
        join: &'a PhysicalJoin,
        inputs: [Pipeline<'a>; 2],
        required_columns: &BTreeSet<ColumnId>,
        options: JoinOptions,
    ) -> Result<(Self, [Pipeline<'a>; 2])> {
        let sides = [join.build_side, join.build_side.opposite()];
        let mut projections = [InputProjection::default(), InputProjection::default()];
        let mut add_expr_pair =
            |exprs: &[Expr; 2]| [BUILD, PROBE].map(|side| projections[side].add_expr(&exprs[sides[side] as usize]));
        let mut resolve_keys = |resolve_keys: &plan::JoinKeys| {
            let keys = resolve_keys.keys.iter().map(|key| KeyColumns {
                columns: add_expr_pair(&key.exprs),
                ty: key.exprs[0].ty,
                nulls_match: key.nulls_match,
            });
            let keys = keys.collect();
            let range_conditions =
                resolve_keys.range_conditions.iter().map(|plan::RangeCondition { exprs, comparison }| Inequality {
                    columns: add_expr_pair(exprs),
                    ty: exprs[0].ty,
                    is_build_greater: matches!(comparison, Comparison::Gt | Comparison::GtEq)
                        == (join.build_side == Side::Left),
                    is_strict: matches!(comparison, Comparison::Lt | Comparison::Gt),
                });
            JoinKeyColumns { keys, range_conditions: range_conditions.collect() }
        };
        let key_sets = join.key_alternatives.iter().map(&mut resolve_keys).collect();

        let mut columns = |column_ids: [&BTreeSet<ColumnId>; 2]| {
            let [build, probe] =
                [BUILD, PROBE].map(|side| projections[side].add_columns(&inputs[side], column_ids[side]));
            ([build.0, probe.0], [build.1, probe.1])
        };
        let residual = join.residual.as_ref().map(|residual| {
            let (schemas, column_indices) = columns([&residual.collect_columns(); 2]);
            CompiledExpr::new(residual, &schemas.concat()).map(|compiled| (compiled, column_indices))
        });
        let (kind, no_columns) = (join.logical.kind, BTreeSet::new());
        let (_, output_columns) = columns(
            sides.map(|side| if side == Side::Left || kind.outputs_pairs() { required_columns } else { &no_columns }),
        );

        let [build, probe] = inputs;
        let inputs = [projections[BUILD].apply_to(build)?, projections[PROBE].apply_to(probe)?];
        let (context, schemas) = (inputs[BUILD].context, inputs.each_ref().map(|input| input.schema.clone()));
        Ok((
            Self { join, context, options, schemas, key_sets, residual: residual.transpose()?, output_columns },
            inputs,
        ))
    }

    pub fn kind(&self) -> JoinKind {
        self.join.logical.kind
    }

    pub fn get_logical_side(&self, side: usize) -> Side {
        if side == BUILD { self.join.build_side } else { self.join.build_side.opposite() }
    }

    pub fn get_physical_types(&self, side: usize) -> Vec<PhysicalType> {
        crate::exec::pipeline::get_physical_types(&self.schemas[side])
    }

    /// Returns the decoded size of a row of `side`, without the bytes of long strings.
    pub fn estimate_row_bytes(&self, side: usize) -> usize {
        let get_value_bytes = |physical_type: &PhysicalType| {
            if matches!(physical_type, PhysicalType::Int128 | PhysicalType::Text) { 16 } else { 8 }
        };
        self.get_physical_types(side).iter().map(get_value_bytes).sum()
    }

    pub fn create_pipeline(&self, side: usize, operator: Box<dyn Operator + 'a>) -> Pipeline<'a> {
        Pipeline { operator, schema: self.schemas[side].clone(), context: self.context }
    }

    pub fn should_count_matches(&self) -> bool {
        self.join.counts_matches
    }

    /// Returns whether unmatched probe rows are emitted or counted.
    pub fn needs_unmatched_probe_rows(&self) -> bool {
        self.kind().keeps_unmatched(self.get_logical_side(PROBE)) || self.should_count_matches()
    }

    /// Concatenates the columns of `build` and `probe` in the join's left-to-right order.
    pub fn combine_sides(&self, build: Batch, probe: Batch) -> Batch {
        if self.join.build_side == Side::Left { build.append_columns(probe) } else { probe.append_columns(build) }
    }
}
