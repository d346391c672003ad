//! Montgomery products on short digits, which vectors multiply faster than MULX does limbs.
//!
//! Write `x` for the radix. A modulus `N` of `n` limbs gets `L` digits, a whole number of blocks
//! with `R = x^L ≥ 16·2^(64n)`. Only a running product is held in digits; factors stay in limbs, so
//! tables are no longer to scan.
//!
//! **Reduction** cancels the low digits with a multiple `M` of `N` that is 1 modulo `x^8`, so a
//! quotient is just a digit negated (Orup, "Simplifying Quotient Determination in High-Radix
//! Modular Multiplication"). Unless `M = N`, the last block uses `N` itself, to keep the result
//! short.
//!
//! **Values.** A product `T` gains less than `x^(L-8)·M + R·N < 2·R·N`, so it ends below
//! `T/R + 2N`. A running product below `3N`, times itself or any `n` limbs, has `T < 9·R·N/16`,
//! and so stays below `3N`. No total reaches `R²`, so nothing is carried out of the top column.

pub(super) mod radix29;
#[cfg(target_arch = "x86_64")]
mod radix52;
#[cfg(test)]
mod tests;

use zeroize::Zeroizing;

use super::{Kernel, Radix};
use crate::Uint;
use crate::aligned::Aligned;
use crate::limbs::{assign_masked, mask};

/// The digits that are multiplied together. They fill a whole number of bytes.
pub(super) const BLOCK: usize = 8;
pub(super) type Block = [u64; BLOCK];

/// The most digits of 52 bits for which no column overflows.
const MOST_LONG_DIGITS: usize = 1016;

/// The limbs that fill one vector, which is the least that can be unpacked.
const FEWEST_LIMBS: usize = 8;

/// For both constants of routines that serve every [`Shape`]. Others serve just the one that they name.
const ANY: usize = 0;

