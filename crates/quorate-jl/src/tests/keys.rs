use quorate_arith::prime::factored_prime_vartime;
use quorate_common::{Bytes, testing::seeded};

use super::{KEYS, SMALL, modulus, non_members};
use crate::{
    CommitmentKey, DecodeError, Error, Parameters, Progress, PublicKey, SecretKey, Uint,
    public::Fields,
    secret::find_primes,
    stored::{field, seal},
};

fn read(fields: &Fields) -> Result<PublicKey, Error> {
    PublicKey::from_bytes(&SMALL, &seal("public key", fields))
}

/// A key with this modulus, whose bases pass every check.
fn with_modulus(modulus: Bytes) -> Fields {
    let four = field(&Uint::from(4).resize(8 * modulus.len()));
    Fields { modulus, h: four.clone(), bases: vec![four] }
}

#[test]
fn every_factor_of_the_group_orders_has_more_than_twice_the_level_in_bits() {
    // At this level the search's own least size is too short.
    let (parameters, rng) = (Parameters { lambda: 56, ..SMALL }, &mut seeded(1));
    let search = |bits, k, small| factored_prime_vartime(bits, k, small, rng, &Progress::default());
    for (found, k) in find_primes(&parameters, search).iter().zip([parameters.k, 1]) {
        let [large, small] = &found.factors;
        assert!(large.mul(small).shl(k).add(&Uint::one()) == found.prime);
        assert!(found.factors.iter().all(|factor| factor.checked_resize(112).is_none()));
    }
}

#[test]
fn primes_whose_orders_share_a_factor_are_drawn_again() {
    for (of_p, of_q) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let (rng, mut drawn) = (&mut seeded(2), Vec::<[Uint; 2]>::new());
        let [p, q] = find_primes(&SMALL, |bits, k, small| {
            let mut found = factored_prime_vartime(bits, k, small, rng, &Progress::default());
            if let [first] = drawn.as_slice() {
                found.factors[of_q] = first[of_p].clone();
            }
            drawn.push(found.factors.clone());
            found
        });
        assert!(drawn.len() == 4 && drawn[2..] == [p.factors, q.factors]);
    }
}

#[test]
fn a_modulus_must_be_odd_and_of_the_exact_length() {
    let n = modulus(KEYS[0].public());
    let odd = |value: Uint| value.shr(1).shl(1).add(&Uint::one());
    assert!(read(&with_modulus(field(n))).is_ok());
    for wrong in [
        n.wrapping_sub(&Uint::one()),
        odd(n.shr(1)).resize(SMALL.modulus),
        odd(n.shr(8)).resize(SMALL.modulus - 8),
        odd(n.shl(1)),
        n.resize(SMALL.modulus + 8),
        Uint::zero(0),
    ] {
        assert_eq!(read(&with_modulus(field(&wrong))), Err(Error::Modulus));
    }
    let bytes = KEYS[0].public().to_bytes();
    assert_eq!(PublicKey::from_bytes(&Parameters::BITS_128, &bytes), Err(Error::Modulus));
}

#[test]
fn every_base_must_be_a_member() {
    for (why, bytes) in non_members(&KEYS[0]) {
        for position in 0..4 {
            let mut fields = KEYS[0].public().fields();
            *fields.bases.get_mut(position).unwrap_or(&mut fields.h) = bytes.clone().into();
            assert_eq!(read(&fields), Err(Error::Element), "{why} at {position}");
        }
    }
}

#[test]
fn the_number_of_bases_is_bounded() {
    for count in [0, 257] {
        let mut fields = KEYS[0].public().fields();
        fields.bases = vec![fields.h.clone(); count];
        assert_eq!(read(&fields), Err(Error::Corrupt));
        let made = SecretKey::generate(&SMALL, count, &mut seeded(1), &Progress::default());
        assert!(matches!(made, Err(Error::Usage(_))));
    }
}

