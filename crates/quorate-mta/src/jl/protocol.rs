//! The multiplication phase (sections 5.1 and 5.2). The receiver is the paper's P2, the sender P1.

use quorate_common::{Bytes, Transcript, parallel};
use quorate_jl::{
    Ciphertext, Commitment, Key, Opening, PublicKey, Uint,
    proof::{Affine, Encrypted, Equal, Link, Proof},
};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use super::{
    JoyeLibert, OwnKey, PeerKey, Profile,
    checks::{REPLY_PROOF, REQUEST_PROOF, blame, misuse},
    verifiable::Witness,
};
use crate::{Anchor, Check, Context, Error, Input, Modulus, Mta, Residue, mta::Shares};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(super) ciphertexts: Vec<Bytes>,
    /// Empty unless the profile has commitments.
    pub(super) commitments: Vec<Bytes>,
    pub(super) proof: Proof,
}

/// The reply to one request for one of the sender's inputs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(super) ciphertext: Bytes,
    pub(super) proof: Proof,
}

pub(crate) struct Pending {
    pub(super) ciphertexts: Vec<Ciphertext>,
    pub(super) openings: Vec<Opening>,
}

impl crate::Sealed for JoyeLibert {}

impl Mta for JoyeLibert {
    type Request = Request;
    /// Row after row.
    type Reply = Vec<Answer>;
    type Pending = Pending;

    fn request_batch(
        &self,
        cx: &Context<'_>,
        inputs: &[Residue],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Request, Pending), Error> {
        // Step 1a: C = y^b·h^r0.
        let randomness_bits = self.own.profile.request_randomness();
        let encrypted = parallel::map_random(inputs, rng, |b, rng| {
            let opening =
                Opening::new(self.integer(cx.modulus(), b), Uint::random(randomness_bits, rng));
            (opening.encrypt(&self.own.secret), opening)
        });
        let (ciphertexts, openings) = encrypted.into_iter().unzip();
        let pending = Pending { ciphertexts, openings };
        Ok((self.prove_request(cx, &pending, rng).map_err(misuse)?, pending))
    }

    fn respond_batch(
        &self,
        cx: &Context<'_>,
        request: &Request,
        inputs: &[Vec<Input<'_>>],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Vec<Answer>, Shares), Error> {
        self.answer(cx, request, inputs, rng).map(|(reply, shares, _)| (reply, shares))
    }

    fn finish_batch(
        &self,
        cx: &Context<'_>,
        pending: Pending,
        reply: &Vec<Answer>,
        anchors: &[Vec<Option<&dyn Anchor>>],
    ) -> Result<Shares, Error> {
        let (q, secret, columns) = (cx.modulus(), &self.own.secret, anchors[0].len());
        Check::SHAPE.require(reply.len() == anchors.len() * columns)?;

        // Step 3: every answer is verified against our own ciphertext before any is decrypted.
        let (widths, transcript) = (self.own.profile.reply(anchors.len()), self.as_receiver(cx));
        let results = parallel::map(reply.iter().enumerate(), |(index, answer)| {
            let (i, j) = (index / columns, index % columns);
            let result = Ciphertext::from_bytes(secret.public(), &answer.ciphertext)?;
            let tie = anchors[i][j].map(|anchor| Tie { q, anchor });
            Affine::new(secret, &pending.ciphertexts[i], widths)?
                .with_opening(&pending.openings[i])
                .verify(&result, link(&tie), &reply_context(&transcript, i, j), &answer.proof)
                .map(|()| result)
        });
        let results: Vec<_> =
            results.into_iter().collect::<Result<_, _>>().map_err(blame(REPLY_PROOF))?;

        let shares =
            parallel::map(&results, |result| secret.decrypt(result).map(|m| signed(q, &m)));
        let shares: Vec<_> = shares.into_iter().collect::<Result<_, _>>().map_err(misuse)?;
        Ok(shares.chunks(columns).map(<[_]>::to_vec).collect())
    }
}

impl JoyeLibert {
    /// Steps 1b to 1d: the proof, with commitments under the sender's key if the profile has them.
    pub(super) fn prove_request(
        &self,
        cx: &Context<'_>,
        Pending { ciphertexts, openings }: &Pending,
        rng: &mut dyn CryptoRng,
    ) -> Result<Request, quorate_jl::Error> {
        let (secret, encrypted) = (&self.own.secret, statement(&self.own.profile, ciphertexts));
        let context = request_context(&self.as_receiver(cx));
        let (commitments, proof) = match &self.peer {
            PeerKey::Unproven(_) => (Vec::new(), encrypted.prove(secret, openings, &context, rng)?),
            PeerKey::Proven(key) => {
                let inputs: Vec<Uint> =
                    openings.iter().map(|opening| opening.message().clone()).collect();
                let vectors =
                    inputs.chunks(self.own.profile.bases()).map(|vector| key.commit(vector, rng));
                let (commitments, blinds): (Vec<_>, Vec<_>) = vectors.collect::<Result<_, _>>()?;
                let equal = Equal::new(encrypted, &commitments);
                let proof = equal.prove(secret, openings, key, &blinds, &context, rng)?;
                (commitments, proof)
            }
        };
        Ok(Request {
            ciphertexts: ciphertexts.iter().map(|value| value.to_bytes().into()).collect(),
            commitments: commitments.iter().map(|value| value.to_bytes().into()).collect(),
            proof,
        })
    }

