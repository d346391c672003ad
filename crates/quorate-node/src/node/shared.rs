//! What all of a node's tasks share.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use super::{http::Intake, lead::Desk, metrics::Metrics, pool::Pool, runs::Runs, seat::Workshop};
use crate::{
    Code, Error, Identity, IdentityKey,
    api::{Epoch, Id, Recipient},
    config::Config,
    net::{Frame, Mesh},
    store::Store,
};

pub(crate) struct Core {
    pub(crate) config: Config,
    pub(super) policy: quorate_policy::Policy,
    pub(crate) me: Identity,
    pub(crate) key: IdentityKey,
    pub(crate) mesh: Arc<Mesh>,
    pub(super) importer: Recipient,
    pub(super) runs: Runs,
    pub(super) pool: Pool,
    pub(super) desk: Desk,
    pub(super) workshop: Workshop,
    pub(super) intake: Intake,
    pub(super) metrics: Metrics,
    pub(super) is_stopping: AtomicBool,
    /// Whether an erased secret may still be in the store's write-ahead log.
    pub(super) needs_scrub: AtomicBool,
    /// Callers queue here rather than on threads.
    store: Arc<tokio::sync::Mutex<Store>>,
    /// A copy of what the store says, changed only while holding the store.
    locked_out: Mutex<HashSet<Identity>>,
    /// Peers whose lock-out is on its way to the disk.
    condemned: Mutex<HashSet<Identity>>,
}

impl Core {
    pub(super) fn new(
        config: Config,
        key: IdentityKey,
        store: Store,
        mesh: Arc<Mesh>,
    ) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            me: key.identity(),
            policy: config.policy()?,
            importer: Recipient::new(),
            runs: Runs::new(&config, key.identity()),
            pool: Pool::default(),
            desk: Desk::default(),
            workshop: Workshop::default(),
            intake: Intake::default(),
            metrics: Metrics::new(),
            is_stopping: false.into(),
            needs_scrub: true.into(),
            locked_out: Mutex::new(locked_out(&store)?),
            condemned: Mutex::default(),
            store: Arc::new(store.into()),
            config,
            key,
            mesh,
        }))
    }

    /// Does `work` with the store to itself, off the I/O threads.
    pub(crate) async fn store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &mut Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (core, mut store) = (self.clone(), self.store.clone().lock_owned().await);
        compute(move || work(&core, &mut store)).await?
    }

    pub(super) async fn current(self: &Arc<Self>, name: &str) -> Result<Epoch, Error> {
        let name = name.to_owned();
        self.store(move |_, store| current(store, &name)).await
    }

    /// The key's current epoch, if that is the one that `coordinator` expects. Otherwise the two
    /// compare certificates.
    pub(super) fn expect_epoch(
        &self,
        store: &Store,
        name: &str,
        expected: Id,
        coordinator: Identity,
    ) -> Result<Epoch, Error> {
        let epoch = current(store, name)?;
        if epoch.id != expected {
            if store.db.has_involved(name, coordinator)? {
                self.offer(coordinator, &epoch);
            }
            return Err(Code::Stale.because(format!("it holds another epoch of {name}")));
        }
        Ok(epoch)
    }

    pub(super) fn offer(&self, to: Identity, epoch: &Epoch) {
        self.mesh.send(to, Frame::Offer(epoch.certificate.clone().into()));
    }

    pub(super) fn name(&self, node: Identity) -> String {
        match self.config.peer(node) {
            Some(peer) => peer.name.clone(),
            None if node == self.me => self.config.name.clone(),
            None => node.to_string(),
        }
    }

    pub(super) fn check_running(&self) -> Result<(), Error> {
        Code::Unavailable.unless(!self.is_stopping.load(SeqCst), "it is stopping")
    }

    pub(super) fn check_standing(&self, node: Identity) -> Result<(), Error> {
        if lock(&self.locked_out).contains(&node) { Err(self.refusal(node)) } else { Ok(()) }
    }

    /// Whether a run with `node` can start now. Returns the stamp of the connection.
    pub(super) fn check_usable(&self, node: Identity) -> Result<u64, Error> {
        self.check_standing(node)?;
        let is_known = self.config.peer(node).is_some();
        let why = if is_known { "is not connected" } else { "is not among its peers" };
        self.mesh.stamp(node).ok_or_else(|| self.unavailable(node, why))
    }

    pub(super) fn unavailable(&self, node: Identity, why: &str) -> Error {
        Code::Unavailable.because(format!("{} {why}", self.name(node))).caused_by(node)
    }

    /// Returns only once the lock-out is durable, so that the peer hears nothing before. What it
    /// then hears does not say which check failed.
    pub(super) async fn lock_out(self: &Arc<Self>, peer: Identity, reason: &str) -> Error {
        lock(&self.condemned).insert(peer);
        tracing::error!(peer = self.name(peer), reason, "locking a peer out");
        loop {
            let reason = reason.to_owned();
            let written = self.store(move |core, store| {
                store.lock_out(peer, &reason)?;
                lock(&core.locked_out).insert(peer);
                lock(&core.condemned).remove(&peer);
                core.pool.discard_with(peer);
                Ok(())
            });
            match written.await {
                Ok(()) => return self.refusal(peer),
                Err(error) => tracing::error!(%error, "cannot record a lock-out"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Whether a run with `peer` may release anything more. Another run may have caught it
    /// meanwhile, over this pairing or any other.
    pub(super) async fn check_may_go_on(self: &Arc<Self>, peer: Identity) -> Result<(), Error> {
        if self.is_condemned(peer) {
            return Err(self.lock_out(peer, "it failed a check in another run").await);
        }
        self.check_standing(peer)
    }

    pub(crate) fn is_condemned(&self, peer: Identity) -> bool {
        lock(&self.condemned).contains(&peer)
    }

    pub(super) fn note_standings(&self, store: &Store) -> Result<(), Error> {
        *lock(&self.locked_out) = locked_out(store)?;
        Ok(())
    }

    pub(super) fn scrub(&self, store: &Store) -> Result<(), Error> {
        if self.needs_scrub.load(SeqCst) && store.db.scrub()? {
            self.needs_scrub.store(false, SeqCst);
        }
        Ok(())
    }

    fn refusal(&self, peer: Identity) -> Error {
        self.unavailable(peer, "is locked out until an operator lifts that")
    }
}

fn current(store: &Store, name: &str) -> Result<Epoch, Error> {
    let found = store.db.current(name)?;
    found.ok_or_else(|| Code::NotFound.because(format!("it has no key named {name}")))
}

fn locked_out(store: &Store) -> Result<HashSet<Identity>, Error> {
    let standings = store.db.standings()?.into_iter();
    Ok(standings.filter(|it| it.locked_out.is_some()).map(|it| it.peer).collect())
}

/// Does `work` off the I/O threads.
pub(crate) async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Code::Aborted.because("a task was cut off"))
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
