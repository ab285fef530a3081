//! Binds the OVER clause: the partition, the order and the frame, inline or from a named window.

use sqlparser::ast::{self, Ident, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType};

use crate::plan::{Arithmetic, Expr, FrameBound, SortKey, WindowFrame};
use crate::runtime::{Error, Result};
use crate::sql::bind::scope::{is_same_name, unknown_name_error};
use crate::sql::bind::{Binder, WithSpan, syntax_error};
use crate::sql::typing;
use crate::table::{Type, Value};

#[derive(Clone, Default)]
pub struct BoundWindow {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: WindowFrame,
    /// The expressions that the frame's [`FrameBound::Value`] bounds index.
    pub bounds: Vec<Expr>,
}

impl Binder<'_> {
    pub(super) fn bind_over_clause(&mut self, over: &WindowType) -> Result<BoundWindow> {
        let definition_count = self.current_query_mut().windows.definitions.len();
        match over {
            WindowType::NamedWindow(name) => self.bind_named_window(name, definition_count),
            WindowType::WindowSpec(spec) => self.bind_window_spec(spec, definition_count),
        }
    }

    /// Resolves `name` among the first `visible_count` definitions. A definition can reference only earlier ones, which
    /// rules out cycles.
    fn bind_named_window(&mut self, name: &Ident, visible_count: usize) -> Result<BoundWindow> {
        let definitions = &self.current_query_mut().windows.definitions[..visible_count];
        let Some(index) = definitions.iter().position(|definition| is_same_name(&definition.0.value, &name.value))
        else {
            let names = definitions.iter().map(|definition| definition.0.value.as_str());
            return Err(unknown_name_error("window", &name.value, names)).with_ident_span(name);
        };
        let definition = definitions[index].1.clone();
        self.with_depth_guard(|binder| match &definition {
            NamedWindowExpr::NamedWindow(name) => binder.bind_named_window(name, index),
            NamedWindowExpr::WindowSpec(spec) => binder.bind_window_spec(spec, index),
        })
    }

    fn bind_window_spec(&mut self, spec: &WindowSpec, visible_count: usize) -> Result<BoundWindow> {
        let WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
        let mut window = BoundWindow::default();
        if let Some(name) = window_name {
            window = self.bind_named_window(name, visible_count)?;
            if !partition_by.is_empty() || (!order_by.is_empty() && !window.order.is_empty()) {
                return Err(syntax_error("a window cannot change the partition or the order of a named one"))
                    .with_ident_span(name);
            }
        }
        window.partition.extend(self.bind_exprs(partition_by)?);
        window.order.extend(self.bind_function_order_by(order_by)?);
        if let Some(frame) = window_frame {
            self.bind_window_frame(&mut window, frame)?;
        }
        Ok(window)
    }

    fn bind_window_frame(&mut self, window: &mut BoundWindow, ast_frame: &ast::WindowFrame) -> Result<()> {
        let ast::WindowFrame { units, start_bound, end_bound } = ast_frame;
        let end_bound = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
        if *start_bound == WindowFrameBound::Following(None) || *end_bound == WindowFrameBound::Preceding(None) {
            return Err(syntax_error("a frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING"));
        }
        window.bounds.clear();
        let start = self.bind_frame_bound(window, *units, start_bound)?;
        window.frame = WindowFrame { start, end: self.bind_frame_bound(window, *units, end_bound)? };
        if let (false, [key]) = (window.bounds.is_empty(), &mut window.order[..]) {
            // The executor compares the key with its bounds in their physical representation, so they need a common
            // type: a date minus an interval is a timestamp.
            window.bounds.push(key.expr.clone());
            window.bounds = typing::coerce_to_common_type(std::mem::take(&mut window.bounds))?.0;
            key.expr = window.bounds.remove(window.bounds.len() - 1);
        }
        Ok(())
    }

    fn bind_frame_bound(
        &mut self,
        window: &mut BoundWindow,
        units: WindowFrameUnits,
        bound: &WindowFrameBound,
    ) -> Result<FrameBound> {
        let (offset, is_preceding) = match (bound, units) {
            (WindowFrameBound::CurrentRow, WindowFrameUnits::Rows) => return Ok(FrameBound::Rows(0)),
            (WindowFrameBound::CurrentRow, _) => return Ok(FrameBound::Peers),
            (WindowFrameBound::Preceding(offset), _) => (offset, true),
            (WindowFrameBound::Following(offset), _) => (offset, false),
        };
        let Some(ast_expr) = offset.as_deref() else { return Ok(FrameBound::Unbounded) };
        let mut offset = self.bind_constant(ast_expr, "a frame offset")?;
        if offset.ty.is_text() {
            offset = typing::build_cast(offset, Type::Interval, false)?;
        }
        if !offset.as_literal().and_then(Value::to_approximate_f64).is_some_and(|offset| offset >= 0.0) {
            return Err(syntax_error("a frame offset cannot be negative or NULL")).with_span_of(ast_expr);
        }
        match (units, &window.order[..]) {
            (WindowFrameUnits::Rows, _) => {
                let row_count = self.bind_integer_constant(ast_expr, "a frame offset")?.unwrap_or(0);
                Ok(FrameBound::Rows(if is_preceding { -row_count } else { row_count }))
            }
            (WindowFrameUnits::Range, [key]) => {
                let op = if is_preceding == key.descending { Arithmetic::Add } else { Arithmetic::Subtract };
                let bound = self.apply_type_rule([key.expr.clone(), offset], |[key, offset]| {
                    typing::build_arithmetic(op, key, offset)
                });
                window.bounds.push(bound.with_span_of(ast_expr)?);
                Ok(FrameBound::Value(window.bounds.len() - 1))
            }
            (WindowFrameUnits::Range, _) => {
                Err(syntax_error("RANGE with an offset requires exactly one key in ORDER BY")).with_span_of(ast_expr)
            }
            (WindowFrameUnits::Groups, _) => {
                Err(Error::unsupported("GROUPS with an offset").with_help("use RANGE over a dense_rank"))
                    .with_span_of(ast_expr)
            }
        }
    }
}
