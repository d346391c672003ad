//! Pairings, and their keys.

use std::collections::HashMap;

use quorate::{Pairing, PairingKey};
use quorate_api::{Code, Error, Identity};
use serde_json::json;

use super::{Database, Store, Survives};
use crate::{Suite, cipher::RowCipher};

/// Each pairing is loaded once, so that retiring it stops every run that uses it.
#[derive(Default)]
pub(super) struct PairingCache {
    keys: HashMap<Suite, PairingKey>,
    pairings: HashMap<(Suite, Identity), Pairing>,
}

impl Store {
    /// This node's own key for the pairings of `suite`.
    pub fn pairing_key(&mut self, suite: &Suite) -> Result<Option<PairingKey>, Error> {
        self.cache.key(&self.db, &self.cipher, suite)
    }

    /// Stores the first key of `suite`.
    pub fn save_pairing_key(&mut self, suite: &Suite, key: PairingKey) -> Result<(), Error> {
        let row = (&suite.0, self.cipher.seal(&suite.key_row(), &key.to_bytes()));
        let sql = "INSERT INTO pairing_keys VALUES (?, ?)";
        self.db.write(Survives::PowerLoss, || self.db.run(sql, row))?;
        self.cache.keys.insert(suite.clone(), key);
        Ok(())
    }

    /// The pairing of `suite` with `peer`.
    pub fn pairing(&mut self, suite: &Suite, peer: Identity) -> Result<Option<Pairing>, Error> {
        self.db.read(|| self.cache.pairing(&self.db, &self.cipher, suite, peer))
    }

    /// Stores a new pairing, unless its key has been replaced or the peer locked out meanwhile.
    pub fn save_pairing(
        &mut self,
        suite: &Suite,
        peer: Identity,
        pairing: Pairing,
    ) -> Result<(), Error> {
        let Self { db, cipher, cache, .. } = self;
        let row = (&suite.0, peer.0.0, cipher.seal(&suite.row(&peer), &pairing.to_bytes()));
        db.write(Survives::PowerLoss, || {
            let key = cache.key(db, cipher, suite)?;
            let is_current = key.is_some_and(|key| key.id() == pairing.key().id());
            Code::Stale.unless(is_current, "a refresh overtook the new pairing")?;
            Code::Unavailable.unless(!db.is_locked_out(peer)?, "the peer is locked out")?;
            db.run("REPLACE INTO pairings VALUES (?, ?, ?)", row)?;
            let (mta, level) = (pairing.key().scheme().name(), pairing.key().level().bits());
            db.record("paired", json!({ "peer": peer, "mta": mta, "level": level }))
        })?;
        cache.pairings.insert((suite.clone(), peer), pairing);
        Ok(())
    }
}

impl Database {
    pub(super) fn erase_suite(&self, suite: &Suite) -> Result<(), Error> {
        self.run("DELETE FROM pairings WHERE suite = ?", [&suite.0])?;
        self.run("DELETE FROM pairing_keys WHERE suite = ?", [&suite.0]).map(drop)
    }
}

impl PairingCache {
    fn key(
        &mut self,
        db: &Database,
        cipher: &RowCipher,
        suite: &Suite,
    ) -> Result<Option<PairingKey>, Error> {
        let sql = "SELECT sealed FROM pairing_keys WHERE suite = ?";
        if !self.keys.contains_key(suite)
            && let Some(sealed) = db.value::<Vec<u8>>(sql, [&suite.0])?
        {
            let key = PairingKey::from_bytes(&cipher.open(&suite.key_row(), &sealed)?);
            self.keys.insert(suite.clone(), key.map_err(|cause| Code::Storage.because(cause))?);
        }
        Ok(self.keys.get(suite).cloned())
    }

    pub(super) fn pairing(
        &mut self,
        db: &Database,
        cipher: &RowCipher,
        suite: &Suite,
        peer: Identity,
    ) -> Result<Option<Pairing>, Error> {
        let place = (suite.clone(), peer);
        let sql = "SELECT sealed FROM pairings WHERE suite = ? AND peer = ?";
        if !self.pairings.contains_key(&place)
            && let Some(sealed) = db.value::<Vec<u8>>(sql, (&suite.0, peer.0.0))?
            && let Some(key) = self.key(db, cipher, suite)?
        {
            let pairing = Pairing::from_bytes(&key, &cipher.open(&suite.row(&peer), &sealed)?);
            self.pairings.insert(place.clone(), pairing.map_err(|why| Code::Storage.because(why))?);
        }
        Ok(self.pairings.get(&place).cloned())
    }

    /// Stops every run with `peer`.
    pub(super) fn retire(&self, peer: Identity) {
        let with_peer = self.pairings.iter().filter(|((_, with), _)| *with == peer);
        with_peer.for_each(|(_, pairing)| _ = pairing.retire());
    }

    pub(super) fn forget_peer(&mut self, peer: Identity) {
        self.pairings.retain(|(_, with), _| *with != peer);
    }

    pub(super) fn forget_suites(&mut self, suites: &[Suite]) {
        self.keys.retain(|suite, _| !suites.contains(suite));
        self.pairings.retain(|(suite, _), _| !suites.contains(suite));
    }
}
