//! Two receivers that hide an element of small order in their request, and read its power in the
//! reply. The proof passes whenever that order divides the challenge, so neither is caught; the
//! sender's lift is what leaves them with nothing.

use std::sync::Arc;

use quorate_arith::{Ring, Uint};
use quorate_common::{Generator, Transcript, testing::seeded};
use quorate_jl::{
    Ciphertext, Opening, Parameters,
    testing::{key_from_primes, primes},
};

use super::{PRINTED, Q, SCHEMES, cx, pair, parties, random_inputs};
use crate::{
    Anchor, Residue,
    jl::{JoyeLibert, OwnKey, protocol::Pending, verifiable::Keys},
    verifiable::{Ties, Verifiable},
};

const GUESSES: usize = 16;
/// Pure guessing, at 1 in 61, does better than this about once in 4,000 seeds.
const LUCK: usize = 4;

const TOP_BITS: usize = 6;
const ODD_ORDER: u64 = 61;

/// A point of the integers modulo `q`, whose generator is 1.
struct Multiple(Residue);

impl Anchor for Multiple {
    fn combine(&self, g: &Residue, x: &Residue) -> Vec<u8> {
        Q.encode(&Q.add(g, &Q.mul(x, &self.0))).to_vec()
    }
}

/// Sends a request whose ciphertext is multiplied by `skew`, of this `order`, and returns how often
/// `guess` names the sender's input modulo `order` from the reply. Guesses that are all off by the same
/// amount count as right, since a lift that is not fresh would give just that.
fn right_guesses(
    [receiver, sender]: &[JoyeLibert; 2],
    skew: &Ciphertext,
    order: u64,
    guess: impl Fn(&Ciphertext) -> Uint,
    rng: &mut Generator,
) -> usize {
    let public = receiver.own.secret.public();
    let randomness = Uint::random(receiver.own.profile.request_randomness(), rng);
    let opening = Opening::new(Uint::random(255, rng), randomness);
    let ciphertexts = vec![public.add(&opening.encrypt(public), skew).unwrap()];
    let pending = Pending { ciphertexts, openings: vec![opening] };
    let (profile, own) = (sender.own.profile, sender.own.secret.public().clone());
    let keys = Keys { profile, receiver: public.clone(), sender: own };
    let request = std::iter::repeat_with(|| receiver.prove_request(&cx(), &pending, rng).unwrap())
        .take(20 * order as usize)
        .find(|request| JoyeLibert::check_request(&keys, &cx(), request, 1).is_ok())
        .expect("one proof in `order` passes");

    let inputs = random_inputs(1, GUESSES, rng);
    let (reply, shares, witnesses) = sender.respond_keeping(&cx(), &request, &inputs, rng).unwrap();

    // Nor can such a request or key make the honest sender's proofs fail before a judge.
    assert_eq!(JoyeLibert::check_reply(&keys, &cx(), (&request, &reply), [1, GUESSES]), Ok(()));
    let (factor, offset) =
        (&Multiple(inputs[0][0].value().clone()), &Multiple(Q.neg(&shares[0][0])));
    let ties = Ties { site: &Transcript::new("here"), q: &Q, factor, offset };
    let proof = sender.prove_again(&witnesses[0], ties, rng).unwrap();
    assert_eq!(JoyeLibert::check_again(&keys, (&request, &reply), 0, ties, &proof), Ok(()));

    let guesses = reply
        .iter()
        .map(|answer| guess(&Ciphertext::from_bytes(public, &answer.ciphertext).unwrap()));
    let truths =
        inputs[0].iter().map(|a| Uint::from_be_bytes(&Q.encode(a.value())).rem(&order.into()));
    let error =
        |(guess, truth): (Uint, Uint)| (guess.limbs()[0] + order - truth.limbs()[0]) % order;
    let errors: Vec<_> = guesses.zip(truths).map(error).collect();
    errors.iter().map(|error| errors.iter().filter(|other| *other == error).count()).max().unwrap()
}

