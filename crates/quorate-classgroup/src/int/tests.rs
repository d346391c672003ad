use num_bigint::BigInt;
use num_integer::Integer;
use quorate_common::{Generator, testing::seeded};

use super::{Euclid, ExactDivisor, Int};
use crate::tests::oracle::{below, natural, to_big, to_int};

/// Lengths crowd around whole limbs.
fn signed(rng: &mut Generator) -> BigInt {
    let bits = match below(2, rng) {
        0 => below(450, rng),
        _ => (64 * below(7, rng) + below(5, rng)).saturating_sub(3),
    };
    natural(bits, rng) * [1, -1][below(2, rng)]
}

fn positive(rng: &mut Generator) -> BigInt {
    BigInt::from(signed(rng).into_parts().1).max(1.into())
}

#[test]
fn sums_products_and_shifts() {
    let rng = &mut seeded(1);
    for _ in 0..50_000 {
        let big = [(); 3].map(|()| signed(rng));
        let ([x, y, z], [a, b, c]) = (&big, &big.each_ref().map(to_int));
        let shift = below(200, rng);
        assert_eq!(to_big(a.clone().add(b)), x + y);
        assert_eq!(to_big(a.clone().subtract(b)), x - y);
        assert_eq!(to_big(&a.times(b)), x * y);
        assert_eq!(to_big(a.clone().add_product(b, c)), x + y * z);
        assert_eq!(to_big(a.clone().shift_left(shift)), x << shift);
        assert_eq!(to_big(a.clone().shift_right(shift)), x / (BigInt::from(1) << shift));
        assert_eq!(a.compare_magnitudes(b), x.magnitude().cmp(y.magnitude()));
    }
}

#[test]
fn division_rounds_down() {
    let rng = &mut seeded(2);
    for round in 0..100_000 {
        let divisor = positive(rng);
        // Just under a multiple, the estimate of the last digit is too large.
        let value = if round % 2 == 0 { signed(rng) } else { signed(rng) * &divisor - 1 };
        let (quotient, remainder) = to_int(&value).divided_by(&to_int(&divisor));
        assert_eq!((to_big(&quotient), to_big(&remainder)), value.div_mod_floor(&divisor));
    }
}

#[test]
fn exact_division() {
    let rng = &mut seeded(3);
    let (mut quotient, mut prepared) = (Int::default(), ExactDivisor::default());
    for _ in 0..50_000 {
        let (divisor, x, y, z) = (positive(rng), signed(rng), signed(rng), signed(rng));
        let w = &divisor * signed(rng) - (&x * &y) % &divisor;
        let (y, expected) = (&y * &z, (&x * &y * &z + &w * &z) / &divisor);
        prepared.set(&to_int(&divisor));
        let [x, y, z, w] = [x, y, z, w].each_ref().map(to_int);
        quotient.set_exact_quotient([[&x, &y], [&z, &w]], &prepared);
        assert_eq!(to_big(&quotient), expected);
    }
}

#[test]
fn square_roots() {
    let rng = &mut seeded(4);
    for _ in 0..2_000 {
        let root = positive(rng);
        for value in [&root * &root - 1, &root * &root, root] {
            assert_eq!(to_big(&to_int(&value).square_root()), value.sqrt());
        }
    }
}

/// Two numbers built backwards from quotients of every size, so that Lehmer's rounds often stall.
fn with_odd_quotients(rng: &mut Generator) -> (BigInt, BigInt) {
    let start = (natural(below(100, rng), rng) + 1, BigInt::ZERO);
    (0..below(60, rng)).fold(start, |(larger, smaller), _| {
        let bits = if below(4, rng) == 0 { below(70, rng) } else { 1 };
        ((natural(bits, rng) + 1) * &larger + smaller, larger)
    })
}

fn euclid_inputs(round: usize, rng: &mut Generator) -> (BigInt, BigInt) {
    if round.is_multiple_of(2) { (positive(rng), signed(rng)) } else { with_odd_quotients(rng) }
}

#[test]
fn gcd_and_cofactor() {
    let rng = &mut seeded(5);
    let (mut euclid, mut gcd, mut cofactor) = (Euclid::default(), Int::default(), Int::default());
    for round in 0..30_000 {
        let (modulus, value) = euclid_inputs(round, rng);
        euclid.gcd(&to_int(&modulus), &to_int(&value), &mut gcd, &mut cofactor);
        assert_eq!(to_big(&gcd), modulus.gcd(&value));
        assert!((to_big(&cofactor) * value - to_big(&gcd)).is_multiple_of(&modulus));
    }
}

#[test]
fn partial_euclid_stops_at_the_first_short_remainder() {
    let rng = &mut seeded(6);
    let mut euclid = Euclid::default();
    for round in 0..30_000 {
        let (modulus, value) = euclid_inputs(round, rng);
        let value = value.mod_floor(&modulus);
        let bits = below(modulus.bits() as usize, rng);
        euclid.start(&to_int(&modulus), &to_int(&value));
        euclid.run_until(bits);

        let [x, y, tx, ty] = [&euclid.x, &euclid.y, &euclid.tx, &euclid.ty].map(to_big);
        assert_eq!(&x * &ty + &y * &tx, modulus);
        assert!((&x + tx * &value).is_multiple_of(&modulus));
        assert!((&y - ty * &value).is_multiple_of(&modulus));
        let (mut larger, mut smaller) = (modulus, value);
        while smaller.bits() > bits as u64 {
            (smaller, larger) = (larger % &smaller, smaller);
        }
        assert_eq!((x.clone().max(y.clone()), x.min(y)), (larger, smaller));
    }
}
