//! Carries the messages of the library's sessions, and acts on how they fail.

use std::{collections::BTreeMap, time::Duration};

use quorate::{PartyId, Session};
use quorate_common::Bytes;
use tokio::time::Instant;

use super::Seat;
use crate::{
    Error, Identity,
    net::{Address, Frame},
    node::{compute, runs::Silence},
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
    /// The MtAs were done beforehand.
    Already,
}

pub(super) struct Message {
    pub(super) node: Identity,
    pub(super) from: Address,
    pub(super) to: Address,
    pub(super) bytes: Bytes,
}

/// Who failed to speak.
pub(super) struct Absence {
    nodes: Vec<Identity>,
    pub(super) error: Error,
}

impl Seat {
    /// Runs the sessions that `start` makes to their end. `patience` is for each round.
    pub(super) async fn drive<T: Send + 'static>(
        &mut self,
        parties: &Parties,
        patience: Duration,
        mut exposed: Exposed,
        start: impl FnOnce() -> Result<Vec<Session<T>>, quorate::Error> + Send + 'static,
    ) -> Result<Vec<T>, Error> {
        let mut progress = compute(start).await?;
        let (mut deadline, mut awaited, mut has_heard) = (Instant::now(), Vec::new(), false);
        loop {
            let mut sessions = match progress {
                Ok(sessions) => sessions,
                Err(error) => return Err(self.judge(parties, error).await),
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
            if has_spoken && has_heard && exposed == Exposed::AfterReply {
                exposed = Exposed::Already;
            }
            let awaiting: Vec<_> = sessions.iter().flat_map(Session::awaiting).collect();
            if has_spoken || awaiting != awaited {
                (deadline, awaited) = (Instant::now() + patience, awaiting);
            }

            let nodes: Vec<_> = awaited.iter().map(|party| parties[party]).collect();
            let message = match self.hear(&nodes, deadline).await {
                Ok(message) => message,
                Err(absence) if exposed == Exposed::Already => {
                    return Err(self.count(absence).await);
                }
                Err(absence) => return Err(absence.error),
            };
            // A node speaks only for its own parties.
            let is_sender = |(party, node): &(&PartyId, &Identity)| {
                message.from == (**party).into() && message.node == **node
            };
            let from = parties.iter().find(is_sender).map(|(&party, _)| party);
            has_heard |= from.is_some();
            let step = move || {
                let to = sessions.iter_mut().find(|session| message.to == session.party().into());
                if let Some((from, session)) = from.zip(to) {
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
    ) -> Result<Message, Absence> {
        loop {
            if let Some(&node) = awaited.iter().find(|node| self.left.contains(node)) {
                // It may have left only because it saw another's connection break before we did.
                let is_down = |other: &&Identity| self.core.mesh.stamp(**other).is_none();
                let node = awaited.iter().find(is_down).copied().unwrap_or(node);
                let error = self.core.unavailable(node, "left the run");
                return Err(Absence { nodes: vec![node], error });
            }
            let incoming = match self.early.pop_front() {
                Some(incoming) => incoming,
                None => self.line.next(awaited, deadline).await.map_err(|silence| {
                    let mut nodes = awaited.to_vec();
                    nodes.retain(|node| !matches!(silence, Silence::Lost(lost) if lost != *node));
                    let error = self.silent(*nodes.first().unwrap_or(&self.core.me), &silence);
                    Absence { nodes, error }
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
    async fn judge(&self, parties: &Parties, error: quorate::Error) -> Error {
        let culprits = match &error {
            quorate::Error::Abort(abort) => abort.culprits(),
            // The run that retired the pairing may not have made that durable yet.
            quorate::Error::Retired(peer) => std::slice::from_ref(peer),
            _ => &[],
        };
        let mut verdict = Error::from(error.clone());
        for node in culprits.iter().map(|party| parties[party]).filter(|&it| it != self.core.me) {
            verdict = self.core.lock_out(node, &error.to_string()).await;
        }
        verdict
    }

    async fn count(&self, absence: Absence) -> Error {
        let started_ms = self.started_ms;
        for peer in absence.nodes {
            let counted = self.core.store(move |_, store| store.db.count_silence(peer, started_ms));
            // A count that cannot be kept is no limit at all.
            let silences = counted.await.unwrap_or(u32::MAX);
            tracing::warn!(peer = self.core.name(peer), silences, "silent after an MtA reply");
            if silences >= self.core.config.silence_limit {
                self.core.lock_out(peer, "it kept falling silent after an MtA reply").await;
            }
        }
        absence.error
    }
}
