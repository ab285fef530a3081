//! Compares random expressions, over columns in every encoding, with a row-at-a-time reference implementation.

use std::cmp::Ordering;

use crate::expr::{CompiledExpr, Projection, can_fail, evaluate_constant};
use crate::plan::{Arithmetic, ColumnId, ColumnRegistry, Comparison, Expr, ExprKind, Op};
use crate::runtime::Result;
use crate::sql::typing;
use crate::table::{
    Batch, Codes, Column, Decimal, Encoded, Encoding, LazyColumn, PhysicalType, SelectionVector, Type, Value, hash,
};
use arrow_buffer::NullBuffer;

const fn decimal_type(precision: u8, scale: u8) -> Type {
    Type::Decimal(Decimal::new(precision, scale))
}

const NUMERIC_TYPES: [Type; 7] = [
    Type::BigInt,
    Type::BigInt,
    decimal_type(5, 2),
    decimal_type(18, 3),
    decimal_type(25, 1),
    decimal_type(38, 2),
    Type::Double,
];
const OTHER_TYPES: [Type; 6] = [Type::TEXT, Type::TEXT, Type::Date, Type::Date, Type::Boolean, Type::Null];
const STRINGS: [&str; 10] =
    ["", "a", "ab", "7", "1.50", " é ", "twelve bytes", "thirteen byte", "thirteen bytes, and more", "結合の質問です"];
const COMPARISONS: [Comparison; 8] = {
    use Comparison::*;
    [Eq, NotEq, Lt, LtEq, Gt, GtEq, Distinct, NotDistinct]
};
const OPERATORS: [Arithmetic; 6] = {
    use Arithmetic::*;
    [Add, Subtract, Multiply, Divide, IntegerDivide, Remainder]
};

struct Generator {
    state: u64,
    columns: Vec<Expr>,
}

impl Generator {
    fn next_below(&mut self, end: usize) -> usize {
        self.state += 1;
        (hash::mix_bits(self.state) % end as u64) as usize
    }

