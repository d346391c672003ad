//! Independent pieces of work, on all cores under the `parallel` feature and in order without it.
//!
//! Never call these functions while holding a lock, or inside a `OnceLock` initialiser, that
//! another piece may want: a waiting thread takes up other pieces, and would wait for itself.

use std::{cell::Cell, sync::Mutex};

use rand_core::CryptoRng;

use crate::{Generator, fork};

thread_local! {
    static CONFINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with everything it starts kept on the calling thread, as a benchmark needs.
pub fn on_one_thread<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            CONFINED.set(self.0);
        }
    }
    let _restore = Restore(CONFINED.replace(true));
    work()
}

/// How many pieces [`map`] can run at once.
pub fn width() -> usize {
    #[cfg(feature = "parallel")]
    if !CONFINED.get() {
        return rayon::current_num_threads();
    }
    1
}

/// Applies `work` to each item, and returns the results in order.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Send + Sync,
) -> Vec<R> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each_index(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().expect("each slot is locked once");
        *result = item.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// Not generic, so that the scheduler is compiled once rather than for every caller.
fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    #[cfg(feature = "parallel")]
    if count > 1 && width() > 1 {
        use rayon::prelude::*;
        return (0..count).into_par_iter().for_each(work);
    }
    (0..count).for_each(work);
}

/// Like [`map`], with a generator for each item, so that results do not depend on scheduling.
pub fn map_random<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    rng: &mut dyn CryptoRng,
    work: impl Fn(T, &mut Generator) -> R + Send + Sync,
) -> Vec<R> {
    let seeded = items.into_iter().map(|item| (item, Box::new(fork(rng))));
    map(seeded, |(item, mut rng)| work(item, &mut rng))
}

#[cfg(test)]
mod tests {
    use rand_core::Rng;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn each_item_gets_its_own_generator_whatever_the_scheduling() {
        let draw = || map_random(0..64, &mut seeded(1), |_, rng| rng.next_u64());
        let mut values = draw();
        assert_eq!(values, on_one_thread(draw));
        values.sort_unstable();
        values.dedup();
        assert_eq!(values.len(), 64);
    }

    #[test]
    fn confined_work_stays_on_the_calling_thread() {
        let threads = on_one_thread(|| map(0..64, |_| std::thread::current().id()));
        assert!(threads.iter().all(|id| *id == std::thread::current().id()));
    }
}
