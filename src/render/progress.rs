//! Progress on stderr: a bar on a terminal, an occasional line in a log.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use crate::text::number;

/// A log gets its first line after the shortest gap, and each gap is twice the one before.
const MIN_GAP: Duration = Duration::from_secs(5);
const MAX_GAP: Duration = Duration::from_secs(60);

const WITH_TOTAL: &str = "{bar:30} {human_pos}/{human_len} {prefix}, {rate}/s, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {human_pos} {prefix}, {rate}/s, {elapsed} so far{wide_msg}";
const WITHOUT_COUNT: &str = "{spinner} {prefix}, {elapsed} so far";

pub enum Progress {
    Hidden,
    Bar(ProgressBar),
    Log { things: &'static str, start: Instant, gap: Duration, next: Instant },
}

impl Progress {
    /// `things` is a plural noun.
    pub fn new(things: &'static str) -> Self {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        if bar.is_hidden() {
            let start = Instant::now();
            return Self::Log { things, start, gap: MIN_GAP, next: start + MIN_GAP };
        }
        bar.set_prefix(things);
        bar.set_style(style(WITHOUT_TOTAL));
        bar.enable_steady_tick(Duration::from_millis(200));
        Self::Bar(bar)
    }

    /// For work that has nothing to count.
    pub fn waiting(activity: &'static str) -> Self {
        let this = Self::new(activity);
        if let Self::Bar(bar) = &this {
            bar.set_style(style(WITHOUT_COUNT));
        }
        this
    }

    /// Fills the rest of the line on a terminal. `text` must have been made printable.
    pub fn add_remark(&self, text: &str) {
        if let Self::Bar(bar) = self {
            bar.set_message(format!(": {text}"));
        }
    }

    pub fn set(&mut self, done: u64, estimated_total: Option<u64>) {
        let total = estimated_total.map(|total| total.max(done));
        match self {
            Self::Bar(bar) => {
                if let Some(total) = total {
                    let was_unknown = bar.length().is_none();
                    bar.set_length(total);
                    if was_unknown {
                        bar.set_style(style(WITH_TOTAL));
                    }
                }
                bar.set_position(done);
            }
            Self::Log { things, start, gap, next } if Instant::now() >= *next => {
                *gap = (*gap * 2).min(MAX_GAP);
                *next = Instant::now() + *gap;
                // A failure to write progress must not stop the run.
                let _ = writeln!(io::stderr(), "{}", log_line(things, done, total, start.elapsed()));
            }
            Self::Log { .. } | Self::Hidden => {}
        }
    }

    /// Takes the bar off the screen while `write` runs.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        match self {
            Self::Bar(bar) => bar.suspend(write),
            _ => write(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Self::Bar(bar) = self {
            bar.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = out.write_str(&per_second(state.per_sec()));
    };
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).with_key("rate", rate)
}

fn per_second(rate: f64) -> String {
    if rate < 10.0 { format!("{rate:.1}") } else { number(rate as u64) }
}

fn log_line(things: &str, done: u64, total: Option<u64>, elapsed: Duration) -> String {
    let rate = done as f64 / elapsed.as_secs_f64();
    let left = total.and_then(|total| Some((total, Duration::try_from_secs_f64((total - done) as f64 / rate).ok()?)));
    let (done, rate) = (number(done), per_second(rate));
    match left {
        Some((total, left)) => {
            format!("progress: {done} of about {} {things}, {rate}/s, {} left", number(total), HumanDuration(left))
        }
        None => format!("progress: {done} {things}, {rate}/s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_line_gives_the_time_left_when_it_can_be_known() {
        let line = |done, total| log_line("stages", done, total, Duration::from_secs(10));
        assert_eq!(line(20_000, Some(80_000)), "progress: 20,000 of about 80,000 stages, 2,000/s, 30 seconds left");
        assert_eq!(line(5, None), "progress: 5 stages, 0.5/s");
        assert_eq!(line(0, Some(9)), "progress: 0 stages, 0.0/s");
    }
}
