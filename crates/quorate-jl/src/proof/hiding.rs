//! QR2kdl: every `y_i^(2^k)` is a power of `h^(2^k)`, so commitments under the key hide.
//!
//! The prover is the key's owner. The proof has `t` rounds with an independent one-bit challenge
//! for each base, so it is sound for any modulus. It shows nothing about the form of `N`, and so
//! nothing about ciphertexts under the key. [`CommitmentKey::verify`](crate::CommitmentKey::verify)
//! checks it.
//!
//! The base is `h^(2^k)` and not `h`: where `h` has even order, a power of `h` can lie outside the
//! group that blinds a commitment. Masks are any integers, and not even ones as in the paper, whose
//! responses would show a logarithm's parity.

use quorate_arith::{Base, Comb, Uint};
use quorate_common::{Progress, parallel};
use rand_core::CryptoRng;

use super::{Proof, challenges, transcript};
use crate::{
    Error, Key, PublicKey, SecretKey,
    group::{Form, Generator},
    parameters::ceil_log2,
};

const NAME: &str = "jl hiding proof";

/// Proves that commitments under the key hide their messages.
pub fn prove(
    key: &SecretKey,
    context: &[u8],
    rng: &mut dyn CryptoRng,
    progress: &Progress,
) -> Proof {
    let (public, parameters) = (key.public(), key.public().parameters());
    let [p_order, q_order] = key.odd_orders();
    let order = p_order.mul(&q_order);
    let unshift = Uint::power_of_two(parameters.k).invert_mod(&order).expect("the order is odd");
    let witnesses: Vec<Uint> = key.logarithms.iter().map(|u| u.mul(&unshift).rem(&order)).collect();

    let masks: Vec<Uint> =
        (0..parameters.t).map(|_| Uint::random(mask_bits(public), rng)).collect();
    let first = parallel::map(&masks, |mask| {
        progress.tick("proving the key");
        Key::from(key).product(Form::Commitment, &[(Generator::H, mask)])
    });
    let challenges =
        challenges(&transcript(NAME, context, public), &first, witnesses.len(), parameters.t);

    let respond = |(round, mask): (usize, &Uint)| {
        let asked = asked(&challenges, round, &witnesses);
        asked.fold(mask.clone(), |sum, witness| sum.add(witness)).resize(mask_bits(public) + 1)
    };
    Proof::new(&challenges, &masks.iter().enumerate().map(respond).collect::<Vec<_>>())
}

pub(crate) fn verify(
    key: &PublicKey,
    context: &[u8],
    proof: &Proof,
    progress: &Progress,
) -> Result<(), Error> {
    let (ring, parameters, bound) = (key.ring(), key.parameters(), mask_bits(key) + 1);
    let claimed = proof.challenges(key.base_count(), parameters.t)?;
    let responses = proof.responses(&vec![bound; parameters.t])?;

    let lift = |base: &Uint| ring.square_times(&ring.element(base), parameters.k);
    let divisors =
        ring.invert_all_vartime(&parallel::map(key.bases(), lift)).ok_or(Error::Element)?;
    let base = Comb::new(ring, &lift(key.h()), bound, 10, 4);

    // (h^(2^k))^z = A·Π (y_i^(2^k))^e_i
    let first = parallel::map(responses.iter().enumerate(), |(round, response)| {
        let mut first = ring.accumulator(&ring.multi_pow_vartime(&[(Base::Comb(&base), response)]));
        asked(&claimed, round, &divisors).for_each(|divisor| first.mul(divisor));
        progress.tick("verifying the peer's key");
        ring.value(first.get())
    });
    let expected =
        challenges(&transcript(NAME, context, key), &first, key.base_count(), parameters.t);
    Error::Proof.unless(expected == claimed)
}

/// The items of the bases whose challenge has this round's bit set.
fn asked<'a, T>(
    challenges: &'a [Uint],
    round: usize,
    items: &'a [T],
) -> impl Iterator<Item = &'a T> {
    items.iter().zip(challenges).filter(move |(_, e)| e.bit(round).into()).map(|(item, _)| item)
}

/// Long enough that all rounds together hide all logarithms to within `2^-s`.
fn mask_bits(key: &PublicKey) -> usize {
    key.parameters().hiding_bits() + ceil_log2(key.base_count() * key.parameters().t)
}
