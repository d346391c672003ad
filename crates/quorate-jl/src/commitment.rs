//! The commitment `c = (Π y_i^m_i · h^r)^(2^k)` to one integer or several (section 3).

use quorate_arith::Uint;
use quorate_common::Progress;
use rand_core::CryptoRng;

use crate::{
    Ciphertext, Error, Key, Opening, Parameters, PublicKey, SecretKey,
    group::{Form, Generator},
    proof::{Proof, hiding},
    public::Member,
    stored,
};

/// A public key that is known to hide what is committed under it, even from its owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitmentKey(PublicKey);

/// A commitment to a vector of integers. It binds anyone who cannot factor the modulus, under the
/// k-QR and strong RSA assumptions. It does not bind the key's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commitment(pub(crate) Member);

/// The messages and randomness behind a commitment. Wiped on drop and hidden from `Debug`.
#[derive(Clone, Debug)]
pub struct CommitmentOpening {
    messages: Vec<Uint>,
    randomness: Uint,
}

const KIND: &str = "commitment key";

impl CommitmentKey {
    /// Accepts a peer's key if its [`hiding`] proof, made for `context`, verifies.
    pub fn verify(
        key: PublicKey,
        context: &[u8],
        proof: &Proof,
        progress: &Progress,
    ) -> Result<Self, Error> {
        hiding::verify(&key, context, proof, progress).map(|()| Self(key))
    }

    /// Reads what [`to_trusted_bytes`](Self::to_trusted_bytes) wrote. No proof is verified, so the
    /// bytes must come from your own storage and never from a peer.
    pub fn from_trusted_bytes(parameters: &Parameters, bytes: &[u8]) -> Result<Self, Error> {
        PublicKey::from_fields(parameters, &stored::open(KIND, bytes)?).map(Self)
    }

    /// The key and the fact that it was verified, between a format version and a checksum.
    pub fn to_trusted_bytes(&self) -> Vec<u8> {
        stored::seal(KIND, &self.0.fields()).to_vec()
    }

    /// The key itself.
    pub fn public(&self) -> &PublicKey {
        &self.0
    }

    /// Commits to one message for each of the key's first bases. The commitment hides the messages
    /// to within `2^-s`; time depends on their widths alone.
    pub fn commit(
        &self,
        messages: &[Uint],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Commitment, CommitmentOpening), Error> {
        let randomness = Uint::random(self.0.parameters().hiding_bits(), rng);
        let opening = CommitmentOpening::new(messages.to_vec(), randomness);
        Ok((opening.commitment(self.into())?, opening))
    }
}

impl SecretKey {
    /// This key as a commitment key. Its owner needs no proof.
    pub fn commitment_key(&self) -> CommitmentKey {
        CommitmentKey(self.public().clone())
    }
}

impl Commitment {
    /// Reads a commitment from anyone, with the checks of [`Ciphertext::from_bytes`].
    pub fn from_bytes(key: &PublicKey, bytes: &[u8]) -> Result<Self, Error> {
        key.read_member(bytes).map(Self)
    }

    /// A big-endian number as long as the modulus.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// `C^(2^k)`: a commitment that the ciphertext's own opening opens. It needs no secret, and
    /// hides no more than the ciphertext does.
    pub fn from_ciphertext(key: &CommitmentKey, ciphertext: &Ciphertext) -> Result<Self, Error> {
        let key = Key::from(key);
        let terms = [(Generator::Other(key.public.own(&ciphertext.0)?), &Uint::one())];
        Ok(Self(key.public.member(key.product(Form::Commitment, &terms))))
    }

    /// Checks an opening. Zeros at the end of a vector do not change its commitment, so fix the
    /// length beforehand. Time grows with the opening's widths: limit those that a peer sends.
    pub fn verify<'a>(
        &self,
        key: impl Into<Key<'a>>,
        opening: &CommitmentOpening,
    ) -> Result<(), Error> {
        let key = key.into();
        key.public.own(&self.0)?;
        Error::Opening.unless(opening.commitment(key)? == *self)
    }
}

impl CommitmentOpening {
    /// An opening from its parts.
    pub fn new(messages: Vec<Uint>, randomness: Uint) -> Self {
        Self { messages, randomness }
    }

    /// The messages `m_i`.
    pub fn messages(&self) -> &[Uint] {
        &self.messages
    }

    /// The randomness `r`.
    pub fn randomness(&self) -> &Uint {
        &self.randomness
    }

    fn commitment(&self, key: Key<'_>) -> Result<Commitment, Error> {
        check_length(key.public, self.messages.len())?;
        let terms = (0..).map(Generator::Y).zip(&self.messages);
        let terms: Vec<_> = terms.chain([(Generator::H, &self.randomness)]).collect();
        Ok(Commitment(key.public.member(key.product(Form::Commitment, &terms))))
    }
}

impl From<&Opening> for CommitmentOpening {
    /// The opening of [`Commitment::from_ciphertext`].
    fn from(opening: &Opening) -> Self {
        Self::new(vec![opening.message().clone()], opening.randomness().clone())
    }
}

pub(crate) fn check_length(key: &PublicKey, messages: usize) -> Result<(), Error> {
    Error::Usage(
        "a commitment holds at least one message, and at most one for each base of the key",
    )
    .unless((1..=key.base_count()).contains(&messages))
}
