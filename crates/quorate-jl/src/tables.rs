//! Tables for a key's fixed bases, built when first needed and enlarged when used often.

use std::sync::{Arc, Mutex, PoisonError};

use quorate_arith::{Comb, Element, Ring};

use crate::{MAX_BATCH, Parameters, group::Exponents};

/// After this many powers, a base has earned its large tables. One signature uses a peer's key
/// fewer times, so a process that signs once with many peers stays small.
const BUSY: usize = 16;

/// A base with its tables.
pub(crate) struct FixedBase {
    element: Element,
    /// The exponent widths that tables are built for: messages and short randomness, then full
    /// randomness. A base that never meets the second never pays for it.
    widths: [usize; 2],
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    uses: usize,
    scanned: Option<(Shape, Arc<Comb>)>,
    /// Too large to scan, so for public exponents only.
    indexed: Option<(Shape, Arc<Comb>)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Shape {
    teeth: usize,
    blocks: usize,
}

impl Shape {
    const SMALL: Self = Self { teeth: 6, blocks: 3 };
    const LARGE: Self = Self { teeth: 6, blocks: 10 };
    const INDEXED: Self = Self { teeth: 9, blocks: 4 };
}

impl FixedBase {
    /// `limit` is the widest exponent that this base can meet, if exponents are reduced.
    pub(crate) fn new(parameters: &Parameters, element: Element, limit: Option<usize>) -> Self {
        let full = parameters.proven_randomness_bits(parameters.hiding_bits(), MAX_BATCH);
        let widths = [parameters.k + parameters.t, full];
        let widths = widths.map(|width| width.min(limit.unwrap_or(width)));
        Self { element, widths, cache: Mutex::default() }
    }

    pub(crate) fn element(&self) -> &Element {
        &self.element
    }

    /// Tables for an exponent of this width, unless it is wider than any that we keep them for.
    pub(crate) fn comb(
        &self,
        ring: &Ring,
        width: usize,
        exponents: Exponents,
    ) -> Option<Arc<Comb>> {
        let width = self.widths.into_iter().find(|&class| width <= class)?;
        // A panic while building leaves the old tables, which are still right.
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.uses = cache.uses.saturating_add(1);
        let (slot, shape) = match (cache.uses > BUSY, exponents) {
            (false, _) => (&mut cache.scanned, Shape::SMALL),
            (true, Exponents::Public) if width > self.widths[0] => {
                (&mut cache.indexed, Shape::INDEXED)
            }
            (true, _) => (&mut cache.scanned, Shape::LARGE),
        };
        let width = slot.as_ref().map_or(width, |(_, comb)| width.max(comb.width()));
        if !slot.as_ref().is_some_and(|(built, comb)| *built == shape && comb.width() == width) {
            let comb = Comb::new(ring, &self.element, width, shape.teeth, shape.blocks);
            *slot = Some((shape, Arc::new(comb)));
        }
        slot.as_ref().map(|(_, comb)| comb.clone())
    }
}