#[test]
fn the_fingerprint_covers_the_parameters_and_every_field() {
    let key = KEYS[0].public();
    let four = with_modulus(key.fields().modulus);
    let other_modulus = with_modulus(KEYS[1].public().fields().modulus);
    let mut variants = vec![key.fields(), key.fields(), key.fields()];
    (variants[1].h, variants[2].bases[2]) = (four.h.clone(), four.h.clone());
    variants.extend([four, other_modulus]);
    let mut keys: Vec<_> = variants.iter().map(|fields| read(fields).unwrap()).collect();
    keys.push(PublicKey::from_fields(&Parameters { s: 22, ..SMALL }, &key.fields()).unwrap());
    for (i, key) in keys.iter().enumerate() {
        assert!(!keys[..i].contains(key), "variant {i}");
    }
}

#[test]
fn a_generated_key_has_the_stated_structure() {
    let key = &KEYS[0];
    for (group, order) in key.groups.iter().zip(key.odd_orders()) {
        let (ring, h) = (group.ring(), group.ring().element(key.public().h()));
        assert!(bool::from(order.bit(0)));
        assert!(h != *ring.one() && ring.pow(&h, &order) == *ring.one());
        assert!(key.public().bases().iter().all(|y| ring.jacobi_vartime(y) == -1));
    }
}

#[test]
fn stored_keys_load_again() {
    let key = &KEYS[0];
    let loaded = SecretKey::from_bytes(&SMALL, &key.to_bytes()).unwrap();
    assert_eq!(loaded.to_bytes(), key.to_bytes());
    assert_eq!(PublicKey::from_bytes(&SMALL, &key.public().to_bytes()).as_ref(), Ok(key.public()));
    let trusted = key.commitment_key().to_trusted_bytes();
    assert_eq!(CommitmentKey::from_trusted_bytes(&SMALL, &trusted), Ok(key.commitment_key()));

    let (ciphertext, _) = key.public().encrypt(&7.into(), &mut seeded(2)).unwrap();
    assert_eq!(loaded.decrypt(&ciphertext), Ok(7.into()));
}

#[test]
fn damage_to_any_byte_of_a_stored_key_is_an_error() {
    let bytes = KEYS[1].to_bytes();
    for at in 0..bytes.len() {
        let mut damaged = bytes.to_vec();
        damaged[at] ^= 4;
        assert!(SecretKey::from_bytes(&SMALL, &damaged).is_err(), "byte {at}");
        assert!(SecretKey::from_bytes(&SMALL, &bytes[..at]).is_err(), "cut at {at}");
    }
    let future = PublicKey::from_bytes(&SMALL, &[2]);
    assert_eq!(future, Err(Error::Decode(DecodeError::Version(2))));
}

#[test]
fn a_secret_key_whose_parts_disagree_is_corrupt() {
    let [key, other] = &*KEYS;
    let load = |primes: [Uint; 2], logarithms: &[Uint]| {
        let logarithms: Vec<_> = logarithms.iter().map(field).collect();
        let body = (key.public().fields(), primes.each_ref().map(field), field(&key.x), logarithms);
        SecretKey::from_bytes(&SMALL, &seal("secret key", &body)).err()
    };
    let [p, q] = crate::testing::primes(key);
    assert_eq!(load([p.clone(), q.clone()], &key.logarithms), None);
    assert_eq!(load([p.clone(), q.clone()], &other.logarithms), Some(Error::Corrupt));
    assert_eq!(load([q, p], &key.logarithms), Some(Error::Corrupt));
    assert_eq!(load(crate::testing::primes(other), &key.logarithms), Some(Error::Corrupt));
}

#[test]
fn an_unproven_key_does_not_load_as_a_commitment_key() {
    let bytes = KEYS[0].public().to_bytes();
    assert_eq!(CommitmentKey::from_trusted_bytes(&SMALL, &bytes), Err(Error::Corrupt));
}

#[test]
fn debug_output_shows_sizes_only() {
    let shown = format!("{:?}", KEYS[0]);
    assert_eq!(shown, "SecretKey { public: PublicKey { modulus_bits: 1024, bases: 3, .. }, .. }");
    let opening = crate::Opening::new(123.into(), 456.into());
    assert_eq!(
        format!("{opening:?}"),
        "Opening { message: Uint(64 bits), randomness: Uint(64 bits) }"
    );
}
