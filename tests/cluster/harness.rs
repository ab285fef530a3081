//! Starts a scheduler and workers in temporary directories, and kills them on drop.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use joinsh::Session;

use crate::common::{self, ProcessOutput, TestDirectory};

pub struct ServerProcess {
    process: Child,
    stderr_lines: Lines<BufReader<ChildStderr>>,
}

impl ServerProcess {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stderr_lines: BufReader::new(process.stderr.take().unwrap()).lines(), process }
    }

    /// Waits for a stderr line that contains `pattern`, and returns the text after it.
    pub fn wait_for_log(&mut self, pattern: &str) -> String {
        let mut skipped_lines = Vec::new();
        for line in self.stderr_lines.by_ref().map(Result::unwrap) {
            match line.split_once(pattern) {
                Some((_, suffix)) => return suffix.into(),
                None => skipped_lines.push(line),
            }
        }
        panic!("the process exited without logging '{pattern}': {skipped_lines:?}");
    }

    pub fn send_signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Waits for the process to exit, and returns whether its exit status is 0.
    pub fn wait_for_success(mut self) -> bool {
        self.process.wait().unwrap().success()
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct TestCluster {
    pub workers: Vec<ServerProcess>,
    pub scheduler: ServerProcess,
    pub address: String,
    /// The workers' `--data`.
    pub data_directory: TestDirectory,
    /// `HOME` and `TMPDIR` of every process.
    pub home_directory: TestDirectory,
}

impl TestCluster {
    pub fn start(worker_count: usize) -> Self {
        let (data_directory, home_directory) = (TestDirectory::with_files(&[]), TestDirectory::with_files(&[]));
        let mut scheduler = ServerProcess::start(build_joinsh_command(
            &home_directory,
            &data_directory,
            &["scheduler", "--listen", "127.0.0.1:0"],
        ));
        let address = scheduler.wait_for_log("listening on ");
        let mut cluster = Self { workers: Vec::new(), scheduler, address, data_directory, home_directory };
        (0..worker_count).for_each(|_| _ = cluster.add_worker(&[]));
        cluster
    }

    /// Starts a worker with the extra `options`, and returns its listen address.
    pub fn add_worker(&mut self, options: &[&str]) -> String {
        let arguments = [&["worker", "--scheduler", &self.address, "--data", ".", "--threads", "2"], options].concat();
        let mut worker = ServerProcess::start(self.build_command(&arguments));
        let address = worker.wait_for_log("listens on ");
        self.workers.push(worker);
        address
    }

    /// Builds a `joinsh` command that runs in `data_directory`.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        build_joinsh_command(&self.home_directory, &self.data_directory, arguments)
    }

    pub fn run(&self, arguments: &[&str]) -> ProcessOutput {
        let output = self.build_command(arguments).output().unwrap();
        let to_string = |bytes| String::from_utf8(bytes).unwrap();
        ProcessOutput {
            exit_code: output.status.code().unwrap(),
            stdout: to_string(output.stdout),
            stderr: to_string(output.stderr),
        }
    }

    pub fn keys_directory(&self) -> PathBuf {
        self.home_directory.join(".config/joinsh/keys")
    }

    /// Configures `session` to run on this cluster.
    pub fn configure_client(&self, mut session: Session) -> Session {
        session.set("cluster", &self.address).unwrap();
        session.set("cluster_keys", self.keys_directory().to_str().unwrap()).unwrap();
        session
    }

    /// Creates a cluster session with a table for each file in `data_directory`.
    pub fn create_session(&self) -> Session {
        self.configure_client(self.data_directory.create_session())
    }

    /// Asserts that each query returns the same rows, in any order, and the same notices as on one machine.
    #[track_caller]
    pub fn assert_matches_local(&self, queries: &[impl AsRef<str>]) {
        let mut sessions = [self.create_session(), self.data_directory.create_session()];
        for sql in queries.iter().map(AsRef::as_ref) {
            let [actual, expected] = sessions
                .each_mut()
                .map(|session| (common::query_sorted_rows(session, sql), common::take_notice_texts(session)));
            assert!(actual.0 == expected.0, "{sql}: {} rows, and on one machine {}", actual.0.len(), expected.0.len());
            assert_eq!(actual.1, expected.1, "{sql}");
        }
    }

    pub fn list_shuffle_directories(&self) -> Vec<PathBuf> {
        let names = self.home_directory.list_file_names().into_iter().filter(|name| name.starts_with("joinsh-worker-"));
        names.map(|name| self.home_directory.join(&name)).collect()
    }

    /// Returns whether any worker, running or killed, has a job's shuffle files.
    pub fn has_shuffle_files(&self) -> bool {
        let has_jobs = |directory: &Path| {
            directory.read_dir().is_ok_and(|entries| entries.flatten().any(|entry| entry.path().is_dir()))
        };
        self.list_shuffle_directories().iter().any(|directory| has_jobs(directory))
    }
}

fn build_joinsh_command(home_directory: &TestDirectory, data_directory: &TestDirectory, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_joinsh"));
    command.args(arguments).current_dir(data_directory.root());
    command.env("HOME", home_directory.root()).env("TMPDIR", home_directory.root()).env_remove("XDG_CONFIG_HOME");
    command
}

/// Polls until `condition` is true. The generous timeout only keeps a failure from hanging the test suite.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting for the condition");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Returns CSV text with `header` and `row_count` rows, each produced by `format_row` from its index.
pub fn generate_csv(header: &str, row_count: usize, format_row: impl Fn(usize) -> String) -> String {
    (0..row_count).fold(format!("{header}\n"), |contents, row_index| contents + &format_row(row_index) + "\n")
}
