use rand_core::CryptoRng;

use super::{
    Encrypted, Proof,
    sigma::{Equation, Relation, Witness},
};
use crate::{Commitment, CommitmentKey, CommitmentOpening, Error, Key, Opening};

/// JL-equ and its batch form: ciphertexts under one key and commitments under another hold the same
/// messages, which are in range.
///
/// A prover who cannot factor the commitment key's modulus knows openings of the commitments, to
/// integers `m_i` in range with [slack](super#ranges-have-slack). If it cannot factor the
/// encryption key's either, each ciphertext is `y^m_i·h^r_i`.
///
/// A prover who owns the encryption key shows only `C_i^δ = y^(δ·m_i)·h^Δr` for some `0 < δ < 2^t`.
/// It can [pass](super#when-the-prover-owns-the-key) with a ciphertext of `m_i + 2^(k-j)` in about
/// `2^j` tries, so **the plaintext need not equal the committed message**.
#[derive(Clone, Copy, Debug)]
pub struct Equal<'a> {
    encrypted: Encrypted<'a>,
    commitments: &'a [Commitment],
}

impl<'a> Equal<'a> {
    /// The statement that `commitments` hold the messages of `encrypted`, in order. Each but the
    /// last holds as many as the commitment key has bases. Both keys must have the same parameters.
    pub fn new(encrypted: Encrypted<'a>, commitments: &'a [Commitment]) -> Self {
        Self { encrypted, commitments }
    }

    /// Proves the statement. Wrong openings give a proof that does not verify.
    pub fn prove<'k>(
        &self,
        encryption_key: impl Into<Key<'k>>,
        openings: &[Opening],
        commitment_key: &CommitmentKey,
        commitment_openings: &[CommitmentOpening],
        context: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Proof, Error> {
        let witnesses = (openings.iter().map(Opening::message))
            .chain(openings.iter().map(Opening::randomness))
            .chain(commitment_openings.iter().map(CommitmentOpening::randomness));
        let relation = self.relation(encryption_key.into(), commitment_key.into())?;
        relation.prove(context, &[witnesses.collect()], rng)
    }

    /// Verifies a proof made for `context`.
    pub fn verify<'k>(
        &self,
        encryption_key: impl Into<Key<'k>>,
        commitment_key: impl Into<Key<'k>>,
        context: &[u8],
        proof: &Proof,
    ) -> Result<(), Error> {
        self.relation(encryption_key.into(), commitment_key.into())?.verify(context, proof)
    }

    /// The witnesses are the messages, the ciphertexts' randomness, then the commitments'.
    fn relation<'r>(
        &'r self,
        encryption: Key<'r>,
        commitment: Key<'r>,
    ) -> Result<Relation<'r>, Error> {
        let (parameters, bases) = (commitment.public.parameters(), commitment.public.base_count());
        Error::Usage("the two keys have different parameters")
            .unless(encryption.public.parameters() == parameters)?;
        let images = self.encrypted.images(encryption.public)?;
        let count = images.len();
        Error::Usage("the number of commitments does not fit the number of ciphertexts")
            .unless(self.commitments.len() == count.div_ceil(bases))?;

        let [message, randomness] = self.encrypted.witnesses(encryption.public)?;
        let blinding = Witness::randomness(parameters, parameters.hiding_bits())?;
        let witnesses =
            [vec![message; count], vec![randomness; count], vec![blinding; self.commitments.len()]];

        let mut equations = Vec::new();
        for (i, image) in images.into_iter().enumerate() {
            equations.push(self.encrypted.equation(encryption, [i, count + i], vec![image]));
        }
        for (j, image) in self.commitments.iter().enumerate() {
            let (messages, image) =
                (j * bases..count.min((j + 1) * bases), commitment.public.own(&image.0)?);
            equations.push(Equation::commitment(commitment, messages, 2 * count + j, image));
        }
        Ok(Relation {
            name: "jl equality proof",
            witnesses: witnesses.concat(),
            equations,
            links: Vec::new(),
        })
    }
}
