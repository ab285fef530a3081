//! The `joinsh scheduler` and `joinsh worker` subcommands.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, ArgMatches, Command, value_parser};

use super::arguments::{build_keys_arg, build_memory_limit_arg, build_setting_arg, collect_settings};
use super::display::report::print_note;
use crate::cluster::{self, ListenOptions, WorkerOptions};
use crate::runtime::expand_home;
use crate::session::Session;

pub fn run_scheduler() -> Result<()> {
    let command = Command::new("joinsh scheduler").about("Distributes query tasks to the registered workers");
    let matches = parse_arguments(command.arg(build_listen_arg("127.0.0.1:50050")))?;
    Ok(cluster::run_scheduler(&build_listener(&matches), &print_note)?)
}

pub fn run_worker() -> Result<()> {
    let matches = parse_arguments(
        Command::new("joinsh worker").about("Reads and joins files for a cluster's queries").args([
            build_address_arg("scheduler", "The scheduler to register with").required(true),
            Arg::new("data")
                .long("data")
                .value_name("DIR")
                .help("The only directory from which the worker reads files")
                .value_parser(value_parser!(PathBuf))
                .required(true),
            build_listen_arg("127.0.0.1:0"),
            build_setting_arg("threads", "N", "By default, one for each core"),
            build_memory_limit_arg(),
        ]),
    )?;
    let mut session = Session::new()?;
    collect_settings(&matches).iter().try_for_each(|(name, value)| session.set(name, value))?;
    let options = WorkerOptions {
        scheduler_address: get_required(&matches, "scheduler"),
        data_directory: get_required(&matches, "data"),
        listen: build_listener(&matches),
    };
    Ok(session.serve_as_worker(&options, &print_note)?)
}

fn parse_arguments(command: Command) -> Result<ArgMatches> {
    cluster::check_feature_enabled()?;
    Ok(command.no_binary_name(true).arg(build_keys_arg()).get_matches_from(std::env::args_os().skip(2)))
}

fn build_address_arg(name: &'static str, help: &'static str) -> Arg {
    let validate = |text: &str| cluster::parse_address(text).map_err(|expected| format!("expected {expected}"));
    Arg::new(name).long(name).value_name("ADDRESS").help(help).value_parser(validate)
}

fn build_listen_arg(default_address: &'static str) -> Arg {
    build_address_arg("listen", "The address that other nodes connect to; port 0 selects a free port")
        .default_value(default_address)
}

fn build_listener(matches: &ArgMatches) -> ListenOptions {
    let keys = matches.get_one::<String>("keys").map(|keys| expand_home(keys));
    ListenOptions { address: get_required(matches, "listen"), keys_directory: keys }
}

fn get_required<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> T {
    matches.get_one::<T>(name).expect("the option is required, or has a default").clone()
}
