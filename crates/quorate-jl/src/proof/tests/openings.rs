//! The four proofs of an opening, through their public interface.

use quorate_common::{Generator, testing::seeded};

use super::assert_rigid;
use crate::{
    Ciphertext, Error, Opening, Uint,
    proof::{Affine, AffineWidths, Committed, Encrypted, Equal, Link},
    tests::{KEYS, SMALL},
};

const WIDTHS: AffineWidths = AffineWidths { factor: 50, offset: 140, randomness: 1045 };

/// Encryptions under the first key of 64-bit messages, starting with both extremes.
fn encryptions(count: usize, rng: &mut Generator) -> (Vec<Ciphertext>, Vec<Opening>) {
    let messages = [u64::MAX, 0].into_iter().chain(1000..).take(count);
    messages.map(|m| KEYS[0].public().encrypt(&m.into(), rng).unwrap()).unzip()
}

/// The point `X = secret·G` in the integers modulo a prime, where `G = generator`.
pub(super) struct Point {
    pub(super) generator: u64,
    pub(super) secret: u64,
}

impl Link for Point {
    fn combine(&self, z: &Uint, e: &Uint) -> Vec<u8> {
        let prime = Uint::from((1 << 61) - 1);
        let minus_secret = prime.wrapping_sub(&self.secret.into());
        z.add(&e.mul(&minus_secret)).mul(&self.generator.into()).rem(&prime).to_be_bytes().to_vec()
    }
}

#[test]
fn encryptions_are_proved_singly_and_in_batches() {
    let (key, rng) = (&KEYS[0], &mut seeded(1));
    for count in [1, 2, 9] {
        let (ciphertexts, openings) = encryptions(count, rng);
        let statement = Encrypted::new(&ciphertexts, 64, SMALL.modulus);
        let by_owner = statement.prove(key, &openings, b"here", rng).unwrap();
        assert_rigid(&by_owner, |context, proof| statement.verify(key.public(), context, proof));
        let by_other = statement.prove(key.public(), &openings, b"here", rng).unwrap();
        assert_rigid(&by_other, |context, proof| statement.verify(key, context, proof));
    }
}

#[test]
fn an_operation_that_follows_changes_no_verdict() {
    let (key, rng) = (&KEYS[0], &mut seeded(8));
    let (ciphertexts, openings) = encryptions(2, rng);
    let affine = |i: usize| Affine::new(key.public(), &ciphertexts[i], WIDTHS).unwrap();
    for next in [[affine(0)], [affine(1)]] {
        for count in [1, 2] {
            let statement = Encrypted::new(&ciphertexts[..count], 64, SMALL.modulus).before(&next);
            let proof = statement.prove(key, &openings[..count], b"here", rng).unwrap();
            assert_rigid(&proof, |context, proof| statement.verify(key.public(), context, proof));
        }
        // With the second ciphertext's tables, this equation would hold.
        let statement = Encrypted::new(&ciphertexts[..1], 64, SMALL.modulus).before(&next);
        let proof = statement.prove(key, &openings[1..], b"here", rng).unwrap();
        assert_eq!(statement.verify(key.public(), b"here", &proof), Err(Error::Proof));
    }
}

#[test]
fn tables_are_lent_only_under_their_own_key() {
    let [key, other] = KEYS.each_ref().map(|key| key.public());
    let one = Opening::new(Uint::zero(0), Uint::zero(0)).encrypt(key);
    let affine = Affine::new(key, &one, WIDTHS).unwrap();
    assert!(affine.tables_of(key, &Uint::one()).is_some());
    assert!(affine.tables_of(other, &Uint::one()).is_none());
}

#[test]
fn errors_in_a_batch_do_not_cancel() {
    let (public, rng) = (KEYS[0].public(), &mut seeded(2));
    let (mut ciphertexts, openings) = encryptions(2, rng);
    let excess = Opening::new(Uint::power_of_two(150), Uint::zero(0)).encrypt(public);
    ciphertexts[0] = public.add(&ciphertexts[0], &excess).unwrap();
    ciphertexts[1] = public.add(&ciphertexts[1], &public.negate_vartime(&excess).unwrap()).unwrap();
    let statement = Encrypted::new(&ciphertexts, 64, SMALL.modulus);
    let proof = statement.prove(public, &openings, b"here", rng).unwrap();
    assert_eq!(statement.verify(public, b"here", &proof), Err(Error::Proof));
}

#[test]
fn unfit_statements_and_openings_are_refused() {
    let (key, rng) = (&KEYS[0], &mut seeded(3));
    let (ciphertexts, openings) = encryptions(2, rng);
    let many = vec![ciphertexts[0].clone(); 257];
    for (statement, openings) in [
        (Encrypted::new(&[], 64, 1024), &openings[..0]),
        (Encrypted::new(&many, 64, 1024), &vec![openings[0].clone(); 257]),
        (Encrypted::new(&ciphertexts, 64, 1024), &openings[..1]),
        (Encrypted::new(&ciphertexts, 63, 1024), &openings),
        (Encrypted::new(&ciphertexts, 64, 1000), &openings),
        (Encrypted::new(&ciphertexts, 201, 1024), &openings),
        (Encrypted::new(&ciphertexts, 64, usize::MAX), &openings),
    ] {
        assert!(
            matches!(statement.prove(key, openings, b"", rng), Err(Error::Usage(_))),
            "{statement:?}"
        );
    }
    let foreign = Encrypted::new(&ciphertexts, 64, 1024).prove(&KEYS[1], &openings, b"", rng);
    assert_eq!(foreign, Err(Error::ForeignKey));
}

