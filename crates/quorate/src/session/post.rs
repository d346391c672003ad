//! The queues between a session and its protocol: membership, order, repeats and size limits.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use quorate_common::Bytes;

use crate::{Check, Error, PartyId, by_party::ByParty};

/// The first byte of every message. The second is its round.
pub(super) const VERSION: u8 = 1;

/// A message for one party.
#[derive(Clone)]
pub struct Outgoing {
    pub(super) to: PartyId,
    pub(super) bytes: Bytes,
    /// Where each field lies, for tampering with it.
    #[cfg(test)]
    pub(crate) fields: Vec<std::ops::Range<usize>>,
}

impl Outgoing {
    /// Who must get it, and nobody else may read it.
    pub fn to(&self) -> PartyId {
        self.to
    }

    /// The message. It is wiped when this is dropped.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for Outgoing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outgoing").field("to", &self.to).field("bytes", &self.bytes).finish()
    }
}

#[derive(Clone)]
pub(super) struct SharedPost(Arc<Mutex<Post>>);

impl SharedPost {
    pub(super) fn new(peers: Vec<PartyId>, max_len: usize) -> Self {
        let (inbox, outbox) = Default::default();
        Self(Arc::new(Mutex::new(Post { peers, max_len, round: 0, waiting: false, inbox, outbox })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Post> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Post {
    peers: Vec<PartyId>,
    pub(super) max_len: usize,
    /// The latest round that the protocol has waited for.
    round: u8,
    waiting: bool,
    inbox: BTreeMap<(u8, PartyId), Bytes>,
    outbox: Vec<Outgoing>,
}

impl Post {
    pub(super) fn deliver(&mut self, from: PartyId, bytes: &[u8]) -> Result<(), Error> {
        if !self.peers.contains(&from) {
            return Ok(());
        }
        Check::Size.require_of(from, bytes.len() <= self.max_len)?;
        let round = match *bytes {
            [VERSION, round, ..] => round,
            [version, _, ..] => return Err(Check::Version(version).abort()),
            _ => return Err(Check::Encoding.blame(from)),
        };
        // No honest peer is more than a round ahead, so at most two messages of each are kept.
        if matches!(round.checked_sub(self.round), Some(0 | 1)) {
            self.inbox.entry((round, from)).or_insert_with(|| bytes.into());
        }
        Ok(())
    }

    /// Every peer's message for `round`, once all are here.
    pub(super) fn collect(&mut self, round: u8) -> Option<ByParty<Bytes>> {
        (self.round, self.waiting) = (round, true);
        self.inbox.retain(|&(kept, _), _| kept >= round);
        if !self.awaiting().is_empty() {
            return None;
        }
        self.waiting = false;
        self.peers.iter().map(|&peer| Some((peer, self.inbox.remove(&(round, peer))?))).collect()
    }

    pub(super) fn awaiting(&self) -> Vec<PartyId> {
        let missing =
            |&peer: &PartyId| self.waiting && !self.inbox.contains_key(&(self.round, peer));
        self.peers.iter().copied().filter(missing).collect()
    }

    pub(super) fn send(&mut self, message: Outgoing) {
        self.outbox.push(message);
    }

    pub(super) fn take_outgoing(&mut self) -> Vec<Outgoing> {
        std::mem::take(&mut self.outbox)
    }

    /// Ends the run, and returns the round that it reached.
    pub(super) fn close(&mut self) -> usize {
        self.waiting = false;
        self.inbox.clear();
        self.round.max(1).into()
    }
}
