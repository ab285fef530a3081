//! The `joinsh` binary: installs the allocator and calls [`joinsh::run_shell`].

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: joinsh::runtime::Allocator = joinsh::runtime::Allocator;

fn main() -> ExitCode {
    joinsh::run_shell()
}
