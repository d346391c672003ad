//! Tables for a fixed base.

use core::ops::Range;

use zeroize::Zeroizing;

#[cfg(byte_shuffles)]
use crate::kernel::sliced::Sliced;
use crate::{Element, Ring, Table, Uint, kernel::BATCH, power::Exponents};

/// Tables for raising one base to many exponents (Lim and Lee, "More Flexible Exponentiation with
/// Precomputation").
///
/// An exponent is cut into blocks of `teeth·spacing` bits, and each block has a table of `2^teeth`
/// elements. A power then costs `spacing` squarings, which all terms of a product share, and
/// `spacing` multiplications for each block that the exponent's width reaches. Building costs a
/// squaring for each bit and a multiplication for each entry.
pub struct Comb {
    pub(crate) blocks: Vec<Block>,
    width: usize,
}

/// The table for the bits of an exponent from `start` up.
pub(crate) struct Block {
    start: usize,
    teeth: usize,
    spacing: usize,
    entries: Entries,
}

enum Entries {
    Rows(Table),
    #[cfg(byte_shuffles)]
    Sliced(Sliced),
}

/// The most teeth whose entries a byte can index.
const WIDE: usize = 8;

impl Comb {
    /// Tables for exponents of up to `width` bits, in at most `blocks` blocks of `2^teeth` entries.
    /// Panics unless `teeth` is from 1 to 12 and `blocks` is positive.
    pub fn new(ring: &Ring, base: &Element, width: usize, teeth: usize, blocks: usize) -> Self {
        assert!((1..=12).contains(&teeth) && blocks > 0);
        let spacing = width.div_ceil(teeth * blocks).max(1);
        Self::spaced(ring, base, width, teeth, &vec![spacing; width.div_ceil(teeth * spacing)])
    }

    /// Fast tables for exponents of these `widths` that fit in `bytes`, or one block of 256 entries if
    /// that is more. They also serve any narrower exponent. Panics unless there are one to eight
    /// widths, in rising order.
    pub fn within(ring: &Ring, base: &Element, widths: &[usize], bytes: usize) -> Self {
        let blocks = (bytes / ((8 * ring.stride()) << WIDE)).max(1);
        Self::spaced(ring, base, widths[widths.len() - 1], WIDE, &cheapest_spacings(widths, blocks))
    }

    fn spaced(ring: &Ring, base: &Element, width: usize, teeth: usize, spacings: &[usize]) -> Self {
        let (mut power, mut squared, mut next) = (ring.accumulator(base), 0, 0);
        let block = |&spacing: &usize| {
            let start = next;
            next += teeth * spacing;
            let factor = |bit: usize| {
                power.square_times(bit - squared);
                squared = bit;
                power.get().clone()
            };
            let factors: Vec<_> = (start..next.min(width)).step_by(spacing).map(factor).collect();
            Block { start, teeth: factors.len(), spacing, entries: Entries::new(ring, &factors) }
        };
        Self { blocks: spacings.iter().map(block).collect(), width }
    }

    /// The widest exponent that these tables serve.
    pub fn width(&self) -> usize {
        self.width
    }
}

/// Of at most this many wide blocks. A block costs as many products when an exponent fills only part
/// of it, so it pays to end one at a width, unless that leaves too few for the rest.
pub(crate) fn cheapest_spacings(widths: &[usize], blocks: usize) -> Vec<usize> {
    assert!(widths.is_sorted() && (1..=8).contains(&widths.len()));
    let with_last = 1u32 << (widths.len() - 1)..1 << widths.len();
    let choices = with_last.filter(|chosen| chosen.count_ones() as usize <= blocks).map(|chosen| {
        let ends = widths.iter().enumerate().filter(|(i, _)| chosen >> i & 1 == 1);
        let ends: Vec<_> = ends.map(|(_, &width)| width).collect();
        // Narrower blocks would save a few squarings, and lose more in fetching their tables.
        let widest = (BATCH..).step_by(BATCH / 2);
        let fitting = widest.map(|it| spacings(&ends, it)).find(|it| it.len() <= blocks);
        fitting.expect("one block for each end fits")
    });
    let total = |spacings: &Vec<usize>| widths.iter().map(|&it| cost(spacings, it)).sum::<usize>();
    choices.min_by_key(total).expect("one end is a choice")
}

/// The squarings and products of one power, with one more for fetching each block.
fn cost(spacings: &[usize], width: usize) -> usize {
    let (mut squarings, mut products, mut left) = (0, 0, width);
    for &spacing in spacings {
        let columns = left.min(spacing);
        (squarings, products) = (squarings.max(columns), products + columns + columns.min(1));
        left = left.saturating_sub(WIDE * spacing);
    }
    squarings + products
}

/// Of the fewest wide blocks that end at each of `widths`, with no spacing above `widest`.
fn spacings(widths: &[usize], widest: usize) -> Vec<usize> {
    let mut spacings = Vec::new();
    for width in widths {
        let columns = width.div_ceil(WIDE) - spacings.iter().sum::<usize>();
        let blocks = columns.div_ceil(widest);
        spacings.extend((0..blocks).map(|block| (columns + block) / blocks));
    }
    spacings
}

impl Entries {
    fn new(ring: &Ring, factors: &[Element]) -> Self {
        let table = Table::of_subsets(ring, factors);
        #[cfg(byte_shuffles)]
        if let Some(sliced) = Sliced::new(table.prefix(table.len()), ring.stride()) {
            return Self::Sliced(sliced);
        }
        Self::Rows(table)
    }
}

impl Block {
    /// The columns in which an exponent of this width has a bit of this block.
    pub(crate) fn columns(&self, width: usize) -> usize {
        width.saturating_sub(self.start).min(self.spacing)
    }

    /// Fills the start of `out` with the entries that an exponent of this width selects, in a batch of
    /// `columns` or fewer.
    pub(crate) fn read(
        &self,
        ring: &Ring,
        out: &mut [u64],
        (exponent, width): (&Uint, usize),
        columns: Range<usize>,
        exponents: Exponents,
    ) {
        let teeth = (width - self.start).div_ceil(self.spacing).min(self.teeth);
        let mut indices = Zeroizing::new([0u16; BATCH]);
        for tooth in 0..teeth {
            let bits = exponent.word_at(self.start + tooth * self.spacing + columns.start) as u32;
            for (slot, index) in indices.iter_mut().enumerate() {
                *index |= ((bits >> slot & 1) as u16) << tooth;
            }
        }
        let (indices, out) = (&indices[..columns.len()], &mut out[..columns.len() * ring.stride()]);
        match &self.entries {
            Entries::Rows(table) => {
                for (out, &index) in out.chunks_exact_mut(ring.stride()).zip(indices) {
                    match exponents {
                        Exponents::Secret => {
                            ring.kernel.scan(out, table.prefix(1 << teeth), index.into());
                        }
                        Exponents::Public => {
                            out[..ring.limbs()].copy_from_slice(table.entry(index.into()));
                        }
                    }
                }
            }
            #[cfg(byte_shuffles)]
            Entries::Sliced(sliced) => sliced.read(out, indices, 1 << teeth),
        }
    }
}
