//! Rows of products on 32-bit digits, for WebAssembly's short numbers. It has no 64×64→128
//! multiplication, and the library call that stands in for one costs several times as much as this.

/// `total += a·factor` for equal lengths; returns the limb carried out.
#[inline]
pub(crate) fn add_mul_row(total: &mut [u64], a: &[u64], factor: u64) -> u64 {
    let mut row = Row::new(factor);
    for (total, &limb) in total.iter_mut().zip(a) {
        *total = row.step(*total, limb);
    }
    row.carry()
}

/// `limb·factor`, for a factor below `2^32`.
#[inline]
pub(crate) fn mul_half(limb: u64, factor: u64) -> u128 {
    let lower = mul_add(low(limb), factor, 0, 0);
    u128::from(mul_add(limb >> 32, factor, lower >> 32, 0)) << 32 | u128::from(low(lower))
}

/// Each half of the factor has a carry chain of its own, so that the two overlap in the CPU. The
/// high half runs one digit behind. Every field is below 2^32, so `a·b + c + d` fits in a word.
struct Row {
    factor: [u64; 2],
    carries: [u64; 2],
    previous_digit: u64,
}

impl Row {
    #[inline(always)]
    fn new(factor: u64) -> Self {
        Self { factor: [low(factor), factor >> 32], carries: [0; 2], previous_digit: 0 }
    }

    /// The next limb of `total + a·factor`.
    #[inline(always)]
    fn step(&mut self, total: u64, a: u64) -> u64 {
        self.digit(low(total), low(a)) | self.digit(total >> 32, a >> 32) << 32
    }

    #[inline(always)]
    fn digit(&mut self, total: u64, a: u64) -> u64 {
        let first = mul_add(a, self.factor[0], total, self.carries[0]);
        let second = mul_add(self.previous_digit, self.factor[1], low(first), self.carries[1]);
        (self.carries, self.previous_digit) = ([first >> 32, second >> 32], a);
        low(second)
    }

    #[inline(always)]
    fn carry(self) -> u64 {
        mul_add(self.previous_digit, self.factor[1], self.carries[0], self.carries[1])
    }
}

/// Nothing wraps, but an overflow check would branch on secrets.
#[inline(always)]
fn mul_add(a: u64, b: u64, c: u64, d: u64) -> u64 {
    a.wrapping_mul(b).wrapping_add(c).wrapping_add(d)
}

#[inline(always)]
fn low(word: u64) -> u64 {
    word & 0xffff_ffff
}

#[cfg(test)]
mod tests {
    use quorate_common::testing::seeded;
    use rand_core::Rng;

    use super::*;

    #[test]
    fn rows_match_the_full_width_product() {
        let rng = &mut seeded(0);
        let mut half = || {
            let any = rng.next_u32();
            u64::from([0, 1, u32::MAX, u32::MAX, any, any][rng.next_u32() as usize % 6])
        };
        let mut limb = || half() << 32 | half();
        for len in (0..20_000).map(|round| round % 7) {
            let [start, a] = [(); 2].map(|()| (0..len).map(|_| limb()).collect::<Vec<_>>());
            let (factor, mut expected, mut carry) = (limb(), start.clone(), 0);
            for (total, a) in expected.iter_mut().zip(&a) {
                (*total, carry) = a.carrying_mul_add(factor, *total, carry);
            }
            let mut total = start.clone();
            assert_eq!((add_mul_row(&mut total, &a, factor), &total), (carry, &expected));
            let (limb, half) = (limb(), low(factor));
            assert_eq!(mul_half(limb, half), u128::from(limb) * u128::from(half));
        }
    }
}
