//! The inner loops, and the choice between their implementations.

#[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))]
#[allow(unsafe_code)]
mod aarch64;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod adx;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
#[cfg(byte_shuffles)]
#[allow(unsafe_code)]
mod bytes;
#[cfg(short_digits)]
#[allow(unsafe_code)]
pub(crate) mod digits;
pub(crate) mod halves;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod ifma;
mod karatsuba;
mod portable;
#[cfg(all(target_arch = "wasm32", short_digits))]
#[allow(unsafe_code)]
mod simd128;
#[cfg(byte_shuffles)]
#[allow(unsafe_code)]
pub(crate) mod sliced;

/// The entries that one pass over a comb's table fetches.
pub(crate) const BATCH: usize = 32;

/// An implementation of the inner loops. All give the same results, in constant time, on
/// little-endian limbs. No slice may be empty.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    // On aarch64 only tests choose it.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Adx(adx::Adx),
    #[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))]
    Aarch64,
}

/// The digits in which vectors make long products.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Radix {
    /// With AVX-512 IFMA.
    Bits52,
    /// With AVX2, or WebAssembly's vectors.
    Bits29,
}

impl Radix {
    /// Those that beat limbs for a modulus of this many, with the fastest first.
    pub(crate) fn worthwhile(limbs: usize) -> &'static [Self] {
        match limbs {
            20.. => &[Self::Bits52, Self::Bits29],
            8.. if cfg!(target_arch = "wasm32") => &[Self::Bits29],
            12.. => &[Self::Bits52],
            _ => &[],
        }
    }
}

macro_rules! dispatch {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub(crate) fn $name(self, $($argument: $type),*) $(-> $result)? {
            match self {
                Self::Portable => portable::$name($($argument),*),
                #[cfg(target_arch = "x86_64")]
                Self::Adx(adx) => adx.$name($($argument),*),
                #[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))]
                Self::Aarch64 => aarch64::$name($($argument),*),
            }
        }
    )*};
}

impl Kernel {
    /// The fastest kernel that this CPU runs.
    pub(crate) fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(adx) = adx::Adx::detect() {
            return Self::Adx(adx);
        }
        #[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))]
        if aarch64::is_available() {
            return Self::Aarch64;
        }
        Self::Portable
    }

    dispatch! {
        /// `a += b + carry` for equal lengths; returns the carry.
        fn add(a: &mut [u64], b: &[u64], carry: u64) -> u64;
        /// `a -= b + borrow` for equal lengths; returns the borrow.
        fn sub(a: &mut [u64], b: &[u64], borrow: u64) -> u64;
        /// `out = a·b` by the schoolbook method; `out` is as long as both together.
        fn mul(out: &mut [u64], a: &[u64], b: &[u64]);
        /// `out = a²`, with each cross product computed once.
        fn square(out: &mut [u64], a: &[u64]);
        /// Montgomery reduction, up to its last addition: afterwards the two halves of `wide` add
        /// up to `wide / R` modulo `modulus`. `inverse` is `-1/modulus mod 2^64`.
        fn reduce(wide: &mut [u64], modulus: &[u64], inverse: u64);
        /// As [`Self::reduce`] for a modulus whose `low` lowest limbs spell 1, and so cost no
        /// multiplications. Returns a carry that belongs to the sum of the halves.
        fn reduce_sparse(wide: &mut [u64], modulus: &[u64], low: usize) -> u64;
        /// Copies entry `index` to `out` while reading every entry. An entry is as long as `out`,
        /// a multiple of four limbs.
        fn scan(out: &mut [u64], entries: &[u64], index: u64);
        /// The one position at which both lists have their `sought` limb, or zero, from reading
        /// all. The lists are equally long, a multiple of four limbs.
        fn find(lists: [&[u64]; 2], sought: [u64; 2]) -> u64;
    }
}
