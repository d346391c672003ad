//! Pairings, and the standing of the peers that they are with.

use quorate::{Curve, Pairing, PairingKey, Scheme};
use serde_json::json;

use super::{Database, Store, Survives};
use crate::{
    Code, Error, Identity,
    api::{Epoch, Id, now_ms},
};

/// The keys that one pairing serves: an MtA at one level, or for class groups on one curve.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Suite(String);

impl Suite {
    pub(crate) fn new(mta: Scheme, curve: Curve) -> Self {
        Self(match mta {
            Scheme::Cl => format!("{mta} {curve}"),
            _ => format!("{mta} {}", curve.order().bits()),
        })
    }

    pub(crate) fn of(epoch: &Epoch) -> Self {
        Self::new(epoch.mta, epoch.info.curve())
    }

    fn key_row(&self) -> [&[u8]; 2] {
        [b"pairing key", self.0.as_bytes()]
    }

    fn row<'a>(&'a self, peer: &'a Identity) -> [&'a [u8]; 3] {
        [b"pairing", self.0.as_bytes(), &peer.0.0]
    }
}

/// What a node holds against a peer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Standing {
    /// The peer.
    pub peer: Identity,
    /// How often it has fallen silent after an MtA reply.
    pub silences: u32,
    /// Why it is locked out, if it is.
    pub locked_out: Option<String>,
}

impl Database {
    pub(crate) fn standings(&self) -> Result<Vec<Standing>, Error> {
        self.rows("SELECT peer, silences, locked FROM standing", [], |row| {
            let peer = Identity(Id(row.get(0)?));
            Ok(Standing { peer, silences: row.get(1)?, locked_out: row.get(2)? })
        })
    }

    pub(crate) fn is_locked_out(&self, peer: Identity) -> Result<bool, Error> {
        self.exists("SELECT 1 FROM standing WHERE peer = ? AND locked NOT NULL", [peer.0.0])
    }

    /// Forgets what was held against `peer`, and returns it.
    pub(crate) fn unlock(&self, peer: Identity) -> Result<Option<Standing>, Error> {
        self.write(Survives::PowerLoss, || {
            let standing = self.standings()?.into_iter().find(|standing| standing.peer == peer);
            if self.run("DELETE FROM standing WHERE peer = ?", [peer.0.0])? == 1 {
                self.record("unlocked", json!({ "peer": peer }))?;
            }
            Ok(standing)
        })
    }

    /// Counts a silence in a run that began at `started_ms`, and returns the total. One crash ends
    /// every open run, so runs that were open at the last count are not counted again.
    pub(crate) fn count_silence(&self, peer: Identity, started_ms: i64) -> Result<u32, Error> {
        self.write(Survives::PowerLoss, || {
            let sql = "INSERT INTO standing VALUES (?1, 1, ?2, NULL) ON CONFLICT DO UPDATE
                       SET silences = silences + 1, last_silence = ?2
                       WHERE last_silence NOT BETWEEN ?3 + 1 AND ?2";
            if self.run(sql, (peer.0.0, now_ms(), started_ms))? == 1 {
                self.record("fell silent", json!({ "peer": peer }))?;
            }
            Ok(self.value("SELECT silences FROM standing WHERE peer = ?", [peer.0.0])?.unwrap_or(0))
        })
    }

    pub(super) fn erase_suite(&self, suite: &Suite) -> Result<(), Error> {
        self.run("DELETE FROM pairings WHERE suite = ?", [&suite.0])?;
        self.run("DELETE FROM pairing_keys WHERE suite = ?", [&suite.0]).map(drop)
    }
}

impl Store {
    /// Stops every run with `peer`, and erases the pairings with it for good.
    pub(crate) fn lock_out(&mut self, peer: Identity, reason: &str) -> Result<(), Error> {
        let with_peer = self.pairings.iter().filter(|((_, with), _)| *with == peer);
        with_peer.for_each(|(_, pairing)| _ = pairing.retire());
        self.db.write(Survives::PowerLoss, || {
            let sql = "INSERT INTO standing (peer, locked) VALUES (?1, ?2)
                       ON CONFLICT DO UPDATE SET locked = ?2 WHERE locked IS NULL";
            if self.db.run(sql, (peer.0.0, reason))? == 1 {
                self.db.record("locked out", json!({ "peer": peer, "reason": reason }))?;
            }
            self.db.run("DELETE FROM pairings WHERE peer = ?", [peer.0.0])
        })?;
        self.pairings.retain(|(_, with), _| *with != peer);
        Ok(())
    }

    pub(crate) fn pairing_key(&mut self, suite: &Suite) -> Result<Option<PairingKey>, Error> {
        let sql = "SELECT sealed FROM pairing_keys WHERE suite = ?";
        if !self.keys.contains_key(suite)
            && let Some(sealed) = self.db.value::<Vec<u8>>(sql, [&suite.0])?
        {
            let key = PairingKey::from_bytes(&self.vault.open(&suite.key_row(), &sealed)?);
            self.keys.insert(suite.clone(), key.map_err(|cause| Code::Storage.because(cause))?);
        }
        Ok(self.keys.get(suite).cloned())
    }

    pub(crate) fn save_pairing_key(&mut self, suite: &Suite, key: PairingKey) -> Result<(), Error> {
        let row = (&suite.0, self.vault.seal(&suite.key_row(), &key.to_bytes()));
        let sql = "INSERT INTO pairing_keys VALUES (?, ?)";
        self.db.write(Survives::PowerLoss, || self.db.run(sql, row))?;
        self.keys.insert(suite.clone(), key);
        Ok(())
    }

    pub(crate) fn pairing(
        &mut self,
        suite: &Suite,
        peer: Identity,
    ) -> Result<Option<Pairing>, Error> {
        let place = (suite.clone(), peer);
        let sql = "SELECT sealed FROM pairings WHERE suite = ? AND peer = ?";
        if !self.pairings.contains_key(&place)
            && let Some(sealed) = self.db.value::<Vec<u8>>(sql, (&suite.0, peer.0.0))?
            && let Some(key) = self.pairing_key(suite)?
        {
            let pairing = Pairing::from_bytes(&key, &self.vault.open(&suite.row(&peer), &sealed)?);
            self.pairings.insert(place.clone(), pairing.map_err(|why| Code::Storage.because(why))?);
        }
        Ok(self.pairings.get(&place).cloned())
    }

    pub(crate) fn save_pairing(
        &mut self,
        suite: &Suite,
        peer: Identity,
        pairing: Pairing,
    ) -> Result<(), Error> {
        let is_current = self.pairing_key(suite)?.is_some_and(|key| key.id() == pairing.key().id());
        Code::Stale.unless(is_current, "a refresh overtook the new pairing")?;
        let row = (&suite.0, peer.0.0, self.vault.seal(&suite.row(&peer), &pairing.to_bytes()));
        self.db.write(Survives::PowerLoss, || {
            Code::Unavailable.unless(!self.db.is_locked_out(peer)?, "the peer is locked out")?;
            self.db.run("REPLACE INTO pairings VALUES (?, ?, ?)", row)?;
            self.db.record("paired", json!({ "peer": peer, "suite": suite.0 }))
        })?;
        self.pairings.insert((suite.clone(), peer), pairing);
        Ok(())
    }
}
