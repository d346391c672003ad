//! The two proofs about a key, from honest owners and from owners of bad keys.

use quorate_common::testing::seeded;

use super::assert_rigid;
use crate::{
    CommitmentKey, Error, Progress, SecretKey, Uint,
    proof::{Proof, challenges, hiding, power, transcript},
    public::Fields,
    stored::{field, seal},
    testing::primes,
    tests::{KEYS, SMALL, non_members},
};

/// The first key's secrets, behind altered public fields.
fn altered(alter: impl FnOnce(&mut Fields)) -> SecretKey {
    let (key, mut fields) = (&KEYS[0], KEYS[0].public().fields());
    alter(&mut fields);
    let logarithms: Vec<_> = key.logarithms.iter().map(field).collect();
    let body = (fields, primes(key).each_ref().map(field), field(&key.x), logarithms);
    SecretKey::from_bytes(&SMALL, &seal("secret key", &body)).unwrap()
}

fn verify_hiding(key: &SecretKey, context: &[u8], proof: &Proof) -> Result<(), Error> {
    CommitmentKey::verify(key.public().clone(), context, proof, &Progress::default()).map(drop)
}

fn hiding_verdict(key: &SecretKey) -> Result<(), Error> {
    verify_hiding(key, b"", &hiding::prove(key, b"", &mut seeded(1), &Progress::default()))
}

#[test]
fn an_honest_key_passes_both_proofs_with_every_round() {
    let (key, rng, silent) = (&KEYS[0], &mut seeded(2), &Progress::default());
    let proof = power::prove(key, b"here", rng, silent);
    assert_eq!(proof.responses.len(), SMALL.t);
    assert_rigid(&proof, |context, proof| power::verify(key.public(), context, proof, silent));

    let proof = hiding::prove(key, b"here", rng, silent);
    assert_eq!((proof.challenges.len(), proof.responses.len()), (3, SMALL.t));
    assert_rigid(&proof, |context, proof| verify_hiding(key, context, proof));
}

#[test]
fn a_base_h_that_is_no_power_is_refused() {
    let silent = &Progress::default();
    let key = altered(|fields| fields.h = fields.bases[0].clone());
    let proof = power::prove(&key, b"", &mut seeded(3), silent);
    assert_eq!(power::verify(key.public(), b"", &proof, silent), Err(Error::Proof));
}

#[test]
fn roots_must_be_members() {
    let (public, silent) = (KEYS[0].public(), &Progress::default());
    // Zero roots satisfy every round's equation, whatever h is.
    let zeros = vec![Uint::zero(SMALL.modulus); SMALL.t];
    let challenge = challenges(&transcript("jl power proof", b"", public), &zeros, 1, SMALL.t);
    assert_eq!(
        power::verify(public, b"", &Proof::new(&challenge, &zeros), silent),
        Err(Error::Element)
    );

    let mut proof = power::prove(&KEYS[0], b"", &mut seeded(4), silent);
    for (why, bytes) in non_members(&KEYS[0]) {
        proof.responses[5] = bytes.into();
        assert_eq!(power::verify(public, b"", &proof, silent), Err(Error::Element), "{why}");
    }
}

#[test]
fn a_key_whose_commitments_do_not_hide_is_refused() {
    assert_eq!(hiding_verdict(&altered(|_| ())), Ok(()));
    let unblinded = altered(|fields| fields.h = field(&Uint::one().resize(SMALL.modulus)));
    assert_eq!(hiding_verdict(&unblinded), Err(Error::Proof));
}

#[test]
fn wrong_bases_do_not_cancel_each_other() {
    // One challenge bit for all bases would check only their product, which a swap keeps.
    assert_eq!(hiding_verdict(&altered(|fields| fields.bases.swap(1, 2))), Err(Error::Proof));
}

/// A proof in base `h` also passes for keys whose `h` has even order and whose commitments show
/// their message, so even a true one must be refused.
#[test]
fn the_hiding_proof_is_in_the_base_that_blinds() {
    let (key, rng) = (&KEYS[1], &mut seeded(5));
    let (public, ring) = (key.public(), key.public().ring());
    let [p_order, q_order] = key.odd_orders();
    // h = x^(2^k) and y_i = x^u_i, so y_i^(2^k) = h^u_i: a true statement in base h.
    let order = p_order.mul(&q_order);
    let masks: Vec<_> =
        (0..SMALL.t).map(|_| Uint::random(SMALL.modulus + SMALL.s + 6, rng)).collect();
    let first: Vec<_> =
        masks.iter().map(|mask| ring.value(&ring.pow(&ring.element(public.h()), mask))).collect();
    let e = challenges(&transcript("jl hiding proof", b"", public), &first, 2, SMALL.t);
    let respond = |(round, mask): (usize, &Uint)| {
        let asked = key.logarithms.iter().zip(&e).filter(|(_, e)| e.bit(round).into());
        asked.fold(mask.clone(), |sum, (u, _)| sum.add(&u.rem(&order))).resize(mask.width() + 1)
    };
    let proof = Proof::new(&e, &masks.iter().enumerate().map(respond).collect::<Vec<_>>());
    assert_eq!(verify_hiding(key, b"", &proof), Err(Error::Proof));
}

#[test]
fn hiding_responses_are_bounded_and_their_masks_are_full_and_of_either_parity() {
    let key = &KEYS[0];
    let mut proof = hiding::prove(key, b"", &mut seeded(6), &Progress::default());
    let responses: Vec<_> = proof.responses.iter().map(|z| Uint::from_be_bytes(z)).collect();
    let mask_bits = SMALL.modulus + SMALL.s + 7;
    assert_eq!(responses.iter().map(Uint::bit_length_vartime).max(), Some(mask_bits));

    // With even masks, a round's parity would be a function of its challenge bits.
    let e: Vec<_> = proof.challenges.iter().map(|e| Uint::from_be_bytes(e)).collect();
    let bits = |round| e.iter().map(|e| e.bit(round).unwrap_u8()).collect::<Vec<_>>();
    let parity = |round: usize| responses[round].bit(0).unwrap_u8();
    assert!((0..SMALL.t).any(|i| (0..i).any(|j| bits(i) == bits(j) && parity(i) != parity(j))));

    // A multiple of the order keeps the equation true.
    let [p_order, q_order] = key.odd_orders();
    let order = p_order.mul(&q_order);
    let beyond = responses[0].add(&order.shl(mask_bits + 2 - order.bit_length_vartime()));
    proof.responses[0] = field(&beyond.checked_resize(responses[0].width()).unwrap());
    assert_eq!(verify_hiding(key, b"", &proof), Err(Error::ResponseRange));
}
