use num_bigint::BigInt;
use num_integer::Integer;
use quorate_arith::Uint;
use quorate_common::{Generator, testing::seeded};

use super::oracle::{Plain, below, natural, to_uint};
use crate::compose::Composer;
use crate::{Comb, Ladder};

fn assert_composes(composer: &mut Composer, left: &Plain, right: &Plain) -> Plain {
    let (mut product, mut square) = (left.form(), left.form());
    composer.multiply(&mut product, &right.form());
    assert_eq!(Plain::of(&product), left.compose(right), "{left:?} times {right:?}");
    composer.square(&mut square);
    assert_eq!(Plain::of(&square), left.compose(left), "{left:?} squared");
    Plain::of(&product)
}

/// A primitive form with coefficients of about `bits` bits, of an odd discriminant of its own.
fn any_form(bits: usize, rng: &mut Generator) -> Plain {
    loop {
        let b: BigInt = natural(bits, rng) * 2 + 1;
        let form = Plain { a: natural(bits, rng) + &b, c: natural(bits, rng) + &b, b };
        if form.is_primitive() {
            return form.reduced();
        }
    }
}

#[test]
fn every_pair_of_forms_of_small_discriminants() {
    let composer = &mut Composer::default();
    let cubes = [-3 * 5 * 7 * 11 * 13, -27 * 125 * 49, -125 * 23];
    for discriminant in (0..250).map(|index| -3 - 4 * index).chain(cubes) {
        let forms: Vec<_> =
            Plain::all(discriminant).into_iter().filter(Plain::is_primitive).collect();
        for left in &forms {
            let inverse = Plain { b: -&left.b, ..left.clone() }.reduced();
            assert_eq!(Plain::of(&left.form().inverse_vartime()), inverse);
            for right in &forms {
                assert_composes(composer, left, right);
            }
        }
    }
}

#[test]
fn random_walks_at_every_size() {
    let (rng, composer) = (&mut seeded(1), &mut Composer::default());
    for bits in (4..330).step_by(2).chain([1170, 2183, 3507]) {
        let start = any_form(bits, rng);
        let mut seen = vec![start.pow(&BigInt::ZERO), start];
        for _ in 0..if bits < 2000 { 40 } else { 12 } {
            let (left, right) = (&seen[seen.len() - 1], &seen[below(seen.len(), rng)]);
            let inverse = Plain::of(&right.form().inverse_vartime());
            assert_composes(composer, &inverse, left);
            seen.push(assert_composes(composer, left, right));
        }
    }
}

/// `(x·y, b, z·w)` and `(x·z, ±b, y·w)` have one discriminant and share the long factor `x`.
#[test]
fn forms_that_share_a_long_factor() {
    let (rng, composer) = (&mut seeded(2), &mut Composer::default());
    let mut tried = 0;
    while tried < 500 {
        let [x, y, z, w] = [(); 4].map(|()| natural(1 + below(150, rng), rng) + 1u32);
        let b = if tried % 3 == 0 { x.clone() } else { natural(below(100, rng), rng) };
        let left = Plain { a: &x * &y, b: b.clone(), c: &z * &w };
        let right = Plain { a: &x * &z, b: b * [1, -1][tried % 2], c: y * w };
        let is_definite = left.discriminant() < BigInt::ZERO;
        if is_definite && left.b.is_odd() && left.is_primitive() && right.is_primitive() {
            assert_composes(composer, &left.reduced(), &right.reduced());
            tried += 1;
        }
    }
}

#[test]
fn powers_at_every_width() {
    let rng = &mut seeded(3);
    for base in [any_form(5, rng), any_form(70, rng)] {
        let (ladder, comb) = (Ladder::new_vartime(&base.form(), 390), Comb::new(base.form(), 390));
        for width in (0..12).chain([63, 64, 65, 127, 128, 129, 256, 389, 390]) {
            let top: BigInt = (BigInt::from(1) << width) - 1;
            for exponent in [BigInt::ZERO, &top / 2, &top / 2 * 2, natural(width, rng), top] {
                let (expected, exponent) = (base.pow(&exponent), to_uint(&exponent).resize(width));
                assert_eq!(Plain::of(&ladder.pow_vartime(&exponent)), expected);
                assert_eq!(Plain::of(&comb.pow_vartime(&exponent)), expected);
            }
        }
    }
}

#[test]
#[should_panic(expected = "out of range")]
fn an_exponent_wider_than_its_comb_is_not_cut_short() {
    let _ = Comb::new(any_form(20, &mut seeded(4)).form(), 128).pow_vartime(&Uint::zero(129));
}
