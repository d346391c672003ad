//! Choosing a nonce when the upstream lags behind what was sent to it.

use std::{collections::BTreeMap, time::Instant};

use alloy_primitives::B256;

use super::limits;

/// By nonce, the latest transactions sent and when, since the upstream's count may lack them.
#[derive(Default)]
pub struct Uncounted(BTreeMap<u64, (B256, Instant)>);

impl Uncounted {
    /// The upstream's `count` covers what was sent elsewhere, and our record covers a count that
    /// lags. `knows` tells whether the upstream has a transaction, if it will say.
    pub async fn next<F>(&self, count: u64, now: Instant, knows: impl Fn(B256) -> F) -> u64
    where
        F: Future<Output = Option<bool>>,
    {
        let mut nonce = count;
        while let Some(&(hash, sent)) = self.0.get(&nonce).filter(|_| nonce < u64::MAX) {
            // A transaction that was dropped leaves its nonce free, and all later ones wait for it.
            // But a new one may only have yet to reach the node that is asked.
            if now - sent >= limits::SPREAD_TIME && knows(hash).await == Some(false) {
                break;
            }
            nonce += 1;
        }
        nonce
    }

    /// Records that the upstream took a transaction.
    pub fn note(&mut self, nonce: u64, hash: B256, now: Instant) {
        self.0.insert(nonce, (hash, now));
        if self.0.len() > limits::UNCOUNTED {
            self.0.pop_first();
        }
    }
}
