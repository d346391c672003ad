//! QR2k: the key's `h` is a `2^k`-th power modulo `N`.
//!
//! The prover is the key's owner. The proof repeats a one-bit challenge `t` times, so it is sound
//! for any modulus. It shows nothing else: not that `N` has two prime factors of the right form,
//! nor that `h` has a large order, nor anything about the message bases.

use quorate_arith::{Element, Uint};
use quorate_common::{Progress, parallel};
use rand_core::CryptoRng;

use super::{Proof, challenges, transcript};
use crate::{
    Error, Key, PublicKey, SecretKey,
    group::{Form, Generator},
};

const NAME: &str = "jl power proof";

/// Proves that `h` is a `2^k`-th power.
pub fn prove(
    key: &SecretKey,
    context: &[u8],
    rng: &mut dyn CryptoRng,
    progress: &Progress,
) -> Proof {
    let (ring, parameters) = (key.public().ring(), key.public().parameters());
    let x = ring.element(&key.x);
    let times_x = |bit, element: &Element| Element::select(bit, &ring.mul(element, &x), element);

    let rounds = parallel::map_random(0..parameters.t, rng, |_, rng| {
        // Uniform among the elements of Jacobi symbol 1, which are the squares and x times them.
        let square = ring.square_times(&ring.element(&Uint::random_below(ring.modulus(), rng)), 1);
        let mask = times_x(Uint::random(1, rng).bit(0), &square);
        let terms = [(Generator::Other(&ring.value(&mask)), &Uint::one())];
        let first = Key::from(key).product(Form::Commitment, &terms);
        progress.tick("proving the key");
        (mask, first)
    });
    let (masks, first): (Vec<_>, Vec<_>) = rounds.into_iter().unzip();

    let challenge = challenges(&transcript(NAME, context, key.public()), &first, 1, parameters.t);
    let respond = |(round, mask)| ring.value(&times_x(challenge[0].bit(round), mask));
    Proof::new(&challenge, &masks.iter().enumerate().map(respond).collect::<Vec<_>>())
}

/// Verifies a proof made for `context`.
pub fn verify(
    key: &PublicKey,
    context: &[u8],
    proof: &Proof,
    progress: &Progress,
) -> Result<(), Error> {
    let (ring, parameters) = (key.ring(), key.parameters());
    let challenge = proof.challenges(1, parameters.t)?;
    Error::ProofShape.unless(proof.responses.len() == parameters.t)?;
    let roots = proof.responses.iter().map(|root| key.read_member(root));
    let roots: Vec<_> = roots.collect::<Result<_, _>>()?;
    let h_inverse = ring.invert_vartime(&ring.element(key.h())).ok_or(Error::Element)?;

    // z^(2^k) = a·h^e
    let first = parallel::map(roots.iter().enumerate(), |(round, root)| {
        let power = ring.square_times(&ring.element(key.own(root)?), parameters.k);
        let divisor = Element::select(challenge[0].bit(round), &h_inverse, ring.one());
        progress.tick("verifying the peer's key");
        Ok(ring.value(&ring.mul(&power, &divisor)))
    });
    let first: Vec<Uint> = first.into_iter().collect::<Result<_, Error>>()?;
    let expected = challenges(&transcript(NAME, context, key), &first, 1, parameters.t);
    Error::Proof.unless(expected == challenge)
}
