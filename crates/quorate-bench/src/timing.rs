//! Warming up, timing, and taking the median.

use std::time::Duration;

use cpu_time::ProcessTime;
use quorate::mta::rand_core::SeedableRng;
use quorate_common::{Generator, parallel};

use crate::Result;

/// Tables are enlarged once a key has been used 16 times, and times are flat until then.
pub const LEAST_WARM_UP: usize = 18;
const WINDOW: usize = 3;
const MOST_WINDOWS: usize = 20;

/// The median cost of one item, over all parties.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// CPU time.
    pub cpu: Duration,
    /// Bytes sent.
    pub bytes: usize,
}

impl Cost {
    /// The median of `runs` calls of `run`, which returns the bytes it sent.
    pub(crate) fn of(runs: usize, mut run: impl FnMut() -> Result<usize>) -> Result<Self> {
        let (times, bytes) = (0..runs).map(|_| timed(&mut run)).collect::<Result<(_, _)>>()?;
        Ok(Self { cpu: median(times), bytes: median(bytes) })
    }

    /// As [`of`](Self::of), once `run` has stopped getting faster.
    pub(crate) fn when_warm(runs: usize, mut run: impl FnMut() -> Result<usize>) -> Result<Self> {
        Self::of(LEAST_WARM_UP, &mut run)?;
        let mut best = Duration::MAX;
        for _ in 0..MOST_WINDOWS {
            let time = Self::of(WINDOW, &mut run)?.cpu;
            if time.mul_f64(1.03) >= best {
                break;
            }
            best = time;
        }
        Self::of(runs, run)
    }
}

/// A time for a report: milliseconds, to the microsecond.
pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

/// The CPU time of `work` on one thread, and what it gave.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let started = ProcessTime::now();
    let result = parallel::on_one_thread(work)?;
    Ok((started.elapsed(), result))
}

pub fn generator() -> Result<Generator> {
    Ok(Generator::try_from_rng(&mut getrandom::SysRng).map_err(|_| quorate::Error::Randomness)?)
}

pub fn median<T: Ord>(mut values: Vec<T>) -> T {
    values.sort_unstable();
    values.swap_remove(values.len() / 2)
}
