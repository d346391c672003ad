//! Prepared runs, in memory only. Taking one removes it, so none is used twice.

use std::{
    collections::{HashMap, VecDeque},
    sync::Mutex,
    time::Instant,
};

use quorate::Prepared;

use super::lock;
use crate::{Code, Error, Identity, api::Id, limits};

/// One key's epoch with one set of signers. Only `owner`, who coordinates them, spends its runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Label {
    pub(super) owner: Identity,
    pub(super) name: String,
    pub(super) epoch: Id,
    pub(super) signers: Vec<Identity>,
}

struct Shelf {
    /// What the runs were prepared over.
    pairings: Vec<Option<Id>>,
    runs: VecDeque<Prepared>,
    /// On the owner, the runs that every signer has reported and no request has claimed.
    tickets: VecDeque<Id>,
    /// How many more runs the owner may ask for. Without this bound, a peer could have us do MtAs
    /// without end, and no client would have asked for any.
    credit: usize,
    used: Instant,
}

#[derive(Default)]
pub(super) struct Pool(Mutex<HashMap<Label, Shelf>>);

impl Pool {
    /// Notes that a client's request is being signed by this quorum.
    pub(super) fn note_use(&self, label: Label, pairings: Vec<Option<Id>>) {
        let mut shelves = lock(&self.0);
        let old = shelves.remove(&label).filter(|shelf| shelf.pairings == pairings);
        let owned = || shelves.iter().filter(|(other, _)| other.owner == label.owner);
        if owned().count() >= limits::SHELVES_PER_NODE
            && let Some(idlest) = owned().min_by_key(|(_, it)| it.used).map(|(it, _)| it.clone())
        {
            shelves.remove(&idlest);
        }
        let (runs, tickets, credit) =
            old.map(|shelf| (shelf.runs, shelf.tickets, shelf.credit)).unwrap_or_default();
        let credit = limits::SHELF_DEPTH.min(credit + limits::CREDIT_PER_REQUEST);
        shelves.insert(label, Shelf { pairings, runs, tickets, credit, used: Instant::now() });
    }

    pub(super) fn spend_credit(&self, label: &Label, count: usize) -> Result<(), Error> {
        let mut shelves = lock(&self.0);
        let shelf = shelves.get_mut(label).filter(|shelf| shelf.credit >= count);
        let problem = "no client's request calls for more prepared runs";
        shelf.map(|shelf| shelf.credit -= count).ok_or(Code::Forbidden.because(problem))
    }

    pub(super) fn deposit(&self, label: &Label, pairings: &[Option<Id>], runs: Vec<Prepared>) {
        if let Some(shelf) = lock(&self.0).get_mut(label).filter(|it| it.pairings == pairings) {
            shelf.runs.extend(runs);
            // The owner may have forgotten some, such as in a restart.
            shelf.runs.drain(..shelf.runs.len().saturating_sub(2 * limits::SHELF_DEPTH));
        }
    }

    pub(super) fn take(&self, label: &Label, pairings: &[Option<Id>], id: Id) -> Option<Prepared> {
        let mut shelves = lock(&self.0);
        let shelf = shelves.get_mut(label).filter(|shelf| shelf.pairings == pairings)?;
        shelf.runs.remove(shelf.runs.iter().position(|run| run.id() == id.0)?)
    }

    pub(super) fn add_tickets(&self, label: &Label, ids: Vec<Id>) {
        lock(&self.0).get_mut(label).into_iter().for_each(|shelf| shelf.tickets.extend(&ids));
    }

    pub(super) fn take_ticket(&self, label: &Label) -> Option<Id> {
        lock(&self.0).get_mut(label)?.tickets.pop_front()
    }

    pub(super) fn tickets(&self) -> usize {
        lock(&self.0).values().map(|shelf| shelf.tickets.len()).sum()
    }

    /// The emptiest of `owner`'s shelves that has credit, and how many runs to prepare for it next.
    pub(super) fn shortage(&self, owner: Identity, size: usize) -> Option<(Label, usize)> {
        let shelves = lock(&self.0);
        let is_short = |(label, shelf): &(&Label, &Shelf)| {
            label.owner == owner && shelf.credit > 0 && shelf.tickets.len() < size
        };
        let (label, shelf) = shelves.iter().filter(is_short).min_by_key(|it| it.1.tickets.len())?;
        let count = limits::REFILL_BATCH.min(shelf.credit).min(size - shelf.tickets.len());
        Some((label.clone(), count))
    }

    /// Stops refilling a shelf until its quorum is used again.
    pub(super) fn rest(&self, label: &Label) {
        lock(&self.0).get_mut(label).into_iter().for_each(|shelf| shelf.credit = 0);
    }

    pub(super) fn discard(&self, label: &Label) {
        lock(&self.0).remove(label);
    }

    pub(super) fn discard_with(&self, peer: Identity) {
        lock(&self.0).retain(|label, _| !label.signers.contains(&peer));
    }

    pub(super) fn clear(&self) {
        lock(&self.0).clear();
    }
}
