//! Aids for the workspace's tests. Not a stable interface.

use std::ops::Range;

use postcard::ser_flavors::Flavor;
use rand_core::SeedableRng;
use serde::Serialize;

use crate::Generator;

/// A repeatable generator.
pub fn seeded(seed: u64) -> Generator {
    Generator::seed_from_u64(seed)
}

/// Where each leaf of `value` lies in its encoding: every byte string, number, tag and length.
pub fn fields(value: &(impl Serialize + ?Sized)) -> Vec<Range<usize>> {
    struct Spans(Vec<Range<usize>>);
    impl Flavor for Spans {
        type Output = Vec<Range<usize>>;

        fn try_extend(&mut self, data: &[u8]) -> postcard::Result<()> {
            let start = self.0.last().map_or(0, |span| span.end);
            self.0.extend((!data.is_empty()).then_some(start..start + data.len()));
            Ok(())
        }

        fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
            self.try_extend(&[byte])
        }

        fn finalize(self) -> postcard::Result<Self::Output> {
            Ok(self.0)
        }
    }
    postcard::serialize_with_flavor(value, Spans(Vec::new())).expect("the value serialises")
}

/// One way to alter a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Flips the low bit of the first byte, which negates a compressed point.
    FlipFirst,
    /// Flips the low bit of the last byte: a number off by one, or a point off the curve.
    FlipLast,
    /// Zero, or the identity.
    Zeros,
    /// A number out of range.
    Ones,
}

impl Edit {
    /// Every edit.
    pub const ALL: [Self; 4] = [Self::FlipFirst, Self::FlipLast, Self::Zeros, Self::Ones];

    /// Alters `field`, which is not empty.
    pub fn apply(self, field: &mut [u8]) {
        match self {
            Self::FlipFirst => field[0] ^= 1,
            Self::FlipLast => field[field.len() - 1] ^= 1,
            Self::Zeros => field.fill(0),
            Self::Ones => field.fill(0xff),
        }
    }
}