/// The code for one radix. Only a CPU with its instructions may call it.
#[derive(Clone, Copy)]
struct Routines {
    unpack: unsafe fn(digits: &mut [u64], limbs: &[u64]),
    mul: unsafe fn(&mut Product<'_>, factor: &[u64]),
    square: unsafe fn(&mut Product<'_>),
    /// Derives what products need from a number's digits, in this many words for each block.
    prepare: unsafe fn(prepared: &mut [u64], digits: &[u64]),
    prepared_words: usize,
}

/// What is public about a modulus: it has this many limbs, and is 1 modulo `2^k`.
#[derive(Clone, Copy)]
struct Shape {
    limbs: usize,
    k: usize,
}

/// A modulus, prepared for reduction.
#[derive(Clone)]
pub(crate) struct Modulus {
    radix: Radix,
    /// This CPU has their instructions.
    routines: Routines,
    shape: Shape,
    /// The digits of `M` above those that are skipped.
    multiple: Aligned,
    /// Unless `M = N`: the digits of `N`, and `M/N`.
    last: Option<(Aligned, Zeroizing<Block>)>,
    /// For the digits of `M`, and those of `N` if any.
    prepared: [Aligned; 2],
}

/// A running product, below three times the modulus.
pub(crate) struct Product<'a> {
    modulus: &'a Modulus,
    digits: Aligned,
    /// For the digits, during a product.
    prepared: Aligned,
    /// Working memory, twice as long.
    total: Aligned,
    /// A factor's digits, unless they fit in the total.
    factor: Aligned,
}

impl Radix {
    /// Unless this CPU lacks their instructions.
    fn routines(self, Shape { limbs, k }: Shape) -> Option<Routines> {
        // Joye-Libert's `N`, `p` and `q̄` at λ = 128 gain up to a quarter from code for their shapes.
        // WebAssembly is downloaded, and does without.
        match (limbs, k) {
            _ if cfg!(target_arch = "wasm32") => self.routines_for::<ANY, ANY>(),
            (72, 1) => self.routines_for::<72, 1>(),
            (36, 1024) => self.routines_for::<36, 1024>(),
            (36, 1) => self.routines_for::<36, 1>(),
            _ => self.routines_for::<ANY, ANY>(),
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn routines_for<const LIMBS: usize, const K: usize>(self) -> Option<Routines> {
        match self {
            Self::Bits29 => is_x86_feature_detected!("avx2").then(radix29::routines::<LIMBS, K>),
            // The compiler takes the last two for granted wherever it may use the others.
            Self::Bits52 => (is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512ifma")
                && is_x86_feature_detected!("avx512vbmi")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx2"))
            .then(radix52::routines::<LIMBS, K>),
        }
    }

    #[cfg(target_arch = "wasm32")]
    fn routines_for<const LIMBS: usize, const K: usize>(self) -> Option<Routines> {
        (self == Self::Bits29).then(radix29::routines::<LIMBS, K>)
    }

    pub(super) const fn bits(self) -> usize {
        match self {
            Self::Bits29 => radix29::DIGIT_BITS,
            Self::Bits52 => 52,
        }
    }

    /// The zeros at each end of a number.
    fn padding(self) -> usize {
        match self {
            Self::Bits29 => radix29::LANES,
            Self::Bits52 => 0,
        }
    }

    fn digit(self, value: &Uint, index: usize) -> u64 {
        value.word_at(self.bits() * index) & ((1 << self.bits()) - 1)
    }

    fn digits(self, value: &Uint, len: usize) -> Aligned {
        let mut digits = Aligned::zeros(len + 2 * self.padding());
        (0..len).for_each(|i| digits[self.padding() + i] = self.digit(value, i));
        digits
    }
}

impl Shape {
    /// The digits that a running product can fill.
    const fn used(self, radix: Radix) -> usize {
        (64 * self.limbs + 4).div_ceil(radix.bits())
    }

    /// `L`.
    const fn len(self, radix: Radix) -> usize {
        self.used(radix).next_multiple_of(BLOCK)
    }

    /// Whether `M = N`.
    const fn is_sparse(self, radix: Radix) -> bool {
        self.k >= radix.bits() * BLOCK
    }

    /// The low digits of `M` that spell 1, in whole blocks.
    fn skipped(self, radix: Radix) -> usize {
        (self.k / radix.bits() / BLOCK).max(1) * BLOCK
    }
}

impl Routines {
    fn room_for(self, digits: &[u64]) -> Aligned {
        Aligned::zeros(digits.len() / BLOCK * self.prepared_words)
    }
}

impl Modulus {
    /// Prepares an odd modulus that is 1 modulo `2^k`, unless this CPU lacks the instructions for
    /// that radix, or the modulus is too short or too long for it.
    pub(crate) fn new(radix: Radix, modulus: &Uint, k: usize) -> Option<Self> {
        let shape = Shape { limbs: modulus.limbs().len(), k };
        let (len, skipped, routines) =
            (shape.len(radix), shape.skipped(radix), radix.routines(shape)?);
        if shape.limbs < FEWEST_LIMBS || radix == Radix::Bits52 && len > MOST_LONG_DIGITS {
            return None;
        }
        let prepare = |digits: &[u64]| {
            let mut prepared = routines.room_for(digits);
            // SAFETY: this CPU has the instructions for these routines.
            unsafe { (routines.prepare)(&mut prepared, digits) };
            prepared
        };
        if shape.is_sparse(radix) {
            let multiple = radix.digits(&modulus.shr(radix.bits() * skipped), len - skipped);
            let prepared = [prepare(&multiple), prepare(&[])];
            return Some(Self { radix, routines, shape, multiple, last: None, prepared });
        }
        // Newton's iteration doubles the correct bits, of which an odd number starts with three.
        let bits = radix.bits() * BLOCK;
        let (low, two) = (modulus.resize(bits), Uint::from(2).resize(bits));
        let inverse =
            (0..8).fold(low.clone(), |x, _| x.mul(&two.wrapping_sub(&low.mul(&x))).resize(bits));
        let multiple = radix.digits(&modulus.mul(&inverse).shr(bits), len);
        let inverse = Zeroizing::new(core::array::from_fn(|i| radix.digit(&inverse, i)));
        let digits = radix.digits(modulus, len);
        let (prepared, last) = ([prepare(&multiple), prepare(&digits)], Some((digits, inverse)));
        Some(Self { radix, routines, shape, multiple, last, prepared })
    }

    /// The exponent of `R`.
    pub(crate) fn r_bits(&self) -> usize {
        self.radix.bits() * self.len()
    }

    fn len(&self) -> usize {
        self.shape.len(self.radix)
    }

    /// Its shape, as a constant in routines that have one.
    #[inline(always)]
    fn shape<const LIMBS: usize, const K: usize>(&self) -> Shape {
        if LIMBS == ANY { self.shape } else { Shape { limbs: LIMBS, k: K } }
    }
}

impl<'a> Product<'a> {
    /// A product of zero.
    pub(crate) fn new(modulus: &'a Modulus) -> Self {
        let digits = Aligned::zeros(modulus.len() + 2 * modulus.radix.padding());
        Self {
            modulus,
            prepared: modulus.routines.room_for(&digits),
            digits,
            total: Aligned::zeros(2 * modulus.len()),
            factor: Aligned::zeros(match modulus.radix {
                Radix::Bits29 => modulus.len(),
                Radix::Bits52 => 0,
            }),
        }
    }

    pub(crate) fn set(&mut self, value: &[u64]) {
        let digits = &mut self.digits[self.modulus.radix.padding()..][..self.modulus.len()];
        // SAFETY: this CPU has the instructions for the modulus's routines.
        unsafe { (self.modulus.routines.unpack)(digits, value) }
    }

    pub(crate) fn copy(&mut self, other: &Self) {
        self.digits.copy_from_slice(&other.digits);
    }

    pub(crate) fn mul(&mut self, factor: &[u64]) {
        // SAFETY: this CPU has the instructions for the modulus's routines.
        unsafe { (self.modulus.routines.mul)(self, factor) }
    }

    pub(crate) fn square(&mut self) {
        // SAFETY: this CPU has the instructions for the modulus's routines.
        unsafe { (self.modulus.routines.square)(self) }
    }

    /// Writes the product to `out`, fully reduced by the limbs of the modulus.
    pub(crate) fn write(&mut self, out: &mut [u64], modulus: &[u64], kernel: Kernel) {
        let (n, radix) = (out.len(), self.modulus.radix);
        let (digits, packed) = (&self.digits[radix.padding()..], &mut *self.total);
        match radix {
            Radix::Bits29 => pack::<{ Radix::Bits29.bits() }>(packed, digits),
            Radix::Bits52 => pack::<{ Radix::Bits52.bits() }>(packed, digits),
        }
        out.copy_from_slice(&packed[..n]);
        let (mut top, difference) = (packed[n], &mut packed[..n]);
        for _ in 0..2 {
            difference.copy_from_slice(out);
            let borrow = kernel.sub(difference, modulus, 0);
            let fits = mask(!top.wrapping_sub(borrow) >> 63);
            assign_masked(out, difference, fits);
            top = top.wrapping_sub(borrow & fits);
        }
    }
}

#[inline(always)]
fn bytes_of(limbs: &[u64]) -> &[u8] {
    // SAFETY: a limb is eight bytes with no padding, and any of them is a valid `u8`.
    unsafe { limbs.align_to::<u8>().1 }
}

/// Joins digits, which may be a little over `BITS` bits long, into limbs.
fn pack<const BITS: usize>(limbs: &mut [u64], digits: &[u64]) {
    let (mut pending, mut bits, mut filled) = (0u128, 0, 0);
    for &digit in digits {
        pending += u128::from(digit) << (bits % 64);
        bits += BITS;
        if bits >= 64 {
            limbs[filled] = pending as u64;
            (pending, bits, filled) = (pending >> 64, bits - 64, filled + 1);
        }
    }
    limbs[filled] = pending as u64;
}