    /// Step 2.
    pub(super) fn answer(
        &self,
        cx: &Context<'_>,
        request: &Request,
        inputs: &[Vec<Input<'_>>],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Vec<Answer>, Shares, Vec<Witness>), Error> {
        // Step 2a: nothing is computed from an input until the whole request has passed.
        request.check_shape(&self.own.profile, inputs.len())?;
        let (OwnKey { profile, secret }, peer) = (&*self.own, self.peer.public());
        let (q, widths, transcript) =
            (cx.modulus(), profile.reply(inputs.len()), self.as_sender(cx));
        let ciphertexts = request.ciphertexts(peer).map_err(blame(REQUEST_PROOF))?;
        let affines = ciphertexts.iter().map(|ciphertext| Affine::new(peer, ciphertext, widths));
        let affines: Vec<_> = affines.collect::<Result<_, _>>().map_err(misuse)?;
        let encrypted = statement(profile, &ciphertexts).before(&affines);
        let verified =
            request.verify(profile, &transcript, encrypted, peer, (secret.public(), secret));
        verified.map_err(blame(REQUEST_PROOF))?;

        let rows = ciphertexts.iter().zip(affines).zip(inputs).enumerate();
        let rows = parallel::map_random(rows, rng, |(i, ((ciphertext, affine), row)), rng| {
            let answer = |(j, input): (usize, &Input<'_>)| {
                // Steps 2a to 2c: C1 = C^ã·y^α'·h^r with its proof, and the share α = -α'.
                let lifted = self.lift(q, input.value(), rng);
                let mask = Uint::random(widths.offset, rng);
                let tie = input.anchor().map(|anchor| Tie { q, anchor });
                let context = reply_context(&transcript, i, j);
                let (result, secrets) = affine.apply(&lifted, &mask, rng)?;
                let proof =
                    affine.prove_linked(&result, &secrets, link(&tie).as_slice(), &context, rng)?;
                let answer = Answer { ciphertext: result.to_bytes().into(), proof };
                let witness = Witness { request: ciphertext.clone(), result, secrets, widths };
                Ok((answer, q.neg(&residue(q, &mask)), witness))
            };
            row.iter().enumerate().map(answer).collect::<Result<(Vec<_>, Vec<_>, Vec<_>), _>>()
        });
        let (answers, shares, witnesses): (Vec<_>, Shares, Vec<_>) =
            rows.into_iter().collect::<Result<_, _>>().map_err(misuse)?;
        Ok((answers.concat(), shares, witnesses.into_iter().flatten().collect()))
    }

    /// `ã = a + ρ·q`. A cheating receiver can read `ã` modulo a small number, which `ρ` makes uniform.
    pub(super) fn lift(&self, q: &Modulus, a: &Residue, rng: &mut dyn CryptoRng) -> Uint {
        let rho = Uint::random(self.own.profile.lift_bits, rng);
        rho.mul(&Uint::from_be_bytes(&q.to_bytes())).add(&self.integer(q, a))
    }

    fn integer(&self, q: &Modulus, value: &Residue) -> Uint {
        Uint::from_be_bytes(&q.encode(value)).resize(self.own.profile.input_bits)
    }

    pub(super) fn as_receiver(&self, cx: &Context<'_>) -> Transcript {
        transcript(&self.own.profile, cx, self.own.secret.public(), self.peer.public())
    }

    fn as_sender(&self, cx: &Context<'_>) -> Transcript {
        transcript(&self.own.profile, cx, self.peer.public(), self.own.secret.public())
    }
}

impl Request {
    pub(super) fn check_shape(&self, profile: &Profile, rows: usize) -> Result<(), Error> {
        let commitments = if profile.committed { rows.div_ceil(profile.bases()) } else { 0 };
        Check::SHAPE
            .require(self.ciphertexts.len() == rows && self.commitments.len() == commitments)
    }

