//! The cost of the operations on forms, at the sizes of the three security levels.

use std::hint::black_box;
use std::time::Instant;

use quorate_arith::Uint;
use quorate_classgroup::{ClassGroup, Comb, Ladder};
use quorate_common::testing::seeded;

/// The least of 15 runs of `work`, in microseconds.
fn time<T>(mut work: impl FnMut() -> T) -> f64 {
    let runs = (0..15).map(|_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    });
    runs.min().unwrap_or_default().as_secs_f64() * 1e6
}

fn main() {
    let rng = &mut seeded(1);
    println!("bits of Δ   square   compose   encode   decode   (µs)");
    for (q_bits, p_bits) in [(256, 1571), (384, 3214), (521, 5450)] {
        // Arithmetic takes the same time whether or not these are prime.
        let mut candidates = std::iter::repeat_with(|| {
            ClassGroup::new(&Uint::random(p_bits, rng), &Uint::random(q_bits, rng))
        });
        let group = candidates.find_map(Result::ok).expect("the candidates never end");
        let (h, exponent) = (group.generator(), Uint::random(1024, rng));
        let (comb, bytes) = (Comb::new(h.clone(), 1024), group.encode_vartime(&h));

        let square = time(|| Ladder::new_vartime(&h, 505)) / 500.0;
        // A 1024-bit power is 128 compositions and 15 squarings.
        let compose = (time(|| comb.pow_vartime(&exponent)) - 15.0 * square) / 128.0;
        let encode = time(|| group.encode_vartime(&h));
        let decode = time(|| group.decode_vartime(&bytes));
        println!("{:9}{square:9.1}{compose:10.1}{encode:9.1}{decode:9.1}", p_bits + 3 * q_bits);
    }
}
