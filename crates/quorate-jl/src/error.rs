use quorate_common::codec::DecodeError;

/// Why an operation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A key's modulus is even, or not exactly as long as the parameters say.
    #[error("the key's modulus is not an odd number of the expected length")]
    Modulus,
    /// A base, ciphertext, commitment or root has the wrong length or is outside the group.
    #[error("a group element is not a number below the modulus with Jacobi symbol 1")]
    Element,
    /// A proof has the wrong number of fields, or one of the wrong length.
    #[error("the proof has a missing or extra field, or one of the wrong length")]
    ProofShape,
    /// A response in a proof is above its bound.
    #[error("a response in the proof is out of range")]
    ResponseRange,
    /// A proof's equations do not hold, or it was made for another statement or context.
    #[error("the proof does not verify")]
    Proof,
    /// An opening does not belong to its commitment.
    #[error("the opening does not match the commitment")]
    Opening,
    /// A ciphertext or commitment was made or read under another key.
    #[error("the ciphertext or commitment belongs to another key")]
    ForeignKey,
    /// A stored key does not decode.
    #[error("the key cannot be read: {0}")]
    Decode(#[from] DecodeError),
    /// A stored key decodes, but its checksum or its parts disagree.
    #[error("the stored key is corrupt, or is another kind of key")]
    Corrupt,
    /// The caller's arguments cannot work.
    #[error("{0}")]
    Usage(&'static str),
}

impl Error {
    pub(crate) fn unless(self, condition: bool) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(self) }
    }
}
