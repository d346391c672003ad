//! The MtA over Paillier encryption, with range proofs in both directions.
//!
//! The receiver sends `K = Enc(b)`, the sender returns `D = K^a·Enc(y)` and keeps `-y`, and the
//! receiver decrypts `a·b + y`, which the ranges keep from wrapping. `docs/specifications/paillier.md` has the
//! details.

mod checks;
mod cipher;
mod factored;
mod keys;
mod pedersen;
mod proofs;
mod setup;
mod sizes;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;

use quorate_arith::Uint;
use quorate_common::{Transcript, parallel};
use rand_core::CryptoRng;

use self::{
    keys::SecretKey,
    proofs::{Reply, Request, reply::Statement},
    setup::{VerifiedKey, with_keys},
};
use crate::{Anchor, Check, Context, Error, Input, Mta, Residue, mta::Shares};

/// This party's key, under which it requests, and the peer's, under which it replies.
pub(crate) struct Paillier {
    key: Arc<SecretKey>,
    peer: VerifiedKey,
}

/// Whose proof a transcript is for.
#[derive(Clone, Copy)]
enum Prover {
    Me,
    Peer,
}

impl crate::Sealed for Paillier {}

impl Mta for Paillier {
    type Request = Vec<Request>;
    type Reply = Vec<Vec<Reply>>;
    /// Each `K`.
    type Pending = Vec<Uint>;

    fn request_batch(
        &self,
        cx: &Context<'_>,
        inputs: &[Residue],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self::Request, Self::Pending), Error> {
        let requests = parallel::map_random(inputs.iter().enumerate(), rng, |(row, b), rng| {
            let transcript = self.for_request(cx, Prover::Me, [row, inputs.len()]);
            Request::prove(transcript, &self.key, &self.peer, &self.lift(cx, b), rng)
        });
        Ok(requests.into_iter().unzip())
    }

    fn respond_batch(
        &self,
        cx: &Context<'_>,
        requests: &Self::Request,
        inputs: &[Vec<Input<'_>>],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self::Reply, Shares), Error> {
        Check::SHAPE.require(requests.len() == inputs.len())?;
        // Every request is verified before any input is used.
        let verified = parallel::map(requests.iter().enumerate(), |(row, request)| {
            let transcript = self.for_request(cx, Prover::Peer, [row, requests.len()]);
            request.verify(transcript, &self.peer, &self.key)
        });
        let verified = verified.into_iter().collect::<Result<Vec<_>, _>>()?;

        let rows = verified.iter().zip(inputs).enumerate();
        let replies = parallel::map_random(rows, rng, |(row, (k, entries)), rng| {
            let replies =
                parallel::map_random(entries.iter().enumerate(), rng, |(column, a), rng| {
                    let place = [row, inputs.len(), column, entries.len()];
                    let y = Uint::random(self.key.sizes.addend, rng);
                    let share = cx.modulus().neg(&cx.modulus().reduce(&y.to_be_bytes()));
                    let statement = self.for_reply(cx, Prover::Me, place, a.anchor());
                    (statement.prove(&self.peer, k, &[self.lift(cx, a.value()), y], rng), share)
                });
            replies.into_iter().unzip()
        });
        Ok(replies.into_iter().unzip())
    }

    fn finish_batch(
        &self,
        cx: &Context<'_>,
        pending: Self::Pending,
        replies: &Self::Reply,
        anchors: &[Vec<Option<&dyn Anchor>>],
    ) -> Result<Shares, Error> {
        Check::SHAPE.require(replies.iter().map(Vec::len).eq(anchors.iter().map(Vec::len)))?;
        let rows = pending.iter().zip(replies).zip(anchors).enumerate();
        let shares = parallel::map(rows, |(row, ((k, entries), anchors))| {
            let columns = entries.iter().zip(anchors).enumerate();
            let shares = parallel::map(columns, |(column, (reply, anchor))| {
                let place = [row, replies.len(), column, entries.len()];
                let statement = self.for_reply(cx, Prover::Peer, place, *anchor);
                let d = statement.verify(&self.key, k, reply)?;
                Ok(self.key.cipher.decrypt(&d, cx.modulus()))
            });
            shares.into_iter().collect()
        });
        shares.into_iter().collect()
    }
}

impl Paillier {
    /// An input as an integer of ℓ bits.
    fn lift(&self, cx: &Context<'_>, input: &Residue) -> Uint {
        Uint::from_be_bytes(&cx.modulus().encode(input)).resize(self.key.sizes.input)
    }

    /// `place` is the request's row, then the number of rows.
    fn for_request(&self, cx: &Context<'_>, prover: Prover, place: [usize; 2]) -> Transcript {
        self.bind(cx.transcript("paillier request proof"), prover, &place)
    }

    /// `place` goes on with the reply's column and the number of columns.
    fn for_reply<'a>(
        &'a self,
        cx: &Context<'a>,
        prover: Prover,
        place: [usize; 4],
        anchor: Option<&'a dyn Anchor>,
    ) -> Statement<'a> {
        let transcript = self.bind(cx.transcript("paillier reply proof"), prover, &place);
        Statement { transcript, sizes: &self.key.sizes, q: cx.modulus(), anchor }
    }

    fn bind(&self, mut transcript: Transcript, prover: Prover, place: &[usize]) -> Transcript {
        let (mine, theirs) = (&self.key.public.encoded, &self.peer.key().encoded);
        transcript.append_value("place", place);
        match prover {
            Prover::Me => with_keys(transcript, [mine, theirs]),
            Prover::Peer => with_keys(transcript, [theirs, mine]),
        }
    }
}
