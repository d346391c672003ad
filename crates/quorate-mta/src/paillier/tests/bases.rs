//! Commitment bases that must be refused.

use quorate_common::Transcript;

use super::*;
use crate::paillier::{factored::Factored, proofs::challenge, setup};

/// The cheat's key with other bases, where `s = t^logarithm`.
fn announce_bases(primes: [Uint; 2], t: &Uint, logarithm: u64) -> Announcement {
    let factors = Factored::new(&primes).unwrap();
    let m = factors.product();
    let t = t.resize(m.width());
    let trapdoor = Trapdoor::new(factors, t.clone(), logarithm.into());
    let (m, s, t) = (write(&m), write(&trapdoor.s()), write(&t));
    announce(&SMALL, Encoded { m, s, t, ..CHEAT.public.encoded.clone() }, &trapdoor, 13)
}

#[test]
fn a_commitment_modulus_of_another_length_is_refused_at_set_up_and_on_load() {
    let rng = &mut seeded(14);
    for lengths in [[128, 128], [640, 639], [704, 704]] {
        let announcement = announce_bases(lengths.map(|bits| prime(bits, 3, rng)), &4.into(), 5);
        assert!(Paillier::load(&VICTIM, &setup::store(&announcement.key)).is_none());
        assert_eq!(first_round(announcement), "paillier.modulus-length");
    }
}

#[test]
fn degenerate_bases_are_refused_even_with_a_true_proof() {
    let factors = &CHEAT.trapdoor.factors;
    let primes = || [0, 1].map(|i| factors.prime(i).clone());
    let minus_one = factors.product().wrapping_sub(&Uint::one());
    assert_eq!(first_round(announce_bases(primes(), &4.into(), 5)), "none");
    for (t, logarithm) in [(4.into(), 0), (4.into(), 1), (1.into(), 5), (minus_one.clone(), 2)] {
        let announcement = announce_bases(primes(), &t, logarithm);
        assert_eq!(first_round(announcement), "paillier.degenerate-bases");
    }

    let trivial = [Uint::one().resize(SMALL.modulus), minus_one];
    let trivial = trivial.map(|base| (write(&base), "paillier.degenerate-bases"));
    let honest = &CHEAT.public.encoded;
    for (base, check) in
        non_units(&CHEAT.public.bases.ring, factors.prime(0)).iter().chain(&trivial)
    {
        let bad_s = Encoded { s: base.clone(), ..honest.clone() };
        for key in [bad_s, Encoded { t: base.clone(), ..honest.clone() }] {
            assert_eq!(first_round(announce(&SMALL, key, &CHEAT.trapdoor, 15)), *check);
        }
    }
}

#[test]
fn copied_bases_are_refused() {
    let from_owner =
        SetupContext { me: b"owner"[..].into(), peer: b"victim"[..].into(), ..setup_context() };
    for cx in [setup_context(), from_owner] {
        let (_, copy) = Paillier::start(&VICTIM, &cx, &mut seeded(16));
        assert_eq!(failed_check(hear([copy])), "paillier.parameter-proof");
    }
}

/// `-s` is outside the group of `t`, but its square is inside. One long challenge would let it
/// through on every second try.
#[test]
fn a_base_of_index_two_never_passes() {
    let bases = &CHEAT.public.bases;
    let s = write(&bases.ring.modulus().wrapping_sub(&bases.s.value));
    for attempt in 0..24 {
        let key = Encoded { s: s.clone(), ..CHEAT.public.encoded.clone() };
        let announcement = announce(&SMALL, key, &CHEAT.trapdoor, attempt);
        assert_eq!(first_round(announcement), "paillier.parameter-proof");
    }
}

#[test]
fn the_verifier_fixes_the_number_of_rounds() {
    for rounds in [0, 1, 127, 129] {
        let sizes = Sizes { rounds, ..SMALL };
        let announcement = announce(&sizes, CHEAT.public.encoded.clone(), &CHEAT.trapdoor, 17);
        assert_eq!(first_round(announcement), "mta.shape");
    }
}

#[test]
fn the_challenge_and_responses_are_bounded() {
    let mut announcement = honest_announcement();
    lengthen(&mut announcement.parameters.e);
    assert_eq!(first_round(announcement), "paillier.range");

    let mut announcement = honest_announcement();
    announcement.parameters.z[127] = announcement.key.m.clone();
    assert_eq!(first_round(announcement), "paillier.range");
}

/// The expected bytes are from Python's `hashlib.shake_256`.
#[test]
fn the_challenge_bits_are_pinned() {
    let bits = challenge(Transcript::new("test"), 128, [&7.into()]);
    assert_eq!(hex::encode(write(&bits)), "b40b81d93a8a9ffbb61770cd03101c10");
}
