//! The sizes at each level. `docs/specifications/oblivious-transfer.md` gives the arguments for them.

use crate::Level;

/// The statistical security parameter s.
const STATISTICAL: f64 = 80.0;

/// The bits in a block, which is the unit of a column and an element of GF(2^128).
pub(super) const BLOCK_BITS: usize = 128;

/// A block's bytes. Bit `j` of a string is bit `j % 8` of its byte `j / 8`.
pub(super) type Block = [u8; BLOCK_BITS / 8];

/// How the receiver came by its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It is whatever its choice bits add up to.
    Random,
    /// It is given, so the request holds its offset δ from that sum.
    Chosen,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Params {
    pub(super) level: Level,
}

impl Params {
    /// λ: the number of base OTs, of columns, and of bits in Δ.
    pub(super) fn columns(self) -> usize {
        self.level.bits() as usize
    }

    /// The length of Δ, of a row and of a seed.
    pub(super) fn row_bytes(self) -> usize {
        self.columns() / 8
    }

    /// The length of a nonce, a salt and a digest.
    pub(super) fn digest_bytes(self) -> usize {
        2 * self.row_bytes()
    }

    /// How many independent folds make the extension check at least λ bits wide.
    pub(super) fn folds(self) -> usize {
        self.columns().div_ceil(BLOCK_BITS)
    }

    /// ξ, the extended OTs for one request: a whole number of blocks.
    pub(super) fn transfers(self, kind: Kind) -> usize {
        match kind {
            Kind::Random => 4 * self.columns(),
            Kind::Chosen => asharov_bound(self.level.modulus_bits(), STATISTICAL),
        }
    }
}

/// The least multiple of 128 with ξ ≥ log q + 7s + 2·log(s + 1) + 2s·log(e·ξ/s).
fn asharov_bound(modulus_bits: u32, s: f64) -> usize {
    let fixed = f64::from(modulus_bits) + 7.0 * s + 2.0 * (s + 1.0).log2();
    let mut xi = BLOCK_BITS;
    while (xi as f64) < fixed + 2.0 * s * (std::f64::consts::E * xi as f64 / s).log2() {
        xi += BLOCK_BITS;
    }
    xi
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    const LEVELS: [Level; 3] = [Level::Bits128, Level::Bits192, Level::Bits256];

    #[test]
    fn chosen_inputs_meet_asharovs_bound() {
        let counts = LEVELS.map(|level| Params { level }.transfers(Kind::Chosen));
        assert_eq!(counts, [1792, 2048, 2176]);
        assert_eq!(asharov_bound(256, 60.0), 1408);
    }

    /// The mean of `f(|cos x|)` over a uniform angle.
    fn mean(f: impl Fn(f64) -> f64) -> f64 {
        (0..10_000).map(|i| f((PI * f64::from(i) / 1e4).cos().abs())).sum::<f64>() / 1e4
    }

    /// The bounds under "How many transfers" in `docs/specifications/oblivious-transfer.md`.
    #[test]
    fn both_kinds_hide_the_input_from_a_sender_that_guesses_choice_bits() {
        let random_rate = -mean(|cos| cos.max(0.5).powi(2)).log2();
        let chosen_rate = -mean(|cos| cos.max(0.5)).log2();
        for (level, xi) in LEVELS.into_iter().zip([512, 768, 1024]) {
            let count = |kind| Params { level }.transfers(kind) as f64;
            let log_q = f64::from(level.modulus_bits());
            assert_eq!(count(Kind::Random), f64::from(xi));
            let epsilon = ((log_q - count(Kind::Random) * random_rate) / 2.0).exp2();
            let two_senders = epsilon + epsilon.powi(2);
            assert!(-two_senders.log2() >= STATISTICAL);
            assert!(count(Kind::Chosen) * chosen_rate - log_q >= STATISTICAL);
        }
    }
}
