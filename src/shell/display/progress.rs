//! The progress bar of a long-running statement.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::runtime::Progress;
use crate::runtime::message_format::escape_control_chars;

/// A statement that finishes within this time shows no progress bar.
const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// Draws a progress bar on standard error from a background thread, and clears it when dropped.
pub struct ProgressIndicator {
    stop_sender: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl ProgressIndicator {
    pub fn start(progress: Arc<Progress>) -> Self {
        let (stop_sender, stop_receiver) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let is_running_after = |timeout| stop_receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
            if is_running_after(PROGRESS_BAR_DELAY) {
                let bar = ProgressBar::no_length();
                draw_bar(&bar, &progress);
                while is_running_after(REDRAW_INTERVAL) {
                    draw_bar(&bar, &progress);
                }
                bar.finish_and_clear();
            }
        });
        Self { stop_sender, thread: Some(thread) }
    }
}

impl Drop for ProgressIndicator {
    fn drop(&mut self) {
        let _ = self.stop_sender.send(());
        self.thread.take().map(JoinHandle::join);
    }
}

fn draw_bar(bar: &ProgressBar, progress: &Progress) {
    let (step, done, total) = progress.read();
    let template = match total {
        0 | 1 => "{spinner} {wide_msg}",
        _ => "{spinner} {bar:30.cyan/dim} {percent:>3}% {wide_msg}",
    };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸─"));
    bar.set_length(total);
    bar.set_position(done.min(total));
    bar.set_message(format!(
        "{} · {:.1} s",
        escape_control_chars(&step),
        (bar.elapsed() + PROGRESS_BAR_DELAY).as_secs_f64()
    ));
    bar.tick();
}
