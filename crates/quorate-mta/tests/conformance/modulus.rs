//! [`Modulus`], against `num-bigint`.

use num_bigint::BigUint;
use quorate_common::testing::seeded;
use quorate_mta::{Error, Level, Modulus, Residue, rand_core::Rng, testing};

pub const P256_ORDER: &str = "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551";

fn power_of_two(exponent: u32) -> BigUint {
    BigUint::from(1u8) << exponent
}

fn modulus(value: &BigUint) -> Result<Modulus, Error> {
    Modulus::new(&value.to_bytes_be())
}

/// The first of `candidates` that passes a Fermat test, which the library has no part in.
fn first_prime(mut candidates: impl Iterator<Item = BigUint>) -> BigUint {
    let three = BigUint::from(3u8);
    candidates.find(|n| three.modpow(n, n) == three).unwrap()
}

fn after(exponent: u32) -> BigUint {
    first_prime((1u32..).step_by(2).map(|k| power_of_two(exponent) + k))
}

fn before(exponent: u32) -> BigUint {
    first_prime((1u32..).step_by(2).map(|k| power_of_two(exponent) - k))
}

/// The least prime above `2^exponent`.
pub fn prime_after(exponent: u32) -> Modulus {
    modulus(&after(exponent)).unwrap()
}

/// The greatest prime below `2^exponent`.
pub fn prime_before(exponent: u32) -> Modulus {
    modulus(&before(exponent)).unwrap()
}

#[test]
fn the_length_sets_the_level() {
    let ranges =
        [(Level::Bits128, 129, 256), (Level::Bits192, 257, 384), (Level::Bits256, 385, 521)];
    for (level, shortest, longest) in ranges {
        for (q, bits) in [(prime_after(shortest - 1), shortest), (prime_before(longest), longest)] {
            assert_eq!(
                (q.level(), q.bits(), q.byte_len()),
                (level, bits, bits.div_ceil(8) as usize)
            );
        }
        assert_eq!(level.modulus_bits(), longest);
    }
}

#[test]
fn a_number_of_another_length_is_refused() {
    let error = Err(Error::Usage("the modulus must have between 129 and 521 bits"));
    for value in [BigUint::ZERO, BigUint::from(2u8), before(128), after(521), before(640)] {
        assert_eq!(modulus(&value), error);
    }
    assert_eq!(Modulus::new(&[]), error);
}

#[test]
fn a_composite_is_refused() {
    // 2^131 − 1 and 2^256 + 1 are strong pseudoprimes to base 2.
    let pseudoprimes = [power_of_two(131) - 1u8, power_of_two(256) + 1u8];
    let products =
        [power_of_two(200), before(128).pow(2), before(128) * after(127), before(250) * 3u8];
    for value in pseudoprimes.iter().chain(&products) {
        assert_eq!(modulus(value), Err(Error::Usage("the modulus must be prime")));
    }
}

#[test]
fn leading_zeros_do_not_change_a_modulus() {
    let bytes = hex::decode(P256_ORDER).unwrap();
    assert_eq!(Modulus::new(&[&[0, 0], &bytes[..]].concat()).unwrap().to_bytes(), bytes);
}

#[test]
fn only_a_reduced_residue_of_the_exact_length_decodes() {
    for q in [prime_after(128), prime_before(256), prime_before(521)] {
        let largest = q.neg(&Residue::from(1));
        let bytes = q.encode(&largest);
        assert_eq!(q.decode(&bytes), Some(largest));
        assert_eq!(q.decode(&q.to_bytes()), None);
        assert_eq!(q.decode(&vec![0xff; q.byte_len()]), None);
        assert_eq!(q.decode(&bytes[1..]), None);
        assert_eq!(q.decode(&[&[0], &bytes[..]].concat()), None);
    }
}

#[test]
fn arithmetic_agrees_with_num_bigint() {
    let rng = &mut seeded(1);
    let curves = [Level::Bits128, Level::Bits192, Level::Bits256].map(testing::modulus);
    for q in curves.into_iter().chain([prime_after(128), prime_after(384), prime_before(521)]) {
        let p = BigUint::from_bytes_be(&q.to_bytes());
        let big = |value: &Residue| BigUint::from_bytes_be(&q.encode(value));
        let mut values = vec![Residue::from(0), Residue::from(1), q.neg(&Residue::from(1))];
        values.extend((0..8).map(|_| q.random(rng)));
        for a in &values {
            assert_eq!(big(&q.neg(a)), (&p - big(a)) % &p);
            assert_eq!(q.invert(a).as_ref().map(big), big(a).modinv(&p));
            for b in &values {
                assert_eq!(big(&q.add(a, b)), (big(a) + big(b)) % &p);
                assert_eq!(big(&q.sub(a, b)), (&p + big(a) - big(b)) % &p);
                assert_eq!(big(&q.mul(a, b)), big(a) * big(b) % &p);
                assert_eq!(a == b, big(a) == big(b));
            }
        }
        for len in [0, 1, 31, 32, 71, 72, 73, 1000] {
            let mut bytes = vec![0; len];
            rng.fill_bytes(&mut bytes);
            assert_eq!(big(&q.reduce(&bytes)), BigUint::from_bytes_be(&bytes) % &p);
        }
    }
}

/// Two thirds of 2^256 is where reducing a bare 256-bit number would favour the lower half 2 to 1.
#[test]
fn random_residues_fill_the_range_evenly() {
    let p = first_prime((0u32..).map(|k| power_of_two(257) / 3u8 + k));
    let (q, half, rng) = (modulus(&p).unwrap(), &p >> 1, &mut seeded(2));
    let low = (0..2000).filter(|_| BigUint::from_bytes_be(&q.encode(&q.random(rng))) < half);
    assert!((900..1100).contains(&low.count()));
}

#[test]
fn a_residue_does_not_print_itself() {
    assert_eq!(format!("{:?}", Residue::from(12345)), "Residue(..)");
}
