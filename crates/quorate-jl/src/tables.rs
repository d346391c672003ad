//! Tables for a key's fixed bases, built when first needed and enlarged when used often.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use quorate_arith::{Comb, Element, Ring};

use crate::{MAX_BATCH, Parameters};

/// After this many uses, a base or a decryptor has earned large tables. One signature uses a peer's key fewer
/// times, so a process that signs once with many peers stays small.
const BUSY: usize = 16;

/// The most large tables in the process at once. The others stay small.
const MAX_LARGE: usize = 128;

/// The most memory in one base's large tables: nine blocks of 256 entries modulo an `N` of 4608
/// bits. A longer modulus gets at least the second number of entries, to keep its squarings few.
const LARGE_BYTES: usize = 1_350_000;
const LARGE_ENTRIES: usize = 1024;

static LARGE_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The most exponent widths that a base's large tables are fitted to. An MtA has three.
const MAX_WIDTHS: usize = 4;

/// The base `root^(2^shift)`, with its tables.
pub(crate) struct FixedBase {
    root: Element,
    shift: usize,
    /// The exponent widths that tables are built for: messages and short randomness, then full
    /// randomness. A base that never meets the second never pays for it.
    classes: [usize; 2],
    /// With the first widths that this base met.
    cache: Mutex<(Cache<Comb>, BTreeSet<usize>)>,
}

/// Tables that are small at first.
pub(crate) struct Cache<T> {
    usage: Usage,
    /// With whether they are large.
    tables: Option<(bool, Arc<T>)>,
}

/// How often some tables have been used.
#[derive(Default)]
struct Usage {
    uses: usize,
    /// Whether they are counted in `LARGE_COUNT`.
    large: bool,
}

impl FixedBase {
    /// `limit` is the widest exponent that this base can meet, if exponents are reduced.
    pub(crate) fn new(
        parameters: &Parameters,
        root: Element,
        shift: usize,
        limit: Option<usize>,
    ) -> Self {
        let full = parameters.proven_randomness_bits(parameters.hiding_bits(), MAX_BATCH);
        let classes = [parameters.k + parameters.t, full];
        let classes = classes.map(|width| width.min(limit.unwrap_or(width)));
        Self { root, shift, classes, cache: Mutex::default() }
    }

    pub(crate) fn element(&self, ring: &Ring) -> Element {
        ring.square_times(&self.root, self.shift)
    }

    /// Tables for an exponent of this width, unless it is wider than any that we keep them for.
    pub(crate) fn comb(&self, ring: &Ring, width: usize) -> Option<Arc<Comb>> {
        let class = self.classes.into_iter().find(|&class| width <= class)?;
        let (cache, met) = &mut *self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if met.len() < MAX_WIDTHS {
            met.insert(width);
        }
        let class = cache.tables.as_ref().map_or(class, |(_, comb)| comb.width().max(class));
        let build = |is_large: bool| {
            let base = self.element(ring);
            if !is_large {
                return Comb::new(ring, &base, class, 6, 3);
            }
            let widths: Vec<_> = met.range(..class).copied().chain([class]).collect();
            let bytes = LARGE_BYTES.max(LARGE_ENTRIES * ring.modulus().width() / 8);
            Comb::within(ring, &base, &widths, bytes)
        };
        Some(cache.get(|comb| comb.width() == class, build))
    }
}

impl<T> Cache<T> {
    /// Counts one more use. `build` is told whether to make large tables, and runs unless the last
    /// ones have that size and still `serve`. A panic in it leaves those, which are still right.
    pub(crate) fn get(
        &mut self,
        serve: impl FnOnce(&T) -> bool,
        build: impl FnOnce(bool) -> T,
    ) -> Arc<T> {
        let is_large = self.usage.earns_large_tables();
        match &self.tables {
            Some((was_large, tables)) if *was_large == is_large && serve(tables) => tables.clone(),
            _ => self.tables.insert((is_large, Arc::new(build(is_large)))).1.clone(),
        }
    }
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { usage: Usage::default(), tables: None }
    }
}

impl Usage {
    /// Counts one more use, and returns whether it gets large tables.
    fn earns_large_tables(&mut self) -> bool {
        self.uses = self.uses.saturating_add(1);
        if self.uses > BUSY && !self.large {
            let claim = |count| (count < MAX_LARGE).then_some(count + 1);
            self.large = LARGE_COUNT.fetch_update(Relaxed, Relaxed, claim).is_ok();
        }
        self.large
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        LARGE_COUNT.fetch_sub(self.large.into(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_tables_are_earned_capped_and_given_back() {
        let earns =
            |usage: &mut Usage| (0..=BUSY).map(|_| usage.earns_large_tables()).collect::<Vec<_>>();
        assert_eq!(earns(&mut Usage::default()), [vec![false; BUSY], vec![true]].concat());

        let mut crowd: Vec<Usage> = (0..=MAX_LARGE).map(|_| Usage::default()).collect();
        crowd.iter_mut().for_each(|usage| _ = earns(usage));
        assert!(crowd.iter().any(|usage| !usage.large));
        drop(crowd);
        assert!(earns(&mut Usage::default())[BUSY]);
    }
}
