//! The same checks from public keys alone, and the second proof of an answer.

use quorate_common::{Bytes, codec};
use quorate_jl::{
    Ciphertext, PublicKey,
    proof::{Affine, AffineWidths, AffineWitness},
};
use rand_core::CryptoRng;

use super::{
    JoyeLibert, Profile,
    checks::{REPLY_PROOF, REQUEST_PROOF, blame, misuse},
    protocol::{Answer, Request, Tie, reply_context, statement, transcript},
};
use crate::{
    Check, Context, Error, Input,
    backend::Spec,
    mta::Shares,
    verifiable::{Ties, Verifiable, nth, read_proof},
};

pub(crate) struct Keys {
    pub(super) profile: Profile,
    pub(super) receiver: PublicKey,
    pub(super) sender: PublicKey,
}

pub(crate) struct Witness {
    pub(super) request: Ciphertext,
    pub(super) result: Ciphertext,
    pub(super) secrets: AffineWitness,
    pub(super) widths: AffineWidths,
}

impl Verifiable for JoyeLibert {
    type Keys = Keys;
    type Witness = Witness;

    fn public_keys(&self) -> [Bytes; 2] {
        [self.own.secret.public(), self.peer.public()].map(|key| key.to_bytes().into())
    }

    fn read_keys(spec: &Spec, receiver: &[u8], sender: &[u8]) -> Option<Keys> {
        let profile = Profile::of(spec);
        let read = |bytes| {
            let key = PublicKey::from_bytes(&profile.parameters, bytes).ok();
            key.filter(|key| key.base_count() == profile.bases())
        };
        Some(Keys { profile, receiver: read(receiver)?, sender: read(sender)? })
    }

    fn respond_keeping(
        &self,
        cx: &Context<'_>,
        request: &Request,
        inputs: &[Vec<Input<'_>>],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Vec<Answer>, Shares, Vec<Witness>), Error> {
        self.answer(cx, request, inputs, rng)
    }

    fn prove_again(
        &self,
        Witness { request, result, secrets, widths }: &Witness,
        ties: Ties<'_>,
        rng: &mut dyn CryptoRng,
    ) -> Result<Bytes, Error> {
        let ([factor, offset], context) = links(ties);
        let affine = Affine::new(self.peer.public(), request, *widths).map_err(misuse)?;
        let proof = affine.prove_linked(result, secrets, &[&factor, &offset], &context, rng);
        Ok(codec::encode(&proof.map_err(misuse)?).into())
    }

    fn check_request(
        Keys { profile, receiver, sender }: &Keys,
        cx: &Context<'_>,
        request: &Request,
        rows: usize,
    ) -> Result<(), Error> {
        request.check_shape(profile, rows)?;
        let transcript = transcript(profile, cx, receiver, sender);
        let ciphertexts = request.ciphertexts(receiver).map_err(blame(REQUEST_PROOF))?;
        let encrypted = statement(profile, &ciphertexts);
        let verified = request.verify(profile, &transcript, encrypted, receiver, (sender, sender));
        verified.map_err(blame(REQUEST_PROOF))
    }

    fn check_reply(
        keys: &Keys,
        cx: &Context<'_>,
        (request, reply): (&Request, &Vec<Answer>),
        [rows, columns]: [usize; 2],
    ) -> Result<(), Error> {
        Check::SHAPE.require(request.ciphertexts.len() == rows && reply.len() == rows * columns)?;
        let transcript = transcript(&keys.profile, cx, &keys.receiver, &keys.sender);
        reply.iter().enumerate().try_for_each(|(index, answer)| {
            let (i, j) = (index / columns, index % columns);
            keys.check(request, i, answer, |affine, result| {
                affine.verify(result, None, &reply_context(&transcript, i, j), &answer.proof)
            })
        })
    }

    fn check_again(
        keys: &Keys,
        (request, reply): (&Request, &Vec<Answer>),
        row: usize,
        ties: Ties<'_>,
        proof: &[u8],
    ) -> Result<(), Error> {
        let (([factor, offset], context), proof) = (links(ties), read_proof(proof)?);
        keys.check(request, row, nth(reply, row)?, |affine, result| {
            affine.verify_linked(result, &[&factor, &offset], &context, &proof)
        })
    }
}

impl Keys {
    /// Has `verify` check a proof that `answer` comes from request `row`.
    fn check(
        &self,
        request: &Request,
        row: usize,
        answer: &Answer,
        verify: impl FnOnce(Affine<'_>, &Ciphertext) -> Result<(), quorate_jl::Error>,
    ) -> Result<(), Error> {
        let read =
            |bytes| Ciphertext::from_bytes(&self.receiver, bytes).map_err(blame(REPLY_PROOF));
        let (input, result) = (read(nth(&request.ciphertexts, row)?)?, read(&answer.ciphertext)?);
        let affine =
            Affine::new(&self.receiver, &input, self.profile.reply(request.ciphertexts.len()));
        verify(affine.map_err(misuse)?, &result).map_err(blame(REPLY_PROOF))
    }
}

/// The links of a second proof, and its context.
fn links(Ties { site, q, factor, offset }: Ties<'_>) -> ([Tie<'_>; 2], [u8; 64]) {
    ([factor, offset].map(|anchor| Tie { q, anchor }), site.array("jl second proof"))
}