    fn choose<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.next_below(items.len())].clone()
    }

    fn generate_list<T>(
        &mut self,
        max_count: usize,
        mut generate: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        (0..=self.next_below(max_count)).map(|_| generate(self)).collect()
    }

    /// Generates a value within `magnitude` of zero. If `magnitude` is 0, the value may be at a limit of `ty`.
    fn generate_value(&mut self, ty: Type, magnitude: usize) -> Value {
        let small_value = self.next_below(2 * magnitude.max(3)) as i64 - magnitude.max(3) as i64;
        let is_extreme = magnitude == 0 && self.next_below(3) == 0;
        match ty {
            Type::BigInt if is_extreme => Value::Int(self.choose(&[i64::MIN, i64::MAX, 1 << 32, (1 << 53) + 1])),
            Type::Decimal(decimal) => {
                let max_unscaled = 10i128.pow(decimal.precision.into()) - 1;
                let unscaled = if is_extreme {
                    self.choose(&[max_unscaled, -max_unscaled])
                } else {
                    i128::from(small_value) % max_unscaled
                };
                if ty.physical_type() == PhysicalType::Int {
                    Value::Int(unscaled as i64)
                } else {
                    Value::Int128(unscaled)
                }
            }
            Type::Double if is_extreme => Value::Float(self.choose(&[f64::NAN, -0.0, f64::INFINITY, 2f64.powi(53)])),
            Type::Double => Value::Float(small_value as f64 / 2.0),
            Type::Text(_) => self.choose(&STRINGS).into(),
            Type::Boolean | Type::Null => Value::Bool(small_value % 2 == 0),
            _ => Value::Int(small_value),
        }
    }

    /// Generates a column in a random encoding. Values under NULLs and unused dictionary entries are random too.
    fn generate_column(&mut self, ty: Type, row_count: usize) -> Encoded {
        let magnitude = self.choose(&[0, 3, 3, 300, 70_000]);
        let mut generate_values = |count: usize| {
            Column::from_values(
                ty.physical_type(),
                &(0..count).map(|_| self.generate_value(ty, magnitude)).collect::<Vec<_>>(),
            )
        };
        let (flat, dictionary) = (generate_values(row_count), generate_values(12).values);
        let encoding = match self.next_below(3) {
            0 => Encoding::Flat(flat.values),
            1 => Encoded::encode(flat).encoding,
            _ => {
                let codes = Codes::from((0..row_count).map(|_| self.next_below(10) as u8).collect::<Vec<_>>());
                Encoding::Dictionary { values: dictionary, codes }
            }
        };
        let nulls = match ty {
            Type::Null => Some(NullBuffer::new_null(row_count)),
            _ => (self.next_below(2) == 0).then(|| (0..row_count).map(|_| self.next_below(4) > 0).collect()),
        };
        Encoded { encoding, nulls }
    }

    fn generate_batch(&mut self) -> Batch {
        let row_count = self.choose(&[1, 5, 70, 200]);
        let columns: Vec<LazyColumn> =
            self.columns.clone().iter().map(|column| self.generate_column(column.ty, row_count).into()).collect();
        let batch = Batch::new(columns, row_count);
        match self.next_below(4) {
            0 => batch
                .take(SelectionVector::new((0..130).map(|_| self.next_below(row_count) as u32).collect::<Vec<_>>())),
            1 => {
                let choose_row = |_| {
                    if self.next_below(5) == 0 {
                        SelectionVector::NULL_INDEX
                    } else {
                        self.next_below(row_count) as u32
                    }
                };
                batch.take(SelectionVector::from_nullable((0..130).map(choose_row).collect()))
            }
            2 => batch.slice(row_count / 3, row_count - row_count / 3),
            _ => batch,
        }
    }

    fn generate_literal(&mut self, ty: Type) -> Expr {
        let magnitude = self.choose(&[0, 3, 3, 300]);
        if self.next_below(15) == 0 { Expr::null(ty) } else { Expr::literal(self.generate_value(ty, magnitude), ty) }
    }

    /// Generates an expression of type `ty`, or of any numeric type if `ty` is numeric.
    fn generate_expr(&mut self, ty: Type, depth: usize) -> Result<Expr> {
        let ty = if ty.is_number() { self.choose(&NUMERIC_TYPES) } else { ty };
        if depth == 0 || self.next_below(5) == 0 {
            let candidates: Vec<Expr> = self.columns.iter().filter(|column| column.ty == ty).cloned().collect();
            return Ok(match self.next_below(30) {
                0 => self.columns[self.columns.len() - 1].clone(),
                1..10 => self.generate_literal(ty),
                _ => self.choose(&candidates),
            });
        }
        let generate_child = move |generator: &mut Self, ty| generator.generate_expr(ty, depth - 1);
        let generate_count = |generator: &mut Self| Expr::integer(generator.next_below(24) as i64 - 8);
        match (ty, self.next_below(8)) {
            (_, 0) => {
                let branches = self.generate_list(3, |generator| {
                    Ok((generate_child(generator, Type::Boolean)?, generate_child(generator, ty)?))
                })?;
                typing::build_case(branches, (self.next_below(2) == 0).then(|| generate_child(self, ty)).transpose()?)
            }
            (_, 1) => typing::build_call(
                self.choose(&["coalesce", "coalesce", "least"]),
                self.generate_list(3, |generator| generate_child(generator, ty))?,
            ),
            (Type::Boolean, _) => self.generate_condition(depth - 1),
            (Type::Date, _) => {
                typing::build_arithmetic(Arithmetic::Add, generate_child(self, ty)?, generate_count(self))
            }
            (Type::Text(_), 2) => typing::build_call(
                "substring",
                vec![generate_child(self, ty)?, generate_count(self), generate_count(self)],
            ),
            (Type::Text(_), 3) => typing::build_call(
                self.choose(&["concat", "concat_op"]),
                self.generate_list(3, |generator| generate_child(generator, ty))?,
            ),
            (Type::Text(_), 4) => typing::build_cast(generate_child(self, Type::BigInt)?, ty, false),
            (Type::Text(_), _) => {
                typing::build_call(self.choose(&["trim", "upper", "reverse"]), vec![generate_child(self, ty)?])
            }
            (_, 2) => {
                let from = self.choose(&[ty, ty, Type::TEXT]);
                typing::build_cast(generate_child(self, from)?, ty, self.next_below(2) == 0)
            }
            (_, 3) => {
                typing::build_call(self.choose(&["abs", "round", "floor", "length"]), vec![generate_child(self, ty)?])
            }
            (_, 4) => typing::build_negation(generate_child(self, ty)?),
            _ => {
                typing::build_arithmetic(self.choose(&OPERATORS), generate_child(self, ty)?, generate_child(self, ty)?)
            }
        }
    }

    fn generate_condition(&mut self, depth: usize) -> Result<Expr> {
        let ty = self.choose(&[Type::BigInt, Type::BigInt, Type::TEXT, Type::Date, Type::Boolean]);
        let subject = self.generate_expr(ty, depth)?;
        let generate_terms = |generator: &mut Self| {
            generator.generate_list(4, |generator| match generator.next_below(2) {
                0 => typing::build_comparison(
                    generator.choose(&COMPARISONS),
                    subject.clone(),
                    generator.generate_literal(subject.ty),
                ),
                _ => typing::coerce_to_boolean(generator.generate_expr(Type::Boolean, depth)?),
            })
        };
        match self.next_below(8) {
            0 | 1 => generate_terms(self).map(Expr::from_conjuncts),
            2 => generate_terms(self).map(Expr::from_disjuncts),
            3 => Ok(!typing::coerce_to_boolean(self.generate_expr(Type::Boolean, depth)?)?),
            4 => Ok(subject.into_is_null()),
            5 => {
                typing::build_in_list(subject, self.generate_list(12, |generator| Ok(generator.generate_literal(ty)))?)
            }
            _ => typing::build_comparison(self.choose(&COMPARISONS), subject, self.generate_expr(ty, depth)?),
        }
    }
}

