use num_bigint::BigInt;
use quorate_common::testing::seeded;
use rand_core::Rng;

use super::oracle::{Plain, below, next_group, to_int};
use crate::{ClassGroup, FormError, compress};

/// `p`, `q` and their group, with forms of several limbs.
fn medium_group() -> (BigInt, BigInt, ClassGroup) {
    let q = (BigInt::from(1) << 89) - 1;
    let (p, group) = next_group(BigInt::from(0xc0ffee) << 400, &q);
    (p, q, group)
}

fn round_trip(group: &ClassGroup, form: &Plain) -> Result<Plain, FormError> {
    group.decode_vartime(&group.encode_vartime(&form.form())).map(|form| Plain::of(&form))
}

#[test]
fn every_reduced_form_of_small_discriminants_expands_to_itself() {
    for discriminant in (0..1500).map(|index| -3 - 4 * index).chain([-27 * 125 * 49 * 121]) {
        let int = to_int(&discriminant.into());
        for form in Plain::all(discriminant) {
            let expanded = compress::expand(&compress::compress(&form.form(), &int), &int);
            assert_eq!(expanded.map(|form| Plain::of(&form)), Ok(form));
        }
    }
}

#[test]
fn long_forms_survive_in_three_quarters_of_their_length() {
    let (p, q, group) = medium_group();
    let length = 2 + (3 * (p * q.pow(3)).bits() as usize).div_ceil(32);
    let h = group.generator();
    let mut form = h.clone();
    for value in 0..1000 {
        form = form.compose_vartime(&h);
        for form in [&form, &group.embed_vartime(&value.into())] {
            let bytes = group.encode_vartime(form);
            assert!((length..=length + 1).contains(&bytes.len()));
            assert_eq!(group.decode_vartime(&bytes).as_ref(), Ok(form));
        }
    }
}

#[test]
fn exactly_the_squares_are_accepted() {
    for (q, start) in [(3, 20), (5, 21), (7, 500), (11, 1000), (13, 3000)] {
        let (p, group) = next_group(start.into(), &q.into());
        let forms = Plain::all(-i64::try_from(p).unwrap() * q * q * q);
        let primitive = forms.iter().filter(|form| form.is_primitive());
        let squares: Vec<_> = primitive.map(|form| form.compose(form)).collect();
        assert!(squares.len() < forms.len());
        for form in &forms {
            let expected = match (form.is_primitive(), squares.contains(form)) {
                (false, _) => Err(FormError::NotPrimitive),
                (true, false) => Err(FormError::NotSquare),
                (true, true) => Ok(form.clone()),
            };
            assert_eq!(round_trip(&group, form), expected);
        }
    }
}

#[test]
fn the_form_of_order_two_is_refused_and_so_are_its_multiples() {
    let (p, q, group) = medium_group();
    let order_two = Plain::new(q.pow(3), q.pow(3), &-(p * q.pow(3)));
    assert_eq!(order_two.compose(&order_two).a, 1.into());
    for form in [order_two.compose(&Plain::of(&group.generator())), order_two] {
        assert_eq!(round_trip(&group, &form), Err(FormError::NotSquare));
    }
}

#[test]
fn a_form_that_is_not_reduced_is_refused() {
    let (_, group) = next_group(3000.into(), &13.into());
    let discriminant = Plain::of(&group.generator()).discriminant();
    let room = BigInt::from(1) << discriminant.bits().div_ceil(2);
    let forms = Plain::all(discriminant.try_into().unwrap());
    let swapped: Vec<_> = (forms.into_iter().filter(|form| form.a < form.c && form.c < room))
        .map(|Plain { a, b, c }| Plain { a: c, b: -b, c: a })
        .collect();
    assert!(!swapped.is_empty());
    for form in swapped {
        assert_eq!(round_trip(&group, &form), Err(FormError::NotReduced));
    }
}

#[test]
fn a_form_of_another_discriminant_is_refused() {
    let (p, q, group) = medium_group();
    let (_, other) = next_group(p + 1, &q);
    let bytes = other.encode_vartime(&other.generator());
    assert_eq!(group.decode_vartime(&bytes), Err(FormError::Discriminant));
}

#[test]
fn a_wrong_length_is_refused() {
    let (.., group) = medium_group();
    let expected = group.encode_vartime(&group.generator()).len();
    for found in [0, 1, 2, expected - 1, expected + 1, 1 << 20] {
        assert_eq!(
            group.decode_vartime(&vec![1; found]),
            Err(FormError::Length { expected, found })
        );
    }
}

/// A tiny group's encodings are short enough to try them all.
#[test]
fn each_form_has_one_encoding() {
    let discriminant = -3 * 3 * 3 * 17;
    let int = to_int(&discriminant.into());
    assert_eq!(compress::length(&int), 4);
    let headers = [0, 0x80].into_iter().flat_map(|sign| (0..6).map(move |bits| [sign, bits]));
    let all =
        headers.flat_map(|header| (0..1u16 << 13).map(move |body| [header, body.to_be_bytes()]));
    let accepted = all.filter(|bytes| compress::expand(bytes.as_flattened(), &int).is_ok());
    assert_eq!(accepted.count(), Plain::all(discriminant).len());
}

#[test]
fn hostile_bytes_are_refused_without_a_panic() {
    let rng = &mut seeded(1);
    let (.., group) = medium_group();
    let honest =
        [group.generator(), group.embed_vartime(&0.into()), group.embed_vartime(&7.into())];
    let honest = honest.map(|form| group.encode_vartime(&form));
    let mut refused = 0;
    for round in 0..30_000 {
        let mut bytes = honest[round % 3].clone();
        let start = below(bytes.len(), rng);
        let end = start + 1 + below(bytes.len() - start, rng);
        match below(5, rng) {
            0 => bytes[start] ^= 1 << below(8, rng),
            1 => bytes[start..end].fill(0),
            2 => bytes[start..end].fill(0xff),
            3 => rng.fill_bytes(&mut bytes[start..end]),
            _ => {
                rng.fill_bytes(&mut bytes);
                bytes[0] &= 0x80;
            }
        }
        match group.decode_vartime(&bytes) {
            Ok(form) => assert_eq!(group.encode_vartime(&form), bytes),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 25_000);
}
