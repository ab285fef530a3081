//! Shared test helpers that run SQL through the library or the binary and return the output as text.

// Each test crate uses only some of these helpers.
#![allow(dead_code, unused_imports)]

mod sql;

use std::path::{Path, PathBuf};

use joinsh::Session;
pub use sql::*;
use tempfile::TempDir;

/// Returns a pseudo-random function of `seed`.
pub fn mix_bits(mut seed: u64) -> u64 {
    seed = (seed ^ seed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    seed = (seed ^ seed >> 29).wrapping_mul(0xb7e1_5162_8aed_2a6b);
    seed ^ seed >> 32
}

/// A temporary directory of test files, deleted on drop.
pub struct TestDirectory(TempDir);

/// The exit code and captured output of the binary.
#[derive(Debug)]
pub struct ProcessOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl TestDirectory {
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let directory = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| drop(directory.write(name, text)));
        directory
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Writes `content` to the file `name`, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.join(name), content).unwrap();
        self.join(name).to_str().unwrap().into()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.join(name)).unwrap()
    }

    /// Returns the sorted names of the files in this directory.
    pub fn list_file_names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.root()).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Creates a session with each file in this directory registered as a table.
    pub fn create_session(&self) -> Session {
        let mut session = Session::new().unwrap();
        for name in self.list_file_names() {
            let table = joinsh::input::derive_table_name(&name);
            session.register(&table, self.join(&name).to_str().unwrap(), &Default::default()).unwrap();
        }
        session
    }

    /// Runs the binary with this directory as its working directory.
    pub fn run_joinsh(&self, arguments: &[&str], stdin: impl Into<Vec<u8>>) -> ProcessOutput {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_joinsh"));
        let output = command.current_dir(self.root()).args(arguments).write_stdin(stdin).output().unwrap();
        let decode = |bytes| String::from_utf8_lossy(bytes).into_owned();
        ProcessOutput {
            exit_code: output.status.code().expect("joinsh was killed by a signal"),
            stdout: decode(&output.stdout),
            stderr: decode(&output.stderr),
        }
    }
}
