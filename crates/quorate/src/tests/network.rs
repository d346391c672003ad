//! A network in which a test can change any message.

use std::{collections::VecDeque, ops::Range};

use quorate_common::parallel;

use super::cheats;
use crate::{Abort, Error, PartyId, Session, by_party::ByParty};

#[derive(Clone, Debug)]
pub(crate) struct Envelope {
    pub(crate) from: PartyId,
    pub(crate) to: PartyId,
    pub(crate) round: usize,
    pub(crate) bytes: Vec<u8>,
    pub(crate) fields: Vec<Range<usize>>,
}

impl Envelope {
    pub(crate) fn route(&self) -> (PartyId, PartyId, usize) {
        (self.from, self.to, self.round)
    }

    /// After its version and round, a header has a nonce and a seal, each after a one-byte length.
    pub(crate) fn body_start(&self) -> usize {
        (0..2).fold(2, |at, _| at + 1 + usize::from(self.bytes[at]))
    }
}

pub(crate) struct Outcome<T> {
    pub(crate) results: ByParty<Result<T, Error>>,
    /// Every message as its sender made it.
    pub(crate) sent: Vec<Envelope>,
}

impl<T> Outcome<T> {
    /// The earliest abort of a party other than `cheat`.
    pub(crate) fn first_abort(&self, cheat: PartyId) -> Option<&Abort> {
        let honest = self.results.iter().filter(|(party, _)| **party != cheat);
        let aborts = honest.filter_map(|(_, result)| match result {
            Err(Error::Abort(abort)) => Some(abort),
            _ => None,
        });
        aborts.min_by_key(|abort| abort.round())
    }

    pub(crate) fn into_outputs(self) -> Vec<T> {
        self.results.into_iter().map(|(_, result)| result.unwrap()).collect()
    }
}

pub(crate) fn party(number: usize) -> PartyId {
    PartyId::new(number).unwrap()
}

pub(crate) fn untouched<T>(sessions: Vec<Session<T>>) -> Outcome<T> {
    run(sessions, |_| {})
}

/// Delivers every message in order, after `tamper` has had its way with it.
pub(crate) fn run<T>(
    sessions: Vec<Session<T>>,
    mut tamper: impl FnMut(&mut Envelope),
) -> Outcome<T> {
    run_queue(sessions, |queue| {
        let mut next = queue.pop_front()?;
        tamper(&mut next);
        Some(next)
    })
}

/// Delivers whatever `pick` takes from the waiting messages, until it takes none.
pub(crate) fn run_queue<T>(
    mut sessions: Vec<Session<T>>,
    mut pick: impl FnMut(&mut VecDeque<Envelope>) -> Option<Envelope>,
) -> Outcome<T> {
    let (mut queue, mut sent) = (VecDeque::new(), Vec::new());
    loop {
        for session in &mut sessions {
            for message in session.outgoing() {
                let (from, to, bytes) = (session.party(), message.to(), message.bytes().to_vec());
                let envelope =
                    Envelope { from, to, round: bytes[1].into(), bytes, fields: message.fields };
                sent.push(envelope.clone());
                queue.push_back(envelope);
            }
        }
        let Some(next) = pick(&mut queue) else { break };
        let session = sessions.iter_mut().find(|session| session.party() == next.to).unwrap();
        // An abort is kept by the session, and read below.
        _ = acting_as(next.to, || session.receive(next.from, &next.bytes));
    }
    let results = sessions.into_iter().map(|session| (session.party(), session.finish())).collect();
    Outcome { results, sent }
}

/// Does one party's work, where the cheats can tell whose it is.
pub(crate) fn acting_as<R>(party: PartyId, work: impl FnOnce() -> R) -> R {
    cheats::set_actor(party);
    parallel::on_one_thread(work)
}
