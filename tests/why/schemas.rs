//! Plants defects in random schemas of two to five tables. Every fix that `.why` offers is pasted into the query, and
//! must have the effect that it states. The warnings and the match summary must agree with plain SQL counts.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write;

use crate::common::{TestDirectory, query_csv, take_notice_texts};
use joinsh::Session;
use joinsh::diagnose::{Finding, Reason};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use regex::Regex;

const KEY_COUNT: usize = 8;
const FACT_ROW_COUNT: usize = 24;

/// Functions that corrupt a reference such as `Kå7`.
const CORRUPTIONS: [fn(&str) -> String; 8] = [
    |key| format!("{key} "),
    |key| key.to_lowercase(),
    |key| key.replace('å', "a"),
    |key| key.replace('å', "Ã¥"),
    |key| key.replace('å', "å-"),
    |key| format!("0{key}"),
    |key| format!("{key}?x"),
    |_| String::new(),
];

/// A defect of a referenced table or of its join condition.
#[derive(Debug, Clone, Copy, PartialEq)]
enum TableDefect {
    None,
    CopiedRow,
    ConflictingRow,
    /// Two keys differ only in letter case.
    CaseCollision,
    /// Each key has a row for each of two years, but the condition omits the year.
    OmittedYear,
    /// The condition includes a year that does not belong to the key.
    SpuriousYear,
}

/// A table that an earlier one references.
#[derive(Debug, Clone)]
struct Dimension {
    parent: Index,
    is_left_join: bool,
    defect: TableDefect,
    /// For each row of the parent: the index of the referenced key, the year, and an index into [`CORRUPTIONS`].
    references: Vec<(usize, usize, Option<usize>)>,
}

fn generate_dimension() -> impl Strategy<Value = Dimension> {
    use TableDefect::*;
    let defect = select(&[None, None, CopiedRow, ConflictingRow, CaseCollision, OmittedYear, SpuriousYear][..]);
    let reference = (0..KEY_COUNT, 0..2_usize, prop::option::weighted(0.12, 0..CORRUPTIONS.len()));
    (any::<Index>(), any::<bool>(), defect, prop::collection::vec(reference, FACT_ROW_COUNT))
        .prop_map(|(parent, is_left_join, defect, references)| Dimension { parent, is_left_join, defect, references })
}

/// One join of the query. Table `t0` is the fact table, and the dimension at index `i` is table `t{i + 1}`.
#[derive(Debug, Clone)]
struct JoinClause {
    keyword: &'static str,
    /// The names of the referencing and of the referenced table.
    names: [String; 2],
    table: String,
    condition: String,
}

