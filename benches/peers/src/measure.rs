//! CPU time, and its unit.

use std::{hint::black_box, sync::Mutex};

use cpu_time::ProcessTime;
use rug::{Integer, rand::RandState};

use crate::Result;

static EVERY_E: Mutex<Vec<f64>> = Mutex::new(Vec::new());

/// What `work` gives, and its CPU time in seconds.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = ProcessTime::now();
    let result = black_box(work());
    (result, start.elapsed().as_secs_f64())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// E in seconds: `mpz_powm` with a 4608-bit modulus and exponent, the median of three.
pub fn e() -> f64 {
    let mut state = RandState::new();
    let mut number =
        || Integer::from(Integer::random_bits(4608, &mut state)) | Integer::from(1) << 4607u32;
    let (base, exponent, modulus): (Integer, Integer, Integer) = (number(), number(), number() | 1);
    let once = |_| timed(|| base.pow_mod_ref(&exponent, &modulus).map(Integer::from)).1;
    let e = median((0..3).map(once).collect());
    EVERY_E.lock().expect("there is one thread").push(e);
    e
}

/// The least, median and greatest E so far, in milliseconds.
pub fn e_in_ms() -> [f64; 3] {
    e();
    let mut all = EVERY_E.lock().expect("there is one thread").clone();
    all.sort_by(f64::total_cmp);
    [0, all.len() / 2, all.len() - 1].map(|index| all[index] * 1e3)
}

/// The median cost of `work` in E, and what it last gave. Tables grow with use, so `warm_up` runs are
/// not counted. E is measured beside each run, since a shared machine's speed drifts.
pub fn in_e<T>(
    warm_up: usize,
    runs: usize,
    mut work: impl FnMut() -> Result<T>,
) -> Result<(T, f64)> {
    for _ in 0..warm_up {
        work()?;
    }
    let (mut last, mut ratios) = (None, Vec::new());
    for _ in 0..runs {
        let (result, seconds) = timed(&mut work);
        last = Some(result?);
        ratios.push(seconds / e());
    }
    Ok((last.ok_or("no runs")?, median(ratios)))
}
