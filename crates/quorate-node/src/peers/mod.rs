//! The other nodes: how to reach them, and which of them this node will work with.

mod frame;
mod mesh;
mod runs;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

pub(crate) use frame::{
    Address, Frame, Invitation, Job, KeyHolding, PairingMessage, Reply, Step, Version,
};
pub(crate) use mesh::{Connection, Incoming, Mesh};
use quorate_store::SilenceLimit;
pub(crate) use runs::{Role, RunChannel, Runs, Silence};

use crate::{
    Code, Error, Identity,
    blocking::SharedStore,
    config::{Config, Peer},
    locks::lock,
    pool::Pool,
};

pub(crate) struct Peers {
    pub(crate) me: Identity,
    pub(crate) mesh: Arc<Mesh>,
    pub(crate) silence_limit: SilenceLimit,
    own_name: String,
    known: Vec<Peer>,
    stall_time: Duration,
    store: SharedStore,
    pool: Arc<Pool>,
    /// A copy of what the store says.
    locked_out: Mutex<HashSet<Identity>>,
    /// Held from a call to the store until the copy shows its result, so that an older reading never
    /// replaces a newer.
    updating: tokio::sync::Mutex<()>,
    /// Peers whose lock-out is on its way to the disk.
    pending_lockouts: Mutex<HashSet<Identity>>,
}

impl Peers {
    pub(crate) async fn load(
        config: &Config,
        me: Identity,
        mesh: Arc<Mesh>,
        store: SharedStore,
        pool: Arc<Pool>,
    ) -> Result<Self, Error> {
        let peers = Self {
            me,
            mesh,
            silence_limit: config.silence_limit(),
            own_name: config.name.clone(),
            known: config.peers.clone(),
            stall_time: config.stall_time(),
            store,
            pool,
            locked_out: Mutex::default(),
            updating: Default::default(),
            pending_lockouts: Mutex::default(),
        };
        peers.reload_lockouts().await.map(|()| peers)
    }

    /// Every node but this one.
    pub(crate) fn all(&self) -> impl Iterator<Item = Identity> {
        self.known.iter().map(|peer| peer.identity)
    }

    pub(crate) fn name(&self, node: Identity) -> String {
        match self.known.iter().find(|peer| peer.identity == node) {
            Some(peer) => peer.name.clone(),
            None if node == self.me => self.own_name.clone(),
            None => node.to_string(),
        }
    }

    pub(crate) fn send(&self, to: Identity, frame: Frame) {
        self.mesh.send(to, frame);
    }

    pub(crate) fn is_connected(&self, node: Identity) -> bool {
        self.mesh.connection(node).is_some()
    }

    /// How long a peer may take over one round of `items` signatures.
    pub(crate) fn round_timeout(&self, items: usize) -> Duration {
        self.stall_time + Duration::from_secs(items.saturating_sub(1) as u64)
    }

    /// An error that a retry should answer by doing without `node`.
    pub(crate) fn unavailable(&self, node: Identity, why: &str) -> Error {
        Code::Unavailable.because(format!("{} {why}", self.name(node))).caused_by(node)
    }

    pub(crate) fn check_standing(&self, node: Identity) -> Result<(), Error> {
        if lock(&self.locked_out).contains(&node) { Err(self.refusal(node)) } else { Ok(()) }
    }

    /// The connection over which a run with `node` can start now.
    pub(crate) fn check_usable(&self, node: Identity) -> Result<Connection, Error> {
        self.check_standing(node)?;
        let is_known = self.all().any(|peer| peer == node);
        let why = if is_known { "is not connected" } else { "is not among its peers" };
        self.mesh.connection(node).ok_or_else(|| self.unavailable(node, why))
    }

    /// Whether a run with `peer` may release anything more. Another run may have caught it
    /// meanwhile, over this pairing or any other.
    pub(crate) async fn check_may_go_on(&self, peer: Identity) -> Result<(), Error> {
        if self.is_being_locked_out(peer) {
            return Err(self.lock_out(peer, "it failed a check in another run").await);
        }
        self.check_standing(peer)
    }

    pub(crate) fn is_being_locked_out(&self, peer: Identity) -> bool {
        lock(&self.pending_lockouts).contains(&peer)
    }

    /// Returns only once the lock-out is durable, so that the peer hears nothing before. What it
    /// then hears does not say which check failed.
    pub(crate) async fn lock_out(&self, peer: Identity, reason: &str) -> Error {
        lock(&self.pending_lockouts).insert(peer);
        tracing::error!(peer = self.name(peer), reason, "locking a peer out");
        loop {
            let (updating, reason) = (self.updating.lock().await, reason.to_owned());
            match self.store.call(move |store| store.lock_out(peer, &reason)).await {
                Ok(()) => {
                    self.note_locked_out(peer);
                    return self.refusal(peer);
                }
                Err(error) => tracing::error!(%error, "cannot record a lock-out"),
            }
            drop(updating);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Counts a run with `peers` that broke off after our MtA reply. With several peers, one can make
    /// another look silent. So the count is against all of them together, and at its limit only that
    /// set of signers is refused.
    pub(crate) async fn count_silence(&self, peers: Vec<Identity>, started_ms: i64) {
        const REASON: &str = "it kept falling silent after an MtA reply";
        let names: Vec<_> = peers.iter().map(|&peer| self.name(peer)).collect();
        tracing::warn!(peers = names.join(", "), "a run broke off after an MtA reply");
        let (updating, limit, asked) =
            (self.updating.lock().await, self.silence_limit, peers.clone());
        let counted = self
            .store
            .call(move |store| store.record_abandoned_run(&asked, started_ms, limit, REASON));
        match (counted.await, &*peers) {
            (Ok(Some(peer)), _) => {
                tracing::error!(peer = self.name(peer), reason = REASON, "locking a peer out");
                self.note_locked_out(peer);
            }
            // A count that cannot be kept is no limit at all.
            (Err(_), &[peer]) => {
                drop(updating);
                self.lock_out(peer, REASON).await;
            }
            (Err(error), _) => tracing::error!(%error, "cannot count a silence"),
            (Ok(None), _) => {}
        }
    }

    /// Notices what the operator has unlocked.
    pub(crate) async fn reload_lockouts(&self) -> Result<(), Error> {
        let _updating = self.updating.lock().await;
        let stored = self.store.call(|store| store.locked_out()).await?;
        *lock(&self.locked_out) = stored.into_iter().collect();
        Ok(())
    }

    fn note_locked_out(&self, peer: Identity) {
        lock(&self.locked_out).insert(peer);
        lock(&self.pending_lockouts).remove(&peer);
        self.pool.discard_with(peer);
    }

    fn refusal(&self, peer: Identity) -> Error {
        self.unavailable(peer, "is locked out until an operator lifts that")
    }
}
