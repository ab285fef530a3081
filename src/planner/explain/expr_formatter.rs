//! Formats bound expressions as SQL text.

use crate::plan::{
    Aggregate, Arithmetic, ColumnId, ColumnRegistry, Expr, ExprKind, FrameBound, Op, SortKey, WindowCall,
    WindowFunction,
};
use crate::table::{Type, Value, format};

/// Formats `expr` as equivalent SQL, passing each identifier through `quote`.
pub fn format_sql(expr: &Expr, columns: &ColumnRegistry, quote: fn(&str) -> String) -> String {
    let format_column = |id: ColumnId| match &columns[id].qualifier {
        Some(qualifier) => format!("{}.{}", quote(qualifier), quote(&columns[id].name)),
        None => quote(&columns[id].name),
    };
    ExprFormatter { format_column: &format_column, max_in_list_values: usize::MAX }.format_expr(expr)
}

/// Operator precedence, from lowest to highest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Atom,
}

pub struct ExprFormatter<'a> {
    pub format_column: &'a dyn Fn(ColumnId) -> String,
    /// An IN list is truncated after this many values.
    pub max_in_list_values: usize,
}

impl ExprFormatter<'_> {
    pub fn format_expr(&self, root: &Expr) -> String {
        self.format_with_precedence(root).0
    }

    pub fn format_list<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        exprs.into_iter().map(|expr| self.format_expr(expr)).collect::<Vec<_>>().join(", ")
    }

    pub fn format_sort_keys(&self, keys: &[SortKey]) -> String {
        let format_key = |key: &SortKey| {
            let (direction, nulls) =
                (if key.descending { " DESC" } else { "" }, if key.nulls_first { " NULLS FIRST" } else { "" });
            format!("{}{direction}{nulls}", self.format_expr(&key.expr))
        };
        keys.iter().map(format_key).collect::<Vec<_>>().join(", ")
    }

    pub fn format_aggregate(&self, call: &Aggregate) -> String {
        let mut arguments_text = if call.arguments.is_empty() { "*".into() } else { self.format_list(&call.arguments) };
        if call.distinct {
            arguments_text.insert_str(0, "DISTINCT ");
        }
        if !call.order_by.is_empty() {
            arguments_text += &format!(" ORDER BY {}", self.format_sort_keys(&call.order_by));
        }
        let filter = call.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", self.format_expr(filter)));
        format!("{}({arguments_text}){}", call.function.name(), filter.unwrap_or_default())
    }

    pub fn format_window_call(&self, call: &WindowCall) -> String {
        let name = match call.function {
            WindowFunction::RowNumber => "row_number",
            WindowFunction::Rank => "rank",
            WindowFunction::DenseRank => "dense_rank",
            WindowFunction::FirstValue => "first_value",
            WindowFunction::LastValue => "last_value",
            WindowFunction::Shift(offset) => {
                let name = if offset < 0 { "lag" } else { "lead" };
                return format!("{name}({}, {})", self.format_expr(&call.arguments[0]), offset.unsigned_abs());
            }
            WindowFunction::Aggregate(function) => {
                let mut bounds = [call.frame.start, call.frame.end];
                let bound_indices = bounds.iter_mut().filter_map(FrameBound::argument_index_mut);
                let argument_count = bound_indices.map(|index| *index).min().unwrap_or(call.arguments.len());
                let aggregate = Aggregate::new(function, &call.arguments[..argument_count], call.ty);
                let text = self.format_aggregate(&Aggregate { filter: call.filter.clone(), ..aggregate });
                let format_bound = |(bound, [inclusive, strict]): (FrameBound, [&str; 2])| {
                    let FrameBound::Comparison { argument_index, is_strict } = bound else { return None };
                    Some(format!(
                        " {} {}",
                        if is_strict { strict } else { inclusive },
                        self.format_expr(&call.arguments[argument_index])
                    ))
                };
                let bound_texts =
                    bounds.into_iter().zip([["from", "after"], ["through", "before"]]).filter_map(format_bound);
                return text + &bound_texts.collect::<String>();
            }
        };
        format!("{name}({})", self.format_list(&call.arguments))
    }

    /// Formats `expr`, in parentheses unless its precedence is higher than `outer_precedence`.
    fn format_operand(&self, expr: &Expr, outer_precedence: Precedence) -> String {
        let (text, precedence) = self.format_with_precedence(expr);
        if precedence > outer_precedence { text } else { format!("({text})") }
    }

    fn format_with_precedence(&self, expr: &Expr) -> (String, Precedence) {
        let (op, arguments) = match &expr.kind {
            ExprKind::Column(id) => return ((self.format_column)(*id), Precedence::Atom),
            ExprKind::Literal(value) => {
                let text = format_literal(value, expr.ty);
                let precedence = if text.starts_with('-') { Precedence::Sign } else { Precedence::Atom };
                return (text, precedence);
            }
            ExprKind::Call(op, arguments) => (op, arguments),
        };
        let infix = |symbol: &str, precedence| {
            let operands: Vec<String> =
                arguments.iter().map(|argument| self.format_operand(argument, precedence)).collect();
            (operands.join(&format!(" {symbol} ")), precedence)
        };
        let atom = |text| (text, Precedence::Atom);
        if let Some(text) = self.format_negatable(expr, "") {
            return (text, Precedence::Comparison);
        }
        match op {
            Op::Or => (infix("OR", Precedence::And).0, Precedence::Or),
            Op::And => infix("AND", Precedence::And),
            Op::Not => match self.format_negatable(&arguments[0], "NOT ") {
                Some(text) => (text, Precedence::Comparison),
                None => {
                    (format!("NOT {}", self.format_operand(&arguments[0], Precedence::Comparison)), Precedence::Not)
                }
            },
            Op::Compare(comparison) => infix(comparison.as_symbol(), Precedence::Comparison),
            Op::Arithmetic(op @ (Arithmetic::Add | Arithmetic::Subtract)) => infix(op.as_symbol(), Precedence::Sum),
            Op::Arithmetic(op) => infix(op.as_symbol(), Precedence::Product),
            Op::Negate => (format!("-{}", self.format_operand(&arguments[0], Precedence::Sign)), Precedence::Sign),
            Op::Cast => atom(format!("CAST({} AS {})", self.format_expr(&arguments[0]), expr.ty)),
            Op::TryCast => atom(format!("TRY_CAST({} AS {})", self.format_expr(&arguments[0]), expr.ty)),
            Op::Case => {
                let format_branch = |parts: &[Expr]| match parts {
                    [condition, result] => {
                        format!(" WHEN {} THEN {}", self.format_expr(condition), self.format_expr(result))
                    }
                    _ => format!(" ELSE {}", self.format_list(parts)),
                };
                atom(format!("CASE{} END", arguments.chunks(2).map(format_branch).collect::<String>()))
            }
            Op::Coalesce => atom(format!("coalesce({})", self.format_list(arguments))),
            Op::Function("concat_op") => (infix("||", Precedence::Product).0, Precedence::Sum),
            Op::Function(name) => atom(format!("{name}({})", self.format_list(arguments))),
            Op::IsNull | Op::In(_) => unreachable!("format_negatable handles IS NULL and IN"),
        }
    }

    /// Formats a predicate whose negation is written inside it (`IS NOT NULL`, `NOT IN`, `NOT LIKE`), or returns `None`
    /// for any other `expr`. `not_keyword` is `"NOT "` or empty.
    fn format_negatable(&self, expr: &Expr, not_keyword: &str) -> Option<String> {
        let ExprKind::Call(op, arguments) = &expr.kind else { return None };
        let operand = |index: usize| self.format_operand(&arguments[index], Precedence::Comparison);
        let suffix = match op {
            Op::IsNull => format!("IS {not_keyword}NULL"),
            Op::In(values) => {
                let shown_values =
                    values.iter().take(self.max_in_list_values).map(|value| format_literal(value, arguments[0].ty));
                let ellipsis = (values.len() > self.max_in_list_values).then(|| format!("… {} in total", values.len()));
                format!("{not_keyword}IN ({})", shown_values.chain(ellipsis).collect::<Vec<_>>().join(", "))
            }
            Op::Function(name @ ("like" | "ilike")) if arguments.len() == 2 => {
                format!("{not_keyword}{} {}", name.to_uppercase(), operand(1))
            }
            _ => return None,
        };
        Some(format!("{} {suffix}", operand(0)))
    }
}

fn format_literal(value: &Value, ty: Type) -> String {
    if value.is_null() {
        return "NULL".into();
    }
    let text = format::format_value(value, ty);
    match (ty, value) {
        (Type::Boolean, _) => text.to_uppercase(),
        (Type::Text(_), _) => format!("'{}'", text.replace('\'', "''")),
        (_, Value::Float(number)) if !number.is_finite() => format!("CAST('{text}' AS DOUBLE)"),
        _ if ty.is_number() => text,
        _ => format!("{ty} '{text}'"),
    }
}
