//! Tests the splitting of scripts into statements, and of dot commands into arguments.

use proptest::prelude::*;

use super::commands::split_arguments;
use super::script::Script;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The shell and the parser must agree on where quotes and comments end.
    #[test]
    fn script_splitting_agrees_with_parser(fragments in prop::collection::vec(prop::sample::select(&[
        ";SELECT 1", ",';'", ",'\n.a'''", ",\"';\"", ",`;`", ",$$;$$", ",$a$ $$; $a$", ",E'\\';'", ",e'\\\\'", ",'\\'",
        "--;'\n", "/*;/*\n*/'*/", "\n", ",a$b$", ",é", ",type';'",
    ][..]), 0..12)) {
        let script = format!("SELECT 1{}", fragments.concat());
        let steps: Vec<_> = Script::new(script.as_bytes()).map(Result::unwrap).collect();
        prop_assert_eq!(steps.len(), 1 + fragments.iter().filter(|fragment| fragment.starts_with(';')).count());
        if let Ok(parsed) = crate::sql::parse(&script) {
            prop_assert_eq!(parsed.len(), steps.len());
        }
    }

    #[test]
    fn quoted_arguments_round_trip(words in prop::collection::vec("[a é;#=\\\\\"]{0,6}", 0..4)) {
        let line: Vec<String> = words.iter().map(|word| format!("'{word}'")).collect();
        prop_assert_eq!(split_arguments(&line.join(" ")).unwrap(), words);
    }
}
