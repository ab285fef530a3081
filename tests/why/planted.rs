//! Injects each kind of key defect into random tables. `.why` must report exactly those, and its fixes must work.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::common::{TestDirectory, query_csv};
use joinsh::Session;
use joinsh::diagnose::Reason::{self, *};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The expected reason, and a function that corrupts a left-table code such as `7é-ab1x`.
type Corruption = (Reason, fn(&str) -> String);

const CORRUPTIONS: [Corruption; 17] = [
    (Encoding, |code| code.replace('é', "Ã©")),
    (Encoding, |code| code.replace('é', "ÃƒÂ©") + " "),
    (Accents, |code| code.replace('é', "e")),
    (Spaces, |code| format!(" {code}  ")),
    (Spaces, |code| format!("{code}\t")),
    (Spaces, |code| code.replace('-', "-\u{a0}")),
    (Spaces, |code| format!("00{} ", code.to_uppercase())),
    (LetterCase, str::to_uppercase),
    (LetterCase, |code| code.replace("-ab", "AB")),
    (UnicodeForm, |code| code.replace('é', "e\u{301}")),
    (UnicodeForm, |code| code.replace('a', "ａ")),
    (UnicodeForm, |code| format!("{code}\u{200b}")),
    (LeadingZeros, |code| format!("000{code}")),
    (LeadingZeros, |code| format!("INV-0{code}")),
    (Punctuation, |code| code.replace('-', "/")),
    (Punctuation, |code| format!("INV-{code}")),
    (Matched, str::to_owned),
];

#[derive(Debug, Clone, Copy)]
enum Defect {
    CorruptedCode(usize),
    NullCode,
    TimeOffset,
    DifferentDay,
    FailedResidual,
    AbsentKey,
}

/// For each key: its defect, and its row counts in the left and the right table.
type DefectPlan = Vec<(Defect, [u64; 2])>;

fn generate_defect_plans(key_count_range: std::ops::Range<usize>) -> impl Strategy<Value = DefectPlan> {
    let other_defects = prop::sample::select(
        &[Defect::NullCode, Defect::TimeOffset, Defect::DifferentDay, Defect::FailedResidual, Defect::AbsentKey][..],
    );
    let defect = prop_oneof![
        Just(Defect::CorruptedCode(CORRUPTIONS.len() - 1)),
        (0..CORRUPTIONS.len()).prop_map(Defect::CorruptedCode),
        other_defects
    ];
    prop::collection::vec((defect, [1..4_u64, 1..3_u64]), key_count_range)
}

/// Writes both tables, and returns their directory and the expected row count per table and reason. Every key has a
/// unique code and date, so a row can be a near miss only of its intended match.
fn create_tables(defect_plan: &DefectPlan) -> (TestDirectory, BTreeMap<(String, Reason), u64>) {
    let mut files = ["code,at,size\n".to_owned(), "code,day,most\n".to_owned()];
    let mut expected = BTreeMap::new();
    for (key, &(defect, row_counts)) in defect_plan.iter().enumerate() {
        let format_date = |year_offset: usize| {
            format!("{}-{:02}-{:02}", 1000 + year_offset + key / 336, 1 + key / 28 % 12, 1 + key % 28)
        };
        let code = format!("7é-ab{key}x");
        let (mut left_code, mut left_day, mut time, mut size) = (code.clone(), format_date(0), "00:00:00", 1);
        let reasons = match defect {
            Defect::CorruptedCode(corruption_index) => {
                left_code = CORRUPTIONS[corruption_index].1(&code);
                [CORRUPTIONS[corruption_index].0; 2]
            }
            Defect::NullCode => {
                left_code.clear();
                left_day = format_date(5000);
                [NullKey, NoPartner]
            }
            Defect::TimeOffset => {
                time = "10:30:00";
                [TimeOfDay; 2]
            }
            Defect::DifferentDay => {
                left_day = format_date(5000);
                [OneKeyColumn; 2]
            }
            Defect::FailedResidual => {
                size = 9;
                [OtherCondition; 2]
            }
            Defect::AbsentKey => {
                (left_code, left_day) = (format!("8-none{key}x"), format_date(5000));
                [NoPartner; 2]
            }
        };
        let lines = [format!("{left_code},{left_day} {time},{size}"), format!("{code},{},5", format_date(0))];
        for (side, table) in ["a", "b"].into_iter().enumerate() {
            (0..row_counts[side]).for_each(|_| writeln!(files[side], "{}", lines[side]).unwrap());
            let duplicate_reason = (reasons[side] == Matched && row_counts[side] > 1).then_some(RepeatedKey);
            for reason in duplicate_reason.into_iter().chain([reasons[side]]) {
                *expected.entry((table.to_owned(), reason)).or_default() += row_counts[side];
            }
        }
    }
    (TestDirectory::with_files(&[("a.csv", &files[0]), ("b.csv", &files[1])]), expected)
}

fn count_matched_rows(session: &mut Session, table: &str, on_clause: &str) -> u64 {
    let other_table = if table == "a" { "b" } else { "a" };
    let output = query_csv(session, &format!("SELECT count(*) FROM {table} SEMI JOIN {other_table} {on_clause}"));
    output.lines().last().unwrap().parse().unwrap()
}

fn check_findings(defect_plan: &DefectPlan, settings: &str) {
    let (directory, expected) = create_tables(defect_plan);
    let session = &mut directory.create_session();
    query_csv(
        session,
        &format!("{settings} SELECT count(*) FROM a JOIN b ON a.code = b.code AND a.at = b.day AND size <= most"),
    );
    let findings = session.why().unwrap();
    let actual: BTreeMap<_, _> =
        findings.iter().map(|finding| ((finding.table.clone(), finding.reason), finding.rows)).collect();
    assert_eq!(actual, expected);
    assert_eq!(findings.len(), expected.len());

    for finding in findings.iter().filter(|finding| (Encoding..=OtherCondition).contains(&finding.reason)) {
        let matched_before_fix = expected.get(&(finding.table.clone(), Matched)).unwrap_or(&0);
        let Some(fix) = &finding.fix else {
            assert!(finding.effect.as_ref().unwrap().contains("many-to-many"), "{finding:?}");
            continue;
        };
        let matched_after_fix = count_matched_rows(session, &finding.table, fix);
        assert!(
            matched_after_fix >= matched_before_fix + finding.rows,
            "{finding:?} matches only {matched_after_fix} rows"
        );
    }
}

fn create_config(case_count: u32) -> ProptestConfig {
    ProptestConfig {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(create_config(12))]

    #[test]
    fn why_finds_injected_defects_in_small_tables(defect_plan in generate_defect_plans(1..60)) {
        check_findings(&defect_plan, "");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..create_config(1) })]

    #[test]
    fn why_finds_injected_defects_under_memory_limit(defect_plan in generate_defect_plans(1500..1501).no_shrink()) {
        check_findings(&defect_plan, "SET memory_limit = '400KB';");
    }
}
