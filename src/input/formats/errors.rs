//! Converts the failures of the libraries that decode binary formats, and tells corrupt files from unsupported ones.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;

use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{Error, ErrorKind, Result};

#[derive(Debug, Clone)]
pub enum DecodeError {
    /// The bytes violate the format, for this reason.
    Corrupt(String),
    /// The file is valid, but contains what this describes, which joinsh cannot read.
    Unsupported(String),
    /// An error that needs no conversion, such as a failed read or a cancellation.
    Other(Error),
}

impl<E: std::error::Error + 'static> From<E> for DecodeError {
    fn from(cause: E) -> Self {
        let mut next: Option<&(dyn std::error::Error + 'static)> = Some(&cause);
        while let Some(current) = next {
            if let Some(error) = current.downcast_ref::<Error>() {
                return Self::Other(error.clone());
            }
            if let Some(ParquetError::NYI(feature)) = current.downcast_ref() {
                return Self::Unsupported(format!("an unsupported feature ({feature})"));
            }
            if let Some(ArrowError::NotYetImplemented(feature)) = current.downcast_ref() {
                return Self::Unsupported(format!("an unsupported feature ({feature})"));
            }
            // The `source` of an `io::Error` skips the error that it wraps.
            let wrapped = current.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            next = wrapped.map(|wrapped| wrapped as _).or(current.source());
        }
        Self::Corrupt(cause.to_string())
    }
}

/// Runs `decode` on the file `name`, which should be in `format`. It catches panics, because the libraries panic on
/// some corrupt input.
pub fn run_decoder<T>(name: &str, format: &str, decode: impl FnOnce() -> Result<T, DecodeError>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(decode));
    result.unwrap_or_else(|_| Err(DecodeError::Corrupt("it cannot be decoded".into()))).map_err(|error| match error {
        DecodeError::Corrupt(cause) => {
            let cause = escape_control_chars(&cause);
            Error::new(ErrorKind::Input, format!("{name} is not {format}, or is truncated or corrupt ({cause})"))
                .with_help("download or save it again")
        }
        DecodeError::Unsupported(description) => {
            Error::new(ErrorKind::Unsupported, format!("{name} contains {}", escape_control_chars(&description)))
        }
        DecodeError::Other(error) => error,
    })
}
