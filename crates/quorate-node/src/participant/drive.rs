//! Carries the messages of the library's sessions, and acts on how they fail.

use std::{collections::BTreeMap, time::Duration};

use quorate::{PartyId, Session};
use tokio::time::Instant;

use super::ParticipantRun;
use crate::{Error, Identity, blocking::compute};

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
    /// Once we have spoken at all, in a prepared run, whose replies went out beforehand.
    AfterPreparedReply,
}

impl ParticipantRun {
    /// Runs the sessions that `start` makes to their end. `round_timeout` is for each round.
    pub(super) async fn drive<T: Send + 'static>(
        &mut self,
        parties: &Parties,
        round_timeout: Duration,
        exposed: Exposed,
        start: impl FnOnce() -> Result<Vec<Session<T>>, quorate::Error> + Send + 'static,
    ) -> Result<Vec<T>, Error> {
        let (mut progress, mut is_exposed) = (compute(start).await?, false);
        let (mut deadline, mut awaited, mut has_heard) = (Instant::now(), Vec::new(), false);
        loop {
            let mut sessions = match progress {
                Ok(sessions) => sessions,
                Err(error) => return Err(self.judge(parties, is_exposed, error).await),
            };
            for &node in &self.nodes {
                self.peers.check_may_go_on(node).await?;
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
            is_exposed |= has_spoken
                && match exposed {
                    Exposed::Never => false,
                    Exposed::AfterReply => has_heard,
                    Exposed::AfterPreparedReply => true,
                };
            let awaiting: Vec<_> = sessions.iter().flat_map(Session::awaiting).collect();
            if has_spoken || awaiting != awaited {
                (deadline, awaited) = (Instant::now() + round_timeout, awaiting);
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
        round_timeout: Duration,
        exposed: Exposed,
        start: impl FnOnce() -> Result<Session<T>, quorate::Error> + Send + 'static,
    ) -> Result<T, Error> {
        let results = self.drive(parties, round_timeout, exposed, || Ok(vec![start()?])).await;
        Ok(results?.swap_remove(0))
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
        for node in culprits.iter().map(|party| parties[party]).filter(|&it| it != self.peers.me) {
            verdict = self.peers.lock_out(node, &error.to_string()).await;
        }
        verdict
    }

    async fn count_silence(&self, is_exposed: bool) {
        if is_exposed {
            self.peers.count_silence(self.others().collect(), self.started_ms).await;
        }
    }
}
