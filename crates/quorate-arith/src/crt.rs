//! The Chinese remainder theorem for two moduli.

use crate::{Element, Ring, Uint};

/// Two rings with coprime moduli, which may be secret.
#[derive(Clone, Debug)]
pub struct Crt {
    rings: [Ring; 2],
    /// The inverse of the second modulus in the first ring.
    inverse: Element,
}

impl Crt {
    /// Joins two rings, or returns `None` if their moduli share a factor.
    pub fn new(first: Ring, second: Ring) -> Option<Self> {
        let inverse = first.element(&second.modulus().invert_mod(first.modulus())?);
        Some(Self { rings: [first, second], inverse })
    }

    /// The two rings, in the order given.
    pub fn rings(&self) -> &[Ring; 2] {
        &self.rings
    }

    /// The number below the product of the moduli that has these residues, as wide as both moduli
    /// together. Constant time.
    pub fn combine(&self, residues: &[Element; 2]) -> Uint {
        let [first, second] = &self.rings;
        let low = second.value(&residues[1]);
        let gap = first.sub(&residues[0], &first.element(&low));
        let high = first.value(&first.mul(&gap, &self.inverse)).mul(second.modulus());
        high.add(&low).resize(high.width())
    }
}
