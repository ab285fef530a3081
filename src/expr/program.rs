//! Compiles expressions to a DAG of kernels, with common subexpression elimination and constant folding.

use std::ops::{Index, RangeInclusive};

use hashbrown::HashMap;

use super::conversion_hint::attribute_errors;
use super::eval_context::EvalContext;
use super::operands::Kernel;
use super::switch::Switch;
use super::{arithmetic, cast, compare, fallibility, in_list, logic};
use crate::expr::functions;
use crate::plan::{Arithmetic, ColumnId, Comparison, Expr, ExprKind, Op, Schema};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Batch, Column, LazyColumn, PhysicalType, Type, Value};

pub type NodeId = usize;

/// The [`Node::cost`] of a kernel that processes one row at a time.
pub const ROW_AT_A_TIME_COST: usize = 64;

#[derive(Default)]
pub struct Program {
    nodes: Vec<Node>,
    pub roots: Vec<NodeId>,
    /// The batch column index of each input.
    pub inputs: Vec<usize>,
}

pub struct Node {
    pub kind: NodeKind,
    pub arguments: Vec<NodeId>,
    pub ty: Type,
    pub dependency: InputDependency,
    /// Whether the result is NULL in a row where all the columns that the node reads are NULL.
    pub propagates_null: bool,
    pub can_fail: bool,
    /// The estimated cost per row, including the arguments. Comparing two integers costs 1.
    pub cost: usize,
    /// Whether the node is a common subexpression, whose value is cached.
    pub is_shared: bool,
}

pub enum NodeKind {
    /// An index into [`Program::inputs`].
    Input(usize),
    Constant(LazyColumn),
    Call(Kernel, Vec<Type>),
    And,
    Or,
    Case,
    /// Takes a result index, then the results. Only the result at a row's index is evaluated for that row.
    Switch,
    Coalesce,
}

/// The inputs that a node depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputDependency {
    Constant,
    Single(usize),
    Multiple,
}

impl Program {
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>, schema: &Schema) -> Result<Self> {
        let column_indices = schema.iter().enumerate().map(|(index, &(id, _))| (id, index)).collect();
        let mut compiler = Compiler { program: Self::default(), column_indices, node_ids: HashMap::new() };
        let roots = exprs.into_iter().map(|expr| compiler.compile(expr)).collect::<Result<_>>()?;
        let mut program = Self { roots, ..compiler.program };
        program.mark_shared_nodes();
        Ok(program)
    }

    fn mark_shared_nodes(&mut self) {
        let mut use_counts = vec![0usize; self.nodes.len()];
        self.nodes.iter().flat_map(|node| &node.arguments).chain(&self.roots).for_each(|&id| use_counts[id] += 1);
        for (node, use_count) in self.nodes.iter_mut().zip(use_counts) {
            node.is_shared = use_count > 1;
        }
    }

    /// Returns whether any kernel has a text result.
    pub fn generates_text(&self) -> bool {
        let returns_text = |node: &Node| node.ty.physical_type() == PhysicalType::Text;
        self.nodes.iter().any(|node| matches!(node.kind, NodeKind::Call(..)) && returns_text(node))
    }
}

impl Index<NodeId> for Program {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

/// The key by which equal nodes are deduplicated.
#[derive(PartialEq, Eq, Hash)]
enum NodeKey {
    Column(ColumnId),
    Literal(Value, Type),
    Call(Op, Vec<(NodeId, Type)>, Type),
    Range(NodeId, RangeInclusive<i64>),
}

struct Compiler {
    program: Program,
    column_indices: HashMap<ColumnId, usize>,
    node_ids: HashMap<NodeKey, NodeId>,
}

impl Compiler {
    fn compile(&mut self, expr: &Expr) -> Result<NodeId> {
        match &expr.kind {
            ExprKind::Column(id) => {
                self.intern_node(NodeKey::Column(*id), |compiler| compiler.build_input_node(*id, expr.ty))
            }
            ExprKind::Literal(value) => self.intern_node(NodeKey::Literal(value.clone(), expr.ty), |_| {
                Ok(build_constant_node(Column::repeat(expr.ty.physical_type(), value, 1).into(), expr.ty))
            }),
            ExprKind::Call(op @ (Op::And | Op::Or), terms) => self.compile_connective(op, terms),
            ExprKind::Call(Op::Cast | Op::TryCast, arguments) if cast::is_no_op(arguments[0].ty, expr.ty) => {
                self.compile(&arguments[0])
            }
            ExprKind::Call(Op::Case, arguments) if let Some(switch) = Switch::from_case(arguments) => {
                self.compile_switch(switch, expr.ty)
            }
            ExprKind::Call(op, arguments) => {
                let mut compiled = Vec::with_capacity(arguments.len());
                for argument in arguments {
                    compiled.push((self.compile(argument)?, argument.ty));
                }
                self.compile_call(op, arguments, compiled, expr.ty)
            }
        }
    }

