//! Every length and range, in bits, from one row for each level.

use crate::Level;

/// A Paillier modulus is divided by every odd number of up to this many bits.
pub(super) const TRIAL_DIVISION_BITS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    /// λ: the rounds of a proof whose challenges are single bits.
    pub(super) rounds: usize,
    /// ℓ: an honest input, and a challenge.
    pub(super) input: usize,
    /// ε: how much longer a response is than its witness.
    pub(super) slack: usize,
    /// ℓ': the addend `y`, which hides the product.
    pub(super) addend: usize,
    /// The Paillier modulus `N`, and the commitment modulus `M`.
    pub(super) modulus: usize,
}

const _: () = {
    assert!(Sizes::of(Level::Bits128).are_sound());
    assert!(Sizes::of(Level::Bits192).are_sound());
    assert!(Sizes::of(Level::Bits256).are_sound());
};

impl Sizes {
    pub(super) const fn of(level: Level) -> Self {
        let modulus = match level {
            Level::Bits128 => 3072,
            Level::Bits192 => 7680,
            Level::Bits256 => 15360,
        };
        let input = level.modulus_bits() as usize;
        Self { rounds: level.bits() as usize, input, slack: 2 * input, addend: 5 * input, modulus }
    }

    pub(super) const fn prime(&self) -> usize {
        self.modulus / 2
    }

    /// The randomness of a commitment to a witness.
    pub(super) const fn blinder(&self) -> usize {
        self.modulus + self.input
    }

    /// The mask of a witness, and its response. A proof shows only that the witness's absolute
    /// value has this many bits.
    pub(super) const fn mask(&self, witness: usize) -> usize {
        witness + self.slack
    }

    /// The mask of a blinder, and its response.
    pub(super) const fn blinder_mask(&self) -> usize {
        self.mask(self.blinder())
    }

    /// The mask `u` in Π-fac, and its response.
    pub(super) const fn cross_mask(&self) -> usize {
        self.modulus + self.blinder_mask()
    }

    /// How many `N`-th roots Π-mod takes. Each is as good as [`TRIAL_DIVISION_BITS`] rounds.
    pub(super) const fn nth_roots(&self) -> usize {
        self.rounds.div_ceil(TRIAL_DIVISION_BITS)
    }

    pub(super) const fn are_sound(&self) -> bool {
        let (input, addend) = (self.mask(self.input), self.mask(self.addend));
        // |a·b + y| < 2^(addend + 1) ≤ N/2 for all that the proofs let through. `N` is then so
        // long that both factors which pass Π-fac are above every challenge.
        let never_wraps = 2 * input <= addend && addend + 3 <= self.modulus;
        // An honest addend hides an honest `a` times any provable `b`.
        let addend_hides = self.input + input + self.rounds <= self.addend;
        // A mask hides a challenge times its witness.
        let masks_hide = self.input + self.rounds <= self.slack;
        // `p - 1` has no odd factor below 2^ℓ, and so none below 2^(2λ).
        let factors_are_large = 2 * self.rounds <= self.input;
        never_wraps && addend_hides && masks_hide && factors_are_large
    }
}
