//! Paillier moduli that must be refused, each with the best proofs that its factors allow.

use std::collections::HashSet;

use super::*;
use crate::paillier::{
    proofs::{ModulusProof, modulus::challenges},
    setup,
};

/// `factors`, with one more prime that is 3 modulo 4 and brings their product to `bits` bits.
fn completed(mut factors: Vec<Uint>, bits: usize) -> Vec<Uint> {
    let (rng, so_far) = (&mut seeded(6), factors.iter().map(big).product::<BigUint>());
    let lengths = [0, 1].map(|extra| bits + extra - so_far.bits() as usize).into_iter().cycle();
    let mut primes = lengths.map(|length| prime(length, 3, rng));
    factors.extend(primes.find(|last| (&so_far * big(last)).bits() as usize == bits));
    factors
}

fn primes<const N: usize>(lengths: [usize; N]) -> Vec<Uint> {
    let rng = &mut seeded(7);
    lengths.map(|bits| prime(bits, 3, rng)).into()
}

/// The first round for the product of `factors`, where equal ones are adjacent. Each root is right
/// if there is one. Unless it is given, `w` is the least number with Jacobi symbol -1, if any.
fn announce_product(factors: &[Uint], w: Option<Uint>) -> Announcement {
    let n: BigUint = factors.iter().map(big).product();
    let repeated = |i: usize| i > 0 && factors[i - 1] == factors[i];
    let totient: BigUint =
        (0..factors.len()).map(|i| big(&factors[i]) - u8::from(!repeated(i))).product();
    let ring = Ring::new(&uint(&n)).unwrap();
    let least = (2..200).map(Uint::from).find(|w| ring.jacobi_vartime(w) == -1);
    let w = w.or(least).unwrap_or(Uint::one()).resize(ring.modulus().width());

    let root = |y: &Uint, degree: &BigUint, order: &BigUint| {
        let exponent = uint(&degree.modinv(order).unwrap_or_default());
        ring.pow_vartime(&ring.element(y), &exponent)
    };
    let odd_part = &totient >> totient.trailing_zeros().unwrap();
    let fourth_root = |y: &Uint| {
        let plain = root(y, &4u8.into(), &odd_part);
        let power = big(&ring.value(&ring.square_times(&plain, 2)));
        let fits = power == big(y) || power + big(y) == n;
        if fits { plain } else { root(&y.mul(&w), &4u8.into(), &odd_part) }
    };
    let [for_fourth, for_nth] = challenges(&SMALL, &ring, &w);
    let modulus = ModulusProof {
        w: write(&w),
        fourth_roots: for_fourth.iter().map(|y| write(&ring.value(&fourth_root(y)))).collect(),
        nth_roots: for_nth.iter().map(|y| write(&ring.value(&root(y, &n, &totient)))).collect(),
    };
    let key = Encoded { n: write(ring.modulus()), ..CHEAT.public.encoded.clone() };
    Announcement { modulus, ..announce(&SMALL, key, &CHEAT.trapdoor, 8) }
}

fn cheats_primes() -> [&'static Uint; 2] {
    [0, 1].map(|i| CHEAT.cipher.factors.prime(i))
}

#[test]
fn the_same_prover_passes_with_two_balanced_blum_primes() {
    let factors = primes([640, 640]);
    let announcement = announce_product(&factors, None);
    let proof = prove_factors(&SMALL, &announcement.key, [&factors[0], &factors[1]]);
    let outcome = hear([Message::Key(announcement), Message::Factors(Factors(proof))]);
    assert!(matches!(outcome, Ok(Step::Done(_))));
}

#[test]
fn a_modulus_of_another_length_is_refused_at_set_up_and_on_load() {
    assert!(Paillier::load(&VICTIM, &setup::store(&CHEAT.public.encoded)).is_some());
    for lengths in [[128, 128], [640, 639], [640, 641], [704, 704]] {
        let announcement = announce_product(&primes(lengths), None);
        assert!(Paillier::load(&VICTIM, &setup::store(&announcement.key)).is_none());
        assert_eq!(first_round(announcement), "paillier.modulus-length", "{lengths:?}");
    }
    assert!(SecretKey::load(SMALL, &CHEAT.store()).is_some());
    assert!(SecretKey::load(Sizes::of(Level::Bits128), &CHEAT.store()).is_none());
}

