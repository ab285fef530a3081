//! The session settings. [`SETTINGS`] drives `SET`, help and completion.

use std::num::NonZero;

use bytesize::ByteSize;

use crate::cluster::ClientOptions;
use crate::diagnose::{Cardinality, CardinalityExpectation, Expectations, MatchExpectation};
use crate::plan::{Algorithm, Side};
use crate::planner::{self, Rewrite};
use crate::runtime::message_format::{find_closest_name, format_thousands, quote_value};
use crate::runtime::{Error, ErrorKind, MemoryBudget, Result, expand_home};

const MAX_SERVERS: usize = 65_536;
const MAX_THREADS: usize = 256;

/// The memory budgeted per thread by default. A thread's in-flight blocks and batches use up to a third of it.
const MEMORY_PER_THREAD: usize = 64 << 20;

/// A lower limit is assumed to be a mistake, such as a number without a unit.
const MIN_SIZE_LIMIT: ByteSize = ByteSize::kb(1);

#[derive(Debug, Clone)]
pub(super) struct Settings {
    pub planner: planner::Options,
    threads: Option<usize>,
    pub memory_limit: usize,
    pub temp_limit: Option<u64>,
    pub expectations: Expectations,
    pub cluster: ClientOptions,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            planner: planner::Options::default(),
            threads: None,
            memory_limit: MemoryBudget::get_default_limit(),
            temp_limit: None,
            expectations: Expectations::default(),
            cluster: ClientOptions::default(),
        }
    }
}

/// The definition of a setting that `SET` accepts.
pub struct Setting {
    pub name: &'static str,
    pub summary: &'static str,
    /// An example value for help, as a SQL literal.
    pub example: &'static str,
    /// Returns the keyword values that the setting accepts, for completion.
    pub choices: fn() -> Vec<&'static str>,
    format_value: fn(&Settings) -> String,
    /// Parses and stores a value. The error describes the accepted values.
    parse_value: fn(&mut Settings, &str) -> Result<(), String>,
}

const ALGORITHMS: [(&str, Option<Algorithm>); 4] = [
    ("auto", None),
    ("nested_loop", Some(Algorithm::NestedLoop)),
    ("sort_merge", Some(Algorithm::SortMerge)),
    ("mpc", Some(Algorithm::Mpc)),
];

const CARDINALITY_EXPECTATIONS: [(&str, CardinalityExpectation); 5] = [
    ("any", CardinalityExpectation::Any),
    ("one_to_one", CardinalityExpectation::AtMost(Cardinality::OneToOne)),
    ("many_to_one", CardinalityExpectation::AtMost(Cardinality::ManyToOne)),
    ("one_to_many", CardinalityExpectation::AtMost(Cardinality::OneToMany)),
    ("many_to_many", CardinalityExpectation::AtMost(Cardinality::ManyToMany)),
];

const MATCH_EXPECTATIONS: [(&str, MatchExpectation); 4] = [
    ("any", MatchExpectation::Any),
    ("left", MatchExpectation::Only(Side::Left)),
    ("right", MatchExpectation::Only(Side::Right)),
    ("both", MatchExpectation::Both),
];

