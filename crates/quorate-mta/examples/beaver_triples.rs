//! Two parties make Beaver triples modulo 2^255 − 19, and spend them on multiplying shared secrets.
//!
//!     cargo run --release -p quorate-mta --example beaver_triples [SCHEME]
//!
//! A triple is additive shares of random `a` and `b`, and of `c = a·b`. These carry no MACs: the MtA
//! keeps each party's shares private, but a party could still add an error to its share of `c`.

mod common;

use std::process::ExitCode;

use quorate_mta::{
    Context, Error, Input, Modulus, Mta, Pairing, Residue, Scheme, rand_core::CryptoRng,
};

const NAMES: [&[u8]; 2] = [b"alice", b"bob"];

/// Each party's additive share of one value.
type Shared = [Residue; 2];

struct Triple {
    a: Shared,
    b: Shared,
    c: Shared,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(scheme: Scheme, rng: &mut dyn CryptoRng) -> Result<(), Error> {
    let mut prime = [0xff; 32];
    (prime[0], prime[31]) = (0x7f, 0xed);
    let q = Modulus::new(&prime)?;
    let parties = common::pair(scheme, &q, rng)?;

    let factors = [(6, 7), (0, 5), (1 << 20, 1 << 30)];
    for (triple, (x, y)) in triples(&parties, &q, factors.len(), rng)?.into_iter().zip(factors) {
        let product = multiply(&q, triple, &share(&q, x, rng), &share(&q, y, rng));
        assert_eq!(open(&q, &product), Residue::from(x * y));
        println!("The shares of {x} × {y} add up to {}.", x * y);
    }
    Ok(())
}

/// (a_0 + a_1)(b_0 + b_1) has two cross terms, so it takes one batch of MtAs in each direction.
fn triples(
    parties: &[Pairing; 2],
    q: &Modulus,
    count: usize,
    rng: &mut dyn CryptoRng,
) -> Result<Vec<Triple>, Error> {
    let run = common::fresh_run(rng);
    let zero = || [Residue::from(0), Residue::from(0)];
    let mut triples: Vec<_> = (0..count)
        .map(|_| Triple { a: [q.random(rng), q.random(rng)], b: zero(), c: zero() })
        .collect();

    for (receiver, sender) in [(0, 1), (1, 0)] {
        let cx = Context::new(&run, NAMES[receiver], NAMES[sender], q);
        let (request, pending, b) = parties[receiver].request_random(&cx, count, rng)?;
        let a: Vec<_> =
            triples.iter().map(|t| vec![Input::new(t.a[sender].clone(), None)]).collect();
        let (reply, alpha) = parties[sender].respond_batch(&cx, &request, &a, rng)?;
        let beta =
            parties[receiver].finish_batch(&cx, pending, &reply, &vec![vec![None]; count])?;

        for (i, (triple, b)) in triples.iter_mut().zip(b).enumerate() {
            let own = q.add(&q.mul(&triple.a[receiver], &b), &beta[i][0]);
            triple.c[receiver] = q.add(&triple.c[receiver], &own);
            triple.c[sender] = q.add(&triple.c[sender], &alpha[i][0]);
            triple.b[receiver] = b;
        }
    }
    Ok(triples)
}

/// Opens d = x − a and e = y − b, which hide x and y. Then x·y = c + d·b + e·a + d·e.
fn multiply(q: &Modulus, Triple { a, b, c }: Triple, x: &Shared, y: &Shared) -> Shared {
    let d = open(q, &[0, 1].map(|i| q.sub(&x[i], &a[i])));
    let e = open(q, &[0, 1].map(|i| q.sub(&y[i], &b[i])));
    let [first, second] =
        [0, 1].map(|i| q.add(&c[i], &q.add(&q.mul(&d, &b[i]), &q.mul(&e, &a[i]))));
    [q.add(&first, &q.mul(&d, &e)), second]
}

fn share(q: &Modulus, value: u64, rng: &mut dyn CryptoRng) -> Shared {
    let mask = q.random(rng);
    [q.sub(&Residue::from(value), &mask), mask]
}

fn open(q: &Modulus, [first, second]: &Shared) -> Residue {
    q.add(first, second)
}

#[test]
fn the_triples_multiply() {
    run(Scheme::Ot, &mut quorate_common::testing::seeded(1)).unwrap();
}
