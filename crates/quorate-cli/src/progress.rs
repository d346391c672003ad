//! Signs of life on standard error during slow work, if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quorate::Progress;

/// A spinner that shows `task`, and vanishes when it is dropped.
pub fn spinner(task: &'static str) -> ProgressBar {
    start(ProgressBar::no_length(), "{spinner} {prefix}{msg} ({elapsed})", task)
}

/// A count of bytes, with a bar if their `total` is known.
pub fn bytes(task: &'static str, total: Option<u64>) -> ProgressBar {
    match total {
        Some(total) => {
            start(ProgressBar::new(total), "{prefix} {bar:30} {bytes} of {total_bytes}", task)
        }
        None => start(ProgressBar::no_length(), "{spinner} {prefix} {bytes}", task),
    }
}

/// Runs `work` under a spinner, which also shows the stages that the library reports.
pub fn during<T>(task: &'static str, work: impl FnOnce(Progress) -> T) -> T {
    let spinner = spinner(task);
    let weak = spinner.downgrade();
    work(Progress::new(move |stage| {
        if let Some(spinner) = weak.upgrade() {
            spinner.set_message(format!(": {stage}"));
        }
    }))
}

fn start(bar: ProgressBar, template: &str, task: &'static str) -> ProgressBar {
    if bar.is_hidden() {
        return bar;
    }
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    let bar = bar.with_style(style).with_prefix(task).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