/// With an honest key: adds `2^(k-j)` to the plaintext, and reads the top `j` bits of the reply's.
fn top_bits(parties: &[JoyeLibert; 2]) -> usize {
    let key = &parties[0].own.secret;
    let k = key.public().parameters().plaintext_bits();
    // An exponent that is 0 modulo the odd orders and 2^(k-j) modulo 2^k.
    let [p, q] = primes(key);
    let odd = p.shr(k).mul(&q.shr(1));
    let exponent = odd.mul(&odd.invert_mod(&Uint::power_of_two(k)).unwrap()).shl(k - TOP_BITS);
    let skew = Opening::new(exponent, Uint::zero(0)).encrypt(key);
    let guess = |reply: &Ciphertext| key.decrypt(reply).unwrap().shr(k - TOP_BITS);
    right_guesses(parties, &skew, 1 << TOP_BITS, guess, &mut seeded(1))
}

/// With a key whose second prime is `weak`: reads the reply's part of order 61 modulo that prime.
fn odd_order([honest, sender]: &[JoyeLibert; 2], weak: &Uint) -> usize {
    let (profile, rng) = (honest.own.profile, &mut seeded(2));
    let [p, _] = primes(&honest.own.secret);
    let factors = [p.clone(), weak.clone()];
    let secret =
        key_from_primes(&profile.parameters, factors, ODD_ORDER, profile.bases(), rng).unwrap();
    let parties = pair([Arc::new(OwnKey { profile, secret }), sender.own.clone()]);
    let public = parties[0].own.secret.public();

    // Raising to this leaves only the part of order 61.
    let rest = weak.div_rem(&ODD_ORDER.into()).0.mul(&p.wrapping_sub(&Uint::one()));
    let (ring, small) = (Ring::new(&p.mul(weak)).unwrap(), Ring::new(weak).unwrap());
    let part = |bytes: &[u8]| small.pow(&small.element(&Uint::from_be_bytes(bytes)), &rest);
    let skew = ring.value(&ring.pow(&ring.element(&Uint::random(4000, rng)), &rest)).to_be_bytes();
    let root = part(&skew);
    assert_ne!(&root, small.one());

    let guess = |reply: &Ciphertext| {
        let found = part(&reply.to_bytes());
        (0..ODD_ORDER).map(Uint::from).find(|power| small.pow(&root, power) == found).unwrap()
    };
    right_guesses(&parties, &Ciphertext::from_bytes(public, &skew).unwrap(), ODD_ORDER, guess, rng)
}

/// A prime of half the modulus's length that is 3 modulo 4, and 1 modulo 61 but not modulo 61².
fn weak_prime(parameters: &Parameters) -> Uint {
    let (bits, step) = (parameters.modulus_bits() / 2, Uint::from(4 * ODD_ORDER * ODD_ORDER));
    let start =
        Uint::from(7).shl(bits - 3).div_rem(&step).0.mul(&step).add(&(2 * ODD_ORDER + 1).into());
    let passes_fermat = |n: &Uint| {
        let ring = Ring::new(n).unwrap();
        ring.pow(&ring.element(&2.into()), n) == ring.element(&2.into())
    };
    let has_small_factor =
        |n: &Uint| (3..1000).step_by(2).any(|d| n.rem(&d.into()).is_zero().into());
    (0..)
        .map(|i| start.add(&step.mul(&i.into())).resize(bits))
        .find(|n| !has_small_factor(n) && passes_fermat(n))
        .unwrap()
}

#[test]
fn the_top_bits_receiver_reads_the_printed_profile() {
    assert_eq!(top_bits(&PRINTED.halves), GUESSES);
}

#[test]
fn the_odd_order_receiver_reads_the_printed_profile() {
    let parties = &PRINTED.halves;
    assert_eq!(odd_order(parties, &weak_prime(&parties[0].own.profile.parameters)), GUESSES);
}

#[test]
fn the_top_bits_receiver_learns_nothing_from_the_others() {
    for scheme in SCHEMES {
        let right = top_bits(&parties(scheme));
        assert!(right <= LUCK, "{scheme}: {right} of {GUESSES}");
    }
}

#[test]
fn the_odd_order_receiver_learns_nothing_from_the_others() {
    let weak = weak_prime(&Parameters::BITS_128);
    for scheme in SCHEMES {
        let right = odd_order(&parties(scheme), &weak);
        assert!(right <= LUCK, "{scheme}: {right} of {GUESSES}");
    }
}
