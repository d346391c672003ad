//! Every length that the class-group MtA uses, in bits.

use crate::{Level, Modulus};

#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// `n`: the fundamental discriminant `-p·q`.
    pub(super) discriminant: usize,
    /// `λ`: a challenge.
    pub(super) challenge: usize,
    /// `σ`: what is hidden statistically is hidden to within `2^-σ`.
    statistical: usize,
    /// The prime `q`.
    pub(super) residue: usize,
}

impl Sizes {
    pub(super) fn of(modulus: &Modulus) -> Self {
        let level = modulus.level();
        let (discriminant, statistical) = match level {
            Level::Bits128 => (1827, 48),
            Level::Bits192 => (3598, 80),
            Level::Bits256 => (5971, 128),
        };
        let (challenge, residue) = (level.bits() as usize, modulus.bits() as usize);
        Self { discriminant, challenge, statistical, residue }
    }

    /// A secret key, or the randomness of a ciphertext: `σ` more than the class number, which is
    /// below `ln(p·q)·√(p·q)/π < 2^(n/2)·n/4`.
    pub(super) fn exponent(self) -> usize {
        let log = self.discriminant.next_power_of_two().ilog2() as usize;
        self.discriminant.div_ceil(2) + log - 2 + self.statistical
    }

    /// The mask that floods a challenge times a witness of this length.
    pub(super) fn mask(self, witness: usize) -> usize {
        witness + self.challenge + self.statistical
    }

    /// That mask plus that product.
    pub(super) fn response(self, witness: usize) -> usize {
        self.mask(witness) + 1
    }

    /// The widest exponent of a fixed base: `ρ·z_a + z_ρ`, when the receiver verifies a reply.
    pub(super) fn widest_exponent(self) -> usize {
        self.exponent() + self.response(self.residue) + 1
    }
}