#[test]
fn commitments_are_proved_singly_and_as_vectors() {
    let (key, rng) = (KEYS[0].commitment_key(), &mut seeded(4));
    for widths in [&[64][..], &[10, 200, 64]] {
        let messages: Vec<_> = widths.iter().map(|&bits| Uint::random(bits, rng)).collect();
        let (commitment, opening) = key.commit(&messages, rng).unwrap();
        let statement = Committed::new(&commitment, widths);
        let proof = statement.prove(&key, &opening, b"here", rng).unwrap();
        assert_rigid(&proof, |context, proof| statement.verify(&KEYS[0], context, proof));
        assert_eq!(statement.verify(&key, b"here", &proof), Ok(()));

        let wrong = statement.prove(&key, &key.commit(&messages, rng).unwrap().1, b"here", rng);
        assert_eq!(statement.verify(&key, b"here", &wrong.unwrap()), Err(Error::Proof));
    }
}

#[test]
fn equality_holds_only_for_the_same_messages_in_the_same_order() {
    let ([owner, peer], rng) = (&*KEYS, &mut seeded(5));
    let key = peer.commitment_key();
    for (count, swapped) in [(1, false), (2, false), (5, false), (2, true), (5, true)] {
        let (ciphertexts, openings) = encryptions(count, rng);
        let mut messages: Vec<_> =
            openings.iter().map(|opening| opening.message().clone()).collect();
        if swapped {
            messages.swap(count - 2, count - 1);
        }
        let (commitments, blinds): (Vec<_>, Vec<_>) =
            messages.chunks(2).map(|vector| key.commit(vector, rng).unwrap()).unzip();
        let encrypted = Encrypted::new(&ciphertexts, 64, SMALL.modulus);
        let statement = Equal::new(encrypted, &commitments);
        let proof = statement.prove(owner, &openings, &key, &blinds, b"here", rng).unwrap();
        let verify =
            |context: &[u8], proof: &_| statement.verify(owner.public(), peer, context, proof);
        match swapped {
            true => assert_eq!(verify(b"here", &proof), Err(Error::Proof)),
            false => assert_rigid(&proof, verify),
        }
        let uncovered =
            Equal::new(encrypted, &commitments[1..]).verify(owner, peer, b"here", &proof);
        assert!(matches!(uncovered, Err(Error::Usage(_))));
    }
}

#[test]
fn an_affine_result_is_proved_for_its_own_input() {
    let (key, rng) = (&KEYS[0], &mut seeded(6));
    let (ciphertexts, openings) = encryptions(2, rng);
    let (factor, offset) = (Uint::random(50, rng), Uint::random(140, rng));
    let public = Affine::new(key.public(), &ciphertexts[0], WIDTHS).unwrap();
    let (result, proof) = public.prove(&factor, &offset, None, b"here", rng).unwrap();
    assert_eq!(key.decrypt(&result), Ok(factor.mul(openings[0].message()).add(&offset)));

    let owner = |i: usize| Affine::new(key, &ciphertexts[i], WIDTHS).unwrap();
    for verifier in [&public, &owner(0), &owner(0).with_opening(&openings[0])] {
        assert_rigid(&proof, |context, proof| verifier.verify(&result, None, context, proof));
    }
    assert_eq!(owner(1).verify(&result, None, b"here", &proof), Err(Error::Proof));
    let (result, proof) = owner(1).prove(&factor, &offset, None, b"here", rng).unwrap();
    assert_eq!(owner(1).verify(&result, None, b"here", &proof), Ok(()));
    assert!(matches!(public.prove(&offset, &offset, None, b"", rng), Err(Error::Usage(_))));
}

#[test]
fn a_link_ties_the_factor_to_its_point() {
    let rng = &mut seeded(7);
    let (ciphertexts, _) = encryptions(1, rng);
    let affine = Affine::new(KEYS[0].public(), &ciphertexts[0], WIDTHS).unwrap();
    let point = Point { generator: 3, secret: 1234 };
    for (factor, proved, verified, expected) in [
        (1234, true, true, Ok(())),
        (1235, true, true, Err(Error::Proof)),
        (1234, false, true, Err(Error::Proof)),
        (1234, true, false, Err(Error::Proof)),
    ] {
        let link = |present: bool| present.then_some(&point as &dyn Link);
        let (result, proof) =
            affine.prove(&factor.into(), &0.into(), link(proved), b"", rng).unwrap();
        assert_eq!(affine.verify(&result, link(verified), b"", &proof), expected);
    }
}
