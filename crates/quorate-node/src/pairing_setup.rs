//! The slow work that pairings need. It happens once, however many runs ask for it.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
    time::Instant,
};

use quorate::{Curve, Pairing, PairingKey, Progress, Scheme};
use quorate_api::{Id, random};
use quorate_store::Suite;
use rand_core::SeedableRng;
use tokio::sync::OwnedMutexGuard;

use crate::{
    Code, Error, Identity,
    allowance::Allowance,
    blocking::{SharedStore, compute},
    limits,
    locks::{KeyedMutex, lock},
};

pub(crate) struct PairingSetup {
    store: SharedStore,
    /// For each suite, the key that will replace the stored one after a refresh, and its request.
    spares: KeyedMutex<Suite, Option<(Id, PairingKey)>>,
    peers: KeyedMutex<Identity, Setups>,
    /// For each coordinator and peer of version 1, the runs in which this node has greeted that peer.
    greeted: Mutex<HashMap<(Identity, Identity), HashSet<Id>>>,
}

/// How many more set-ups one peer may have, for each suite, under the pairing key that it names.
#[derive(Default)]
pub(crate) struct Setups(HashMap<Suite, (Vec<u8>, Allowance)>);

impl PairingSetup {
    pub(crate) fn new(store: SharedStore) -> Self {
        let (spares, peers, greeted) = Default::default();
        Self { store, spares, peers, greeted }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.spares.is_any_locked() || self.peers.is_any_locked()
    }

    /// Lets this node greet a `peer` of version 1 once in `run`. That peer can miss a `Leave`, take a
    /// second greeting for a later message, and lock this node out. No run is ever forgotten, since a
    /// coordinator can keep the peer's end waiting for days, behind other runs.
    pub(crate) fn allow_greeting(
        &self,
        coordinator: Identity,
        peer: Identity,
        run: Id,
    ) -> Result<(), Error> {
        let mut greeted = lock(&self.greeted);
        let runs = greeted.entry((coordinator, peer)).or_default();
        let problem =
            "it has had too many pairing runs with a node of the first release: upgrade that node";
        Code::Busy.unless(runs.len() < limits::V1_GREETINGS, problem)?;
        Code::Replayed.unless(runs.insert(run), "it has greeted its peer in that run before")
    }

    /// One run at a time compares or replaces the pairings with `peer`.
    pub(crate) async fn lock_peer(&self, peer: Identity) -> OwnedMutexGuard<Setups> {
        self.peers.lock(peer).await
    }

    /// This node's pairing key, which is made if there is none.
    pub(crate) async fn key(&self, mta: Scheme, curve: Curve) -> Result<PairingKey, Error> {
        let suite = Suite::new(mta, curve);
        let (mut spare, wanted) = (self.spares.lock(suite.clone()).await, suite.clone());
        if let Some(key) = self.store.call(move |store| store.pairing_key(&wanted)).await? {
            return Ok(key);
        }
        let key = match spare.take() {
            Some((_, key)) => key,
            None => generate(mta, curve).await?,
        };
        self.store
            .call(move |store| store.save_pairing_key(&suite, key.clone()).map(|()| key))
            .await
    }

    /// Searches for primes before a refresh erases the old ones, so that signing hardly pauses. A
    /// spare from an earlier request is not reused: it may be as exposed as what it would replace.
    pub(crate) async fn make_spare(
        &self,
        request: Id,
        mta: Scheme,
        curve: Curve,
    ) -> Result<(), Error> {
        let mut spare = self.spares.lock(Suite::new(mta, curve)).await;
        if spare.as_ref().is_none_or(|(made_for, _)| *made_for != request) {
            *spare = Some((request, generate(mta, curve).await?));
        }
        Ok(())
    }
}

impl Setups {
    /// Counts one set-up, if the peer has any left. A peer can always claim to have lost its pairing,
    /// but only an administrator's refresh gives this node a new `key`.
    pub(crate) fn spend(&mut self, suite: &Suite, key: &PairingKey) -> bool {
        let fresh = || (key.id().to_vec(), Allowance::new(limits::SETUPS, limits::SETUP_PERIOD));
        let counted = self.0.entry(suite.clone()).or_insert_with(fresh);
        if counted.0 != key.id() {
            *counted = fresh();
        }
        counted.1.spend(1, Instant::now())
    }
}

/// The name under which two nodes compare their pairing.
pub(crate) fn id_of(pairing: &Pairing) -> Id {
    Id::hash("pairing", &[pairing.id()])
}

async fn generate(mta: Scheme, curve: Curve) -> Result<PairingKey, Error> {
    tracing::info!(%mta, %curve, "making a pairing key");
    compute(move || {
        let rng = &mut quorate_common::Generator::from_seed(random());
        PairingKey::generate(mta, curve.order(), rng, &Progress::default())
    })
    .await
}