fn create_schema(dimensions: &[Dimension]) -> (TestDirectory, Vec<JoinClause>) {
    let directory = TestDirectory::with_files(&[]);
    for table in 0..=dimensions.len() {
        let defect = table.checked_sub(1).map(|index| dimensions[index].defect);
        let format_row = |key: usize, year: usize| format!("Kå{key},{year},{}", 10 * key + year);
        let mut rows: Vec<_> = match defect {
            None => (0..FACT_ROW_COUNT).map(|key| format_row(key, 0)).collect(),
            Some(_) => (0..KEY_COUNT).map(|key| format_row(key, 0)).collect(),
        };
        match defect {
            Some(TableDefect::CopiedRow) => rows.push(format_row(0, 0)),
            Some(TableDefect::ConflictingRow) => rows.push("Kå0,0,999".into()),
            Some(TableDefect::CaseCollision) => rows.push("kå0,0,999".into()),
            Some(TableDefect::OmittedYear) => rows.extend((0..KEY_COUNT).map(|key| format_row(key, 1))),
            _ => {}
        }
        let mut header = format!("key{table},year{table},value{table}");
        for (index, child) in
            dimensions.iter().enumerate().filter(|(index, child)| child.parent.index(index + 1) == table)
        {
            write!(header, ",ref{0},year{0}", index + 1).unwrap();
            for (row_index, row) in rows.iter_mut().enumerate() {
                let is_copy = defect == Some(TableDefect::CopiedRow) && row_index == KEY_COUNT;
                let (key, year, corruption) = child.references[if is_copy { 0 } else { row_index }];
                let key = format!("Kå{key}");
                write!(row, ",{},{year}", corruption.map_or_else(|| key.clone(), |index| CORRUPTIONS[index](&key)))
                    .unwrap();
            }
        }
        directory.write(&format!("t{table}.csv"), format!("{header}\n{}\n", rows.join("\n")));
    }
    let create_clause = |(dimension, table): (&Dimension, usize)| {
        let parent = dimension.parent.index(table);
        let mut condition = format!("ON t{parent}.ref{table} = t{table}.key{table}");
        if dimension.defect == TableDefect::SpuriousYear {
            write!(condition, " AND t{parent}.year{table} = t{table}.year{table}").unwrap();
        }
        JoinClause {
            keyword: if dimension.is_left_join { "LEFT JOIN" } else { "JOIN" },
            names: [format!("t{parent}"), format!("t{table}")],
            table: format!("t{table}"),
            condition,
        }
    };
    (directory, dimensions.iter().zip(1..).map(create_clause).collect())
}

fn format_from_clause(first_table: &str, joins: &[JoinClause]) -> String {
    let format_join = |join: &JoinClause| format!(" {} {} {}", join.keyword, join.table, join.condition);
    format!("FROM {first_table}{}", joins.iter().map(format_join).collect::<String>())
}

fn count_rows(session: &mut Session, from_clause: &str) -> i64 {
    query_csv(session, &format!("SELECT count(*) {from_clause}")).lines().last().unwrap().parse().unwrap()
}

#[derive(Debug, Clone, Copy)]
struct Counts {
    matched: [i64; 2],
    pairs: i64,
}

impl Counts {
    /// Counts the last of `joins`.
    fn measure(session: &mut Session, first_table: &str, joins: &[JoinClause]) -> Self {
        let [left, right, pairs] = ["SEMI JOIN", "RIGHT SEMI JOIN", "JOIN"].map(|keyword| {
            let mut joins = joins.to_vec();
            joins.last_mut().unwrap().keyword = keyword;
            count_rows(session, &format_from_clause(first_table, &joins))
        });
        Self { matched: [left, right], pairs }
    }

    fn is_many_to_many(self) -> bool {
        self.matched.iter().all(|&matched| self.pairs > matched)
    }
}

/// Pastes the fix of `finding` into the last of `joins`, whose counts are `before`, and checks each claim of its effect.
fn check_fix(session: &mut Session, joins: &[JoinClause], before: Counts, finding: &Finding) {
    let (fix, effect) = (finding.fix.as_ref().unwrap(), finding.effect.as_ref().unwrap());
    let (mut first_table, mut joins) = ("t0".to_owned(), joins.to_vec());
    let join = joins.last_mut().unwrap();
    let names = join.names.clone();
    if fix.starts_with("ON ") {
        join.condition = fix.clone();
    } else {
        *(if finding.table == "t0" { &mut first_table } else { &mut join.table }) =
            format!("({fix}) {}", finding.table);
        let [row_count, distinct_count, kept_count] =
            [finding.table.clone(), format!("(SELECT DISTINCT * FROM {})", finding.table), format!("({fix})")]
                .map(|table| count_rows(session, &format!("FROM {table}")));
        assert!(effect.starts_with(&format!("discards {} of {row_count} rows", row_count - kept_count)), "{finding:?}");
        assert_eq!(effect.contains("all exact copies"), distinct_count == kept_count, "{finding:?}");
    }
    let after = Counts::measure(session, &first_table, &joins);
    let context = format!("{finding:?}: {before:?} became {after:?}");

    assert!(before.is_many_to_many() || !after.is_many_to_many(), "{context}");
    let pair_claim = Regex::new(r"([\d,]+) pairs? instead of ([\d,]+)$").unwrap().captures(effect).unwrap();
    let parse_count = |text: &str| text.replace(',', "").parse::<i64>().unwrap();
    assert_eq!([parse_count(&pair_claim[1]), parse_count(&pair_claim[2])], [after.pairs, before.pairs], "{context}");
    assert_eq!(effect.contains("stays many-to-many"), after.is_many_to_many(), "{context}");
    for (side, name) in names.iter().enumerate() {
        let claim = Regex::new(&format!(r"([\d,]+) (more|fewer) rows? of {name}")).unwrap().captures(effect);
        let gain = claim.map_or(0, |claim| parse_count(&claim[1]) * if &claim[2] == "more" { 1 } else { -1 });
        if fix.starts_with("ON ") || *name != finding.table {
            assert_eq!(gain, after.matched[side] - before.matched[side], "{context}");
        }
        let claims_no_duplicates =
            effect.contains("no row is duplicated") || effect.contains(&format!("no row of {name} is duplicated"));
        assert_eq!(claims_no_duplicates, after.pairs == after.matched[side], "{context}");
    }
}

