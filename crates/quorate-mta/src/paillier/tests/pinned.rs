//! What no verifier can see: the inputs of each hash, and randomness that never reaches the wire.

use quorate_common::Transcript;

use super::*;
use crate::{Anchor, Context, Input, Mta, Residue};

/// `X = 3·G` in the additive group modulo `q`, which is enough to be hashed.
struct Three;

impl Anchor for Three {
    fn combine(&self, g: &Residue, x: &Residue) -> Vec<u8> {
        Q.encode(&Q.add(g, &Q.mul(x, &3.into()))).to_vec()
    }
}

/// A value dropped from a challenge on both sides, or a blinder cut short, changes this digest.
#[test]
fn a_seeded_set_up_request_and_reply_are_pinned() {
    let mut sent = Transcript::new("pin");
    let factors = [0, 1].map(|i| CHEAT.cipher.factors.prime(i));
    sent.append_value("announcement", &honest_announcement())
        .append_value("factors", &prove_factors(&SMALL, &CHEAT.public.encoded, factors));

    let ([receiver, sender], rng) = (parties(), &mut seeded(6));
    let cx = Context::new(b"run", b"receiver", b"sender", &Q);
    let (request, _) = receiver.request(&cx, &2.into(), rng).unwrap();
    let inputs = [vec![Input::new(3.into(), None), Input::new(3.into(), Some(&Three))]];
    let (reply, _) = sender.respond_batch(&cx, &request, &inputs, rng).unwrap();
    sent.append_value("request", &request).append_value("reply", &reply);
    assert_eq!(hex::encode(sent.bytes("digest", 16)), "0e1acc777f2bf14ad845cb34a711fd91");
}

#[test]
fn roots_computed_with_a_fault_are_never_sent() {
    let mut key = SecretKey::load(SMALL, &CHEAT.store()).unwrap();
    key.cipher.root_exponents[0] = key.cipher.root_exponents[1].clone();
    let proof = key.modulus_proof(&Progress::default());
    assert!(proof.nth_roots.is_empty() && proof.fourth_roots.is_empty());
}
