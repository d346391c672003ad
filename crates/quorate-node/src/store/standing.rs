//! What a node holds against its peers.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Database, Survives};
use crate::{
    Error, Identity,
    api::{Id, now_ms},
    limits,
};

/// What a node holds against a peer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Standing {
    /// The peer.
    pub peer: Identity,
    /// How often a run with it has broken off after an MtA reply.
    pub silences: u32,
    /// Why it is locked out, if it is.
    pub locked_out: Option<String>,
}

impl Database {
    pub(crate) fn standings(&self) -> Result<Vec<Standing>, Error> {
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

    pub(crate) fn is_locked_out(&self, peer: Identity) -> Result<bool, Error> {
        self.exists("SELECT 1 FROM lockouts WHERE peer = ?", [peer.0.0])
    }

    /// Forgets what was held against `peer`, and returns it.
    pub(crate) fn unlock(&self, peer: Identity) -> Result<Option<Standing>, Error> {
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

    /// Counts a run with `peers` that began at `started_ms` and broke off. One crash ends every open
    /// run, so those that were open at the last occasion belong to it.
    pub(crate) fn count_silence(&self, peers: &[Identity], started_ms: i64) -> Result<(), Error> {
        self.write(Survives::PowerLoss, || {
            let sql = "INSERT INTO silences VALUES (?1, 1, 1, ?2) ON CONFLICT DO UPDATE SET
                       runs = runs + 1,
                       occasions = occasions + (latest NOT BETWEEN ?3 + 1 AND ?2),
                       latest = iif(latest BETWEEN ?3 + 1 AND ?2, latest, ?2)";
            self.run(sql, (joined(peers), now_ms(), started_ms))?;
            self.record("fell_silent", json!({ "peers": peers }))
        })
    }

    /// Whether runs with exactly these `peers` have broken off on `limit` occasions, or so many at a
    /// time that it comes to the same.
    pub(crate) fn is_too_silent(&self, peers: &[Identity], limit: u32) -> Result<bool, Error> {
        let sql =
            "SELECT 1 FROM silences WHERE peers = ?1 AND (occasions >= ?2 OR runs >= ?2 * ?3)";
        self.exists(sql, (joined(peers), limit, limits::RUNS_PER_SILENCE))
    }
}

fn joined(peers: &[Identity]) -> Vec<u8> {
    peers.iter().flat_map(|peer| peer.0.0).collect()
}