#[test]
fn a_damaged_key_or_pairing_does_not_load() {
    let flipped = |bytes: &[u8], at: usize| {
        let mut bytes = bytes.to_vec();
        bytes[at] ^= 16;
        bytes
    };
    let (key, pairing) = (CHEAT.store(), setup::store(&CHEAT.public.encoded));
    for at in (40..key.len()).step_by(80) {
        assert!(SecretKey::load(SMALL, &flipped(&key, at)).is_none(), "byte {at}");
    }
    for at in (40..pairing.len()).step_by(80) {
        assert!(Paillier::load(&VICTIM, &flipped(&pairing, at)).is_none(), "byte {at}");
    }
}

#[test]
fn an_even_modulus_is_refused() {
    let n = write(&prime(1279, 3, &mut seeded(9)).shl(1));
    let key = Encoded { n, ..CHEAT.public.encoded.clone() };
    assert_eq!(first_round(announce(&SMALL, key, &CHEAT.trapdoor, 9)), "paillier.modulus-even");
}

#[test]
fn a_prime_is_refused() {
    assert_eq!(first_round(announce_product(&primes([1280]), None)), "paillier.modulus-prime");
}

#[test]
fn a_repeated_prime_is_refused() {
    let twice = |bits| vec![prime(bits, 3, &mut seeded(10)); 2];
    assert_eq!(first_round(announce_product(&twice(640), None)), "paillier.non-residue");
    // p²·q has every fourth root.
    let factors = completed(twice(320), 1280);
    assert_eq!(first_round(announce_product(&factors, None)), "paillier.square-free-proof");
}

#[test]
fn three_primes_or_a_prime_that_is_1_modulo_4_are_refused() {
    for some in [primes([420, 430]), vec![prime(640, 1, &mut seeded(11))]] {
        let announcement = announce_product(&completed(some, 1280), None);
        assert_eq!(first_round(announcement), "paillier.two-primes-proof");
    }
}

#[test]
fn small_primes_times_a_large_one_are_refused() {
    let announce_from = |start: u64, count| {
        let is_prime = |n: &u64| (2..*n).take_while(|d| d * d <= *n).all(|d| !n.is_multiple_of(d));
        let small = (start..).filter(|n| n % 4 == 3).filter(is_prime).take(count);
        announce_product(&completed(small.map(Uint::from).collect(), 1280), None)
    };
    assert_eq!(first_round(announce_from(1 << 15, 16)), "paillier.small-factor");
    assert_eq!(first_round(announce_from(65519, 1)), "paillier.small-factor");
    // These escape trial division.
    assert_eq!(first_round(announce_from(1 << 20, 16)), "paillier.two-primes-proof");
}

#[test]
fn a_challenge_that_is_not_a_unit_is_refused() {
    let factors = completed(vec![65539.into()], 1280);
    let ring = Ring::new(&factors[0].mul(&factors[1]).resize(1280)).unwrap();
    let candidates = (2..).map(|w| Uint::from(w).resize(1280));
    let w = candidates.filter(|w| ring.jacobi_vartime(w) == -1).find(|w| {
        challenges(&SMALL, &ring, w).concat().iter().any(|y| big(y) % 65539u32 == BigUint::ZERO)
    });
    assert_eq!(first_round(announce_product(&factors, w)), "paillier.unit");
}

#[test]
fn a_128_bit_factor_is_refused() {
    let factors = completed(primes([128]), 1280);
    let announcement = announce_product(&factors, None);
    assert_eq!(first_round(announcement.clone()), "none");
    let (small, large) = (&factors[0].resize(SMALL.prime()), &factors[1]);
    for (i, order) in [(1, [small, large]), (0, [large, small])] {
        let mut proof = prove_factors(&SMALL, &announcement.key, order);
        assert_eq!(second_round(announcement.clone(), proof.clone()), "paillier.range");
        proof.z[i] = write(&Uint::from_be_bytes(&proof.z[i]).resize(SMALL.mask(SMALL.prime())));
        assert_eq!(second_round(announcement.clone(), proof), "paillier.factor-proof");
    }
    // Factors of the right size, but of another number.
    let proof = prove_factors(&SMALL, &announcement.key, cheats_primes());
    assert_eq!(second_round(announcement, proof), "paillier.factor-proof");
}

