//! The session's join diagnostics: explaining the last join, and discovering join keys.

use std::sync::Arc;

use super::Session;
use super::binding::Resolver;
use crate::catalog::{Catalog, CatalogObject};
use crate::diagnose::{self, Diagnosis, Finding, KeyMatch};
use crate::output::Sink;
use crate::plan::Query;
use crate::planner;
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::{ParsedStatement, Statement};
use crate::table::{MemoryTable, Table};

/// The most recent statement that contained a join.
pub(super) struct LastJoin {
    parsed: ParsedStatement,
    /// The tables that the statement referenced, as of its execution.
    catalog: Catalog,
    /// The bound query, before planning.
    query: Query,
    /// Whether a query without a join has run since.
    is_stale: bool,
}

impl LastJoin {
    pub fn references_table(&self, table: &str) -> bool {
        self.catalog.find(table).is_some()
    }
}

impl Session {
    pub(super) fn record_last_join(&mut self, parsed: ParsedStatement, catalog: Catalog, statement: &Statement) {
        let Some(query) = statement.find_input_query().filter(|_| !matches!(statement, Statement::Describe { .. }))
        else {
            return;
        };
        let query = planner::inline_ctes(query);
        if Diagnosis::new(&query, &self.context).has_joins() {
            self.last_join = Some(LastJoin { parsed, catalog, query: query.into_owned(), is_stale: false });
        } else if let Some(last_join) = &mut self.last_join {
            last_join.is_stale = true;
        }
    }

    fn get_last_join(&self) -> Result<&LastJoin> {
        let last_join = self.last_join.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Name, "there is no join to explain").with_help("run a query with a JOIN first")
        })?;
        if last_join.is_stale {
            self.context.note("the last query had no join, so this is about the last one that did")?;
        }
        Ok(last_join)
    }

    /// Sets whether each query counts the matched rows of its joins, for [`Self::match_line`].
    pub fn count_matches(&mut self, is_enabled: bool) {
        self.counts_matches = is_enabled;
    }

    /// Returns the matched row count of each side of the last statement's joins, if it had any and counting is enabled.
    pub fn match_line(&self) -> Option<&diagnose::MatchLine> {
        self.match_line.as_ref()
    }

    /// Returns findings on why rows did or did not match in the last query with a join.
    pub fn why(&mut self) -> Result<Vec<Finding>> {
        self.run_call(|session| {
            let last_join = session.get_last_join()?;
            Diagnosis::new(&last_join.query, &session.context)
                .with_engine(&session.engine)
                .with_expectations(session.settings.expectations)
                .explain_matches(&|derive_query| session.rebind_last_join(last_join, derive_query))
        })
    }

    /// Binds `last_join` again and returns the query that `derive_query` builds from it, with the types of all the
    /// columns that this query reads inferred. The original query may not have read them.
    fn rebind_last_join(&self, last_join: &LastJoin, derive_query: &dyn Fn(&Query) -> Result<Query>) -> Result<Query> {
        let resolver = Resolver::new(&last_join.catalog, &self.files, &self.engine, &self.context).without_refresh();
        let bind = || {
            let statement = resolver.bind_provisionally(&last_join.parsed)?;
            derive_query(&planner::inline_ctes(statement.find_input_query().unwrap_or(&last_join.query)))
        };
        resolver.bind_with_inference(bind, |query| Some(query)).map_err(Error::without_span)
    }

    /// Writes the rows of `table` that had no match in the last query with a join to `sink`, and returns their count.
    /// `table` is the name or alias that the query used.
    pub fn unmatched(&mut self, table: &str, sink: &mut dyn Sink) -> Result<u64> {
        self.run_call(|session| {
            let query = session.rebind_last_join(session.get_last_join()?, &|query| {
                Diagnosis::new(query, &session.context).with_engine(&session.engine).build_unmatched_query(table)
            })?;
            session.execute_internal_query(query, sink)
        })
    }

    /// Returns the candidate join keys between the tables `left` and `right`, most likely first.
    pub fn keys(&mut self, left: &str, right: &str) -> Result<Vec<KeyMatch>> {
        self.run_call(|session| {
            let [left, right] = [session.get_typed_table(left)?, session.get_typed_table(right)?];
            diagnose::find_join_keys([(&*left.0, &left.1), (&*right.0, &right.1)], &session.context)
        })
    }

    /// Returns the candidate join keys among all tables. The example tables are included only if there are no others.
    pub fn key_map(&mut self) -> Result<Vec<KeyMatch>> {
        self.run_call(|session| {
            let list_tables =
                || session.catalog.entries().filter(|entry| !matches!(entry.object, CatalogObject::View(_)));
            let has_only_examples = list_tables().all(|entry| entry.is_example);
            let selected_entries = list_tables().filter(|entry| entry.is_example == has_only_examples);
            let typed_tables: Vec<_> =
                selected_entries.map(|entry| session.get_typed_table(&entry.name)).collect::<Result<_>>()?;
            diagnose::find_foreign_keys(
                &typed_tables.iter().map(|(name, table)| (&**name, table)).collect::<Vec<_>>(),
                &session.context,
            )
        })
    }

    /// Returns the catalog name and contents of `name`, with every column type inferred. A view is materialized.
    fn get_typed_table(&self, name: &str) -> Result<(String, Arc<dyn Table>)> {
        let entry = self.catalog.get(name)?;
        let table: Arc<dyn Table> = match &entry.object {
            CatalogObject::Stored(stored) => stored.table.clone(),
            CatalogObject::File(source) => {
                self.build_select_all_query(name)?;
                source.get_table()
            }
            CatalogObject::View(_) => {
                let query = self.build_select_all_query(name)?;
                let fields = query.to_fields();
                Arc::new(MemoryTable::new(fields, self.run_without_diagnostics(query, |input| input.materialize())?))
            }
        };
        Ok((entry.name.clone(), table))
    }

    /// Writes the rows of `report`, such as [`Finding::to_query`], to `sink`, and returns their count.
    pub(crate) fn write_report(&mut self, report: Query, sink: &mut dyn Sink) -> Result<u64> {
        self.run_call(|session| session.execute_internal_query(report, sink))
    }
}