/// Checks one schema, and returns the reason and the first word of each fix that was offered.
fn check_schema(dimensions: &[Dimension]) -> Vec<(Reason, String)> {
    let (directory, joins) = create_schema(dimensions);
    let session = &mut directory.create_session();
    session.count_matches(true);
    count_rows(session, &format_from_clause("t0", &joins));
    let (notices, match_line) = (take_notice_texts(session), session.match_line().unwrap().clone());
    let findings = session.why().unwrap();
    session.count_matches(false);
    query_csv(session, "SET expect_joins = 'many_to_many'");

    let mut offered_fixes = Vec::new();
    for (index, join) in joins.iter().enumerate() {
        let before = Counts::measure(session, "t0", &joins[..=index]);
        let summary = &match_line.tables[2 * index..][..2];
        assert_eq!(Vec::from_iter(summary.iter().map(|(_, counts)| counts.matched_count as i64)), before.matched);

        // A later inner join may remove the rows that were multiplied, before the planner's join order reaches them.
        let warning = format!("the join of {} and {} is many-to-many", join.names[0], join.names[1]);
        let has_warning = notices.iter().any(|notice| notice.starts_with(&warning));
        assert!(before.is_many_to_many() || !has_warning, "{notices:?}");
        if before.is_many_to_many() && dimensions[index + 1..].iter().all(|dimension| dimension.is_left_join) {
            assert!(notices.iter().any(|notice| notice.contains("is many-to-many")), "{warning}: {notices:?}");
        }

        for finding in findings.iter().filter(|finding| finding.join == index + 1 && finding.fix.is_some()) {
            check_fix(session, &joins[..=index], before, finding);
            offered_fixes.push((finding.reason, finding.fix.as_ref().unwrap().split(' ').next().unwrap().into()));
        }
    }
    offered_fixes
}

#[test]
fn every_offered_fix_has_its_stated_effect() {
    let config = ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Default::default()
    };
    let offered_fixes = RefCell::new(BTreeSet::new());
    let check = |dimensions: Vec<Dimension>| {
        let fixes = check_schema(&dimensions);
        offered_fixes.borrow_mut().extend(fixes);
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(generate_dimension(), 1..=4), check).unwrap();

    use Reason::*;
    let conditions = [Encoding, Spaces, LetterCase, Accents, LeadingZeros, Punctuation, OneKeyColumn, RepeatedKey];
    let expected = conditions.map(|reason| (reason, "ON".into())).into_iter().chain([(RepeatedKey, "SELECT".into())]);
    assert_eq!(offered_fixes.into_inner(), BTreeSet::from_iter(expected));
}
