//! Pairings, and their keys.

use quorate::{Curve, Pairing, PairingKey, Scheme};
use serde_json::json;

use super::{Database, Store, Survives};
use crate::{Code, Error, Identity, api::Epoch};

/// The keys that one pairing serves: an MtA at one level, or for class groups on one curve.
///
/// The text is a primary key and is bound into sealed rows, so it can never change.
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

impl Database {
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
            let sql = "INSERT OR IGNORE INTO lockouts VALUES (?, ?)";
            if self.db.run(sql, (peer.0.0, reason))? == 1 {
                self.db.record("locked_out", json!({ "peer": peer, "reason": reason }))?;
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
            let (mta, level) = (pairing.key().scheme().name(), pairing.key().level().bits());
            self.db.record("paired", json!({ "peer": peer, "mta": mta, "level": level }))
        })?;
        self.pairings.insert((suite.clone(), peer), pairing);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suites_keep_their_stored_names() {
        let curves = [Curve::Secp256k1, Curve::P256, Curve::P384, Curve::P521];
        let names = |mta| curves.map(|curve| Suite::new(mta, curve).0);
        for (mta, name) in [
            (Scheme::Jl, "jl"),
            (Scheme::JlCompact, "jl-compact"),
            (Scheme::JlCommitted, "jl-committed"),
            (Scheme::Paillier, "paillier"),
            (Scheme::Ot, "ot"),
        ] {
            assert_eq!(names(mta), [256, 256, 384, 521].map(|bits| format!("{name} {bits}")));
        }
        assert_eq!(names(Scheme::Cl), ["cl secp256k1", "cl p256", "cl p384", "cl p521"]);
    }
}
