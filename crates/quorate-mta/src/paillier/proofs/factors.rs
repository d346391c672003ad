//! Π-fac: the prover knows two factors of `N`, and neither is long enough to make the other small.

use quorate_arith::Uint;
use quorate_common::{Bytes, Progress, Transcript, parallel};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use super::{challenge, response};
use crate::{
    Error,
    paillier::{
        checks,
        factored::both,
        keys::SecretKey,
        pedersen::Bases,
        sizes::Sizes,
        wire::{self, write},
    },
};

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::paillier) struct FactorProof {
    /// `P` and `Q`.
    pub(in crate::paillier) commitments: [Bytes; 2],
    pub(in crate::paillier) e: Bytes,
    pub(in crate::paillier) z: [Bytes; 2],
    pub(in crate::paillier) w: [Bytes; 2],
    pub(in crate::paillier) v: Bytes,
}

impl FactorProof {
    /// `transcript` holds both keys, here and in [`verify`](Self::verify).
    pub(in crate::paillier) fn prove(
        transcript: Transcript,
        sizes: &Sizes,
        primes: [&Uint; 2],
        bases: &Bases,
        rng: &mut dyn CryptoRng,
        progress: &Progress,
    ) -> Self {
        let blinders = both(|_| Uint::random(sizes.blinder(), rng));
        let masks = both(|i| Uint::random(sizes.mask(primes[i].width()), rng));
        let blinder_masks = both(|_| Uint::random(sizes.blinder_mask(), rng));
        let u = Uint::random(sizes.cross_mask(), rng);

        // P and Q commit to the factors, A and B to their masks, and T = Q^α·t^u.
        let openings = primes.into_iter().zip(&blinders).chain(masks.iter().zip(&blinder_masks));
        let mut first = parallel::map(openings, |(value, blinder)| {
            progress.tick("proving the size of the Paillier factors");
            bases.commit_under(&bases.s.value, value, blinder)
        });
        first.push(bases.commit_under(&first[1], &masks[0], &u));
        let e = challenge(transcript, sizes.input, &first);

        Self {
            commitments: both(|i| write(&first[i])),
            z: both(|i| response(&masks[i], &e, primes[i])),
            w: both(|i| response(&blinder_masks[i], &e, &blinders[i])),
            // The mask is far longer than what is taken from it.
            v: write(&u.wrapping_sub(&e.mul(&blinders[1]).mul(primes[0]))),
            e: write(&e),
        }
    }

    pub(in crate::paillier) fn verify(
        &self,
        transcript: Transcript,
        n: &Uint,
        verifier: &SecretKey,
    ) -> Result<(), Error> {
        let SecretKey { sizes, trapdoor, public, .. } = verifier;
        let [p, q] = both(|i| wire::unit(&self.commitments[i], &public.bases.ring));
        let [z1, z2] = both(|i| wire::number(&self.z[i], sizes.mask(sizes.prime())));
        let [w1, w2] = both(|i| wire::number(&self.w[i], sizes.blinder_mask()));
        let (p, q, z1, z2, w1, w2) = (p?, q?, z1?, z2?, w1?, w2?);
        let v = wire::number(&self.v, sizes.cross_mask())?;
        let e = wire::number(&self.e, sizes.input)?;

        // A = Ped(z1; w1)·P^(-e), and B likewise.
        let a = trapdoor.first_message(&z1, &w1, &p, &e);
        let b = trapdoor.first_message(&z2, &w2, &q, &e);
        // T = Q^z1·t^v·s^(-N·e), where -1 is φ(M) - 1 in the exponent.
        let orders = &trapdoor.factors.orders;
        let minus_one = orders[0].mul(&orders[1]).wrapping_sub(&Uint::one());
        let exponent = minus_one.mul(&trapdoor.logarithm).mul(n).mul(&e).add(&v);
        let t = trapdoor.product(&exponent, &q.value, &z1);

        let expected = challenge(transcript, sizes.input, [&p.value, &q.value, &a, &b, &t]);
        checks::FACTOR_PROOF.require(expected == e)
    }
}
