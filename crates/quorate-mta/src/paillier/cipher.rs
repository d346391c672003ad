//! Paillier encryption, `Enc(m; ρ) = (1 + m·N)·ρ^N mod N²`.

use std::sync::OnceLock;

use quorate_arith::{Base, Crt, Element, Ring, Uint};
use rand_core::CryptoRng;

use super::factored::{Factored, Tables, both};
use crate::{Modulus, Residue};

pub(super) struct EncryptionKey {
    /// Modulo `N`.
    pub(super) nonces: Ring,
    /// Modulo `N²`.
    pub(super) ciphertexts: Ring,
}

pub(super) struct DecryptionKey {
    pub(super) factors: Factored,
    /// `1/N` modulo each prime less one.
    pub(super) root_exponents: [Uint; 2],
    n: Uint,
    squares: Crt,
    /// `-1/q` modulo `p`, and `-1/p` modulo `q`.
    scales: [Element; 2],
    generator: OnceLock<Generator>,
}

/// The owner's `ρ`, as its logarithm to the base -4 modulo each prime.
pub(super) struct Nonce([Uint; 2]);

/// Tables for -4 modulo the primes, and for its `N`-th power modulo their squares. It is a
/// non-residue and `(p-1)/2` has only large factors, so it generates all units modulo `p`, except
/// for one key in about 2^(2λ).
struct Generator {
    plain: Tables,
    raised: Tables,
}

impl EncryptionKey {
    pub(super) fn new(nonces: Ring) -> Self {
        Self { ciphertexts: squared(&nonces), nonces }
    }

    pub(super) fn n(&self) -> &Uint {
        self.nonces.modulus()
    }

    /// `C^x·Enc(m; ρ)` over one chain of squarings, in constant time.
    pub(super) fn affine(&self, c: &Element, x: &Uint, m: &Uint, rho: &Uint) -> Uint {
        let (ring, rho) = (&self.ciphertexts, self.ciphertexts.element(rho));
        let powers = ring.multi_pow(&[(Base::Element(c), x), (Base::Element(&rho), self.n())]);
        ring.value(&ring.mul(&powers, &ring.element(&embed(m, self.n()))))
    }

    /// `u·ρ^e mod N`, for a public `e`.
    pub(super) fn nonce_response(&self, u: &Uint, e: &Uint, rho: &Uint) -> Uint {
        let ring = &self.nonces;
        ring.value(&ring.mul(&ring.element(u), &ring.pow(&ring.element(rho), e)))
    }
}

impl DecryptionKey {
    pub(super) fn new(factors: Factored) -> Option<Self> {
        let n = factors.product();
        let [p, q] = both(|i| n.invert_mod(&factors.orders[i]));
        let [p_scale, q_scale] = both(|i| {
            let inverse = factors.prime(1 - i).invert_mod(factors.prime(i))?;
            Some(factors.ring(i).element(&factors.prime(i).wrapping_sub(&inverse)))
        });
        Some(Self {
            root_exponents: [p?, q?],
            squares: Crt::new(squared(factors.ring(0)), squared(factors.ring(1)))?,
            scales: [p_scale?, q_scale?],
            generator: OnceLock::new(),
            factors,
            n,
        })
    }

    /// `Enc(m; ρ)` for a fresh uniform `ρ`.
    pub(super) fn encrypt(&self, m: &Uint, rng: &mut dyn CryptoRng) -> (Uint, Nonce) {
        let logarithms = self.factors.random_exponents(rng);
        let powers = self.generator().raised.pow(&self.squares, &logarithms);
        (self.with_plaintext(m, &powers), Nonce(logarithms))
    }

    /// `u·ρ^e mod N`.
    pub(super) fn nonce_response(&self, u: &Nonce, e: &Uint, rho: &Nonce) -> Uint {
        let Factored { crt, orders } = &self.factors;
        let logarithms = both(|i| u.0[i].add(&e.mul(&rho.0[i])).rem(&orders[i]));
        crt.combine(&self.generator().plain.pow(crt, &logarithms))
    }

    /// `C₁^x₁·C₂^x₂·Enc(m; ρ)`.
    pub(super) fn affine(&self, terms: [(&Uint, &Uint); 2], m: &Uint, rho: &Uint) -> Uint {
        let rho = self.factors.split(rho);
        let powers = both(|i| {
            let ring = &self.squares.rings()[i];
            let (first, second) = (ring.element(terms[0].0), ring.element(terms[1].0));
            ring.multi_pow(&[
                (Base::Element(&first), terms[0].1),
                (Base::Element(&second), terms[1].1),
                (Base::Element(&self.to_other_prime(i, &rho[i])), self.factors.prime(i)),
            ])
        });
        self.with_plaintext(m, &powers)
    }

    /// The plaintext of a unit, taken between `-N/2` and `N/2` and then modulo `q`.
    pub(super) fn decrypt(&self, c: &Uint, q: &Modulus) -> Residue {
        let m = self.factors.crt.combine(&both(|i| {
            // C^(p-1) = 1 - m·N modulo p².
            let (ring, square) = (self.factors.ring(i), &self.squares.rings()[i]);
            let power = square.value(&square.pow(&square.element(c), &self.factors.orders[i]));
            ring.mul(&ring.element(&power.div_rem(ring.modulus()).0), &self.scales[i])
        }));
        let excess = Uint::select(self.n.shr(1).ct_lt(&m), &self.n, &Uint::zero(1));
        q.sub(&q.reduce(&m.to_be_bytes()), &q.reduce(&excess.to_be_bytes()))
    }

    fn with_plaintext(&self, m: &Uint, powers: &[Element; 2]) -> Uint {
        let (rings, embedded) = (self.squares.rings(), embed(m, &self.n));
        self.squares.combine(&both(|i| rings[i].mul(&powers[i], &rings[i].element(&embedded))))
    }

    /// `ρ^q mod p`, placed modulo `p²`. Its `p`-th power there is `ρ^N`, since a `p`-th power
    /// modulo `p²` depends only on its base modulo `p`.
    fn to_other_prime(&self, i: usize, rho: &Element) -> Element {
        let ring = self.factors.ring(i);
        self.squares.rings()[i].element(&ring.value(&ring.pow(rho, self.factors.prime(1 - i))))
    }

    fn generator(&self) -> &Generator {
        self.generator.get_or_init(|| {
            let (factors, squares) = (&self.factors, self.squares.rings());
            let g = factors.split(&self.n.wrapping_sub(&4.into()));
            let raised = both(|i| squares[i].pow(&self.to_other_prime(i, &g[i]), factors.prime(i)));
            Generator {
                plain: factors.tables(&factors.crt, &g),
                raised: factors.tables(&self.squares, &raised),
            }
        })
    }
}

/// `1 + m·N`, which is `(1 + N)^m` modulo `N²`.
fn embed(m: &Uint, n: &Uint) -> Uint {
    m.mul(n).add(&Uint::one())
}

fn squared(ring: &Ring) -> Ring {
    Ring::new(&ring.modulus().mul(ring.modulus())).expect("an odd number has an odd square")
}
