//! The checks that a peer can fail.

use quorate_jl::Error as Cause;

use crate::{Check, Error};

pub(super) const KEY: Check =
    Check::new("jl.key", "the peer's Joye-Libert key is malformed or has the wrong size");
pub(super) const POWER_PROOF: Check =
    Check::new("jl.power-proof", "the peer did not prove that its base h is a 2^k-th power");
pub(super) const HIDING_PROOF: Check =
    Check::new("jl.hiding-proof", "the peer did not prove that commitments under its key hide");
pub(super) const REQUEST_PROOF: Check =
    Check::new("jl.request-proof", "the proof in the peer's MtA request does not verify");
pub(super) const REPLY_PROOF: Check =
    Check::new("jl.reply-proof", "the proof in the peer's MtA reply does not verify");
const ELEMENT: Check = Check::new(
    "jl.element",
    "the peer sent a group element that is not below the modulus with Jacobi symbol 1",
);
const RANGE: Check = Check::new("jl.response-range", "a response in the peer's proof is too large");

/// Blames the peer for what went wrong in `check`, by the most exact name.
pub(super) fn blame(check: Check) -> impl Fn(Cause) -> Error {
    move |cause| {
        Error::Peer(match cause {
            Cause::Element => ELEMENT,
            Cause::ResponseRange => RANGE,
            Cause::ProofShape => Check::SHAPE,
            _ => check,
        })
    }
}

/// For a step that works on this party's own values alone.
pub(super) fn misuse(cause: Cause) -> Error {
    match cause {
        Cause::Usage(what) => Error::Usage(what),
        _ => Error::Usage("a Joye-Libert value was used with another pairing"),
    }
}
