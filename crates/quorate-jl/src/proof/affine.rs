use std::{fmt, sync::OnceLock};

use quorate_arith::{Comb, Uint};
use rand_core::CryptoRng;

use super::{
    Proof,
    sigma::{Equation, Relation, TOO_WIDE, Witness},
};
use crate::{
    Ciphertext, Error, Key, Opening, PublicKey,
    group::{Form, Generator},
};

/// JL-aff: a result is `C^a·y^α·h^r` for a factor `a` and an offset `α` that the prover knows, and
/// that are in range.
///
/// This holds, with [slack](super#ranges-have-slack), against a prover who cannot factor the
/// modulus and **does not know the opening of `C`**, which someone else encrypted honestly. One who
/// knows it can pass with a fraction for `a`. From the key's owner it shows
/// [less](super#when-the-prover-owns-the-key).
///
/// The proof reveals nothing, but **the result itself can reveal `a` to the key's owner**. Keeping it
/// secret takes all three of these, which `quorate-mta` does for you:
///
/// - a verified [`Encrypted`](super::Encrypted) proof for `C`;
/// - a random offset that is `s` bits longer than `a` times the longest message that proof admits;
/// - an `a` that is uniform modulo every number below `2^t`, as after adding a large random multiple
///   of a large prime, since the owner can hide an element of small order in `C`.
pub struct Affine<'a> {
    key: Key<'a>,
    input: &'a Uint,
    widths: AffineWidths,
    witnesses: [Witness; 3],
    opening: Option<&'a Opening>,
    /// One chain of squarings of `C` serves every result and every proof, and may serve to
    /// verify `C` itself.
    tables: OnceLock<Comb>,
}

/// The widths in bits of an affine operation's secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AffineWidths {
    /// Of `a`; at most `k`.
    pub factor: usize,
    /// Of `α`; at most `k`.
    pub offset: usize,
    /// Of `r`; from twice the security level to [`hiding_bits`](crate::Parameters::hiding_bits),
    /// which is enough whatever `C` is.
    pub randomness: usize,
}

/// A public point `X = a·G`, in a group of prime order above `2^t`, that a proof ties its factor to.
///
/// The verifier can compute `X` from the proof, so use it only where `X` is public already.
pub trait Link: Sync {
    /// The canonical encoding of `z·G - e·X`, computed in constant time. A prover can make that the
    /// identity, which must have an encoding too.
    fn combine(&self, z: &Uint, e: &Uint) -> Vec<u8>;
}

impl<'a> Affine<'a> {
    /// Affine operations on `input`, any number of which can be proved or verified.
    pub fn new(
        key: impl Into<Key<'a>>,
        input: &'a Ciphertext,
        widths: AffineWidths,
    ) -> Result<Self, Error> {
        let key = key.into();
        let parameters = key.public.parameters();
        let witnesses = [
            Witness::message(parameters, widths.factor)?,
            Witness::message(parameters, widths.offset)?,
            Witness::randomness(parameters, widths.randomness)?,
        ];
        let input = key.public.own(&input.0)?;
        Ok(Self { key, input, widths, witnesses, opening: None, tables: OnceLock::new() })
    }

    /// Lets whoever made the input verify faster. The opening must be the input's own: results are
    /// checked against the ciphertext that it opens.
    pub fn with_opening(self, opening: &'a Opening) -> Self {
        Self { opening: Some(opening), ..self }
    }

    /// An encryption of `factor·m + offset` with fresh randomness, and its proof.
    pub fn prove(
        &self,
        factor: &Uint,
        offset: &Uint,
        link: Option<&dyn Link>,
        context: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Ciphertext, Proof), Error> {
        let (result, witness) = self.apply(factor, offset, rng)?;
        let proof = self.prove_linked(&result, &witness, link.as_slice(), context, rng)?;
        Ok((result, proof))
    }

    /// Verifies a proof made for `context`, with the same link or with none.
    pub fn verify(
        &self,
        result: &Ciphertext,
        link: Option<&dyn Link>,
        context: &[u8],
        proof: &Proof,
    ) -> Result<(), Error> {
        self.verify_linked(result, link.as_slice(), context, proof)
    }

    /// The first half of [`prove`](Self::prove).
    #[doc(hidden)]
    pub fn apply(
        &self,
        factor: &Uint,
        offset: &Uint,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Ciphertext, AffineWitness), Error> {
        let factor = factor.checked_resize(self.widths.factor).ok_or(TOO_WIDE)?;
        let offset = offset.checked_resize(self.widths.offset).ok_or(TOO_WIDE)?;
        let randomness = Uint::random(self.widths.randomness, rng);
        let terms =
            [(self.tabled(), &factor), (Generator::Y(0), &offset), (Generator::H, &randomness)];
        let result = self.key.public.member(self.key.product(Form::Ciphertext, &terms));
        Ok((Ciphertext(result), AffineWitness([factor, offset, randomness])))
    }

    /// The second half, which may be repeated. The first link is on the factor, and the second on the
    /// offset.
    #[doc(hidden)]
    pub fn prove_linked(
        &self,
        result: &Ciphertext,
        witness: &AffineWitness,
        links: &[&dyn Link],
        context: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Proof, Error> {
        let relation = self.relation(self.tabled(), self.key.public.own(&result.0)?, links);
        relation.prove(context, &[witness.0.iter().collect()], rng)
    }

    #[doc(hidden)]
    pub fn verify_linked(
        &self,
        result: &Ciphertext,
        links: &[&dyn Link],
        context: &[u8],
        proof: &Proof,
    ) -> Result<(), Error> {
        let input = match self.opening {
            Some(opening) => Generator::Opened(self.input, opening),
            None => Generator::Other(self.input),
        };
        self.relation(input, self.key.public.own(&result.0)?, links).verify(context, proof)
    }

    fn tabled(&self) -> Generator<'_> {
        Generator::Tabled(self.input, self.tables())
    }

    fn tables(&self) -> &Comb {
        let (ring, parameters) = (self.key.public.ring(), self.key.public.parameters());
        let width = parameters.proven_message_bits(self.widths.factor);
        // In an MtA, a challenge then fills one block, a factor three and a mask all four.
        self.tables.get_or_init(|| Comb::new(ring, &ring.element(self.input), width, 5, 4))
    }

    /// The input's tables, if the input is this number under this key.
    pub(super) fn tables_of(&self, key: &PublicKey, value: &Uint) -> Option<&Comb> {
        (self.key.public == key && self.input == value).then(|| self.tables())
    }

    fn relation<'r>(
        &'r self,
        input: Generator<'r>,
        result: &'r Uint,
        links: &[&'r dyn Link],
    ) -> Relation<'r> {
        let terms = vec![(input, 0), (Generator::Y(0), 1), (Generator::H, 2)];
        let equation = Equation {
            key: self.key,
            form: Form::Ciphertext,
            terms,
            images: vec![result],
            image_tables: None,
        };
        Relation {
            name: "jl affine proof",
            witnesses: self.witnesses.into(),
            equations: vec![equation],
            links: links.to_vec(),
        }
    }
}

/// The factor, offset and randomness of a result. Wiped on drop and hidden from `Debug`.
#[derive(Debug)]
pub struct AffineWitness([Uint; 3]);

impl fmt::Debug for Affine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Affine").field("widths", &self.widths).finish_non_exhaustive()
    }
}
