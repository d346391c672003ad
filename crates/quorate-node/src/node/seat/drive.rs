//! Carries the messages of the library's sessions, and acts on how they fail.

use std::{collections::BTreeMap, time::Duration};

use quorate::{PartyId, Session};
use quorate_common::Bytes;
use tokio::time::Instant;

use super::Seat;
use crate::{
    Error, Identity,
    net::{Address, Frame},
    node::compute,
};

/// Which node speaks for each party.
pub(super) type Parties = BTreeMap<PartyId, Identity>;

/// From when a peer's silence is held against it. One that leaves once it has our MtA reply may be
/// probing that reply, and hiding that it could not have gone on honestly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exposed {
    /// The run has no MtA.
    Never,
    /// Once we have answered something.
    AfterReply,
    /// The same, in the short run whose MtAs were done beforehand.
    AfterPreparedReply,
}

pub(super) struct Message {
    pub(super) node: Identity,
    pub(super) from: Address,
    pub(super) to: Address,
    pub(super) bytes: Bytes,
}

impl Seat {
    /// Runs the sessions that `start` makes to their end. `patience` is for each round.
    pub(super) async fn drive<T: Send + 'static>(
        &mut self,
        parties: &Parties,
        patience: Duration,
        exposed: Exposed,
        start: impl FnOnce() -> Result<Vec<Session<T>>, quorate::Error> + Send + 'static,
    ) -> Result<Vec<T>, Error> {
        let (mut progress, mut is_exposed) = (compute(start).await?, false);
        let is_prepared = exposed == Exposed::AfterPreparedReply;
        let (mut deadline, mut awaited, mut has_heard) = (Instant::now(), Vec::new(), false);
        loop {
            let mut sessions = match progress {
                Ok(sessions) => sessions,
                Err(error) => return Err(self.judge(parties, is_exposed, error).await),
            };
            for &node in &self.nodes {
                self.core.check_may_go_on(node).await?;
            }
            let mut has_spoken = false;
            for session in &mut sessions {
                for message in session.outgoing() {
                    let (from, to) = (session.party(), message.to());
                    self.say(parties[&to], from.into(), to.into(), message.bytes());
                    has_spoken = true;
                }
            }
            if sessions.iter().all(Session::is_finished) {
                return sessions.into_iter().map(|session| Ok(session.finish()?)).collect();
            }
            is_exposed |= has_spoken && has_heard && exposed != Exposed::Never;
            let awaiting: Vec<_> = sessions.iter().flat_map(Session::awaiting).collect();
            if has_spoken || awaiting != awaited {
                (deadline, awaited) = (Instant::now() + patience, awaiting);
            }

            let nodes: Vec<_> = awaited.iter().map(|party| parties[party]).collect();
            let message = match self.hear(&nodes, deadline).await {
                Ok(message) => message,
                Err(error) => {
                    self.count_silence(is_exposed).await;
                    return Err(error);
                }
            };
            // A node speaks only for its own parties.
            let is_sender = |(party, node): &(&PartyId, &Identity)| {
                message.from == (**party).into() && message.node == **node
            };
            let from = parties.iter().find(is_sender).map(|(&party, _)| party);
            has_heard |= from.is_some();
            let step = move || {
                let to = sessions.iter_mut().find(|session| message.to == session.party().into());
                // A coordinator can tell an honest peer to sign afresh, and its message is then long.
                if let Some((from, session)) = from.zip(to)
                    && !(is_prepared && message.bytes.len() > session.max_message_len())
                {
                    session.receive(from, &message.bytes)?;
                }
                Ok(sessions)
            };
            progress = compute(step).await?;
        }
    }

    /// Like [`drive`](Self::drive), for one session.
    pub(super) async fn drive_one<T: Send + 'static>(
        &mut self,
        parties: &Parties,
        patience: Duration,
        exposed: Exposed,
        start: impl FnOnce() -> Result<Session<T>, quorate::Error> + Send + 'static,
    ) -> Result<T, Error> {
        let results = self.drive(parties, patience, exposed, || Ok(vec![start()?])).await;
        Ok(results?.swap_remove(0))
    }

    pub(super) fn say(&self, node: Identity, from: Address, to: Address, bytes: &[u8]) {
        self.core.mesh.send(node, Frame::Data { run: self.run(), from, to, bytes: bytes.into() });
    }

    /// The next message from any of the run's nodes, as long as all of `awaited` may yet speak.
    pub(super) async fn hear(
        &mut self,
        awaited: &[Identity],
        deadline: Instant,
    ) -> Result<Message, Error> {
        loop {
            if let Some(&node) = awaited.iter().find(|node| self.left.contains(node)) {
                // It may have left only because it saw another's connection break before we did.
                let is_down = |other: &&Identity| self.core.mesh.stamp(**other).is_none();
                let node = awaited.iter().find(is_down).copied().unwrap_or(node);
                return Err(self.core.unavailable(node, "left the run"));
            }
            let incoming = match self.early.pop_front() {
                Some(incoming) => incoming,
                None => self.line.next(awaited, deadline).await.map_err(|silence| {
                    self.silent(*awaited.first().unwrap_or(&self.core.me), &silence)
                })?,
            };
            match incoming.frame {
                Frame::Data { from, to, bytes, .. } => {
                    return Ok(Message { node: incoming.from, from, to, bytes });
                }
                Frame::Leave { .. } if !self.left.contains(&incoming.from) => {
                    self.left.push(incoming.from);
                }
                _ => {}
            }
        }
    }

    /// Locks out whoever failed a check. Until this returns, the run has told nobody anything.
    async fn judge(&self, parties: &Parties, is_exposed: bool, error: quorate::Error) -> Error {
        let culprits = match &error {
            quorate::Error::Abort(abort) => abort.culprits(),
            // The run that retired the pairing may not have made that durable yet.
            quorate::Error::Retired(peer) => std::slice::from_ref(peer),
            _ => &[],
        };
        // A message that fails a check with no culprit hides as much as none at all.
        if culprits.is_empty() {
            self.count_silence(is_exposed).await;
        }
        let mut verdict = Error::from(error.clone());
        for node in culprits.iter().map(|party| parties[party]).filter(|&it| it != self.core.me) {
            verdict = self.core.lock_out(node, &error.to_string()).await;
        }
        verdict
    }

    /// With several peers, one can make another look silent. So the count is against all of them
    /// together, and at its limit only that set of signers is refused.
    async fn count_silence(&self, is_exposed: bool) {
        if !is_exposed {
            return;
        }
        let (peers, started_ms): (Vec<_>, _) = (self.peers().collect(), self.started_ms);
        let names: Vec<_> = peers.iter().map(|&peer| self.core.name(peer)).collect();
        tracing::warn!(peers = names.join(", "), "a run broke off after an MtA reply");
        let only = if let [peer] = *peers { Some(peer) } else { None };
        let counted = self.core.store(move |core, store| {
            store.db.count_silence(&peers, started_ms)?;
            store.db.is_too_silent(&peers, core.config.silence_limit)
        });
        // A count that cannot be kept is no limit at all.
        if let (Ok(true) | Err(_), Some(peer)) = (counted.await, only) {
            self.core.lock_out(peer, "it kept falling silent after an MtA reply").await;
        }
    }
}
