//! Everything that a peer's message can fail.

use quorate_classgroup::FormError;

use crate::{Check, Error};

pub(super) const DEGENERATE_KEY: Check =
    Check::new("cl.degenerate-key", "the peer's class-group key hides nothing");
pub(super) const KEY_PROOF: Check =
    Check::new("cl.key-proof", "the peer did not prove that its class-group key is well formed");
pub(super) const REQUEST_PROOF: Check =
    Check::new("cl.request-proof", "the peer did not prove that its request is a ciphertext");
pub(super) const REPLY_PROOF: Check =
    Check::new("cl.reply-proof", "the peer did not prove that its reply follows from the request");
pub(super) const RANGE: Check =
    Check::new("cl.range", "a number in the peer's proof has the wrong length or is out of range");
pub(super) const DECRYPTION: Check =
    Check::new("cl.decryption", "the peer's reply does not decrypt");

pub(super) fn bad_form(error: FormError) -> Error {
    let (name, failure) = match error {
        FormError::Discriminant => {
            ("cl.form-discriminant", "the peer sent a form of another discriminant")
        }
        FormError::NotReduced => ("cl.form-reduced", "the peer sent a form that is not reduced"),
        FormError::NotPrimitive => {
            ("cl.form-primitive", "the peer sent a form that is not primitive")
        }
        FormError::NotSquare => ("cl.form-square", "the peer sent a form that is not a square"),
        _ => ("cl.form-encoding", "the peer sent bytes that are not the encoding of a form"),
    };
    Error::Peer(Check::new(name, failure))
}
