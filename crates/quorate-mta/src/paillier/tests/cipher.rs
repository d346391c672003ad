//! The arithmetic against the textbook formulas in `num-bigint`, and the table of sizes.

use super::*;
use crate::paillier::wire;

fn encrypt(n: &BigUint, m: &BigUint, rho: &BigUint) -> BigUint {
    (m * n + 1u8) * rho.modpow(n, &(n * n)) % (n * n)
}

/// The plaintext below `N`.
pub(super) fn decrypt(key: &SecretKey, c: &BigUint) -> BigUint {
    let n = big(key.public.cipher.n());
    let totient: BigUint = key.cipher.factors.orders.iter().map(big).product();
    (c.modpow(&totient, &(&n * &n)) - 1u8) / &n * totient.modinv(&n).unwrap() % &n
}

#[test]
fn both_parties_compute_the_textbook_ciphertexts() {
    let (public, secret, rng) = (&VICTIM.public.cipher, &VICTIM.cipher, &mut seeded(20));
    let (n, square) = (big(public.n()), big(public.ciphertexts.modulus()));
    for _ in 0..4 {
        let [m, rho, x, zero] = [700, 1280, 384, 0].map(|bits| Uint::random(bits, rng));
        let (c, _) = secret.encrypt(&m, rng);
        assert_eq!(decrypt(&VICTIM, &big(&c)), big(&m));
        let expected =
            big(&c).modpow(&big(&x), &square) * encrypt(&n, &big(&m), &big(&rho)) % &square;
        assert_eq!(big(&public.affine(&public.ciphertexts.element(&c), &x, &m, &rho)), expected);
        assert_eq!(big(&secret.affine([(&c, &x), (&c, &zero)], &m, &rho)), expected);
    }
}

#[test]
fn the_owners_nonces_fall_in_all_four_classes_of_residues() {
    let (key, rng) = (&VICTIM.cipher, &mut seeded(21));
    let mut class = |_| {
        let (c, _) = key.encrypt(&Uint::zero(1), rng);
        [0, 1].map(|i| key.factors.ring(i).jacobi_vartime(&c.rem(key.factors.prime(i))))
    };
    assert_eq!((0..40).map(&mut class).collect::<std::collections::HashSet<_>>().len(), 4);
}

#[test]
fn decryption_is_centred() {
    let n = big(VICTIM.public.cipher.n());
    let decrypted = |m: &BigUint| VICTIM.cipher.decrypt(&uint(&encrypt(&n, m, &5u8.into())), &Q);
    for magnitude in [BigUint::ZERO, 1u8.into(), BigUint::from(1u8) << 897, &n >> 1] {
        let expected = Q.reduce(&magnitude.to_bytes_be());
        assert_eq!(decrypted(&magnitude), expected);
        assert_eq!(decrypted(&(&n - &magnitude)), Q.neg(&expected));
    }
}

#[test]
fn nothing_provable_wraps_at_any_level() {
    let power = |bits: usize| BigUint::from(1u8) << bits;
    let levels = [(Level::Bits128, 3072), (Level::Bits192, 7680), (Level::Bits256, 15360)];
    for (level, modulus) in levels {
        let (sizes, q) = (Sizes::of(level), testing::modulus(level));
        assert_eq!((sizes.modulus, sizes.input), (modulus, q.bits() as usize));
        let (input, addend) = (power(sizes.mask(sizes.input)), power(sizes.mask(sizes.addend)));
        assert!(&input * &input + addend < power(modulus - 1) / 2u8);
        assert!(power(sizes.addend) >= BigUint::from_bytes_be(&q.to_bytes()).pow(5));
    }
}

#[test]
fn unsound_sizes_are_caught() {
    let sound = Sizes::of(Level::Bits128);
    for sizes in [
        Sizes { addend: 2558, ..sound },
        Sizes { addend: 1151, ..sound },
        Sizes { slack: 383, ..sound },
        Sizes { rounds: 129, ..sound },
    ] {
        assert!(!sizes.are_sound());
    }
}

#[test]
fn a_bound_that_is_not_whole_bytes_is_exact() {
    assert_eq!(failed_check(wire::number(&[1, 0xff], 9)), "none");
    assert_eq!(failed_check(wire::number(&[2, 0], 9)), "paillier.range");
    assert_eq!(failed_check(wire::number(&[1], 9)), "paillier.range");
}
