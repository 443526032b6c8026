//! A bar on stderr, once a job has turned out to be long, and only on a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const QUIET_START: Duration = Duration::from_millis(300);

pub struct Progress {
    bar: ProgressBar,
    show_at: Option<Instant>,
}

impl Progress {
    pub fn new(doing: &'static str, total: u64) -> Self {
        Self::with("{msg} [{wide_bar}] {percent:>3}%, {eta} left", doing, Some(total))
    }

    /// For a number of bytes that is not known beforehand.
    pub fn of_bytes(doing: &'static str) -> Self {
        Self::with("{msg} {binary_bytes}, {binary_bytes_per_sec}", doing, None)
    }

    fn with(template: &str, doing: &'static str, total: Option<u64>) -> Self {
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(style.progress_chars("=> "))
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, show_at: Some(Instant::now() + QUIET_START) }
    }

    pub fn set(&mut self, done: u64) {
        if self.show_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position(done);
    }

    /// For a job whose size shows only as it goes.
    pub fn set_of(&mut self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.set(done);
    }

    /// Takes the bar off the screen while `print` writes to it.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}