pub static SETTINGS: [Setting; 10] = [
    Setting {
        name: "join_algorithm",
        summary: "The algorithm for every join that it supports",
        example: "'sort_merge'",
        choices: || list_choice_names(&ALGORITHMS),
        format_value: |settings| format_choice(&ALGORITHMS, &settings.planner.join_algorithm),
        parse_value: |settings, text| {
            parse_choice(&ALGORITHMS, text).map(|selected| settings.planner.join_algorithm = selected)
        },
    },
    Setting {
        name: "expect_joins",
        summary: "The cardinality that every join must have",
        example: "'many_to_one'",
        choices: || list_choice_names(&CARDINALITY_EXPECTATIONS),
        format_value: |settings| format_choice(&CARDINALITY_EXPECTATIONS, &settings.expectations.cardinality),
        parse_value: |settings, text| {
            parse_choice(&CARDINALITY_EXPECTATIONS, text).map(|selected| settings.expectations.cardinality = selected)
        },
    },
    Setting {
        name: "expect_matches",
        summary: "The sides of every join whose rows must all have a match",
        example: "'left'",
        choices: || list_choice_names(&MATCH_EXPECTATIONS),
        format_value: |settings| format_choice(&MATCH_EXPECTATIONS, &settings.expectations.matches),
        parse_value: |settings, text| {
            parse_choice(&MATCH_EXPECTATIONS, text).map(|selected| settings.expectations.matches = selected)
        },
    },
    Setting {
        name: "servers",
        summary: "The number of servers that MpcJoin simulates",
        example: "8",
        choices: || vec!["auto"],
        format_value: |settings| format_count_or_auto(settings.planner.server_count),
        parse_value: |settings, text| {
            parse_count_or_auto(text, MAX_SERVERS).map(|servers| settings.planner.server_count = servers)
        },
    },
    Setting {
        name: "threads",
        summary: "The number of threads that execute a statement",
        example: "4",
        choices: || vec!["auto"],
        format_value: |settings| format_count_or_auto(settings.threads),
        parse_value: |settings, text| parse_count_or_auto(text, MAX_THREADS).map(|threads| settings.threads = threads),
    },
    Setting {
        name: "memory_limit",
        summary: "The memory budget; data beyond it spills to disk",
        example: "'512MB'",
        choices: Vec::new,
        format_value: |settings| ByteSize(settings.memory_limit as u64).to_string(),
        parse_value: |settings, text| match text.parse::<ByteSize>() {
            Ok(size) if size >= MIN_SIZE_LIMIT => {
                settings.memory_limit = size.as_u64() as usize;
                Ok(())
            }
            _ => Err("a size with its unit, such as '512MB' or '4GiB'".into()),
        },
    },
    Setting {
        name: "temp_limit",
        summary: "The disk space that spilled data may use",
        example: "'20GB'",
        choices: || vec!["auto"],
        format_value: |settings| settings.temp_limit.map_or("auto".into(), |bytes| ByteSize(bytes).to_string()),
        parse_value: |settings, text| {
            settings.temp_limit = match text.parse::<ByteSize>() {
                Ok(size) if size >= MIN_SIZE_LIMIT => Some(size.as_u64()),
                _ if text.eq_ignore_ascii_case("auto") => None,
                _ => return Err("a size with its unit, such as '20GB', or 'auto'".into()),
            };
            Ok(())
        },
    },
    Setting {
        name: "disabled_rewrites",
        summary: "The planner rewrites to skip, comma-separated",
        example: "'all'",
        choices: || ["all", "none"].into_iter().chain(Rewrite::ALL.map(Rewrite::name)).collect(),
        format_value: |settings| match &*settings.planner.disabled_rewrites {
            [] => "none".into(),
            rewrites => rewrites.iter().map(|rewrite| rewrite.name()).collect::<Vec<_>>().join(","),
        },
        parse_value: |settings, text| {
            let mut groups = vec![("all", Rewrite::ALL.to_vec()), ("none", Vec::new())];
            groups.extend(Rewrite::ALL.map(|rewrite| (rewrite.name(), vec![rewrite])));
            let selected: Result<Vec<_>, _> = text.split(',').map(|name| parse_choice(&groups, name.trim())).collect();
            selected.map(|selected| settings.planner.disabled_rewrites = selected.concat())
        },
    },
    Setting {
        name: "cluster",
        summary: "The scheduler whose workers read and join the files",
        example: "'127.0.0.1:50050'",
        choices: || vec!["off"],
        format_value: |settings| settings.cluster.scheduler_address.clone().unwrap_or_else(|| "off".into()),
        parse_value: |settings, text| {
            let scheduler =
                (!text.eq_ignore_ascii_case("off")).then(|| crate::cluster::parse_address(text)).transpose();
            scheduler.map(|scheduler| settings.cluster.scheduler_address = scheduler)
        },
    },
    Setting {
        name: "cluster_keys",
        summary: "The directory of the cluster's keys",
        example: "'~/keys'",
        choices: || vec!["auto"],
        format_value: |settings| {
            settings.cluster.keys_directory.as_ref().map_or("auto".into(), |keys| keys.display().to_string())
        },
        parse_value: |settings, text| {
            settings.cluster.keys_directory = (!text.eq_ignore_ascii_case("auto")).then(|| expand_home(text));
            Ok(())
        },
    },
];

impl Setting {
    pub fn from_name(name: &str) -> Result<&'static Self> {
        SETTINGS.iter().find(|setting| setting.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = SETTINGS.each_ref().map(|setting| setting.name);
            let help = match find_closest_name(name, names) {
                Some(closest) => format!("did you mean {closest}?"),
                None => format!("the settings are {}", names.join(", ")),
            };
            Error::new(ErrorKind::Name, format!("there is no setting {}", quote_value(name))).with_help(help)
        })
    }

    /// Fails if this setting does not accept `value`.
    pub fn validate(&self, value: &str) -> Result<()> {
        Settings::default().with_value(self, value).map(drop)
    }
}

impl Settings {
    /// Returns the `threads` setting. For `auto`, that is one thread per core, capped by the memory limit.
    pub fn get_thread_count(&self) -> usize {
        let max_thread_count = (self.memory_limit / MEMORY_PER_THREAD).clamp(2, MAX_THREADS);
        self.threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get).min(max_thread_count))
    }

    pub fn get(&self, setting: &Setting) -> String {
        (setting.format_value)(self)
    }

    /// Returns a copy with `setting` set to `value`. The value `default` restores the setting's initial value.
    pub fn with_value(&self, setting: &Setting, value: &str) -> Result<Self> {
        let default_value = value.eq_ignore_ascii_case("default").then(|| Self::default().get(setting));
        let mut updated = self.clone();
        (setting.parse_value)(&mut updated, default_value.as_deref().unwrap_or(value)).map_err(|expected| {
            Error::new(ErrorKind::Value, format!("{} cannot be {}", setting.name, quote_value(value)))
                .with_help(format!("expected {expected}"))
        })?;
        Ok(updated)
    }
}

fn list_choice_names<T>(choices: &[(&'static str, T)]) -> Vec<&'static str> {
    choices.iter().map(|(name, _)| *name).collect()
}

fn format_choice<T: PartialEq>(choices: &[(&str, T)], value: &T) -> String {
    choices.iter().filter(|(_, choice)| choice == value).map(|(name, _)| *name).collect()
}

fn parse_choice<T: Clone>(choices: &[(&'static str, T)], text: &str) -> Result<T, String> {
    let entry = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    entry.map(|(_, value)| value.clone()).ok_or_else(|| format!("one of '{}'", list_choice_names(choices).join("', '")))
}

fn format_count_or_auto(count: Option<usize>) -> String {
    count.map_or("auto".into(), |count| count.to_string())
}

/// Parses an integer in `1..=max_count`, or `auto` as `None`.
fn parse_count_or_auto(text: &str, max_count: usize) -> Result<Option<usize>, String> {
    match text.parse() {
        Ok(count) if (1..=max_count).contains(&count) => Ok(Some(count)),
        _ if text.eq_ignore_ascii_case("auto") => Ok(None),
        _ => Err(format!("an integer from 1 to {}, or 'auto'", format_thousands(max_count as u64))),
    }
}