/// Returns the unscaled value of an exact number.
fn to_unscaled(value: &Value) -> Option<i128> {
    match *value {
        Value::Int(unscaled) => Some(unscaled.into()),
        Value::Int128(unscaled) => Some(unscaled),
        _ => None,
    }
}

/// Converts `unscaled` to a value of the exact type `ty`. Returns `None` if it does not fit.
fn to_value_if_fits(unscaled: i128, ty: Type) -> Option<Value> {
    let fits = unscaled.unsigned_abs() < 10u128.pow(ty.as_decimal()?.precision.into());
    if ty.physical_type() == PhysicalType::Int128 {
        Some(Value::Int128(unscaled))
    } else {
        unscaled.try_into().ok().map(Value::Int)
    }
    .filter(|_| fits)
}

/// Evaluates `expr` for one row, and returns `None` for an error. Operators that have no reference implementation are
/// delegated to constant evaluation.
fn evaluate_reference(expr: &Expr, get_value: &dyn Fn(ColumnId) -> Value) -> Option<Value> {
    let (op, arguments) = match &expr.kind {
        ExprKind::Column(id) => return Some(get_value(*id)),
        ExprKind::Literal(value) => return Some(value.clone()),
        ExprKind::Call(op, arguments) => (op, arguments),
    };
    let mut values = arguments.iter().map(|argument| evaluate_reference(argument, get_value));
    match op {
        Op::And | Op::Or => {
            let (decisive, mut result) = (Value::Bool(*op == Op::Or), Value::Bool(*op == Op::And));
            for value in values {
                match value? {
                    value if value == decisive => return Some(value),
                    value => result = result.max(value),
                }
            }
            Some(result)
        }
        Op::Coalesce => values.find(|value| *value != Some(Value::Null)).unwrap_or(Some(Value::Null)),
        Op::Case => {
            for branch in arguments.as_chunks::<2>().0 {
                if evaluate_reference(&branch[0], get_value)? == Value::Bool(true) {
                    return evaluate_reference(&branch[1], get_value);
                }
            }
            values.next_back()?
        }
        _ => apply_operator(op, arguments, values.collect::<Option<_>>()?, expr.ty),
    }
}

