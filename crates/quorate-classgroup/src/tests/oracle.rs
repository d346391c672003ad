//! Plain composition and reduction, sharing no code with the crate.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use quorate_arith::Uint;
use quorate_common::Generator;
use rand_core::Rng;

use crate::int::Int;
use crate::{ClassGroup, Form};

pub(crate) fn to_int(value: &BigInt) -> Int {
    let mut int = Int::from_be_bytes(&value.magnitude().to_bytes_be());
    if value.sign() == Sign::Minus {
        int.negate();
    }
    int
}

pub(crate) fn to_big(value: &Int) -> BigInt {
    let sign = if value.is_negative() { Sign::Minus } else { Sign::Plus };
    let big = BigInt::from_bytes_be(sign, &value.to_be_bytes(value.bits().div_ceil(8)));
    assert!(to_int(&big) == *value, "{big} is not in its canonical form");
    big
}

pub(crate) fn to_uint(value: &BigInt) -> Uint {
    Uint::from_be_bytes(&value.magnitude().to_bytes_be())
}

pub(crate) fn below(bound: usize, rng: &mut Generator) -> usize {
    rng.next_u32() as usize % bound
}

/// A number of at most `bits` bits. Half of them are made of long runs, which provoke carries.
pub(crate) fn natural(bits: usize, rng: &mut Generator) -> BigInt {
    let has_runs = below(2, rng) == 0;
    let limb = |_| match below(if has_runs { 6 } else { 1 }, rng) {
        0 => rng.next_u64(),
        1 => 1 << below(64, rng),
        2 | 3 => u64::MAX,
        _ => 0,
    };
    let value = (0..bits.div_ceil(64)).map(limb).fold(BigInt::ZERO, |sum, limb| (sum << 64) + limb);
    value >> (bits.wrapping_neg() % 64)
}

/// The first `p` from `start` up that makes a group with `q`, and passes Fermat's test to 3 bases.
pub(super) fn next_group(start: BigInt, q: &BigInt) -> (BigInt, ClassGroup) {
    let is_prime = |p: &BigInt| {
        (2..1000u32).all(|l| p % l != BigInt::ZERO || *p == l.into())
            && [2, 3, 5].iter().all(|&base| BigInt::from(base).modpow(p, p) == base.into())
    };
    let mut candidates = (0u32..).map(|offset| &start + offset);
    let group = |p| ClassGroup::new(&to_uint(&p), &to_uint(q)).ok().map(|group| (p, group));
    candidates.by_ref().filter_map(group).find(|(p, _)| is_prime(p)).unwrap()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Plain {
    pub(super) a: BigInt,
    pub(super) b: BigInt,
    pub(super) c: BigInt,
}

impl Plain {
    pub(super) fn new(a: BigInt, b: BigInt, discriminant: &BigInt) -> Self {
        let (c, remainder) = (&b * &b - discriminant).div_rem(&(&a * 4));
        assert_eq!(remainder, BigInt::ZERO);
        Self { a, b, c }
    }

    pub(super) fn of(form: &Form) -> Self {
        Self { a: to_big(&form.a), b: to_big(&form.b), c: to_big(&form.c) }
    }

    /// Every reduced form of a small discriminant, primitive or not.
    pub(super) fn all(discriminant: i64) -> Vec<Self> {
        let pairs =
            (1..=(-discriminant / 3).isqrt()).flat_map(|a| (1 - a..=a).map(move |b| (a, b)));
        pairs
            .filter(|(a, b)| (b * b - discriminant) % (4 * a) == 0)
            .map(|(a, b)| Self::new(a.into(), b.into(), &discriminant.into()))
            .filter(|form| form.clone().reduced() == *form)
            .collect()
    }

    pub(super) fn form(&self) -> Form {
        Form { a: to_int(&self.a), b: to_int(&self.b), c: to_int(&self.c) }
    }

    pub(super) fn discriminant(&self) -> BigInt {
        &self.b * &self.b - 4 * &self.a * &self.c
    }

    pub(super) fn is_primitive(&self) -> bool {
        self.a.gcd(&self.b).gcd(&self.c) == 1.into()
    }

    pub(super) fn reduced(self) -> Self {
        let Self { mut a, mut b, mut c } = self;
        loop {
            let k = (&a - &b).div_floor(&(&a * 2));
            c += &k * (&b + &a * &k);
            b += &a * &k * 2;
            if a < c || a == c && b.sign() != Sign::Minus {
                return Self { a, b, c };
            }
            (a, b, c) = (c, -b, a);
        }
    }

    /// Dirichlet's composition.
    pub(super) fn compose(&self, other: &Self) -> Self {
        let discriminant = self.discriminant();
        let inner = self.a.extended_gcd(&other.a);
        let outer = inner.gcd.extended_gcd(&((&self.b + &other.b) / 2));
        let a = &self.a * &other.a / (&outer.gcd * &outer.gcd);
        let b: BigInt = outer.x * (inner.x * &self.a * &other.b + inner.y * &other.a * &self.b)
            + outer.y * ((&self.b * &other.b + &discriminant) / 2);
        let b = (b / outer.gcd).mod_floor(&(&a * 2));
        Self::new(a, b, &discriminant).reduced()
    }

    pub(super) fn pow(&self, exponent: &BigInt) -> Self {
        let identity = Self::new(1.into(), 1.into(), &self.discriminant());
        (0..exponent.bits()).rev().fold(identity, |power, bit| {
            let square = power.compose(&power);
            if exponent.bit(bit) { square.compose(self) } else { square }
        })
    }
}
