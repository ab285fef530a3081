//! Executes SQL in a [`Session`], with and without EXPLAIN. Nothing may panic, and an error's span must lie on character
//! boundaries of its text.
//!
//! The input has the layout of a golden script: records separated by blank lines, of which those that begin with
//! `file NAME` are tables. Under `cfg(fuzzing)`, no statement can read or write a file.

#![no_main]

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use joinsh::input::derive_table_name;
use joinsh::output::{EncodedBatch, Encoder, Sink};
use joinsh::table::{Batch, Field};
use joinsh::{ErrorKind, Result, Session};

/// Valid SQL can require any amount of work, so statements are cancelled at this interval.
const TIMEOUT: Duration = Duration::from_millis(300);

const MAX_BATCHES: usize = 8;

/// Decodes and discards the first [`MAX_BATCHES`] of a result.
#[derive(Default)]
struct DiscardingSink {
    batch_count: usize,
}

impl Sink for DiscardingSink {
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        let column_count = fields.len();
        Ok(Arc::new(move |batch: Batch| {
            (0..column_count).for_each(|index| assert_eq!(batch.get_column(index).len(), batch.row_count()));
            Ok(EncodedBatch::new(()))
        }))
    }

    fn accept(&mut self, _: EncodedBatch) -> Result<ControlFlow<()>> {
        self.batch_count += 1;
        Ok(if self.batch_count < MAX_BATCHES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

fn check_sql(session: &mut Session, sql: &str) {
    let Err(error) = session.execute(sql, &mut DiscardingSink::default()) else { return };
    assert!(error.kind() != ErrorKind::Internal, "{error}");
    assert!(error.span().is_none_or(|span| sql.get(span).is_some()), "{error:?}");
}

fn run_record(session: &mut Session, record: &str) {
    if let Some((path, text)) = record.strip_prefix("file ").and_then(|rest| rest.split_once('\n')) {
        let result = session.register_bytes(&derive_table_name(path), path, text.as_bytes(), &Default::default());
        return assert!(!result.is_err_and(|error| error.kind() == ErrorKind::Internal));
    }
    check_sql(session, &format!("EXPLAIN ANALYZE {record}"));
    check_sql(session, record);
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut session = Session::new().unwrap();
    session.add_examples().unwrap();
    let algorithms = ["auto", "nested_loop", "sort_merge", "mpc"];
    let algorithm = algorithms[input.len() % algorithms.len()];
    for (name, value) in
        [("threads", "1"), ("memory_limit", "256MB"), ("temp_limit", "0"), ("join_algorithm", algorithm)]
    {
        session.set(name, value).unwrap();
    }
    let (cancel, (done_sender, done_receiver)) = (session.canceller(), mpsc::channel::<()>());
    let watchdog = thread::spawn(move || {
        while done_receiver.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            cancel.cancel();
        }
    });
    input.split("\n\n").for_each(|record| run_record(&mut session, record));
    drop(done_sender);
    watchdog.join().unwrap();
});
