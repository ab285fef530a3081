//! The shell command of `.once |COMMAND` or `.output |COMMAND`, which reads results on its standard input.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use crate::runtime::parallel::lock;

/// The signals with which a user or a later stage of a pipeline ends a command early: SIGINT and SIGPIPE.
const EARLY_EXIT_SIGNALS: [i32; 2] = [2, 13];

/// A writer to a command that starts at the first write or flush, so that a pager does not take over the terminal before
/// there is a result. Clones write to the same process, and dropping the last one waits for it.
#[derive(Clone)]
pub struct CommandPipe(Arc<Mutex<LazyProcess>>);

struct LazyProcess {
    command_line: String,
    child: Option<Child>,
}

impl CommandPipe {
    pub fn new(command_line: &str) -> Self {
        Self(Arc::new(Mutex::new(LazyProcess { command_line: command_line.into(), child: None })))
    }

    /// Closes the command's standard input and waits for it to exit. Fails if the command did.
    pub fn wait(&self) -> Result<()> {
        let mut process = lock(&self.0);
        let (status, command_line) = (process.wait(), &process.command_line);
        let Some(status) = status.with_context(|| format!("cannot wait for the command {command_line}"))? else {
            return Ok(());
        };
        // `sh` reports that a signal killed its child as the exit status 128 + signal.
        let signal = status.signal().or(status.code().map(|code| code - 128));
        let has_exited_early = signal.is_some_and(|signal| EARLY_EXIT_SIGNALS.contains(&signal));
        ensure!(status.success() || has_exited_early, "the command {command_line} failed ({status})");
        Ok(())
    }
}

impl LazyProcess {
    fn get_or_start(&mut self) -> io::Result<&mut ChildStdin> {
        let child = match &mut self.child {
            Some(child) => child,
            unstarted => {
                unstarted.insert(Command::new("sh").args(["-c", &self.command_line]).stdin(Stdio::piped()).spawn()?)
            }
        };
        Ok(child.stdin.as_mut().expect("standard input is piped"))
    }

    /// Returns `None` if the process was never started.
    fn wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.take().map(|mut child| child.wait()).transpose()
    }
}

impl Drop for LazyProcess {
    fn drop(&mut self) {
        // Only a failed statement or script leaves the process running, and its error is the one to report.
        let _ = self.wait();
    }
}

impl Write for CommandPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).get_or_start()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        lock(&self.0).get_or_start()?.flush()
    }
}