    fn intern_node(&mut self, key: NodeKey, build_node: impl FnOnce(&mut Self) -> Result<Node>) -> Result<NodeId> {
        if let Some(&id) = self.node_ids.get(&key) {
            return Ok(id);
        }
        let node = build_node(self)?;
        let id = self.add_node(node);
        self.node_ids.insert(key, id);
        Ok(id)
    }

    /// Adds `node`, folding it if all its arguments are constant. If folding fails, the node is kept, so that the error
    /// is raised only if a row reaches it.
    fn add_node(&mut self, node: Node) -> NodeId {
        let (id, ty) = (self.program.nodes.len(), node.ty);
        let is_constant = |&argument: &NodeId| matches!(self.program[argument].kind, NodeKind::Constant(_));
        let is_foldable = !node.arguments.is_empty() && node.arguments.iter().all(is_constant);
        self.program.nodes.push(node);
        if is_foldable {
            let single_row = Batch::without_columns(1);
            let value =
                EvalContext::new(&self.program, &single_row).evaluate(id).map(|value| value.get_decoded().clone());
            if let Ok(value) = value {
                self.program.nodes[id] = build_constant_node(value.into(), ty);
            }
        }
        id
    }

    fn build_input_node(&mut self, id: ColumnId, ty: Type) -> Result<Node> {
        let missing_column =
            || Error::new(ErrorKind::Name, "internal error: the plan references a column that is not in its input");
        let input_index = self.program.inputs.len();
        self.program.inputs.push(*self.column_indices.get(&id).ok_or_else(missing_column)?);
        Ok(Node {
            dependency: InputDependency::Single(input_index),
            propagates_null: true,
            ..build_leaf_node(NodeKind::Input(input_index), ty)
        })
    }

    fn compile_call(&mut self, op: &Op, arguments: &[Expr], compiled: Vec<(NodeId, Type)>, ty: Type) -> Result<NodeId> {
        let ids: Vec<NodeId> = compiled.iter().map(|&(id, _)| id).collect();
        self.intern_node(NodeKey::Call(op.clone(), compiled, ty), |compiler| {
            let kind = match op {
                Op::Case => NodeKind::Case,
                Op::Coalesce => NodeKind::Coalesce,
                _ => NodeKind::Call(
                    attribute_errors(compile_kernel(op, arguments, ty)?, arguments),
                    arguments.iter().map(|argument| argument.ty).collect(),
                ),
            };
            let mut node = compiler.build_parent_node(kind, ids, ty, estimate_cost(op, arguments, ty));
            node.can_fail |= fallibility::can_op_fail(op, arguments, ty);
            if is_strict(op) {
                node.propagates_null = node.arguments.iter().any(|&id| compiler.program[id].propagates_null);
            } else {
                node.propagates_null &= *op == Op::Coalesce;
            }
            Ok(node)
        })
    }

    fn compile_switch(&mut self, Switch { subject, index_kernel, results }: Switch, ty: Type) -> Result<NodeId> {
        let (lookup, subject_id) = (NodeKind::Call(index_kernel, vec![subject.ty]), self.compile(subject)?);
        let index_node = self.build_parent_node(lookup, vec![subject_id], Type::BigInt, ROW_AT_A_TIME_COST);
        let mut ids = vec![self.add_node(Node { propagates_null: false, ..index_node })];
        for result in results {
            ids.push(self.compile(result)?);
        }
        Ok(self.add_node(self.build_parent_node(NodeKind::Switch, ids, ty, 0)))
    }

    /// Compiles AND or OR. Infallible operands are ordered first, by ascending cost.
    fn compile_connective(&mut self, op: &Op, terms: &[Expr]) -> Result<NodeId> {
        let (ranges, remaining_terms) = match op {
            Op::And => logic::extract_ranges(terms),
            _ => (Vec::new(), logic::merge_equalities(terms)),
        };
        let mut ids = Vec::with_capacity(terms.len());
        for (subject, range) in ranges {
            let kind = NodeKind::Call(compare::compile_range_kernel(range.clone()), vec![subject.ty]);
            let subject = self.compile(subject)?;
            let build_node =
                |compiler: &mut Self| Ok(compiler.build_parent_node(kind, vec![subject], Type::Boolean, 1));
            ids.push(self.intern_node(NodeKey::Range(subject, range), build_node)?);
        }
        for term in &remaining_terms {
            ids.push(self.compile(term)?);
        }
        if let [id] = ids[..] {
            return Ok(id);
        }
        ids.sort_by_key(|&id| if self.program[id].can_fail { usize::MAX } else { self.program[id].cost });
        let key = NodeKey::Call(op.clone(), ids.iter().map(|&id| (id, Type::Boolean)).collect(), Type::Boolean);
        let kind = if *op == Op::And { NodeKind::And } else { NodeKind::Or };
        self.intern_node(key, |compiler| Ok(compiler.build_parent_node(kind, ids, Type::Boolean, 0)))
    }

