//! Finding nodes that will carry one request out.

use std::time::Duration;

use quorate::Protocol;
use tokio::time::{Instant, timeout};

use super::Coordinator;
use crate::{Code, Error, Identity, locks::lock, peers::Version};

/// How long to wait for a peer that may be about to connect, as after a restart.
const CONNECTING: Duration = Duration::from_millis(1500);

/// How often one request is tried again after a run has failed or a pairing was mended.
const SETBACKS: usize = 4;

/// What one request has learnt about the nodes that it might use.
pub(super) struct Search<'a> {
    coordinator: &'a Coordinator,
    /// What each node must be able to sign with.
    protocol: Protocol,
    refused: Vec<Identity>,
    reasons: Vec<Error>,
    setbacks: usize,
    mended: Vec<[Identity; 2]>,
}

impl<'a> Search<'a> {
    pub(super) fn new(coordinator: &'a Coordinator) -> Self {
        Self::for_signers(coordinator, Protocol::Auto)
    }

    pub(super) fn for_signers(coordinator: &'a Coordinator, protocol: Protocol) -> Self {
        let (refused, reasons, mended) = Default::default();
        Self { coordinator, protocol, refused, reasons, setbacks: 0, mended }
    }

    /// `count` usable nodes out of `candidates`, those that `is_preferred` first.
    pub(super) async fn pick(
        &self,
        candidates: &[Identity],
        count: usize,
        is_preferred: impl Fn(Identity) -> bool,
    ) -> Result<Vec<Identity>, Error> {
        let (peers, mut willing) = (&self.coordinator.peers, candidates.to_vec());
        willing.retain(|node| !self.refused.contains(node));
        let failures = lock(&self.coordinator.failures).clone();
        willing.sort_by_key(|&it| (!is_preferred(it), it != peers.me, failures.get(&it).copied()));
        let enough = || {
            let usable = willing.iter().copied().filter(|&node| self.check_usable(node).is_ok());
            Some(usable.take(count).collect::<Vec<_>>()).filter(|nodes| nodes.len() == count)
        };
        let could_be = willing.iter().filter(|&&node| peers.check_standing(node).is_ok()).count();
        if could_be >= count
            && self.setbacks <= SETBACKS
            && let Ok(nodes) = timeout(CONNECTING, peers.mesh.until(enough)).await
        {
            return Ok(nodes);
        }
        let absent = willing.iter().filter_map(|&node| self.check_usable(node).err());
        let reasons: Vec<_> = self.reasons.iter().cloned().chain(absent).collect();
        let needed = format!("it takes {count} of {} nodes", candidates.len());
        Err(Error::all(&needed, &reasons))
    }

    /// A node would not start: the next try is without it. If it is this one, there is none.
    pub(super) async fn note_refusal(&mut self, error: Error) -> Result<(), Error> {
        if !self.await_certificates(&error).await {
            let me = self.coordinator.peers.me;
            let node = error.node.filter(|&node| node != me).ok_or_else(|| error.clone())?;
            self.try_last(node);
            self.exclude(node, error);
        }
        Ok(())
    }

    /// Pauses if `error` means that certificates are on their way, and says whether it did.
    pub(super) async fn await_certificates(&mut self, error: &Error) -> bool {
        let is_worth_it = error.code() == Code::Stale && self.setbacks < SETBACKS;
        if is_worth_it {
            self.setbacks += 1;
            tokio::time::sleep(Duration::from_millis(50) * self.setbacks as u32).await;
        }
        is_worth_it
    }

    /// Two nodes that still disagree after mending are no accident, so others are tried first.
    pub(super) fn note_unpaired(&mut self, pairs: &[[Identity; 2]]) {
        for &node in pairs.iter().filter(|pair| self.mended.contains(pair)).flatten() {
            self.try_last(node);
        }
        self.mended.extend(pairs);
    }

    pub(super) fn note_mended(&mut self) {
        self.setbacks += 1;
    }

    pub(super) fn exclude(&mut self, node: Identity, reason: Error) {
        self.refused.push(node);
        self.reasons.push(reason);
    }

    /// A run broke off. Whoever it names goes to the back of the queue, but may have been a bystander.
    pub(super) fn note_failure(&mut self, error: Error) {
        error.node.inspect(|&node| self.try_last(node));
        self.setbacks += 1;
        self.reasons.push(error);
    }

    fn try_last(&self, node: Identity) {
        lock(&self.coordinator.failures).insert(node, Instant::now());
    }

    fn check_usable(&self, node: Identity) -> Result<(), Error> {
        let (peers, protocol) = (&self.coordinator.peers, self.protocol);
        if peers.check_usable(node)?.version < Version::signing_with(protocol) {
            let why = format!("runs a release without {protocol}: upgrade it");
            return Err(peers.unavailable(node, &why));
        }
        Ok(())
    }
}
