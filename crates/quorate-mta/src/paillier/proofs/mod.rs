//! The proofs of Canetti, Gennaro, Goldfeder, Makriyannis and Peled, "UC Non-Interactive,
//! Proactive, Threshold ECDSA with Identifiable Aborts" (2024 revision).
//!
//! A proof travels as its challenge and responses. The verifier computes the first message that
//! would make them right, and hashes that.

pub(super) mod factors;
pub(super) mod modulus;
pub(super) mod parameters;
pub(super) mod reply;
pub(super) mod request;

use quorate_arith::Uint;
use quorate_common::{Bytes, Transcript};

pub(super) use self::{
    factors::FactorProof, modulus::ModulusProof, parameters::ParameterProof, reply::Reply,
    request::Request,
};
use super::wire::write;

/// A challenge of `width` bits. `transcript` holds the context and keys, and `numbers` the rest of
/// the statement and the first message.
pub(super) fn challenge<'a>(
    mut transcript: Transcript,
    width: usize,
    numbers: impl IntoIterator<Item = &'a Uint>,
) -> Uint {
    let numbers: Vec<_> = numbers.into_iter().map(write).collect();
    let bytes = transcript.append_list("numbers", numbers).bytes("challenge", width.div_ceil(8));
    Uint::from_be_bytes(&bytes).resize(width)
}

/// `mask + e·witness`, at the width of the mask. An honest sum outgrows that once in 2^ℓ proofs.
fn response(mask: &Uint, e: &Uint, witness: &Uint) -> Bytes {
    write(&mask.add(&e.mul(witness)).resize(mask.width()))
}
