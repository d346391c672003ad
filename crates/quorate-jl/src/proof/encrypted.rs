use quorate_arith::Uint;
use rand_core::CryptoRng;

use super::{
    Affine, Proof,
    sigma::{Equation, Relation, Witness},
};
use crate::{Ciphertext, Error, Key, MAX_BATCH, Opening, PublicKey};

/// JL-enc: the prover knows the opening of each ciphertext, and each message is in range.
///
/// This holds, with [slack](super#ranges-have-slack), against a prover who cannot factor the
/// modulus. From the key's owner it shows [less](super#when-the-prover-owns-the-key): it does not
/// pin the top bits of a plaintext, nor show that the ciphertext is a product of `y` and `h` at all.
///
/// A batch is one equation, `D·Π C_i^e_i = y^z·h^z0`, with an independent challenge for each
/// ciphertext. The equation is on the ciphertexts themselves and not, as in the paper, on their
/// `2^k`-th powers, which would say nothing about the plaintexts when the prover owns the key.
#[derive(Clone, Copy, Debug)]
pub struct Encrypted<'a> {
    ciphertexts: &'a [Ciphertext],
    message_bits: usize,
    randomness_bits: usize,
    next: &'a [Affine<'a>],
}

impl<'a> Encrypted<'a> {
    /// The statement that each of 1 to [`MAX_BATCH`] ciphertexts has an opening of these widths.
    ///
    /// Messages have at most `k` bits. Randomness has from twice the security level to
    /// [`hiding_bits`](crate::Parameters::hiding_bits); that of [`PublicKey::encrypt`] has
    /// [`modulus_bits`](crate::Parameters::modulus_bits).
    pub fn new(ciphertexts: &'a [Ciphertext], message_bits: usize, randomness_bits: usize) -> Self {
        Self { ciphertexts, message_bits, randomness_bits, next: &[] }
    }

    /// Lets the verifier of a single ciphertext share its squarings with the operations that it will
    /// then perform on it. Every verdict stays the same.
    #[doc(hidden)]
    pub fn before(self, next: &'a [Affine<'a>]) -> Self {
        Self { next, ..self }
    }

    /// Proves the statement. A wrong opening gives a proof that does not verify.
    pub fn prove<'k>(
        &self,
        key: impl Into<Key<'k>>,
        openings: &[Opening],
        context: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Proof, Error> {
        let instances: Vec<_> =
            openings.iter().map(|opening| vec![opening.message(), opening.randomness()]).collect();
        self.relation(key.into())?.prove(context, &instances, rng)
    }

    /// Verifies a proof made for `context`.
    pub fn verify<'k>(
        &self,
        key: impl Into<Key<'k>>,
        context: &[u8],
        proof: &Proof,
    ) -> Result<(), Error> {
        self.relation(key.into())?.verify(context, proof)
    }

    fn relation<'r>(&'r self, key: Key<'r>) -> Result<Relation<'r>, Error> {
        Ok(Relation {
            name: "jl encryption proof",
            witnesses: self.witnesses(key.public)?.into(),
            equations: vec![self.equation(key, [0, 1], self.images(key.public)?)],
            links: Vec::new(),
        })
    }

    /// `image = y^m·h^r` for each of `images`, with the witnesses at these indices.
    pub(super) fn equation<'r>(
        &'r self,
        key: Key<'r>,
        witnesses: [usize; 2],
        images: Vec<&'r Uint>,
    ) -> Equation<'r> {
        let image_tables = match (self.next, images.as_slice()) {
            ([next], [image]) => next.tables_of(key.public, image),
            _ => None,
        };
        Equation { image_tables, ..Equation::encryption(key, witnesses, images) }
    }

    /// The message and the randomness of each ciphertext.
    pub(super) fn witnesses(&self, key: &PublicKey) -> Result<[Witness; 2], Error> {
        let message = Witness::message(key.parameters(), self.message_bits)?;
        Ok([message, Witness::randomness(key.parameters(), self.randomness_bits)?])
    }

    pub(super) fn images(&self, key: &PublicKey) -> Result<Vec<&'a Uint>, Error> {
        Error::Usage("a proof covers between 1 and 256 ciphertexts")
            .unless((1..=MAX_BATCH).contains(&self.ciphertexts.len()))?;
        self.ciphertexts.iter().map(|ciphertext| key.own(&ciphertext.0)).collect()
    }
}
