use num_bigint::BigInt;
use quorate_arith::Uint;
use quorate_common::testing::seeded;

use super::oracle::{Plain, natural, next_group, to_uint};
use crate::{ClassGroup, GroupError};

#[test]
fn unsuitable_primes_are_refused() {
    let new = |p: u64, q: u64| ClassGroup::new(&p.into(), &q.into()).err();
    assert_eq!(new(23, 5), None);
    assert_eq!(new(7, 5), Some(GroupError::TooSmall));
    assert_eq!(new(23, 1), Some(GroupError::TooSmall));
    assert_eq!(new(37, 5), Some(GroupError::NotThreeModFour));
    assert_eq!(new(23, 2), Some(GroupError::NotThreeModFour));
    assert_eq!(new(31, 5), Some(GroupError::QuadraticResidue));
    let long = Uint::power_of_two(ClassGroup::MAX_BITS);
    assert_eq!(ClassGroup::new(&long, &5.into()).err(), Some(GroupError::TooLong));
}

#[test]
fn values_embed_as_powers_of_f() {
    let rng = &mut seeded(1);
    for q in [3.into(), 5.into(), 101.into(), (BigInt::from(1) << 127) - 1] {
        // The least p is the tightest case for these forms to be reduced.
        let (p, group) = next_group(&q * 4, &q);
        let f = Plain::new(&q * &q, q.clone(), &-(p * q.pow(3)));
        let edges = [0.into(), 1.into(), 2.into(), &q - 1, q.clone(), &q + 1];
        for value in edges.into_iter().chain((0..10).map(|_| natural(140, rng))) {
            let form = group.embed_vartime(&to_uint(&value));
            assert_eq!(Plain::of(&form), f.pow(&value));
            assert_eq!(group.extract_vartime(&form), Some(to_uint(&(value % &q))));
        }
    }
}

#[test]
fn nothing_but_a_power_of_f_is_extracted() {
    let (p, group) = next_group(1000.into(), &11.into());
    let forms = Plain::all(-i64::try_from(p).unwrap() * 11 * 11 * 11);
    let primitive = forms.iter().filter(|form| form.is_primitive());
    assert_eq!(primitive.filter_map(|form| group.extract_vartime(&form.form())).count(), 11);
}

#[test]
fn the_generator_comes_from_the_least_split_prime() {
    let q = BigInt::from(1_000_003);
    for start in (1..20).map(|step| BigInt::from(step) << 70) {
        let (p, group) = next_group(start, &q);
        let discriminant = -(p * q.pow(3));
        let splits = |l: &BigInt| discriminant.modpow(&(l / 2), l) == 1.into();
        let l =
            [3, 5, 7, 11, 13, 17, 19, 23, 29].map(BigInt::from).into_iter().find(splits).unwrap();
        let is_root = |b: &BigInt| (b * b - &discriminant) % &l == BigInt::ZERO;
        let b = (1..).step_by(2).map(BigInt::from).find(is_root).unwrap();
        let expected = Plain::new(l, b, &discriminant).pow(&(&q * 2));
        assert_eq!(Plain::of(&group.generator()), expected);
    }
}
