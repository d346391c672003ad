//! Exponentiation.
//!
//! Both methods write the exponent in odd signed digits, none of them zero. So the number of
//! compositions follows the exponent's public width, not its length or weight.
//! Each composition still takes variable time, and tables are read at secret addresses.

use std::sync::OnceLock;

use quorate_arith::Uint;

use crate::compose::Composer;
use crate::form::Form;

/// Bits in a digit of a [`Ladder`].
const WINDOW: usize = 5;
/// Bits in a digit of a [`Comb`], and the distance between them.
const TEETH: usize = 8;
const SPACING: usize = 16;
/// Bits of the exponent that one table of a [`Comb`] serves.
const BLOCK: usize = TEETH * SPACING;

/// The repeated squares of a base, shared by a few exponentiations (Yao's method).
///
/// Building it costs one squaring per bit. Each power then costs a composition per five bits.
#[derive(Debug)]
pub struct Ladder {
    /// `base^(2^(WINDOW·i))`.
    rungs: Vec<Form>,
}

impl Ladder {
    /// Prepares for exponents up to `bits` wide.
    #[must_use]
    pub fn new_vartime(base: &Form, bits: usize) -> Self {
        let mut composer = Composer::default();
        let mut power = base.clone();
        let mut rungs = vec![base.clone()];
        for _ in 1..bits.div_ceil(WINDOW) {
            (0..WINDOW).for_each(|_| composer.square(&mut power));
            rungs.push(power.clone());
        }
        Self { rungs }
    }

    /// The base to the power `exponent`.
    ///
    /// # Panics
    /// If the exponent is wider than the ladder has room for.
    #[must_use]
    pub fn pow_vartime(&self, exponent: &Uint) -> Form {
        let digits = Digits::new(exponent, WINDOW);
        let mut multiplier = Multiplier::new(&self.rungs[0]);
        let mut buckets = [const { None }; 1 << (WINDOW - 1)];
        for (position, rung) in self.rungs[..digits.length / WINDOW].iter().enumerate() {
            let (index, negative) = digits.gather(position * WINDOW, WINDOW, 1);
            multiplier.accumulate(&mut buckets[index], rung, negative);
        }

        // Bucket i counts 2i + 1 times: once in `total`, and i times in `weighted`.
        let (mut total, mut weighted) = (None, None);
        for bucket in buckets.iter().rev() {
            if let Some(total) = &total {
                multiplier.accumulate(&mut weighted, total, false);
            }
            if let Some(bucket) = bucket {
                multiplier.accumulate(&mut total, bucket, false);
            }
        }
        if let Some(weighted) = &mut weighted {
            multiplier.composer.square(weighted);
            multiplier.accumulate(&mut total, weighted, false);
        }
        multiplier.finish(total, &self.rungs[0], exponent)
    }
}

/// Tables for a base that is raised to many powers (a signed Lim-Lee comb).
///
/// The first power builds them, at two compositions and one stored form per bit. Each power then
/// costs a composition per eight bits, and fifteen squarings.
#[derive(Debug)]
pub struct Comb {
    base: Form,
    bits: usize,
    tables: OnceLock<Vec<Vec<Form>>>,
}

impl Comb {
    /// Prepares for exponents up to `bits` wide, without building anything yet.
    #[must_use]
    pub fn new(base: Form, bits: usize) -> Self {
        Self { base, bits, tables: OnceLock::new() }
    }

    /// The form whose powers this computes.
    #[must_use]
    pub fn base(&self) -> &Form {
        &self.base
    }

    /// The base to the power `exponent`.
    ///
    /// # Panics
    /// If the exponent is wider than the comb has room for.
    #[must_use]
    pub fn pow_vartime(&self, exponent: &Uint) -> Form {
        let digits = Digits::new(exponent, BLOCK);
        let tables = &self.tables.get_or_init(|| self.build())[..digits.length / BLOCK];
        let mut multiplier = Multiplier::new(&self.base);
        let mut power = None;
        for column in (0..SPACING).rev() {
            if let Some(power) = &mut power {
                multiplier.composer.square(power);
            }
            for (block, table) in tables.iter().enumerate() {
                let (index, negative) = digits.gather(block * BLOCK + column, TEETH, SPACING);
                multiplier.accumulate(&mut power, &table[index], negative);
            }
        }
        multiplier.finish(power, &self.base, exponent)
    }

    /// Entry `i` of a table is its top tooth times each lower tooth `j` or its inverse, as bit `j`
    /// of `i` is set or clear.
    fn build(&self) -> Vec<Vec<Form>> {
        let mut composer = Composer::default();
        let mut power = self.base.clone();
        let mut entry = self.base.clone();
        let next_table = |_| {
            let mut teeth = Vec::with_capacity(TEETH);
            for _ in 0..TEETH {
                let tooth = power.clone();
                composer.square(&mut power);
                teeth.push((tooth, power.clone()));
                (1..SPACING).for_each(|_| composer.square(&mut power));
            }
            let (lower, (top, _)) = (&teeth[..TEETH - 1], &teeth[TEETH - 1]);
            entry.set(top);
            for (tooth, _) in lower {
                composer.multiply(&mut entry, &tooth.inverse_vartime());
            }
            let mut table = vec![entry.clone()];
            for (_, tooth_squared) in lower {
                for index in 0..table.len() {
                    entry.set(&table[index]);
                    composer.multiply(&mut entry, tooth_squared);
                    table.push(entry.clone());
                }
            }
            table
        };
        (0..self.bits.max(1).div_ceil(BLOCK)).map(next_table).collect()
    }
}

/// An exponent with its lowest bit set, as `Σ ±2^i` over all `i < length`.
struct Digits<'a> {
    exponent: &'a Uint,
    length: usize,
}

impl<'a> Digits<'a> {
    fn new(exponent: &'a Uint, unit: usize) -> Self {
        Self { exponent, length: exponent.width().max(1).next_multiple_of(unit) }
    }

    /// Reads `count` signs. Returns which of the lower ones agree with the last, one bit each, and
    /// whether the last is negative.
    fn gather(&self, start: usize, count: usize, stride: usize) -> (usize, bool) {
        let is_plus = |sign: usize| {
            let next = start + sign * stride + 1;
            (next == self.length) | bool::from(self.exponent.bit(next))
        };
        let last = is_plus(count - 1);
        ((0..count - 1).map(|sign| usize::from(is_plus(sign) == last) << sign).sum(), !last)
    }
}

/// Builds products in which `None` stands for the empty one.
struct Multiplier {
    composer: Composer,
    operand: Form,
}

impl Multiplier {
    fn new(any_form: &Form) -> Self {
        Self { composer: Composer::default(), operand: any_form.clone() }
    }

    fn accumulate(&mut self, product: &mut Option<Form>, factor: &Form, inverted: bool) {
        self.operand.set(factor);
        if inverted {
            self.operand.invert();
        }
        match product {
            Some(product) => self.composer.multiply(product, &self.operand),
            None => *product = Some(self.operand.clone()),
        }
    }

    /// Takes back the bit that [`Digits`] sets. The composition is paid for odd exponents too.
    fn finish(mut self, odd_power: Option<Form>, base: &Form, exponent: &Uint) -> Form {
        let mut even_power = odd_power.clone();
        self.accumulate(&mut even_power, base, true);
        let power = if exponent.bit(0).into() { odd_power } else { even_power };
        power.expect("every exponent has at least one digit")
    }
}
