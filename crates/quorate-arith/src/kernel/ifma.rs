//! Products of 52-bit digits with AVX-512 IFMA, eight at a time.
//!
//! A digit sits in a 64-bit word, and so does a *column*, which gathers the low and high halves of
//! many products before anything is carried. The caller keeps columns from overflowing. Branches
//! and addresses depend on lengths alone.

use core::arch::asm;
use core::arch::x86_64::{
    __m512i, _mm512_add_epi8, _mm512_add_epi64, _mm512_alignr_epi64, _mm512_and_si512,
    _mm512_cmpeq_epu64_mask, _mm512_cmpgt_epu64_mask, _mm512_mask_add_epi64,
    _mm512_permutex2var_epi8, _mm512_set1_epi8, _mm512_setzero_si512, _mm512_srli_epi64,
    _mm512_srlv_epi64, _mm512_xor_si512,
};
use core::mem::{replace, transmute};
use core::ops::Range;

use super::Radix;
use super::digits::{BLOCK, Block};

pub(super) const DIGIT_BITS: usize = Radix::Bits52.bits();
pub(super) const DIGIT_MASK: u64 = (1 << DIGIT_BITS) - 1;

/// The products that start in one block of columns. Vector `r` belongs `r` columns higher, so no
/// factor is ever shifted or loaded out of line.
///
/// They exist only where the CPU has the instructions. That lets methods be inlined by force, which
/// keeps the vectors in registers.
#[derive(Clone, Copy)]
pub(super) struct Sums([__m512i; BLOCK + 1]);

/// Turns the [`Sums`] of each block, from the lowest up, into exact digits.
pub(super) struct Carrier {
    /// The sums of the block below, which reach into this one.
    below: Sums,
    /// The high bits of the columns below.
    spilled: __m512i,
    /// The carry that rippled out of the digits below.
    carry: u32,
}

impl Sums {
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub(super) fn new() -> Self {
        Self([_mm512_setzero_si512(); BLOCK + 1])
    }

