//! What a node holds against its peers.

use std::collections::BTreeMap;

use quorate_api::{Error, Id, Identity, now_ms};
use serde_json::json;

use super::{Database, Store, Survives};
use crate::{SilenceLimit, Standing};

impl Store {
    /// Stops every run with `peer`, and erases the pairings with it for good.
    pub fn lock_out(&mut self, peer: Identity, reason: &str) -> Result<(), Error> {
        self.cache.retire(peer);
        self.db.write(Survives::PowerLoss, || self.db.lock_out(peer, reason))?;
        self.cache.forget_peer(peer);
        Ok(())
    }

    /// Counts a run with the sorted `peers` that began at `started_ms` and broke off. If there is
    /// only one peer and this reaches `limit`, that peer is locked out for `reason`, and returned.
    pub fn record_abandoned_run(
        &mut self,
        peers: &[Identity],
        started_ms: i64,
        limit: SilenceLimit,
        reason: &str,
    ) -> Result<Option<Identity>, Error> {
        let Self { db, cache, .. } = self;
        let locked_out = db.write(Survives::PowerLoss, || {
            db.count_silence(peers, started_ms)?;
            match *peers {
                [peer] if db.is_too_silent(peers, limit)? => {
                    cache.retire(peer);
                    db.lock_out(peer, reason).map(|()| Some(peer))
                }
                _ => Ok(None),
            }
        })?;
        Ok(locked_out.inspect(|&peer| cache.forget_peer(peer)))
    }

    /// The peers that are locked out.
    pub fn locked_out(&self) -> Result<Vec<Identity>, Error> {
        self.db.rows("SELECT peer FROM lockouts", [], |row| Ok(Identity(Id(row.get(0)?))))
    }
}

impl Database {
    pub(super) fn standings(&self) -> Result<Vec<Standing>, Error> {
        let clear = |peer| Standing { peer, silences: 0, locked_out: None };
        let mut all = BTreeMap::new();
        let read = |row: &rusqlite::Row<'_>| Ok((Identity(Id(row.get(0)?)), row.get(1)?));
        for (peer, reason) in self.rows("SELECT peer, reason FROM lockouts", [], read)? {
            all.insert(peer, Standing { locked_out: reason, ..clear(peer) });
        }
        let read = |row: &rusqlite::Row<'_>| Ok((row.get::<_, Vec<u8>>(0)?, row.get::<_, u32>(1)?));
        for (peers, occasions) in self.rows("SELECT peers, occasions FROM silences", [], read)? {
            for peer in peers.as_chunks().0.iter().map(|&bytes| Identity(Id(bytes))) {
                all.entry(peer).or_insert_with(|| clear(peer)).silences += occasions;
            }
        }
        Ok(all.into_values().collect())
    }

    pub(super) fn is_locked_out(&self, peer: Identity) -> Result<bool, Error> {
        self.exists("SELECT 1 FROM lockouts WHERE peer = ?", [peer.0.0])
    }

    /// Forgets what was held against `peer`, and returns it.
    pub fn unlock(&self, peer: Identity) -> Result<Option<Standing>, Error> {
        self.write(Survives::PowerLoss, || {
            let standing = self.standings()?.into_iter().find(|standing| standing.peer == peer);
            self.run("DELETE FROM lockouts WHERE peer = ?", [peer.0.0])?;
            self.run("DELETE FROM silences WHERE instr(peers, ?)", [peer.0.0])?;
            if standing.is_some() {
                self.record("unlocked", json!({ "peer": peer }))?;
            }
            Ok(standing)
        })
    }

    fn lock_out(&self, peer: Identity, reason: &str) -> Result<(), Error> {
        if self.run("INSERT OR IGNORE INTO lockouts VALUES (?, ?)", (peer.0.0, reason))? == 1 {
            self.record("locked_out", json!({ "peer": peer, "reason": reason }))?;
        }
        self.run("DELETE FROM pairings WHERE peer = ?", [peer.0.0]).map(drop)
    }

    /// One crash ends every open run, so those that were open at the last occasion belong to it.
    fn count_silence(&self, peers: &[Identity], started_ms: i64) -> Result<(), Error> {
        let sql = "INSERT INTO silences VALUES (?1, 1, 1, ?2) ON CONFLICT DO UPDATE SET
                   runs = runs + 1,
                   occasions = occasions + (latest NOT BETWEEN ?3 + 1 AND ?2),
                   latest = iif(latest BETWEEN ?3 + 1 AND ?2, latest, ?2)";
        self.run(sql, (joined(peers), now_ms(), started_ms))?;
        self.record("fell_silent", json!({ "peers": peers }))
    }

    /// Whether runs with exactly these `peers` have reached `limit`.
    fn is_too_silent(&self, peers: &[Identity], limit: SilenceLimit) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM silences WHERE peers = ? AND (occasions >= ? OR runs >= ?)";
        self.exists(sql, (joined(peers), limit.occasions, limit.runs))
    }

    pub(super) fn likeliest_if_too_silent(
        &self,
        peers: &[Identity],
        limit: SilenceLimit,
    ) -> Result<Option<Identity>, Error> {
        if !self.is_too_silent(peers, limit)? {
            return Ok(None);
        }
        let standings = self.standings()?.into_iter().filter(|it| peers.contains(&it.peer));
        Ok(standings.max_by_key(|it| it.silences).map(|it| it.peer))
    }
}

fn joined(peers: &[Identity]) -> Vec<u8> {
    peers.iter().flat_map(|peer| peer.0.0).collect()
}
