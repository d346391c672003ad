//! Pairings are set up two nodes at a time, whenever those two find that they lack one. So a crash,
//! a restored backup or a refresh needs no repair of its own.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
    time::Duration,
};

use quorate::{Curve, Pairing, PairingKey, PartyId, Progress, Scheme};
use rand_core::SeedableRng;
use tokio::{sync::OwnedMutexGuard, time::Instant};

use super::{
    Seat,
    drive::{Exposed, Parties},
};
use crate::{
    Code, Error, Identity,
    api::random,
    api::{Id, check_name},
    limits::SETUP_TIME,
    net::Reply,
    node::{Core, compute, lock},
    store::Suite,
};

/// Lets slow set-up happen once, however many runs ask for it.
#[derive(Default)]
pub(in crate::node) struct Workshop {
    /// For each suite, the key that will replace the stored one after a refresh, and its request.
    spares: Turns<Suite, Option<(Id, PairingKey)>>,
    peers: Turns<Identity, ()>,
    /// The pairings that this node is coordinating.
    pub(in crate::node) pairs: Turns<[Identity; 2], ()>,
}

/// A lock for each `K`.
pub(in crate::node) struct Turns<K, T>(Mutex<HashMap<K, Arc<tokio::sync::Mutex<T>>>>);

impl<K, T> Default for Turns<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, T: Default> Turns<K, T> {
    pub(in crate::node) async fn take(&self, key: K) -> OwnedMutexGuard<T> {
        let turn = lock(&self.0).entry(key).or_default().clone();
        turn.lock_owned().await
    }

    fn any_taken(&self) -> bool {
        lock(&self.0).values().any(|turn| turn.try_lock().is_err())
    }
}

impl Workshop {
    pub(in crate::node) fn is_busy(&self) -> bool {
        self.spares.any_taken() || self.peers.any_taken()
    }
}

impl Core {
    async fn pairing_key(self: &Arc<Self>, mta: Scheme, curve: Curve) -> Result<PairingKey, Error> {
        let suite = Suite::new(mta, curve);
        let (mut spare, wanted) = (self.workshop.spares.take(suite.clone()).await, suite.clone());
        if let Some(key) = self.store(move |_, store| store.pairing_key(&wanted)).await? {
            return Ok(key);
        }
        let key = match spare.take() {
            Some((_, key)) => key,
            None => generate(mta, curve).await?,
        };
        self.store(move |_, store| store.save_pairing_key(&suite, key.clone()).map(|()| key)).await
    }

    /// Searches for primes before a refresh erases the old ones, so that signing hardly pauses. A
    /// spare from an earlier request is not reused: it may be as exposed as what it would replace.
    pub(super) async fn make_spare(
        &self,
        request: Id,
        mta: Scheme,
        curve: Curve,
    ) -> Result<(), Error> {
        let mut spare = self.workshop.spares.take(Suite::new(mta, curve)).await;
        if spare.as_ref().is_none_or(|(made_for, _)| *made_for != request) {
            *spare = Some((request, generate(mta, curve).await?));
        }
        Ok(())
    }
}

async fn generate(mta: Scheme, curve: Curve) -> Result<PairingKey, Error> {
    tracing::info!(%mta, %curve, "making a pairing key");
    compute(move || {
        let rng = &mut quorate_common::Generator::from_seed(random());
        PairingKey::generate(mta, curve.order(), rng, &Progress::default())
    })
    .await
}

pub(super) fn id_of(pairing: &Pairing) -> Id {
    Id::hash("pairing", &[pairing.id()])
}

impl Seat {
    pub(super) async fn pair(&mut self, name: String, epoch: Id) -> Result<Reply, Error> {
        check_name(&name)?;
        let &[lower, higher] = self.nodes.as_slice() else {
            return Err(Code::Invalid.because("a pairing is between two nodes"));
        };
        let (core, coordinator) = (self.core.clone(), self.coordinator);
        let epoch =
            core.store(move |core, store| core.expect_epoch(store, &name, epoch, coordinator));
        let epoch = epoch.await?;
        epoch.party(lower).and(epoch.party(higher))?;
        self.ready(Reply::Done, core.patience(1)).await?;

        let (first, second, is_first) = (PartyId::new(1)?, PartyId::new(2)?, core.me == lower);
        let (me, them, peer) =
            if is_first { (first, second, higher) } else { (second, first, lower) };
        // Only a peer that is in this run is worth a long wait: a third node can invite one alone.
        self.say(peer, me.into(), them.into(), &[]);
        self.hear_from(peer, core.patience(1)).await?;
        let (suite, curve) = (Suite::of(&epoch), epoch.info.curve());
        let key = core.pairing_key(epoch.mta, curve).await?;

        // The two compare what they have, so no third node can make them replace it. The lower one
        // always takes its turn first, so two runs never wait for each other.
        let early = if is_first { None } else { Some(self.hear_from(peer, SETUP_TIME).await?) };
        let (_turn, wanted) = (core.workshop.peers.take(peer).await, suite.clone());
        let ours = core.store(move |_, store| store.pairing(&wanted, peer)).await?;
        let ours = ours.map(|pairing| id_of(&pairing).0.to_vec()).unwrap_or_default();
        self.say(peer, me.into(), them.into(), &ours);
        let theirs = match early {
            Some(theirs) => theirs,
            None => self.hear_from(peer, SETUP_TIME).await?,
        };
        if !ours.is_empty() && ours == theirs {
            return Ok(Reply::Done);
        }

        tracing::info!(peer = core.name(peer), mta = %epoch.mta, "setting up a pairing");
        let parties = Parties::from([(first, lower), (second, higher)]);
        let (both, run) = ([first, second], self.run());
        let start = move || quorate::pair(&key, curve, me, &both, &run.0, &Progress::default());
        let pairings = self.drive_one(&parties, SETUP_TIME, Exposed::Never, start).await?;
        let pairing = pairings.get(them).expect("the run pairs with its one peer").clone();
        core.store(move |_, store| store.save_pairing(&suite, peer, pairing)).await?;
        core.pool.discard_with(peer);
        Ok(Reply::Done)
    }

    async fn hear_from(&mut self, peer: Identity, patience: Duration) -> Result<Vec<u8>, Error> {
        let deadline = Instant::now() + patience;
        loop {
            let message = self.hear(&[peer], deadline).await?;
            if message.node == peer {
                return Ok(message.bytes.to_vec());
            }
        }
    }
}
