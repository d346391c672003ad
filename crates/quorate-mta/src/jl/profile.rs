//! Every size in the MtA, derived from a level's parameters.

use quorate_jl::{Parameters, proof::AffineWidths};

use crate::{Level, Scheme, backend::Spec};

/// The bases in a key that takes commitments. A longer batch uses several commitments.
const COMMITMENT_BASES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Profile {
    pub(super) parameters: Parameters,
    /// ℓ: the bits of the longest prime `q`.
    pub(super) input_bits: usize,
    /// The bits of ρ in the sender's lifted input `a + ρ·q`.
    pub(super) lift_bits: usize,
    /// Whether randomness is short.
    pub(super) compact: bool,
    /// Whether the receiver also commits to its input under the sender's key.
    pub(super) committed: bool,
}

impl Profile {
    pub(super) fn of(spec: &Spec) -> Self {
        let parameters = match spec.level() {
            Level::Bits128 => Parameters::BITS_128,
            Level::Bits192 => Parameters::BITS_192,
            Level::Bits256 => Parameters::BITS_256,
        };
        let profile = Self {
            parameters,
            input_bits: spec.level().modulus_bits() as usize,
            // Makes the lifted input uniform, to within 2^-s, modulo any difference of challenges.
            lift_bits: parameters.challenge_bits() + parameters.statistical_bits(),
            compact: spec.scheme == Scheme::JlCompact,
            committed: spec.scheme == Scheme::JlCommitted,
        };
        // No plaintext that a sender can prove wraps around, and q is above every challenge.
        let plaintext = parameters.proven_message_bits(profile.reply(1).offset) + 2;
        assert!(plaintext <= parameters.plaintext_bits());
        assert!(parameters.challenge_bits() < spec.modulus.bits() as usize);
        profile
    }

    pub(super) fn bases(&self) -> usize {
        if self.committed { COMMITMENT_BASES } else { 1 }
    }

    /// The bits of `r0`, the randomness of a request.
    pub(super) fn request_randomness(&self) -> usize {
        let Self { parameters, compact, .. } = self;
        if *compact { 2 * parameters.challenge_bits() } else { parameters.modulus_bits() }
    }

    /// The bits of `ã`, `α'` and `r` in a reply to one of `batch` requests. Each of the last two is
    /// `s` bits longer than `ã` times whatever the receiver's proof lets it put beside `y` or `h`.
    pub(super) fn reply(&self, batch: usize) -> AffineWidths {
        let parameters = &self.parameters;
        let factor = self.input_bits + self.lift_bits;
        let covering = |proven: usize| proven + factor + parameters.statistical_bits();
        let randomness = match self.compact {
            true => covering(parameters.proven_randomness_bits(self.request_randomness(), batch)),
            false => parameters.hiding_bits(),
        };
        let offset = covering(parameters.proven_message_bits(self.input_bits));
        AffineWidths { factor, offset, randomness }
    }
}
