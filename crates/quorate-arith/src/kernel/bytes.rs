//! Vectors of bytes on each CPU that can shuffle them. Every 16 bytes are shuffled on their own.
//!
//! A shuffle moves bytes between registers, so its indices are no addresses.

pub(super) use vector::*;

/// The limbs in a vector.
pub(super) const LIMBS: usize = size_of::<Vector>() / 8;

#[inline(always)]
pub(super) fn load(limbs: [u64; LIMBS]) -> Vector {
    // SAFETY: both types have the same size, and any pattern is valid in each.
    unsafe { core::mem::transmute(limbs) }
}

#[inline(always)]
pub(super) fn store(vector: Vector) -> [u64; LIMBS] {
    // SAFETY: both types have the same size, and any pattern is valid in each.
    unsafe { core::mem::transmute(vector) }
}

/// Asks for as much memory as `read`, some way further on. A CPU's own prefetching stops at each page,
/// which makes a table that has left the cache over twice as slow.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn prefetch_beyond<T: ?Sized>(read: &T) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..size_of_val(read)).step_by(64) {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        const DISTANCE: usize = 6144;
        let address = core::ptr::from_ref(read).cast::<i8>().wrapping_add(DISTANCE + line);
        // SAFETY: every x86-64 CPU has the instruction, and it faults at no address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
    }
}

#[cfg(target_arch = "x86_64")]
mod vector {
    use core::arch::x86_64::{
        __m256i, _mm256_adds_epu8, _mm256_or_si256, _mm256_set1_epi8, _mm256_shuffle_epi8,
        _mm256_unpackhi_epi8, _mm256_unpacklo_epi8,
    };

    pub(crate) type Vector = __m256i;

    pub(crate) fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
    }

    /// Prepares indices for [`add_shuffled`], which must pass over those from 16 up.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub(crate) fn selector(indices: Vector) -> Vector {
        // The instruction passes over an index only if its top bit is set.
        _mm256_adds_epu8(indices, _mm256_set1_epi8(0x70))
    }

    /// `found`, with the bits of the byte that each index selects.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub(crate) fn add_shuffled(found: Vector, bytes: Vector, selector: Vector) -> Vector {
        _mm256_or_si256(found, _mm256_shuffle_epi8(bytes, selector))
    }

    /// The bytes of `a` and `b` in turns.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub(crate) fn interleave(a: Vector, b: Vector) -> [Vector; 2] {
        [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)]
    }
}

#[cfg(target_arch = "aarch64")]
mod vector {
    use core::arch::aarch64::{uint8x16_t, vorrq_u8, vqtbl1q_u8, vzip1q_u8, vzip2q_u8};

    pub(crate) type Vector = uint8x16_t;

    pub(crate) fn is_available() -> bool {
        true
    }

    #[inline]
    pub(crate) fn selector(indices: Vector) -> Vector {
        indices
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub(crate) fn add_shuffled(found: Vector, bytes: Vector, selector: Vector) -> Vector {
        vorrq_u8(found, vqtbl1q_u8(bytes, selector))
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub(crate) fn interleave(a: Vector, b: Vector) -> [Vector; 2] {
        [vzip1q_u8(a, b), vzip2q_u8(a, b)]
    }
}

#[cfg(target_arch = "wasm32")]
mod vector {
    use core::arch::wasm32::{u8x16_shuffle, u8x16_swizzle, v128, v128_or};

    pub(crate) type Vector = v128;

    pub(crate) fn is_available() -> bool {
        true
    }

    #[inline]
    pub(crate) fn selector(indices: Vector) -> Vector {
        indices
    }

    #[inline]
    pub(crate) fn add_shuffled(found: Vector, bytes: Vector, selector: Vector) -> Vector {
        v128_or(found, u8x16_swizzle(bytes, selector))
    }

    #[inline]
    pub(crate) fn interleave(a: Vector, b: Vector) -> [Vector; 2] {
        [
            u8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b),
            u8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b),
        ]
    }
}
