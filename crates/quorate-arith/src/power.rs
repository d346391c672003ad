//! Powers and products of powers.

use crate::comb::Block;
use crate::{Accumulator, Comb, Element, Ring, Table, Uint, aligned::Aligned, kernel::BATCH};

/// The base of one term in a product of powers.
#[derive(Clone, Copy)]
pub enum Base<'a> {
    /// Any element.
    Element(&'a Element),
    /// An element with tables. Its exponent must be no wider than [`Comb::width`].
    Comb(&'a Comb),
}

/// Whether the exponents may steer branches and addresses.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Exponents {
    Secret,
    Public,
}

/// One term, ready to be walked from its highest column down.
struct Term<'a> {
    exponent: &'a Uint,
    width: usize,
    /// One more than the highest column in which it has a factor.
    columns: usize,
    tables: Tables<'a>,
}

enum Tables<'a> {
    Window {
        bits: usize,
        powers: Table,
    },
    /// Each block that the exponent reaches, with its entries for the batch of columns that the
    /// walk is in.
    Comb(Vec<(&'a Block, Aligned)>),
}

impl Ring {
    /// `base^exponent`, in time that depends on widths alone.
    pub fn pow(&self, base: &Element, exponent: &Uint) -> Element {
        self.multi_pow(&[(Base::Element(base), exponent)])
    }

    /// `base^exponent` for a public exponent. The base and the modulus may be secret.
    pub fn pow_vartime(&self, base: &Element, exponent: &Uint) -> Element {
        self.multi_pow_vartime(&[(Base::Element(base), exponent)])
    }

    /// The product of these powers over one chain of squarings, in time that depends on widths
    /// alone. Panics if an exponent is wider than its comb.
    pub fn multi_pow(&self, terms: &[(Base<'_>, &Uint)]) -> Element {
        self.interleave(terms, Exponents::Secret)
    }

    /// As [`Self::multi_pow`] for public exponents. The bases and the modulus may be secret.
    pub fn multi_pow_vartime(&self, terms: &[(Base<'_>, &Uint)]) -> Element {
        self.interleave(terms, Exponents::Public)
    }

    /// Several powers of one base, which share most of their squarings, in time that depends on
    /// widths alone.
    pub fn powers<const N: usize>(&self, base: &Element, exponents: [&Uint; N]) -> [Element; N] {
        let width = exponents.iter().map(|e| e.width()).max().unwrap_or(0);
        let comb = Comb::new(self, base, width, window_bits(width), 1 + width / 1024);
        exponents.map(|exponent| self.multi_pow(&[(Base::Comb(&comb), exponent)]))
    }

    fn interleave(&self, terms: &[(Base<'_>, &Uint)], exponents: Exponents) -> Element {
        let mut terms: Vec<Term<'_>> = terms
            .iter()
            .map(|&(base, exponent)| Term::new(self, base, exponent, exponents))
            .collect();
        let columns = terms.iter().map(|term| term.columns).max().unwrap_or(0);
        let mut product = self.accumulator(self.one());
        for column in (0..columns).rev() {
            product.square_times(usize::from(column + 1 < columns));
            for term in terms.iter_mut().filter(|term| column < term.columns) {
                term.apply(self, &mut product, column, exponents);
            }
        }
        product.finish()
    }
}

/// The window that best balances building and scanning a table against using it.
fn window_bits(exponent_width: usize) -> usize {
    match exponent_width {
        0..=4 => 1,
        5..=24 => 2,
        25..=80 => 3,
        81..=320 => 4,
        321..=1800 => 5,
        _ => 6,
    }
}

impl<'a> Term<'a> {
    fn new(ring: &Ring, base: Base<'a>, exponent: &'a Uint, exponents: Exponents) -> Self {
        let width = match exponents {
            Exponents::Secret => exponent.width(),
            Exponents::Public => exponent.bit_length_vartime(),
        };
        let (columns, tables) = match base {
            Base::Element(base) => {
                let bits = window_bits(width);
                let columns = (width.div_ceil(bits) * bits + 1).saturating_sub(bits);
                (columns, Tables::Window { bits, powers: Table::of_powers(ring, base, 1 << bits) })
            }
            Base::Comb(comb) => {
                assert!(width <= comb.width(), "an exponent wider than its comb");
                let reached = comb.blocks.iter().take_while(|block| block.columns(width) > 0);
                let room =
                    |block: &Block| Aligned::zeros(block.columns(width).min(BATCH) * ring.stride());
                let columns = reached.clone().map(|block| block.columns(width)).max().unwrap_or(0);
                (columns, Tables::Comb(reached.map(|block| (block, room(block))).collect()))
            }
        };
        Self { exponent, width, columns, tables }
    }

    /// Multiplies in this term's factors that are squared `column` more times.
    fn apply(
        &mut self,
        ring: &Ring,
        product: &mut Accumulator<'_>,
        column: usize,
        exponents: Exponents,
    ) {
        let (exponent, width) = (self.exponent, self.width);
        match &mut self.tables {
            Tables::Window { bits, powers } if column.is_multiple_of(*bits) => {
                let index = exponent.word_at(column) & ((1 << *bits) - 1);
                match exponents {
                    Exponents::Secret => product.mul_entry(powers, index),
                    Exponents::Public if index == 0 => {}
                    Exponents::Public => product.mul_limbs(powers.entry(index as usize)),
                }
            }
            Tables::Window { .. } => {}
            Tables::Comb(blocks) => {
                let slot = column % BATCH;
                for (block, entries) in blocks.iter_mut().filter(|it| column < it.0.columns(width))
                {
                    if slot + 1 == BATCH || column + 1 == block.columns(width) {
                        block.read(
                            ring,
                            entries,
                            (exponent, width),
                            column - slot..column + 1,
                            exponents,
                        );
                    }
                    product.mul_limbs(&entries[slot * ring.stride()..][..ring.limbs()]);
                }
            }
        }
    }
}
