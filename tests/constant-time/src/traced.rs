//! The cases that the tracer steps through. Operands, exponent and modulus all change between runs.

use std::hint::black_box;

use nix::sys::{
    ptrace,
    signal::{Signal, raise},
};
use quorate_arith::{Ring, Uint};
use quorate_common::Generator;
use rand_core::{Rng, SeedableRng};

/// How many kinds of secret there are.
pub const SECRETS: usize = 5;

pub struct Case {
    pub name: &'static str,
    /// The one that it must have.
    pub outcome: &'static str,
    work: fn(&mut Secrets),
}

pub const CASES: [Case; 8] = [
    Case { name: "control: a branch on a secret bit", outcome: "LEAKS", work: branch },
    Case { name: "control: a table read at a secret index", outcome: "LEAKS", work: address },
    Case {
        name: "control: a ring too short for IFMA",
        outcome: "VACUOUS",
        work: |s| ring(s, 64, 1),
    },
    Case { name: "a ring of 1536 bits", outcome: "ok", work: |s| ring(s, 1536, 1) },
    Case { name: "a ring of 2304 bits", outcome: "ok", work: |s| ring(s, 2304, 1) },
    Case { name: "a ring of 4608 bits", outcome: "ok", work: |s| ring(s, 4608, 1) },
    Case {
        name: "a ring of 2304 bits, 1 modulo 2^1024",
        outcome: "ok",
        work: |s| ring(s, 2304, 1024),
    },
    Case { name: "preparing a ring of 1024 bits, 1 modulo 2^512", outcome: "ok", work: prepare },
];

/// Numbers that are random (twice), zero, all ones, or made of both. The last three give the long
/// carries and empty digits that random ones never do.
struct Secrets(usize, Generator);

impl Secrets {
    fn number(&mut self, width: usize) -> Uint {
        let mut limb = || match (self.0, self.1.next_u64()) {
            (0 | 1, random) => random,
            (2, _) => 0,
            (3, _) => u64::MAX,
            (_, random) => (random & 1).wrapping_neg(),
        };
        Uint::from_limbs(&(0..width.div_ceil(64)).map(|_| limb()).collect::<Vec<_>>(), width)
    }

    /// It has its top bit, and is 1 modulo `2^k`.
    fn modulus(&mut self, width: usize, k: usize) -> Uint {
        let low = self.number(width - k - 1).shl(k).add(&Uint::one());
        low.add(&Uint::power_of_two(width - 1)).resize(width)
    }
}

pub fn run(case: &str, secrets: &str) {
    let [case, secrets] =
        [case, secrets].map(|number| number.parse::<usize>().expect("it is a number"));
    ptrace::traceme().expect("this process may be traced");
    (CASES[case].work)(&mut Secrets(secrets, Generator::seed_from_u64(secrets as u64)));
}

fn traced<T>(work: impl FnOnce() -> T) {
    raise(Signal::SIGSTOP).expect("the signal exists");
    black_box(black_box(work)());
    raise(Signal::SIGSTOP).expect("the signal exists");
}

fn ring(secrets: &mut Secrets, width: usize, k: usize) {
    let ring =
        Ring::with_two_adicity(&secrets.modulus(width, k), k).expect("the modulus has that form");
    let (base, exponent) = (secrets.number(width), secrets.number(2));
    traced(|| ring.value(&ring.pow(&ring.element(&base), &exponent)));
}

fn prepare(secrets: &mut Secrets) {
    let (modulus, number) = (secrets.modulus(1024, 512), secrets.number(1024));
    let ring = || Ring::with_two_adicity(&modulus, 512).expect("the modulus has that form");
    traced(|| ring().element(&number));
}

fn branch(secrets: &mut Secrets) {
    let secret = secrets.number(64).limbs()[0];
    traced(|| (secret & 1 == 1).then(std::process::id));
}

fn address(secrets: &mut Secrets) {
    let index = secrets.number(8).limbs()[0] as u8;
    traced(|| black_box(&[0u8; 256])[usize::from(index)]);
}
