//! The queues between a session and its protocol: membership, order, repeats and size limits.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use quorate_common::{Bytes, codec};

use super::Terms;
use crate::{Check, Error, PartyId, by_party::ByParty};

/// The first byte of every message. Its round follows.
pub(super) const VERSION: u8 = 1;

/// No header is longer.
const MAX_HEADER_LEN: usize = 256;

/// The most messages of one peer that are kept unread. An honest peer sends no more before it needs
/// one of ours: that for the last round in which all speak, and two as a lone speaker.
const MAX_UNREAD: usize = 3;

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

/// A message that has not been read yet.
pub(super) struct Incoming {
    pub(super) bytes: Bytes,
    /// It was too long, and only its header is kept. That shows whether its sender runs on other terms.
    pub(super) is_oversized: bool,
}

#[derive(Clone)]
pub(super) struct SharedPost(Arc<Mutex<Post>>);

impl SharedPost {
    pub(super) fn new(terms: &Terms) -> Self {
        Self(Arc::new(Mutex::new(Post {
            inbox: terms.peers.iter().map(|&peer| (peer, BTreeMap::new())).collect(),
            max_len: terms.max_len,
            max_lead: terms.max_lead,
            round: 0,
            speakers: Vec::new(),
            outbox: Vec::new(),
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Post> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Post {
    pub(super) max_len: usize,
    max_lead: u16,
    /// The latest round that the protocol has waited for.
    round: u16,
    /// Who speaks in that round, while the protocol still waits.
    speakers: Vec<PartyId>,
    /// Each peer's messages, by round.
    inbox: BTreeMap<PartyId, BTreeMap<u16, Incoming>>,
    outbox: Vec<Outgoing>,
}

impl Post {
    pub(super) fn deliver(&mut self, from: PartyId, bytes: &[u8]) -> Result<(), Error> {
        let Some(unread) = self.inbox.get_mut(&from) else { return Ok(()) };
        let round: u16 = match bytes {
            [VERSION, rest @ ..] => {
                codec::decode_prefix(rest).map_err(|_| Check::Encoding.blame(from))?.0
            }
            &[version, _, ..] => return Err(Check::Version(version).abort()),
            _ => return Err(Check::Encoding.blame(from)),
        };
        let is_timely = round.checked_sub(self.round).is_some_and(|lead| lead <= self.max_lead);
        if is_timely && unread.len() < MAX_UNREAD {
            let is_oversized = bytes.len() > self.max_len;
            let kept = if is_oversized { &bytes[..MAX_HEADER_LEN] } else { bytes };
            unread.entry(round).or_insert_with(|| Incoming { bytes: kept.into(), is_oversized });
        }
        Ok(())
    }

    /// The message of each of `speakers` for `round`, once all are here.
    pub(super) fn collect(
        &mut self,
        round: u16,
        speakers: &[PartyId],
    ) -> Option<ByParty<Incoming>> {
        (self.round, self.speakers) = (round, speakers.to_vec());
        self.inbox.values_mut().for_each(|unread| unread.retain(|&kept, _| kept >= round));
        if !self.awaiting().is_empty() {
            return None;
        }
        self.speakers.clear();
        let take = |&peer: &PartyId| Some((peer, self.inbox.get_mut(&peer)?.remove(&round)?));
        speakers.iter().map(take).collect()
    }

    pub(super) fn awaiting(&self) -> Vec<PartyId> {
        let missing = |peer: &PartyId| !self.inbox[peer].contains_key(&self.round);
        self.speakers.iter().copied().filter(missing).collect()
    }

    pub(super) fn send(&mut self, message: Outgoing) {
        self.outbox.push(message);
    }

    pub(super) fn take_outgoing(&mut self) -> Vec<Outgoing> {
        std::mem::take(&mut self.outbox)
    }

    /// Ends the run, and returns the round that it reached.
    pub(super) fn close(&mut self) -> usize {
        self.speakers.clear();
        self.inbox.clear();
        self.round.max(1).into()
    }
}
