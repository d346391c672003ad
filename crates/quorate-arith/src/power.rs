//! Powers and products of powers.

use crate::{Accumulator, Comb, Element, Ring, Table, Uint};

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
enum Exponents {
    Secret,
    Public,
}

/// One term, ready to be walked from its highest column down.
struct Term<'a> {
    exponent: &'a Uint,
    width: usize,
    tables: Tables<'a>,
}

enum Tables<'a> {
    Window { bits: usize, powers: Table },
    Comb(&'a Comb),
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
        let terms: Vec<Term<'_>> = terms
            .iter()
            .map(|&(base, exponent)| Term::new(self, base, exponent, exponents))
            .collect();
        let columns = terms.iter().map(Term::columns).max().unwrap_or(0);
        let mut product = self.accumulator(self.one());
        for column in (0..columns).rev() {
            product.square_times(usize::from(column + 1 < columns));
            for term in terms.iter().filter(|term| column < term.columns()) {
                term.apply(&mut product, column, exponents);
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
        let tables = match base {
            Base::Element(base) => {
                let bits = window_bits(width);
                Tables::Window { bits, powers: Table::of_powers(ring, base, 1 << bits) }
            }
            Base::Comb(comb) => {
                assert!(width <= comb.width(), "an exponent wider than its comb");
                Tables::Comb(comb)
            }
        };
        Self { exponent, width, tables }
    }

    /// One more than the highest column in which this term has a factor.
    fn columns(&self) -> usize {
        match self.tables {
            Tables::Window { bits, .. } => {
                (self.width.div_ceil(bits) * bits + 1).saturating_sub(bits)
            }
            Tables::Comb(comb) => comb.spacing.min(self.width),
        }
    }

    /// Multiplies in this term's factors that are squared `column` more times.
    fn apply(&self, product: &mut Accumulator<'_>, column: usize, exponents: Exponents) {
        let mut multiply = |table: &Table, bits: usize, index: u64| match exponents {
            Exponents::Secret => product.mul_scanned(table.prefix(1 << bits), index),
            Exponents::Public if index == 0 => {}
            Exponents::Public => product.mul_limbs(table.entry(index as usize)),
        };
        match &self.tables {
            Tables::Window { bits, powers } if column.is_multiple_of(*bits) => {
                multiply(powers, *bits, self.exponent.word_at(column) & ((1 << bits) - 1));
            }
            Tables::Window { .. } => {}
            Tables::Comb(comb) => {
                let starts = (column..self.width).step_by(comb.teeth * comb.spacing);
                for (table, start) in comb.blocks.iter().zip(starts) {
                    let teeth = (self.width - start).div_ceil(comb.spacing).min(comb.teeth);
                    let bit = |tooth| self.exponent.bit_value(start + tooth * comb.spacing);
                    let index = (0..teeth).fold(0, |index, tooth| index | bit(tooth) << tooth);
                    multiply(table, teeth, index);
                }
            }
        }
    }
}
