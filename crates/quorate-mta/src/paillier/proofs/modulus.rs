//! Π-mod: `N` is coprime to `φ(N)`, and is a product of two primes that are 3 modulo 4.

use quorate_arith::{Element, Ring, Uint};
use quorate_common::{Bytes, Progress, Transcript, parallel};
use serde::{Deserialize, Serialize};

use crate::{
    Check, Error,
    paillier::{
        checks,
        factored::both,
        keys::SecretKey,
        sizes::{Sizes, TRIAL_DIVISION_BITS},
        wire::{self, write},
    },
};

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::paillier) struct ModulusProof {
    /// Has Jacobi symbol -1.
    pub(in crate::paillier) w: Bytes,
    /// For each challenge `y`, a fourth root of `±y` or `±w·y`.
    pub(in crate::paillier) fourth_roots: Vec<Bytes>,
    /// For each further challenge, its `N`-th root.
    pub(in crate::paillier) nth_roots: Vec<Bytes>,
}

impl ModulusProof {
    pub(in crate::paillier) fn prove(key: &SecretKey, progress: &Progress) -> Self {
        let (ring, factors) = (&key.public.cipher.nonces, &key.cipher.factors);
        let w = (2..).map(Uint::from).find(|w| ring.jacobi_vartime(w) == -1);
        let w = w.expect("N is not a square").resize(key.sizes.modulus);
        let [for_fourth, for_nth] = challenges(&key.sizes, ring, &w);

        // The exponent is 1/4 modulo (p-1)/2, where (p+1)/4 is 1/2. It is also even, so it takes
        // both y and -y to the one square whose fourth power is among them.
        let quarter = both(|i| {
            let half = factors.prime(i).shr(2).add(&Uint::one());
            half.mul(&half).mul(&half).rem(&factors.orders[i].shr(1)).shl(1)
        });
        let root = |y: &Uint, exponents| {
            progress.tick("proving the Paillier modulus");
            write(&factors.pow(y, exponents))
        };
        let fourth_roots = parallel::map(for_fourth, |y| match ring.jacobi_vartime(&y) {
            -1 => root(&y.mul(&w), &quarter),
            _ => root(&y, &quarter),
        });
        let nth_roots = parallel::map(for_nth, |y| root(&y, &key.cipher.root_exponents));
        let proof = Self { w: write(&w), fourth_roots, nth_roots };

        // A root that is right modulo one prime only, as after a fault, would factor N.
        match proof.verify(&key.sizes, ring, &Progress::default()) {
            Ok(()) => proof,
            Err(_) => Self { w: proof.w, fourth_roots: Vec::new(), nth_roots: Vec::new() },
        }
    }

    pub(in crate::paillier) fn verify(
        &self,
        sizes: &Sizes,
        ring: &Ring,
        progress: &Progress,
    ) -> Result<(), Error> {
        let n = ring.modulus();
        Check::SHAPE.require(self.fourth_roots.len() == sizes.rounds)?;
        Check::SHAPE.require(self.nth_roots.len() == sizes.nth_roots())?;
        checks::SMALL_FACTOR.require(!has_small_factor_vartime(n))?;
        let two = ring.element(&2.into());
        checks::MODULUS_PRIME.require(ring.pow_vartime(&two, n) != two)?;
        let w = wire::residue(&self.w, ring)?;
        checks::NON_RESIDUE.require(ring.jacobi_vartime(&w) == -1)?;

        let [for_fourth, for_nth] = challenges(sizes, ring, &w)
            .map(|list| list.iter().map(|y| ring.element(y)).collect::<Vec<Element>>());
        let all = for_fourth.iter().chain(&for_nth);
        let product = all.fold(ring.one().clone(), |product, y| ring.mul(&product, y));
        checks::UNIT.require(ring.jacobi_vartime(&ring.value(&product)) != 0)?;

        // A prime that divides both N and φ(N) is above the bound of trial division, and at most
        // one unit in that many has an N-th root.
        let verdicts = parallel::map(self.nth_roots.iter().zip(&for_nth), |(z, y)| {
            progress.tick("checking the peer's Paillier modulus");
            let z = ring.element(&wire::residue(z, ring)?);
            checks::SQUARE_FREE.require(ring.pow_vartime(&z, n) == *y)
        });
        verdicts.into_iter().collect::<Result<(), _>>()?;

        let (w, zero) = (ring.element(&w), ring.element(&Uint::zero(1)));
        self.fourth_roots.iter().zip(for_fourth).try_for_each(|(x, y)| {
            let power = ring.square_times(&ring.element(&wire::residue(x, ring)?), 2);
            let signed = [ring.sub(&zero, &power), power];
            checks::TWO_PRIMES.require(signed.contains(&y) || signed.contains(&ring.mul(&w, &y)))
        })
    }
}

/// The numbers whose fourth roots are asked for, then those whose `N`-th roots are.
pub(in crate::paillier) fn challenges(sizes: &Sizes, ring: &Ring, w: &Uint) -> [Vec<Uint>; 2] {
    let mut stream = Transcript::new("paillier modulus proof")
        .append_number("rounds", sizes.rounds as u64)
        .append("modulus", &write(ring.modulus()))
        .append("w", &write(w))
        .stream("challenges");
    let mut next = |_| {
        let wide = Uint::from_be_bytes(&stream.take(sizes.modulus / 8 + 32));
        ring.value(&ring.element(&wide))
    };
    [sizes.rounds, sizes.nth_roots()].map(|count| (0..count).map(&mut next).collect())
}

fn has_small_factor_vartime(n: &Uint) -> bool {
    (3..1u128 << TRIAL_DIVISION_BITS).step_by(2).any(|divisor| {
        n.limbs().iter().rev().fold(0, |rest, &limb| (rest << 64 | u128::from(limb)) % divisor) == 0
    })
}