#[test]
fn w_must_have_jacobi_symbol_minus_one() {
    // With w = 0, or w = 0 modulo two of the primes, three primes have every root.
    let three = completed(primes([420, 430]), 1280);
    for w in [Uint::zero(1), three[0].mul(&three[1]), 4.into()] {
        assert_eq!(first_round(announce_product(&three, Some(w))), "paillier.non-residue");
    }
    let mut announcement = honest_announcement();
    announcement.modulus.w = announcement.key.n.clone();
    assert_eq!(first_round(announcement), "paillier.range");
}

#[test]
fn the_verifier_fixes_the_number_of_roots_and_checks_the_last() {
    let honest = honest_announcement();
    let altered = |alter: &dyn Fn(&mut ModulusProof)| {
        let mut announcement = honest.clone();
        alter(&mut announcement.modulus);
        first_round(announcement)
    };
    for count in [0, 1, 127, 129] {
        assert_eq!(altered(&|p| p.fourth_roots.resize(count, p.w.clone())), "mta.shape");
    }
    for count in [0, 1, 7, 9] {
        assert_eq!(altered(&|p| p.nth_roots.resize(count, p.w.clone())), "mta.shape");
    }
    assert_eq!(altered(&|p| p.fourth_roots[127] = p.w.clone()), "paillier.two-primes-proof");
    assert_eq!(altered(&|p| p.nth_roots[7] = p.w.clone()), "paillier.square-free-proof");
}

/// The expected values are from Python's `hashlib.shake_256`.
#[test]
fn the_challenges_are_distinct_and_pinned() {
    let ring = Ring::new(&(u64::MAX - 58).into()).unwrap();
    let all: Vec<_> = challenges(&SMALL, &ring, &2.into()).concat().iter().map(big).collect();
    assert_eq!(all.iter().collect::<HashSet<_>>().len(), 136);
    assert_eq!(
        [&all[0], &all[135]],
        [&0x6b6984f1d1295359_u64.into(), &0xceb3ce28942c661f_u64.into()]
    );
}

/// Any other choice among the four roots could depend on the primes.
#[test]
fn every_fourth_root_is_a_square() {
    let factors = &CHEAT.cipher.factors;
    for root in &CHEAT.modulus_proof(&Progress::default()).fourth_roots {
        assert_eq!(
            [0, 1].map(|i| factors.ring(i).jacobi_vartime(&Uint::from_be_bytes(root))),
            [1; 2]
        );
    }
}

#[test]
fn the_factor_proof_takes_only_units_and_bounded_responses() {
    let honest = honest_announcement();
    let proof = prove_factors(&SMALL, &honest.key, cheats_primes());
    for (bytes, check) in non_units(&VICTIM.public.bases.ring, VICTIM.trapdoor.factors.prime(0)) {
        for i in 0..2 {
            let mut proof = proof.clone();
            proof.commitments[i] = bytes.clone();
            assert_eq!(second_round(honest.clone(), proof), check);
        }
    }
    for field in 0..6 {
        let mut proof = proof.clone();
        let FactorProof { e, z: [z1, z2], w: [w1, w2], v, .. } = &mut proof;
        lengthen([e, z1, z2, w1, w2, v][field]);
        assert_eq!(second_round(honest.clone(), proof), "paillier.range", "field {field}");
    }
}

#[test]
fn neither_round_can_be_skipped_or_repeated() {
    let honest = honest_announcement();
    let proof = prove_factors(&SMALL, &honest.key, cheats_primes());
    assert_eq!(failed_check(hear([Message::Factors(Factors(proof))])), "mta.shape");
    assert_eq!(failed_check(hear(vec![Message::Key(honest); 2])), "mta.shape");
}

#[test]
fn another_partys_modulus_is_refused_despite_its_proofs() {
    // The cheat relays all that the modulus's owner sent to the victim under the owner's name.
    let owner = SetupContext { peer: b"owner"[..].into(), ..setup_context() };
    let (honest, victim) = (honest_announcement(), &VICTIM.public);
    let transcript = with_keys(owner.theirs(FACTORS), [&honest.key, &victim.encoded]);
    let (rng, silent) = (&mut seeded(12), &owner.progress);
    let proof = FactorProof::prove(transcript, &SMALL, cheats_primes(), &victim.bases, rng, silent);
    assert_eq!(second_round(honest, proof), "paillier.factor-proof");
}