    pub(super) fn ciphertexts(
        &self,
        receiver: &PublicKey,
    ) -> Result<Vec<Ciphertext>, quorate_jl::Error> {
        self.ciphertexts.iter().map(|it| Ciphertext::from_bytes(receiver, it)).collect()
    }

    /// Verifies the proof of `encrypted`, the [`statement`] about this request's ciphertexts. The
    /// sender's public key comes with the key to compute under, which may be its secret one.
    pub(super) fn verify<'k>(
        &self,
        profile: &Profile,
        transcript: &Transcript,
        encrypted: Encrypted<'_>,
        receiver: &PublicKey,
        (sender, sender_key): (&PublicKey, impl Into<Key<'k>>),
    ) -> Result<(), quorate_jl::Error> {
        let context = request_context(transcript);
        if profile.committed {
            let commitments = self.commitments.iter().map(|it| Commitment::from_bytes(sender, it));
            let commitments: Vec<_> = commitments.collect::<Result<_, _>>()?;
            let keys: [Key<'_>; 2] = [receiver.into(), sender_key.into()];
            Equal::new(encrypted, &commitments).verify(keys[0], keys[1], &context, &self.proof)
        } else {
            encrypted.verify(receiver, &context, &self.proof)
        }
    }
}

pub(super) fn statement<'a>(profile: &Profile, ciphertexts: &'a [Ciphertext]) -> Encrypted<'a> {
    Encrypted::new(ciphertexts, profile.input_bits, profile.request_randomness())
}

/// What every challenge covers besides its own statement and first message.
pub(super) fn transcript(
    profile: &Profile,
    cx: &Context<'_>,
    receiver: &PublicKey,
    sender: &PublicKey,
) -> Transcript {
    let mut transcript = cx.transcript("jl mta");
    transcript
        .append_value(
            "profile",
            &(profile.input_bits, profile.lift_bits, profile.compact, profile.committed),
        )
        .append("receiver's key", receiver.fingerprint())
        .append("sender's key", sender.fingerprint());
    transcript
}

fn request_context(transcript: &Transcript) -> [u8; 64] {
    transcript.array("request")
}

pub(super) fn reply_context(transcript: &Transcript, row: usize, column: usize) -> [u8; 64] {
    transcript.clone().append_value("position", &(row, column)).array("reply")
}

fn residue(q: &Modulus, value: &Uint) -> Residue {
    q.reduce(&value.to_be_bytes())
}

/// A plaintext read in two's complement, since the sender's proof allows negative values. A branch
/// on the sign would compare `b` with a threshold of the sender's choice.
pub(super) fn signed(q: &Modulus, plaintext: &Uint) -> Residue {
    let k = plaintext.width();
    q.sub(&residue(q, plaintext), &residue(q, &plaintext.shr(k - 1).shl(k)))
}

/// An anchor, as the proofs see it.
pub(super) struct Tie<'a> {
    pub(super) q: &'a Modulus,
    pub(super) anchor: &'a dyn Anchor,
}

impl Link for Tie<'_> {
    fn combine(&self, z: &Uint, e: &Uint) -> Vec<u8> {
        self.anchor.combine(&residue(self.q, z), &self.q.neg(&residue(self.q, e)))
    }
}

fn link<'a>(tie: &'a Option<Tie<'_>>) -> Option<&'a dyn Link> {
    tie.as_ref().map(|tie| tie as &dyn Link)
}
