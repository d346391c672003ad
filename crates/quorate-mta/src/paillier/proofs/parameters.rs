//! Π-prm: `s` is a power of `t`, so commitments under them hide their contents.
//!
//! The prover chose the group, and so each round's challenge is a single bit.

use quorate_arith::{Base, Comb, Uint};
use quorate_common::{Bytes, Progress, Transcript, parallel};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use super::challenge;
use crate::{
    Check, Error,
    paillier::{
        checks,
        keys::{Encoded, PublicKey},
        pedersen::Trapdoor,
        sizes::Sizes,
        wire::{self, write},
    },
};

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::paillier) struct ParameterProof {
    /// One bit for each round.
    pub(in crate::paillier) e: Bytes,
    pub(in crate::paillier) z: Vec<Bytes>,
}

impl ParameterProof {
    pub(in crate::paillier) fn prove(
        mut transcript: Transcript,
        sizes: &Sizes,
        key: &Encoded,
        trapdoor: &Trapdoor,
        rng: &mut dyn CryptoRng,
        progress: &Progress,
    ) -> Self {
        let totient = trapdoor.factors.orders[0].mul(&trapdoor.factors.orders[1]);
        // A_i = t^a_i.
        let (masks, first): (Vec<_>, Vec<_>) =
            parallel::map_random(0..sizes.rounds, rng, |_, rng| {
                progress.tick("proving the commitment bases");
                let a = Uint::random_below(&totient, rng);
                let power = trapdoor.power(&a);
                (a, power)
            })
            .into_iter()
            .unzip();
        transcript.append_value("key", key);
        let e = challenge(transcript, sizes.rounds, &first);

        // z_i = a_i + e_i·log(s) mod φ(M).
        let z = masks.iter().enumerate().map(|(i, a)| {
            write(&Uint::select(e.bit(i), &a.add(&trapdoor.logarithm), a).rem(&totient))
        });
        Self { z: z.collect(), e: write(&e) }
    }

    pub(in crate::paillier) fn verify(
        &self,
        mut transcript: Transcript,
        sizes: &Sizes,
        key: &PublicKey,
        progress: &Progress,
    ) -> Result<(), Error> {
        let (bases, ring) = (&key.bases, &key.bases.ring);
        Check::SHAPE.require(self.z.len() == sizes.rounds)?;
        let e = wire::number(&self.e, sizes.rounds)?;
        let z = self.z.iter().map(|z| wire::residue(z, ring)).collect::<Result<Vec<_>, _>>()?;

        // A_i = t^z_i·s^(-e_i).
        let t = Comb::new(ring, &bases.t.element, sizes.modulus, 10, 4);
        let s_inverse = ring.element(&bases.s.inverse);
        let first = parallel::map(z.iter().enumerate(), |(i, z)| {
            progress.tick("checking the peer's commitment bases");
            let power = ring.multi_pow_vartime(&[(Base::Comb(&t), z)]);
            ring.value(&if e.bit(i).into() { ring.mul(&power, &s_inverse) } else { power })
        });
        transcript.append_value("key", &key.encoded);
        checks::PARAMETER_PROOF.require(challenge(transcript, sizes.rounds, &first) == e)
    }
}