    /// Builds a node that inherits the dependency, NULL propagation, fallibility and cost of its `arguments`.
    fn build_parent_node(&self, kind: NodeKind, arguments: Vec<NodeId>, ty: Type, cost: usize) -> Node {
        let mut node = Node { propagates_null: !arguments.is_empty(), cost, ..build_leaf_node(kind, ty) };
        for argument in arguments.iter().map(|&id| &self.program[id]) {
            node.dependency = match (node.dependency, argument.dependency) {
                (InputDependency::Constant, dependency) | (dependency, InputDependency::Constant) => dependency,
                (accumulated, added) if accumulated == added => accumulated,
                _ => InputDependency::Multiple,
            };
            node.propagates_null &= argument.propagates_null;
            node.can_fail |= argument.can_fail;
            node.cost = node.cost.saturating_add(argument.cost);
        }
        Node { arguments, ..node }
    }
}

fn build_leaf_node(kind: NodeKind, ty: Type) -> Node {
    let dependency = InputDependency::Constant;
    Node {
        kind,
        arguments: Vec::new(),
        ty,
        dependency,
        propagates_null: false,
        can_fail: false,
        cost: 0,
        is_shared: false,
    }
}

fn build_constant_node(value: LazyColumn, ty: Type) -> Node {
    build_leaf_node(NodeKind::Constant(value), ty)
}

/// Returns whether the result of `op` is NULL whenever any argument is.
pub fn is_strict(op: &Op) -> bool {
    match op {
        Op::And | Op::Or | Op::Case | Op::Coalesce | Op::IsNull => false,
        Op::Compare(comparison) => !matches!(comparison, Comparison::Distinct | Comparison::NotDistinct),
        Op::Function(name) => functions::find_scalar(name).is_some_and(|function| function.is_strict),
        Op::Not | Op::Arithmetic(_) | Op::Negate | Op::Cast | Op::TryCast | Op::In(_) => true,
    }
}

fn compile_kernel(op: &Op, arguments: &[Expr], ty: Type) -> Result<Kernel> {
    if is_strict(op) && arguments.iter().any(|argument| argument.ty == Type::Null) {
        return Ok(Box::new(|operands| Ok(Column::new_null(operands.ty.physical_type(), operands.row_count))));
    }
    Ok(match op {
        Op::Not => Box::new(|operands| Ok(operands.propagate_nulls(!operands.get_column(0).as_bools()))),
        Op::IsNull => Box::new(|operands| Ok(Column::new(operands.get_null_mask(0), None))),
        Op::Compare(comparison) => compare::compile_kernel(*comparison, arguments),
        Op::Arithmetic(arithmetic) => arithmetic::compile_kernel(*arithmetic, arguments, ty),
        Op::Negate => Box::new(arithmetic::negate),
        Op::Cast => Box::new(cast::eval_cast),
        Op::TryCast => Box::new(cast::eval_try_cast),
        Op::In(list) => in_list::compile_kernel(list),
        Op::Function(name) => {
            let function =
                functions::find_scalar(name).ok_or_else(|| Error::unsupported(format!("the function {name}")))?;
            function.compile_kernel(arguments)?
        }
        Op::And | Op::Or | Op::Case | Op::Coalesce => unreachable!("{op:?} is short-circuiting and has no kernel"),
    })
}

/// Estimates the cost per row of `op` alone, in the units of [`Node::cost`].
fn estimate_cost(op: &Op, arguments: &[Expr], ty: Type) -> usize {
    let get_type_cost = |ty: Type| match ty.physical_type() {
        PhysicalType::Bool | PhysicalType::Int | PhysicalType::Float => 1,
        PhysicalType::Int128 => 4,
        PhysicalType::Text => 8,
    };
    let type_cost = arguments.iter().map(|argument| get_type_cost(argument.ty)).fold(get_type_cost(ty), usize::max);
    let needs_parsing = || arguments.iter().any(|argument| argument.ty.is_text() != arguments[0].ty.is_text());
    match op {
        Op::Function("abs") => 2 * type_cost,
        Op::Function(_) => ROW_AT_A_TIME_COST,
        Op::Cast | Op::TryCast if arguments[0].ty.is_text() || ty.is_text() => ROW_AT_A_TIME_COST,
        Op::Compare(_) if needs_parsing() => ROW_AT_A_TIME_COST,
        Op::Arithmetic(Arithmetic::IntegerDivide | Arithmetic::Remainder) => 16 * type_cost,
        Op::In(list) => list.len().min(8) * type_cost,
        Op::Arithmetic(_) | Op::Cast | Op::TryCast | Op::Case | Op::Coalesce => 2 * type_cost,
        Op::Compare(_) | Op::Negate => type_cost,
        Op::Not | Op::IsNull | Op::And | Op::Or => 1,
    }
}