    /// Adds `a·b`, where only these `rows` of `b` can be other than zero. It gives a column at most
    /// 16 halves of products.
    #[inline(always)]
    pub(super) fn add_product(&mut self, a: &Block, b: &Block, rows: Range<usize>) {
        // SAFETY: sums exist only where the CPU has the instructions.
        unsafe { self.add_rows(a, b, rows) }
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn add_rows(&mut self, a: &Block, b: &Block, rows: Range<usize>) {
        let a = vector(*a);
        // Neighbouring rows share a sum, so they are kept apart.
        macro_rules! add_rows {
            ($($row:literal)*) => {$(
                if rows.contains(&$row) {
                    // The compiler would spread some digits in two steps.
                    // SAFETY: it reads one digit of `b`.
                    unsafe {
                        asm!(
                            "vpbroadcastq {digit}, [{b} + 8*{row}]",
                            "vpmadd52luq {low}, {a}, {digit}",
                            "vpmadd52huq {high}, {a}, {digit}",
                            a = in(zmm_reg) a,
                            b = in(reg) b,
                            row = const $row,
                            low = inout(zmm_reg) self.0[$row],
                            high = inout(zmm_reg) self.0[$row + 1],
                            digit = out(zmm_reg) _,
                            options(pure, readonly, nostack, preserves_flags),
                        );
                    }
                }
            )*};
        }
        add_rows!(0 2 4 6 1 3 5 7);
    }

    /// Adds each `a[i]·b[j]` with `i + j = place`, in rising order of `i`. Only the `used` digits of `b`
    /// can be other than zero, and each of its blocks has one.
    #[inline(always)]
    pub(super) fn add_products(
        &mut self,
        a: &[Block],
        b: &[Block],
        used: &Range<usize>,
        place: usize,
    ) {
        let top = b.len() - 1;
        if let Some(block) = a.get(place.wrapping_sub(top)).filter(|_| top > 0) {
            self.add_product(block, &b[top], rows(used, top));
        }
        for i in (place + 1).saturating_sub(top)..a.len().min(place) {
            self.add_product(&a[i], &b[place - i], 0..BLOCK);
        }
        if let Some(block) = a.get(place) {
            self.add_product(block, &b[0], rows(used, 0));
        }
    }

    /// Fills empty sums with the part of `a²`, or else of `a·b`, that starts in block `place`. Each
    /// number has `len` digits, which reach into its last block.
    #[inline(always)]
    pub(super) fn start<const SQUARE: bool>(
        &mut self,
        a: &[Block],
        b: &[Block],
        len: usize,
        place: usize,
    ) {
        let (top, used) = (a.len() - 1, 0..len);
        let others = if SQUARE { &a[..top] } else { b };
        if let Some(other) = others.get(place.wrapping_sub(top)) {
            self.add_product(other, &a[top], rows(&used, top));
        }
        if !SQUARE {
            return self.add_products(&a[..top], b, &used, place);
        }
        for i in (place + 1).saturating_sub(top)..place.div_ceil(2) {
            self.add_product(&a[place - i], &a[i], 0..BLOCK);
        }
        for sum in &mut self.0 {
            // SAFETY: sums exist only where the CPU has the instructions.
            *sum = unsafe { _mm512_add_epi64(*sum, *sum) };
        }
        if place == 2 * top {
            self.add_product(&a[top], &a[top], rows(&used, top));
        } else if place.is_multiple_of(2) {
            self.add_product(&a[place / 2], &a[place / 2], 0..BLOCK);
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub(super) fn add(&mut self, columns: Block) {
        self.0[0] = _mm512_add_epi64(self.0[0], vector(columns));
    }
}

impl Carrier {
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub(super) fn new() -> Self {
        Self { below: Sums::new(), spilled: _mm512_setzero_si512(), carry: 0 }
    }

    /// The digits of the next block.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub(super) fn digits(&mut self, sums: Sums) -> Block {
        let (Sums(here), Sums(below)) = (sums, replace(&mut self.below, sums));
        let mut columns = _mm512_add_epi64(here[0], below[BLOCK]);
        macro_rules! add_in_place {
            ($($r:literal)*) => {$(
                let moved = _mm512_alignr_epi64::<{ BLOCK as i32 - $r }>(here[$r], below[$r]);
                columns = _mm512_add_epi64(columns, moved);
            )*};
        }
        add_in_place!(1 2 3 4 5 6 7);

        let full = vector([DIGIT_MASK; BLOCK]);
        let high = _mm512_srli_epi64::<{ DIGIT_BITS as u32 }>(columns);
        let moved = _mm512_alignr_epi64::<7>(high, replace(&mut self.spilled, high));
        let columns = _mm512_add_epi64(_mm512_and_si512(columns, full), moved);

        // Each column now carries at most 1, which ripples on through full ones. With a bit for
        // each column, one addition does the same.
        let overfull = u32::from(_mm512_cmpgt_epu64_mask(columns, full));
        let passing = u32::from(_mm512_cmpeq_epu64_mask(columns, full));
        let rippled = (overfull << 1 | self.carry).wrapping_add(passing);
        self.carry = rippled >> BLOCK;
        let gaining = (rippled ^ passing) as u8;
        let columns = _mm512_mask_add_epi64(columns, gaining, columns, vector([1; BLOCK]));
        lanes(_mm512_and_si512(columns, full))
    }
}

/// Those of a number's `used` digits that lie in one block, counted from its start.
#[inline(always)]
pub(super) fn rows(used: &Range<usize>, block: usize) -> Range<usize> {
    used.start.saturating_sub(BLOCK * block)..used.end - BLOCK * block
}

/// What each digit lacks of being all ones.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn complement(digits: Block) -> Block {
    lanes(_mm512_xor_si512(vector(digits), vector([DIGIT_MASK; BLOCK])))
}

/// Block `index` of the digits of a number of 64 `bytes` or more. It must not start past their end.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub(super) fn unpack(bytes: &[u8], index: usize) -> Block {
    /// For each digit, the eight bytes that start with its lowest bit.
    const BYTES: Block = {
        let (mut bytes, mut i) = ([0; BLOCK], 0);
        while i < BLOCK {
            bytes[i] = 0x0706_0504_0302_0100 + 0x0101_0101_0101_0101 * (DIGIT_BITS * i / 8) as u64;
            i += 1;
        }
        bytes
    };
    let start = (DIGIT_BITS * index).min(bytes.len() - 64);
    let bytes = bytes[start..].first_chunk().expect("64 bytes are there");
    // SAFETY: both types are 64 bytes, of which any pattern is valid.
    let bytes = unsafe { transmute::<[u8; 64], __m512i>(*bytes) };
    let wanted =
        _mm512_add_epi8(vector(BYTES), _mm512_set1_epi8((DIGIT_BITS * index - start) as i8));
    let words = _mm512_permutex2var_epi8(bytes, wanted, _mm512_setzero_si512());
    let digits = _mm512_srlv_epi64(words, vector([0, 4, 0, 4, 0, 4, 0, 4]));
    lanes(_mm512_and_si512(digits, vector([DIGIT_MASK; BLOCK])))
}

#[inline(always)]
fn vector(lanes: Block) -> __m512i {
    // SAFETY: both types are 64 bytes, of which any pattern is valid.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn lanes(vector: __m512i) -> Block {
    // SAFETY: both types are 64 bytes, of which any pattern is valid.
    unsafe { transmute(vector) }
}
