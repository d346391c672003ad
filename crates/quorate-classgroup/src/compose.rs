//! NUCOMP and NUDUPL: Shanks's composition, which reduces while it composes.
//!
//! For forms `(a1, b1, c1)` and `(a2, b2, c2)`, let `s = (b1 + b2)/2`, `m = b2 - s`,
//! `d = gcd(a1, a2, s) = u·a1 + v·a2 + w·s`, `A1 = a1/d`, `A2 = a2/d` and
//! `K = -(v·m + w·c2) mod A1`. Their product is `(A1·A2, b2 + 2·A2·K, ·)`, twice as long as a
//! reduced form. Half of Euclid's algorithm on `A1` and `K` gives two rows `(r0, t0)` and
//! `(r1, t1)` with `r0·t1 - r1·t0 = A1`, and from them a nearly reduced form of the same class:
//!
//! ```text
//! Mi = (A2·ri + m·ti)/A1     a = r0·M0 + t0·N0     b = 2·(r1·M0 + t0·N1) + b2
//! Ni = (s·ri + d·c2·ti)/A1   c = r1·M1 + t1·N1
//! ```

use std::mem::swap;

use crate::form::Form;
use crate::int::{Euclid, ExactDivisor, Int};

/// The temporaries of composition. Reusing one across a loop avoids all allocation.
#[derive(Default)]
pub(crate) struct Composer {
    euclid: Euclid,
    divisor: ExactDivisor,
    /// `A1`, `A2`, `b2` and `d·c2`.
    a1: Int,
    a2: Int,
    b2: Int,
    c2: Int,
    s: Int,
    m: Int,
    d: Int,
    v: Int,
    w: Int,
    k: Int,
    m_rows: [Int; 2],
    n_rows: [Int; 2],
    scratch: [Int; 3],
}

impl Composer {
    /// `form ← form · other` (NUCOMP).
    pub(crate) fn multiply(&mut self, form: &mut Form, other: &Form) {
        let in_order = form.a.compare_magnitudes(&other.a).is_ge();
        let (first, second) = if in_order { (&*form, other) } else { (other, &*form) };
        self.load(first, second);
        self.s.set(&first.b).add(&second.b).shift_right(1);
        self.m.set(&second.b).subtract(&self.s);

        self.euclid.gcd(&self.a1, &self.a2, &mut self.d, &mut self.v);
        if self.d.is_one() {
            self.k.set_product(&self.v, &self.m);
        } else {
            self.extend_gcd_to_s();
            self.k.set_product(&self.v, &self.m).add_product(&self.w, &self.c2);
            self.remove_gcd();
        }
        self.find_rows();
        let Self { euclid, divisor, m_rows: [m0, m1], scratch: [one, ..], .. } = self;
        divisor.set(&self.a1);
        m1.set_exact_quotient([[&self.a2, &euclid.y], [&self.m, &euclid.ty]], divisor);
        // M0·t1 - M1·t0 = A2, which saves a product.
        divisor.set(&euclid.ty);
        m0.set_exact_quotient([[&self.a2, one.set_word(1)], [m1, &euclid.tx]], divisor);
        self.finish(form);
    }

    /// `form ← form²` (NUDUPL): here `m = 0`, `v = 0` and `Mi = ri`.
    pub(crate) fn square(&mut self, form: &mut Form) {
        self.load(form, form);
        self.s.set(&form.b);

        self.euclid.gcd(&self.a1, &self.s, &mut self.d, &mut self.w);
        self.k.set_product(&self.w, &self.c2);
        self.remove_gcd();
        self.find_rows();
        self.m_rows[0].set(&self.euclid.x);
        self.m_rows[1].set(&self.euclid.y);
        self.finish(form);
    }

    fn load(&mut self, first: &Form, second: &Form) {
        self.a1.set(&first.a);
        self.a2.set(&second.a);
        self.b2.set(&second.b);
        self.c2.set(&second.c);
    }

    /// From `d = gcd(a1, a2)` and its `v`, finds `d = gcd(a1, a2, s)` and its `v` and `w`.
    fn extend_gcd_to_s(&mut self) {
        let [old_d, factor, quotient] = &mut self.scratch;
        swap(old_d, &mut self.d);
        self.euclid.gcd(old_d, &self.s, &mut self.d, &mut self.w);
        // d = factor·old_d + w·s
        quotient.set_product(&self.w, &self.s).negate().add(&self.d).divide(old_d, factor);
        self.k.set_product(&self.v, factor).divide(&self.a1, quotient);
        swap(&mut self.v, &mut self.k);
    }

    fn remove_gcd(&mut self) {
        if self.d.is_one() {
            return;
        }
        let [result, ..] = &mut self.scratch;
        for a in [&mut self.a1, &mut self.a2] {
            a.divide(&self.d, result);
            swap(a, result);
        }
        swap(result.set_product(&self.c2, &self.d), &mut self.c2);
    }

    /// From `k = v·m + w·c2`, leaves `(r0, t0)` in `(x, tx)` and `(r1, t1)` in `(y, ty)`.
    fn find_rows(&mut self) {
        self.k.negate().divide(&self.a1, &mut self.scratch[0]);
        // A row gives about (A2·r² + d·c2·t²)/A1, and r·t is about A1: stop where the terms meet.
        let bits = (2 * self.a1.bits() + self.c2.bits()).saturating_sub(self.a2.bits()) / 4;
        self.euclid.start(&self.a1, &self.k);
        self.euclid.run_until(bits);
        self.euclid.tx.negate();
    }

    /// From the rows and `Mi`, writes the reduced product.
    fn finish(&mut self, form: &mut Form) {
        let Self { divisor, m_rows: [m0, m1], n_rows: [n0, n1], scratch, .. } = self;
        let Euclid { x: r0, tx: t0, y: r1, ty: t1, .. } = &self.euclid;
        divisor.set(&self.a1);
        n1.set_exact_quotient([[&self.s, r1], [&self.c2, t1]], divisor);
        // N0·t1 - N1·t0 = s, which saves a product.
        divisor.set(t1);
        n0.set_exact_quotient([[&self.s, scratch[0].set_word(1)], [n1, t0]], divisor);

        let term = &mut scratch[0];
        form.a.set_product(r0, m0).add(term.set_product(t0, n0));
        form.b.set_product(r1, m0).add(term.set_product(t0, n1)).shift_left(1).add(&self.b2);
        form.c.set_product(r1, m1).add(term.set_product(t1, n1));
        form.reduce(scratch);
    }
}
