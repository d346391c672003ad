//! Products and their reduction in 52-bit digits, in one pass from the lowest block to the highest.
//!
//! Digits are exact, and have no padding. A column gains two halves of products for each digit of
//! the product's factors, as many from reduction, and less than two digits besides. So it stays
//! below `(4L + 2)·2^52`.

use super::{BLOCK, Block, Product, Routines, Shape, bytes_of};
use crate::kernel::Radix::Bits52;
use crate::kernel::ifma::{self, Carrier, DIGIT_BITS, DIGIT_MASK, Sums, rows};

pub(super) fn routines<const LIMBS: usize, const K: usize>() -> Routines {
    let (mul, square) = (mul::<LIMBS, K>, square::<LIMBS, K>);
    Routines { unpack, mul, square, prepare: |_, _| (), prepared_words: 0 }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512ifma,avx512vbmi")]
fn unpack(digits: &mut [u64], limbs: &[u64]) {
    for (index, block) in digits.as_chunks_mut().0.iter_mut().enumerate() {
        *block = ifma::unpack(bytes_of(limbs), index);
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512ifma,avx512vbmi")]
fn mul<const LIMBS: usize, const K: usize>(product: &mut Product<'_>, factor: &[u64]) {
    let shape = product.modulus.shape::<LIMBS, K>();
    let len = shape.len(Bits52);
    unpack(&mut product.total[len..][..len], &factor[..shape.limbs]);
    montgomery::<LIMBS, K, false>(product);
}

#[target_feature(enable = "avx512f,avx512bw,avx512ifma,avx512vbmi")]
fn square<const LIMBS: usize, const K: usize>(product: &mut Product<'_>) {
    montgomery::<LIMBS, K, true>(product);
}

/// Multiplies the digits by themselves, or else by the upper half of the total, and divides by `R`.
///
/// Adding `R - 1` leaves the result as it is. But a quotient must then turn its block into all
/// ones, so it is the block's complement, and cancelling the block carries nothing.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn montgomery<const LIMBS: usize, const K: usize, const SQUARE: bool>(product: &mut Product<'_>) {
    let (modulus, shape) = (product.modulus, product.modulus.shape::<LIMBS, K>());
    let (used, is_sparse) = (shape.used(Bits52), shape.is_sparse(Bits52));
    let (len, skipped) = (shape.len(Bits52) / BLOCK, shape.skipped(Bits52) / BLOCK);
    // The digits of `M` above the skipped blocks that can be other than zero.
    let in_multiple = match is_sparse {
        true => shape.k / DIGIT_BITS % BLOCK..used - BLOCK * skipped,
        false => 0..used,
    };
    let multiple = &modulus.multiple.as_chunks().0[..in_multiple.end.div_ceil(BLOCK)];
    let digits = &mut product.digits.as_chunks_mut().0[..len];
    let (quotients, factor) = product.total.as_chunks_mut().0[..2 * len].split_at_mut(len);
    let mut carrier = Carrier::new();

    // Unrolled, a longer product would not fit in the CPU's cache of decoded instructions.
    macro_rules! for_each_place {
        ($place:ident => $body:block) => {
            if const { Shape { limbs: LIMBS, k: K }.len(Bits52) == 6 * BLOCK } {
                for_each_place!($place in 0 1 2 3 4 5 => $body);
            } else {
                for $place in 0..len $body
            }
        };
        ($place:ident in $($each:literal)* => $body:block) => {$(
            let $place: usize = $each;
            $body
        )*};
    }

    for_each_place!(place => {
        let mut sums = Sums::new();
        sums.start::<SQUARE>(digits, factor, used, place);
        sums.add([DIGIT_MASK; BLOCK]);
        if let Some(place) = place.checked_sub(skipped) {
            sums.add_products(quotients, multiple, &in_multiple, place);
        }
        quotients[place] = ifma::complement(carrier.digits(sums));
    });

    let last = (!is_sparse).then(|| {
        let (modulus, inverse) = modulus.last.as_ref().expect("M is not N");
        let modulus = &modulus.as_chunks().0[..len];
        quotients[len - 1] = double_product(&quotients[len - 1], inverse)[0];
        (modulus, double_product(&quotients[len - 1], &modulus[0])[1])
    });
    let by_multiple = &quotients[..len - usize::from(!is_sparse)];

    for_each_place!(place => {
        let mut sums = Sums::new();
        sums.start::<SQUARE>(digits, factor, used, len + place);
        sums.add_products(by_multiple, multiple, &in_multiple, len + place - skipped);
        if let Some((modulus, from_lowest)) = last {
            let quotient = &quotients[len - 1];
            if place + 2 < len {
                sums.add_product(quotient, &modulus[place + 1], 0..BLOCK);
            } else if place + 2 == len {
                sums.add_product(quotient, &modulus[len - 1], rows(&(0..used), len - 1));
            }
            if place == 0 {
                sums.add(from_lowest);
            }
        }
        // No higher place reads this block.
        digits[place] = carrier.digits(sums);
    });
}

/// The low and the high block of `a·b`.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn double_product(a: &Block, b: &Block) -> [Block; 2] {
    let (mut sums, mut carrier) = (Sums::new(), Carrier::new());
    sums.add_product(a, b, 0..BLOCK);
    [carrier.digits(sums), carrier.digits(Sums::new())]
}
