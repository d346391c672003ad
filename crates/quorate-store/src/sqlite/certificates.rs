//! Reading certificates, and tracking which peers have yet to get them.

use quorate_api::{Certificate, Code, Epoch, Error, Id, Identity, Rank, Straggler, limits::PAGE};

use super::{Database, Store, Survives};
use crate::{Holding, limits};

impl Store {
    /// The key's highest certified epoch.
    pub fn current(&self, name: &str) -> Result<Option<Epoch>, Error> {
        self.db.current(name)
    }

    /// Any certified epoch. Once there, it stays.
    pub fn epoch(&self, id: Id) -> Result<Option<Epoch>, Error> {
        let found = self.db.value("SELECT certificate FROM epochs WHERE id = ?", [id.0])?;
        found.map(|json| Epoch::parse(read(json)?)).transpose()
    }

    /// A page of the names of keys after `after`.
    pub fn names_after(&self, after: &str) -> Result<Vec<String>, Error> {
        let sql = "SELECT DISTINCT name FROM epochs WHERE name > ? ORDER BY name LIMIT ?";
        self.db.rows(sql, (after, PAGE as u32), |row| row.get(0))
    }

    /// The highest certificate of each of `names` that has one.
    pub fn certificates(&self, names: &[String]) -> Result<Vec<Certificate>, Error> {
        self.db.read(|| names.iter().filter_map(|it| self.db.certificate(it).transpose()).collect())
    }

    /// The key's certificates from `lowest` up, as many as fit in a frame.
    pub fn history(&self, name: &str, lowest: &Rank) -> Result<Vec<Certificate>, Error> {
        let sql =
            "SELECT certificate FROM epochs WHERE name = ? AND rank >= ? ORDER BY rank LIMIT ?";
        let found = self.db.rows(sql, (name, &lowest.0, limits::HISTORY as u32), |row| row.get(0));
        found?.into_iter().map(read).collect()
    }

    /// Whether `node` has been a member of any epoch of the key. Once true, it stays so.
    pub fn has_involved(&self, name: &str, node: Identity) -> Result<bool, Error> {
        self.db.exists("SELECT 1 FROM members WHERE name = ? AND node = ?", (name, node.0.0))
    }

    /// What this node has of the key.
    pub fn holding(&self, name: &str) -> Result<Holding, Error> {
        let (db, sql) = (&self.db, "SELECT 1 FROM shares WHERE name = ? AND rank < ?");
        db.read(|| {
            let current = db.current(name)?;
            let has_older_share = match &current {
                Some(current) => db.exists(sql, (name, &current.rank.0))?,
                None => db.holds_shares(name)?,
            };
            Ok(Holding { current, has_older_share })
        })
    }

    /// A few of the current epochs that `peer` has yet to confirm, in order of name from `after`.
    pub fn unconfirmed(&self, peer: Identity, after: &str) -> Result<Vec<Epoch>, Error> {
        let sql = "SELECT name FROM stragglers WHERE peer = ? AND name > ? ORDER BY name LIMIT ?";
        self.db.read(|| {
            let names: Vec<String> =
                self.db.rows(sql, (peer.0.0, after, limits::OFFERS), |row| row.get(0))?;
            names.iter().filter_map(|name| self.db.current(name).transpose()).collect()
        })
    }

    /// Notes that `peer` has `epoch`. That does nothing if a later one has come meanwhile.
    pub fn confirm(&self, peer: Identity, epoch: &Epoch) -> Result<(), Error> {
        let (db, name) = (&self.db, epoch.name());
        db.write(Survives::Crash, || {
            if db.is_current(name, epoch.id)? {
                db.run("DELETE FROM stragglers WHERE peer = ? AND name = ?", (peer.0.0, name))?;
            }
            Ok(())
        })
    }
}

impl Database {
    pub(super) fn current(&self, name: &str) -> Result<Option<Epoch>, Error> {
        self.certificate(name)?.map(Epoch::parse).transpose()
    }

    pub(super) fn is_current(&self, name: &str, id: Id) -> Result<bool, Error> {
        let sql = "SELECT id FROM epochs WHERE name = ? ORDER BY rank DESC LIMIT 1";
        Ok(self.value(sql, [name])? == Some(id.0))
    }

    pub(super) fn unfinished(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT name FROM endorsements AS e
                   WHERE rank > (SELECT max(rank) FROM epochs WHERE name = e.name) LIMIT ?";
        self.rows(sql, [PAGE as u32], |row| row.get(0))
    }

    pub(super) fn stragglers(&self) -> Result<Vec<Straggler>, Error> {
        let read =
            |row: &rusqlite::Row<'_>| Ok(Straggler::new(row.get(0)?, Identity(Id(row.get(1)?))));
        self.rows("SELECT name, peer FROM stragglers LIMIT ?", [PAGE as u32], read)
    }

    fn certificate(&self, name: &str) -> Result<Option<Certificate>, Error> {
        let sql = "SELECT certificate FROM epochs WHERE name = ? ORDER BY rank DESC LIMIT 1";
        self.value(sql, [name])?.map(read).transpose()
    }
}

fn read(json: String) -> Result<Certificate, Error> {
    serde_json::from_str(&json).map_err(|_| Code::Storage.because("a certificate is damaged"))
}
