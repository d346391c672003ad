//! Random primes, by sieving a stretch of odd numbers.
//!
//! A search is not constant-time: which candidates it tries, and how many, depends on the prime
//! that it ends at. Run it where no adversary shares the processor. Every prime returned has
//! passed the Baillie-PSW test.

use crypto_primes::{Flavor, is_prime};
use quorate_common::{Progress, parallel};
use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::{Ring, Uint};

/// The shortest prime or factor that a search takes; it lies far above every sieving prime.
const MIN_BITS: usize = 64;

/// A prime `2^k·f·g + 1` with its prime factors `f` and `g`. Either factor gives the prime away.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FactoredPrime {
    /// The prime.
    pub prime: Uint,
    /// The large factor `f`, then the small one `g`.
    pub factors: [Uint; 2],
}

/// A random prime of `bits` bits whose top two are set, so that a product of two has `2·bits` bits.
/// Panics if `bits` is below 64.
pub fn random_prime_vartime(bits: usize, rng: &mut dyn CryptoRng, progress: &Progress) -> Uint {
    assert!(bits >= MIN_BITS);
    let (low, high) = top_quarter(bits);
    Search { low, high, multiplier: None, bits }.run(rng, progress).resize(bits)
}

/// A random prime `2^k·f·g + 1` of `bits` bits whose top two are set, where `f` and `g` are fresh
/// primes and `g` is above `2^small_bits`. With `k = 1` the prime is 3 modulo 4.
///
/// Panics unless `k` is positive and both factors have at least 64 bits.
pub fn factored_prime_vartime(
    bits: usize,
    k: usize,
    small_bits: usize,
    rng: &mut dyn CryptoRng,
    progress: &Progress,
) -> FactoredPrime {
    assert!(k > 0 && small_bits >= MIN_BITS && bits > k + small_bits + MIN_BITS);
    let large = random_prime_vartime(bits - k - small_bits - 1, rng, progress);
    let multiplier = large.shl(k);
    let (low, high) = top_quarter(bits);
    let scaled = |bound: Uint| bound.div_rem(&multiplier).0.resize(small_bits + 2);
    let (low, high) = (scaled(low).add(&Uint::one()), scaled(high));
    let small = Search { low, high, multiplier: Some(&multiplier), bits }.run(rng, progress);
    let prime = multiplier.mul(&small).add(&Uint::one()).resize(bits);
    FactoredPrime { prime, factors: [large, small] }
}

fn top_quarter(bits: usize) -> (Uint, Uint) {
    (Uint::from(3).shl(bits - 2), Uint::power_of_two(bits))
}

/// A search for a prime `g` in `low..high`, for which `multiplier·g + 1` is prime too.
struct Search<'a> {
    low: Uint,
    high: Uint,
    multiplier: Option<&'a Uint>,
    /// The length of the largest number tested.
    bits: usize,
}

impl Search<'_> {
    fn run(&self, rng: &mut dyn CryptoRng, progress: &Progress) -> Uint {
        // Deeper sieving pays while it costs less than the tests that it saves.
        let primes = odd_primes_below((self.bits * self.bits / 8).min(1 << 24));
        // About six times the expected distance to a hit.
        let stretch = 2 * self.bits * self.multiplier.map_or(1, |_| self.high.width() / 3);
        let room = self.high.wrapping_sub(&self.low).wrapping_sub(&(2 * stretch as u64 + 2).into());
        loop {
            let even = Uint::random_below(&room, rng).add(&self.low).shr(1).shl(1);
            let start = even.add(&Uint::one());
            let survives = self.sieve(&start, stretch, &primes);
            let mut candidates = (0u64..)
                .zip(survives.iter())
                .filter(|(_, survives)| **survives)
                .map(|(i, _)| start.add(&(2 * i).into()).resize(self.high.width()))
                .filter(|g| self.multiplier.is_none() || passes_fermat(g))
                .peekable();
            while candidates.peek().is_some() {
                let batch = candidates.by_ref().take(parallel::width());
                let tested = parallel::map(batch, |g| self.accepts(&g).then_some(g));
                progress.tick("searching for primes");
                if let Some(found) = tested.into_iter().flatten().next() {
                    return found;
                }
            }
        }
    }

    /// For each `start + 2i`, whether no sieving prime rules it out.
    fn sieve(&self, start: &Uint, stretch: usize, primes: &[u64]) -> Zeroizing<Vec<bool>> {
        let mut survives = Zeroizing::new(vec![true; stretch]);
        for &prime in primes {
            let offset = residue(start, prime);
            let mut strike = |bad: u64| {
                let first = (bad + prime - offset) * prime.div_ceil(2) % prime;
                (first as usize..stretch).step_by(prime as usize).for_each(|i| survives[i] = false);
            };
            strike(0);
            if let Some(multiplier) = self.multiplier {
                strike(prime - inverse(residue(multiplier, prime), prime));
            }
        }
        survives
    }

    fn accepts(&self, g: &Uint) -> bool {
        let confirm = |n: &Uint| is_prime(Flavor::Any, &*n.to_boxed());
        let Some(multiplier) = self.multiplier else {
            let g = g.resize(self.bits);
            return passes_fermat(&g) && confirm(&g);
        };
        let prime = multiplier.mul(g).add(&Uint::one()).resize(self.bits);
        passes_fermat(&prime) && confirm(g) && confirm(&prime)
    }
}

fn passes_fermat(n: &Uint) -> bool {
    let even = n.wrapping_sub(&Uint::one());
    let zero_limbs = even.limbs().iter().take_while(|&&limb| limb == 0).count();
    Ring::with_two_adicity(n, 64 * zero_limbs)
        .is_some_and(|ring| ring.pow(&ring.element(&2.into()), &even) == *ring.one())
}

fn odd_primes_below(bound: usize) -> Vec<u64> {
    let mut composite = vec![false; bound];
    let mut primes = Vec::new();
    for n in (3..bound).step_by(2) {
        if !composite[n] {
            primes.push(n as u64);
            (n.saturating_mul(n)..bound).step_by(2 * n).for_each(|i| composite[i] = true);
        }
    }
    primes
}

fn residue(value: &Uint, prime: u64) -> u64 {
    let fold = |rest: u64, &limb: &u64| {
        ((u128::from(rest) << 64 | u128::from(limb)) % u128::from(prime)) as u64
    };
    value.limbs().iter().rev().fold(0, fold)
}

/// The inverse of a unit modulo a small prime.
fn inverse(unit: u64, prime: u64) -> u64 {
    let (mut remainders, mut cofactors) = ((prime as i64, unit as i64), (0, 1));
    while remainders.1 != 0 {
        let quotient = remainders.0 / remainders.1;
        remainders = (remainders.1, remainders.0 - quotient * remainders.1);
        cofactors = (cofactors.1, cofactors.0 - quotient * cofactors.1);
    }
    cofactors.0.rem_euclid(prime as i64) as u64
}
