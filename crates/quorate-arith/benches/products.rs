//! Times the basic operations at each size in use: `cargo bench -p quorate-arith`.

use std::{hint::black_box, time::Instant};

use quorate_arith::{Ring, Table, Uint};
use quorate_common::testing::seeded;

/// The least time that `work` takes, in microseconds, over several rounds of `count` calls.
fn fastest(count: u32, mut work: impl FnMut()) -> f64 {
    let round = |_| {
        let start = Instant::now();
        (0..count).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e6 / f64::from(count)
    };
    (0..20).map(round).fold(f64::INFINITY, f64::min)
}

fn main() {
    let rng = &mut seeded(0);
    println!(" bits     k  product   square  + scan of 64    Jacobi   inverse  (µs)");
    let sizes = [1536, 2304, 3072, 3360, 3840, 4608, 6144, 7680, 15360].map(|bits| (bits, 1));
    for (bits, k) in [(2304, 1024)].into_iter().chain(sizes) {
        let modulus = Uint::random(bits - k, rng).shl(k).add(&Uint::one()).resize(bits);
        let ring = Ring::with_two_adicity(&modulus, k).expect("the modulus is 1 modulo 2^k");
        let value = Uint::random(bits - 8, rng);
        let element = ring.element(&value);
        let table = Table::of_powers(&ring, &element, 64);
        let mut running = ring.accumulator(&element);
        let product = fastest(200, || running.mul(&element));
        let square = fastest(200, || running.square_times(1));
        let scanned = fastest(200, || running.mul_entry(&table, 5));
        let jacobi = fastest(5, || _ = black_box(ring.jacobi_vartime(&value)));
        let inverse = fastest(5, || _ = black_box(ring.invert_vartime(&element)));
        println!(
            "{bits:5} {k:5} {product:8.2} {square:8.2} {scanned:13.2} {jacobi:9.1} {inverse:9.1}"
        );
    }
}
