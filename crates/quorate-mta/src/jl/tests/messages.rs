//! Requests and replies that must be refused, and plaintexts that must not be.

use k256::{
    ProjectivePoint, Scalar,
    elliptic_curve::{PrimeField, group::GroupEncoding},
};
use quorate_common::{Bytes, codec, testing::seeded};
use quorate_jl::{
    Opening, Uint,
    proof::{Affine, Proof},
    testing::primes,
};

use super::{Q, SCHEMES, cx, pair, parties, random_inputs, verdict};
use crate::{
    Anchor, Context, Input, Modulus, Mta, Residue, Scheme,
    jl::{
        JoyeLibert,
        protocol::{Answer, Pending, Request, reply_context, signed},
    },
};

type Edit<'a> = &'a dyn Fn(&mut Vec<Answer>);

/// A run up to the reply, which can be finished any number of times.
struct Run {
    parties: [JoyeLibert; 2],
    request: Request,
    pending: Pending,
    reply: Vec<Answer>,
    columns: usize,
}

impl Run {
    fn new(scheme: Scheme, inputs: &[Vec<Input<'_>>], seed: u64) -> Self {
        let (parties, rng) = (parties(scheme), &mut seeded(seed));
        let (request, pending, _) = parties[0].request_random(&cx(), inputs.len(), rng).unwrap();
        let (reply, _) = parties[1].respond_batch(&cx(), &request, inputs, rng).unwrap();
        Self { parties, request, pending, reply, columns: inputs[0].len() }
    }

    fn random(scheme: Scheme, rows: usize, columns: usize) -> Self {
        Self::new(scheme, &random_inputs(rows, columns, &mut seeded(0)), 1)
    }

    fn respond(&self, cx: &Context<'_>, edit: impl FnOnce(&mut Request)) -> &'static str {
        let (mut request, rng) = (self.request.clone(), &mut seeded(2));
        edit(&mut request);
        let inputs = random_inputs(self.pending.openings.len(), 1, rng);
        verdict(self.parties[1].respond_batch(cx, &request, &inputs, rng))
    }

    fn finish(
        &self,
        cx: &Context<'_>,
        anchor: Option<&dyn Anchor>,
        edit: impl FnOnce(&mut Vec<Answer>),
    ) -> &'static str {
        let (mut reply, Pending { ciphertexts, openings }) = (self.reply.clone(), &self.pending);
        edit(&mut reply);
        let pending = Pending { ciphertexts: ciphertexts.clone(), openings: openings.clone() };
        let anchors = vec![vec![anchor; self.columns]; openings.len()];
        verdict(self.parties[0].finish_batch(cx, pending, &reply, &anchors))
    }
}

/// Zero, a factor, -1 (whose Jacobi symbol is -1), and 1 plus the modulus.
fn non_members(party: &JoyeLibert) -> [Bytes; 4] {
    let [p, q] = primes(&party.own.secret);
    let (n, one) = (p.mul(&q), Uint::one());
    [Uint::zero(0), p, n.wrapping_sub(&one), n.add(&one)]
        .map(|value| value.resize(n.width()).to_be_bytes().as_slice().into())
}

/// Sets the top bit of a response's first byte.
fn overflow(proof: &mut Proof, response: usize) {
    let (challenges, mut responses): (Vec<Bytes>, Vec<Vec<u8>>) =
        codec::decode(&codec::encode(proof)).unwrap();
    responses[response][0] |= 0x80;
    *proof = codec::decode(&codec::encode(&(challenges, responses))).unwrap();
}

#[test]
fn received_elements_must_be_members() {
    let run = Run::random(Scheme::JlCommitted, 1, 1);
    for bytes in non_members(&run.parties[0]) {
        assert_eq!(
            run.respond(&cx(), |request| request.ciphertexts[0] = bytes.clone()),
            "jl.element"
        );
        assert_eq!(run.finish(&cx(), None, |reply| reply[0].ciphertext = bytes), "jl.element");
    }
    for bytes in non_members(&run.parties[1]) {
        assert_eq!(run.respond(&cx(), |request| request.commitments[0] = bytes), "jl.element");
    }
}

#[test]
fn oversized_responses_are_refused() {
    for scheme in SCHEMES {
        let run = Run::random(scheme, 1, 1);
        assert_eq!(
            run.respond(&cx(), |request| overflow(&mut request.proof, 0)),
            "jl.response-range"
        );
        for response in [0, 1] {
            let edit = |reply: &mut Vec<Answer>| overflow(&mut reply[0].proof, response);
            assert_eq!(run.finish(&cx(), None, edit), "jl.response-range");
        }
    }
}

#[test]
fn lists_must_have_the_expected_lengths() {
    for scheme in SCHEMES {
        let run = Run::random(scheme, 2, 1);
        let spare = run.request.ciphertexts[0].clone();
        assert_eq!(run.respond(&cx(), |request| request.commitments.push(spare)), "mta.shape");
        assert_eq!(run.finish(&cx(), None, |reply| reply.truncate(1)), "mta.shape");
        assert_eq!(run.finish(&cx(), None, |reply| reply.push(reply[0].clone())), "mta.shape");
        // A sound request, for another number of products than the sender has inputs for.
        for rows in [1, 3] {
            let (rng, sender) = (&mut seeded(3), &run.parties[1]);
            let inputs = random_inputs(rows, 1, rng);
            assert_eq!(
                verdict(sender.respond_batch(&cx(), &run.request, &inputs, rng)),
                "mta.shape"
            );
        }
    }
}

#[test]
fn messages_hold_only_in_their_own_context() {
    let mut prime = [0xff; 32];
    (prime[0], prime[31]) = (0x7f, 0xed);
    let other_prime = Modulus::new(&prime).unwrap();
    for scheme in SCHEMES {
        let run = Run::random(scheme, 1, 1);
        assert_eq!([run.respond(&cx(), |_| ()), run.finish(&cx(), None, |_| ())], ["accepted"; 2]);
        for other in [
            Context::new(b"another run", b"receiver", b"sender", &Q),
            Context::new(b"run", b"someone", b"sender", &Q),
            Context::new(b"run", b"receiver", b"someone", &Q),
            Context::new(b"run", b"receiver", b"sender", &other_prime),
            cx().with_index(1),
        ] {
            assert_eq!(run.respond(&other, |_| ()), "jl.request-proof");
            assert_eq!(run.finish(&other, None, |_| ()), "jl.reply-proof");
        }
    }
}

#[test]
fn a_request_holds_only_for_the_senders_key() {
    let mut run = Run::random(Scheme::Jl, 1, 1);
    let receiver = run.parties[0].own.clone();
    run.parties = pair([receiver.clone(), receiver]);
    assert_eq!(run.respond(&cx(), |_| ()), "jl.request-proof");
}

#[test]
fn a_request_covers_its_ciphertexts_and_commitments() {
    for scheme in SCHEMES {
        let run = Run::random(scheme, 2, 1);
        assert_eq!(
            run.respond(&cx(), |request| request.ciphertexts.swap(0, 1)),
            "jl.request-proof"
        );
    }
    let inputs = random_inputs(1, 1, &mut seeded(0));
    let [run, other] = [1, 2].map(|seed| Run::new(Scheme::JlCommitted, &inputs, seed));
    let edit = |request: &mut Request| request.commitments = other.request.commitments;
    assert_eq!(run.respond(&cx(), edit), "jl.request-proof");
}

#[test]
fn an_answer_holds_only_for_the_receivers_own_ciphertext_and_in_its_own_place() {
    let inputs = random_inputs(2, 2, &mut seeded(0));
    let [run, other] = [1, 2].map(|seed| Run::new(Scheme::JlCompact, &inputs, seed));
    let edits: [Edit<'_>; 4] = [
        &|reply| reply[3] = other.reply[3].clone(),
        &|reply| reply[3].ciphertext = reply[2].ciphertext.clone(),
        &|reply| reply.swap(0, 1),
        &|reply| reply.swap(0, 2),
    ];
    for edit in edits {
        assert_eq!(run.finish(&cx(), None, edit), "jl.reply-proof");
    }
}

struct Point(ProjectivePoint);

fn scalar(value: &Residue) -> Scalar {
    Scalar::from_repr(Q.encode(value).as_slice().try_into().unwrap()).unwrap()
}

impl Anchor for Point {
    fn combine(&self, g: &Residue, x: &Residue) -> Vec<u8> {
        (ProjectivePoint::GENERATOR * scalar(g) + self.0 * scalar(x)).to_bytes().to_vec()
    }
}

#[test]
fn an_anchored_input_must_be_the_points_logarithm() {
    let point = Point(ProjectivePoint::GENERATOR * scalar(&7.into()));
    let anchor = Some(&point as &dyn Anchor);
    for (a, claimed, expected) in
        [(7, anchor, "accepted"), (8, anchor, "jl.reply-proof"), (7, None, "jl.reply-proof")]
    {
        let run = Run::new(Scheme::JlCompact, &[vec![Input::new(a.into(), claimed)]], 1);
        assert_eq!(run.finish(&cx(), anchor, |_| ()), expected);
    }
}

#[test]
fn a_negative_plaintext_is_accepted_and_read_as_negative() {
    let ([receiver, _], rng) = (parties(Scheme::JlCompact), &mut seeded(4));
    let (key, one) = (&receiver.own.secret, Uint::one());
    // An encryption of -3: the exponent is that modulo the order of y.
    let [p, q] = primes(key).map(|prime| prime.wrapping_sub(&one));
    let opening = Opening::new(p.mul(&q).wrapping_sub(&3.into()), Uint::random(256, rng));
    let ciphertext = opening.encrypt(key);

    let affine = Affine::new(key.public(), &ciphertext, receiver.own.profile.reply(1)).unwrap();
    let context = reply_context(&receiver.as_receiver(&cx()), 0, 0);
    let (result, proof) = affine.prove(&5.into(), &one, None, &context, rng).unwrap();
    let reply = vec![Answer { ciphertext: result.to_bytes().into(), proof }];
    let pending = Pending { ciphertexts: vec![ciphertext], openings: vec![opening] };
    assert_eq!(receiver.finish(&cx(), pending, &reply, 1), Ok(vec![Q.neg(&14.into())]));
}

#[test]
fn plaintexts_are_signed_at_both_ends_of_their_range() {
    let (half, one) = (Uint::power_of_two(1023), Uint::one());
    let half_residue = Q.reduce(&half.to_be_bytes());
    assert_eq!(signed(&Q, &half), Q.neg(&half_residue));
    assert_eq!(signed(&Q, &half.wrapping_sub(&one)), Q.sub(&half_residue, &1.into()));
    assert_eq!(signed(&Q, &Uint::zero(1024).wrapping_sub(&one)), Q.neg(&1.into()));
}