fn apply_operator(op: &Op, arguments: &[Expr], values: Vec<Value>, ty: Type) -> Option<Value> {
    let is_same_storage = arguments.iter().all(|argument| argument.ty.has_same_representation(arguments[0].ty));
    let is_satisfied = |comparison, ordering: Ordering| match comparison {
        Comparison::Eq | Comparison::NotDistinct => ordering.is_eq(),
        Comparison::NotEq | Comparison::Distinct => ordering.is_ne(),
        Comparison::Lt => ordering.is_lt(),
        Comparison::LtEq => ordering.is_le(),
        Comparison::Gt => ordering.is_gt(),
        Comparison::GtEq => ordering.is_ge(),
    };
    match (op, &values[..]) {
        (Op::IsNull, [value]) => Some(Value::Bool(value.is_null())),
        (Op::Compare(comparison @ (Comparison::Distinct | Comparison::NotDistinct)), [a, b]) if is_same_storage => {
            Some(Value::Bool(is_satisfied(*comparison, a.cmp(b))))
        }
        (Op::Compare(_), [Value::Null, _] | [_, Value::Null]) if is_same_storage => Some(Value::Null),
        (Op::Arithmetic(_) | Op::In(_), _) if values.contains(&Value::Null) => Some(Value::Null),
        (Op::Compare(comparison), [a, b]) if is_same_storage => Some(Value::Bool(is_satisfied(*comparison, a.cmp(b)))),
        (Op::In(list), [value]) if list.contains(value) => Some(Value::Bool(true)),
        (Op::In(list), _) => Some(if list.contains(&Value::Null) { Value::Null } else { Value::Bool(false) }),
        (Op::Arithmetic(operator), [a, b])
            if ty.as_decimal().is_some() && (is_same_storage || *operator == Arithmetic::Multiply) =>
        {
            let compute = match operator {
                Arithmetic::Add => i128::checked_add,
                Arithmetic::Subtract => i128::checked_sub,
                Arithmetic::Multiply => i128::checked_mul,
                Arithmetic::Divide | Arithmetic::IntegerDivide => i128::checked_div,
                Arithmetic::Remainder => i128::checked_rem,
            };
            to_value_if_fits(compute(to_unscaled(a)?, to_unscaled(b)?)?, ty)
        }
        _ => {
            let literals = values.into_iter().zip(arguments).map(|(value, argument)| Expr::literal(value, argument.ty));
            evaluate_constant(&Expr::call(op.clone(), literals.collect::<Vec<_>>(), ty)).ok()
        }
    }
}

fn assert_matches_reference(expr: &Expr, batch: &Batch, schema: &[(ColumnId, Type)]) {
    let materialized = Batch::new(batch.columns().iter().map(LazyColumn::gather_encoded), batch.row_count());
    let find_column_index = |id| schema.iter().position(|&(column_id, _)| column_id == id).unwrap();
    let expected: Vec<_> = (0..batch.row_count())
        .map(|row| evaluate_reference(expr, &|id| materialized.get_column(find_column_index(id)).get_value(row)))
        .collect();
    let has_reference_error = expected.contains(&None);
    assert!(can_fail(expr) || !has_reference_error, "an expression classified as infallible failed: {expr:?}");
    let compiled = CompiledExpr::new(expr, schema).unwrap();
    let Ok(result) = compiled.evaluate(batch) else {
        return assert!(has_reference_error, "failed on a row that the reference does not evaluate: {expr:?}");
    };
    // AND and OR may reorder their operands, and so avoid an error that the reference raises.
    let mut has_connective = false;
    expr.walk(&mut |node| has_connective |= matches!(node.kind, ExprKind::Call(Op::And | Op::Or, _)));
    assert!(has_connective || !has_reference_error, "succeeded although the reference failed: {expr:?}");
    let Ok(projected) = Projection::new([expr, expr], schema).unwrap().apply(batch) else {
        return assert!(has_reference_error, "failed as a common subexpression: {expr:?}");
    };
    let selected = (expr.ty == Type::Boolean).then(|| compiled.select(batch).unwrap());
    assert_eq!(result.physical_type(), expr.ty.physical_type());
    for (row, expected) in expected.iter().enumerate().filter_map(|(row, expected)| Some((row, expected.as_ref()?))) {
        assert_eq!(&result.get_decoded().get_value(row), expected, "{expr:?}");
        assert_eq!(&projected.get_column(1).get_value(row), expected, "{expr:?}");
        assert!(selected.as_ref().is_none_or(|mask| mask.value(row) == (*expected == Value::Bool(true))), "{expr:?}");
        let is_exact = expr.ty.as_decimal().is_some();
        assert!(
            to_unscaled(expected).is_none_or(|unscaled| !is_exact || to_value_if_fits(unscaled, expr.ty).is_some()),
            "{expr:?}"
        );
    }
}

#[test]
fn vectorized_evaluation_matches_row_at_a_time_reference() {
    let mut columns = ColumnRegistry::default();
    let schema: Vec<_> =
        NUMERIC_TYPES.into_iter().chain(OTHER_TYPES).map(|ty| (columns.add_computed("x", ty), ty)).collect();
    let mut generator = Generator { state: 0, columns: schema.iter().map(|&(id, ty)| Expr::column(id, ty)).collect() };
    for iteration in 0..300 {
        let batch = generator.generate_batch();
        for ty in [Type::Boolean, Type::Boolean, Type::BigInt, Type::BigInt, Type::TEXT] {
            assert_matches_reference(&generator.generate_expr(ty, 1 + iteration % 3).unwrap(), &batch, &schema);
        }
    }
}
