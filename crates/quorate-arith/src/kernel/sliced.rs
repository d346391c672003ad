//! Tables that give 32 entries for one pass over them, where a scan gives one.
//!
//! The entries are in groups of 16, and a vector holds the same byte of each entry of a group. One
//! shuffle of it then fetches that byte for 16 indices, or zero for those that point elsewhere. The
//! whole table is read, in an order that no index changes.

use zeroize::Zeroize;

use super::BATCH;
use super::bytes::{self, LIMBS, Vector, load, store};
use crate::aligned::Aligned;

/// The bytes that one shuffle chooses among, and so also the indices that it serves.
const GROUP: usize = 16;

/// The bytes of an entry that are gathered at once. With more, x86-64 runs out of registers.
const GATHERED: usize = 4;

/// An index is a byte.
const MOST_GROUPS: usize = 256 / GROUP;

/// Wiped on drop. One exists only where the CPU has the instructions.
pub(crate) struct Sliced {
    /// For each vector of an entry, each quarter of its 16 bytes and each group: those 4 slices.
    slices: Aligned,
    groups: usize,
}

impl Sliced {
    /// Slices entries of `stride` limbs, a multiple of four, unless they are too many for a byte to
    /// index, or this CPU cannot shuffle.
    pub(crate) fn new(entries: &[u64], stride: usize) -> Option<Self> {
        let groups = (entries.len() / stride).div_ceil(GROUP);
        (groups <= MOST_GROUPS && bytes::is_available()).then(|| {
            let mut slices = Aligned::zeros(groups * GROUP * stride);
            // SAFETY: this CPU has the instructions.
            unsafe { slice(&mut slices, entries, stride, groups) };
            Self { slices, groups }
        })
    }

    /// Fills `out` with the entries at a batch of `indices` or fewer, which are all below `len`. That
    /// bound is public.
    pub(crate) fn read(&self, out: &mut [u64], indices: &[u16], len: usize) {
        assert!(indices.len() <= BATCH);
        assert_eq!(out.len() * GROUP * self.groups, indices.len() * self.slices.len());
        let gather = if indices.len() <= GROUP { gather::<1> } else { gather::<{ BATCH / GROUP }> };
        // SAFETY: `new` found that this CPU has the instructions.
        unsafe { gather(out, self, indices, len.div_ceil(GROUP)) }
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
unsafe fn slice(slices: &mut [u64], entries: &[u64], stride: usize, groups: usize) {
    let slices = slices.as_chunks_mut::<LIMBS>().0;
    for (group, entries) in entries.chunks(GROUP * stride).enumerate() {
        for at in 0..stride / LIMBS {
            let mut square = [load([0; LIMBS]); GROUP];
            for (row, entry) in square.iter_mut().zip(entries.chunks_exact(stride)) {
                *row = load(entry.as_chunks().0[at]);
            }
            for (byte, slice) in transposed(square).into_iter().enumerate() {
                let part = (GROUP * at + byte) / GATHERED;
                slices[(part * groups + group) * GATHERED + byte % GATHERED] = store(slice);
            }
        }
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
unsafe fn gather<const SETS: usize>(
    out: &mut [u64],
    table: &Sliced,
    indices: &[u16],
    groups: usize,
) {
    // For each group, and each set of 16 indices.
    let mut selectors = [[[0; LIMBS]; SETS]; MOST_GROUPS];
    for set in 0..SETS {
        let mut packed = [0; LIMBS];
        for byte in 0..8 * LIMBS {
            let index = indices.get(GROUP * set + byte % GROUP).copied().unwrap_or(0);
            packed[byte / 8] |= u64::from(index as u8) << (8 * (byte % 8));
        }
        // Only the indices into a group fall below 16 when its number is taken out of them.
        for (selectors, group) in selectors.iter_mut().zip(0u8..) {
            let number = u64::from_ne_bytes([group << 4; 8]);
            selectors[set] = store(bytes::selector(load(packed.map(|limb| limb ^ number))));
        }
        packed.zeroize();
    }

    let stride = out.len() / indices.len();
    let slices = table.slices.as_chunks::<LIMBS>().0.as_chunks::<GATHERED>().0;
    let mut squares = [[[0; LIMBS]; GROUP]; SETS];
    for (at, parts) in slices.chunks_exact(GROUP / GATHERED * table.groups).enumerate() {
        for part in 0..GROUP / GATHERED {
            let mut gathered = [[load([0; LIMBS]); GATHERED]; SETS];
            for (group, selectors) in parts[part * table.groups..][..groups].iter().zip(&selectors)
            {
                bytes::prefetch_beyond(group);
                for (gathered, &selector) in gathered.iter_mut().zip(selectors) {
                    for (found, &slice) in gathered.iter_mut().zip(group) {
                        *found = bytes::add_shuffled(*found, load(slice), load(selector));
                    }
                }
            }
            for (square, gathered) in squares.iter_mut().zip(gathered) {
                square.as_chunks_mut().0[part] = gathered.map(store);
            }
        }
        for (out, square) in out.chunks_mut(GROUP * stride).zip(&squares) {
            for (entry, row) in out.chunks_exact_mut(stride).zip(transposed(square.map(load))) {
                entry.as_chunks_mut().0[at] = store(row);
            }
        }
    }
    selectors.as_flattened_mut().as_flattened_mut().zeroize();
    squares.as_flattened_mut().as_flattened_mut().zeroize();
}

/// Each round of interleaving moves one bit of a byte's row number into its column number.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn transposed(mut square: [Vector; GROUP]) -> [Vector; GROUP] {
    for _ in 0..4 {
        let before = square;
        for row in 0..GROUP / 2 {
            [square[2 * row], square[2 * row + 1]] =
                bytes::interleave(before[row], before[row + GROUP / 2]);
        }
    }
    square
}
