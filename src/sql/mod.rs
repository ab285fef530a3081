//! Translates SQL text into a bound, typed logical plan.
//!
//! [`parse`] checks the syntax of a text and splits it into statements. [`bind()`] resolves each statement against the
//! session's [`CatalogResolver`] and returns a [`Statement`]: plain data that the session executes.

mod bind;
mod bind_context;
mod decorrelate;
mod keywords;
pub mod limits;
mod resolver;
mod statement;
mod syntax;
pub mod typing;

pub use bind::bind;
pub use keywords::{KEYWORDS, quote_identifier, quote_string_literal};
pub use resolver::{CatalogResolver, ResolvedEntry};
pub use statement::{CopyTo, CreateTable, Explain, ObjectKind, OnCreateConflict, Statement};
pub use syntax::{ParsedStatement, parse};
