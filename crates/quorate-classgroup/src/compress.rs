//! Forms in three quarters of their length, after Dobson, Galbraith and Smith ("Trustless
//! unknown-order groups").
//!
//! `j = a - b` lies in `[0, 2a)` and is a square root of `Δ` modulo `a`. Euclid's algorithm on `a`
//! and `j`, stopped at the first remainder `r < √a`, gives `r ≡ t·j (mod a)` with `|t| ≤ √a`. So
//! `r² = t²·Δ mod a` over the integers, and `a` and `t` determine `r`. With `g = gcd(a, t)` they
//! determine `j` modulo `a/g`, and `k = ⌊j/(a/g)⌋ < 2g` supplies the rest.
//!
//! Two big-endian bytes hold the sign of `t` (top bit) and the length `γ` of `g`. One big-endian
//! integer follows, with the fields `a/g`, `|t|/g`, `g` and `k` from its high end to its low end.
//! Their widths depend on `γ`, but their total does not.

use crate::error::FormError;
use crate::form::Form;
use crate::int::{Euclid, Int};

const HEADER_BYTES: usize = 2;
const NEGATIVE: usize = 1 << 15;

pub(crate) fn length(discriminant: &Int) -> usize {
    let (a_bits, t_bits) = bounds(discriminant);
    HEADER_BYTES + (a_bits + t_bits + 3).div_ceil(8)
}

pub(crate) fn compress(form: &Form, discriminant: &Int) -> Vec<u8> {
    let mut j = form.a.clone();
    j.subtract(&form.b);
    let mut euclid = Euclid::default();
    let t = short_cofactor(&mut euclid, &form.a, &j);
    let (mut g, mut unused) = (Int::default(), Int::default());
    euclid.gcd(&form.a, &t, &mut g, &mut unused);
    let (a_over_g, _) = form.a.divided_by(&g);
    let (mut t_over_g, _) = t.divided_by(&g);
    let (k, _) = j.divided_by(&a_over_g);

    let mut header = g.bits();
    if t.is_negative() {
        header |= NEGATIVE;
        t_over_g.negate();
    }
    let mut body = a_over_g;
    for (field, width) in [&t_over_g, &g, &k].into_iter().zip(low_widths(discriminant, g.bits())) {
        body.shift_left(width).add(field);
    }
    let mut bytes = (header as u16).to_be_bytes().to_vec();
    bytes.extend(body.to_be_bytes(length(discriminant) - HEADER_BYTES));
    bytes
}

/// The reduced form that compresses to `bytes`. It may be neither primitive nor a square.
///
/// There is no search here: the work is bounded by the length, which is checked first.
pub(crate) fn expand(bytes: &[u8], discriminant: &Int) -> Result<Form, FormError> {
    let (expected, found) = (length(discriminant), bytes.len());
    let Some((header, body)) = bytes.split_first_chunk().filter(|_| found == expected) else {
        return Err(FormError::Length { expected, found });
    };
    let header = usize::from(u16::from_be_bytes(*header));
    let g_bits = header & !NEGATIVE;
    if g_bits > bounds(discriminant).1 {
        return Err(FormError::Encoding);
    }
    let [t_width, g_width, k_width] = low_widths(discriminant, g_bits);
    let mut a_over_g = Int::from_be_bytes(body);
    let [k, g, mut t_over_g] = [k_width, g_width, t_width].map(|width| {
        let mut field = a_over_g.clone();
        field.subtract(a_over_g.shift_right(width).clone().shift_left(width));
        field
    });
    if header & NEGATIVE != 0 {
        t_over_g.negate();
    }
    let (a, t) = (a_over_g.times(&g), t_over_g.times(&g));
    if a.is_zero() {
        return Err(FormError::Encoding);
    }

    // Should a root, quotient or inverse not exist, b comes out wrong and a check below fails.
    let r = t.times(&t).times(&discriminant.modulo(&a)).modulo(&a).square_root();
    let mut j = r.divided_by(&g).0.times(&t_over_g.inverse_modulo(&a_over_g)).modulo(&a_over_g);
    j.add_product(&k, &a_over_g);
    let mut b = a.clone();
    b.subtract(&j);

    let form = Form::complete(a, b, discriminant).ok_or(FormError::Discriminant)?;
    if !form.is_reduced() {
        return Err(FormError::NotReduced);
    }
    if compress(&form, discriminant) != bytes {
        return Err(FormError::Encoding);
    }
    Ok(form)
}

/// The `t` of the first remainder below `√a`.
fn short_cofactor(euclid: &mut Euclid, a: &Int, j: &Int) -> Int {
    euclid.start(a, &j.modulo(a));
    euclid.run_until(a.bits().div_ceil(2));
    let is_short = |r: &Int| r.times(r).compare_magnitudes(a).is_lt();
    loop {
        if is_short(&euclid.y) {
            return euclid.ty.clone();
        }
        if is_short(&euclid.x) {
            return euclid.tx.negate().clone();
        }
        euclid.step();
    }
}

/// The most bits that `a` and `t` can have.
fn bounds(discriminant: &Int) -> (usize, usize) {
    (discriminant.bits().div_ceil(2), discriminant.bits().div_ceil(4))
}

/// The widths of `|t|/g`, `g` and `k`.
fn low_widths(discriminant: &Int, g_bits: usize) -> [usize; 3] {
    [bounds(discriminant).1 + 1 - g_bits, g_bits, g_bits + 1]
}
