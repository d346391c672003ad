//! Times the cryptosystem at the 128-bit level: `cargo bench -p quorate-jl -- [KEYS]`.

use std::{hint::black_box, time::Instant};

use quorate_common::{parallel::on_one_thread, testing::seeded};
use quorate_jl::{Error, Parameters, Progress, SecretKey, Uint};

/// Prints the median time of `runs` calls, and returns that call's result.
fn time<T>(name: &str, runs: usize, mut work: impl FnMut() -> T) -> T {
    let mut samples: Vec<_> = (0..runs)
        .map(|_| {
            let start = Instant::now();
            let result = black_box(on_one_thread(&mut work));
            (start.elapsed(), result)
        })
        .collect();
    samples.sort_by_key(|(time, _)| *time);
    let (median, result) = samples.swap_remove(runs / 2);
    println!("{name:<28} {:>9.3} ms", median.as_secs_f64() * 1e3);
    result
}

fn main() -> Result<(), Error> {
    let keys = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(11).max(1);
    let (parameters, rng, silent) = (Parameters::BITS_128, &mut seeded(0), Progress::default());
    let stored =
        time("generate a key", keys, || SecretKey::generate(&parameters, 1, rng, &silent))?
            .to_bytes();
    let key = time("load it", 21, || SecretKey::from_bytes(&parameters, &stored))?;

    let message = Uint::random(parameters.plaintext_bits(), rng);
    time("encrypt, building tables", 1, || key.public().encrypt(&message, rng))?;
    let (ciphertext, opening) = time("encrypt", 61, || key.public().encrypt(&message, rng))?;
    time("the same by the owner", 61, || opening.encrypt(&key));
    time("decrypt, building tables", 1, || key.decrypt(&ciphertext))?;
    assert_eq!(time("decrypt", 61, || key.decrypt(&ciphertext))?, message);
    Ok(())
}
