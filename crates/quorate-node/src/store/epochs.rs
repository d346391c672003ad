//! Shares and certificates, and the rules that keep some certified epoch able to sign.

use quorate::{KeyShare, Pairings, ShareFile};
use serde_json::json;

use super::{Database, Store, Suite, Survives};
use crate::{
    Code, Error, Identity, Straggler,
    api::{Certificate, Epoch, Id, Rank},
    limits,
};

impl Database {
    pub(crate) fn current(&self, name: &str) -> Result<Option<Epoch>, Error> {
        self.certificate(name)?.map(Epoch::parse).transpose()
    }

    pub(crate) fn certificate(&self, name: &str) -> Result<Option<Certificate>, Error> {
        let sql = "SELECT certificate FROM epochs WHERE name = ? ORDER BY rank DESC LIMIT 1";
        self.value(sql, [name])?.map(read).transpose()
    }

    pub(crate) fn epoch(&self, id: Id) -> Result<Option<Epoch>, Error> {
        let found = self.value("SELECT certificate FROM epochs WHERE id = ?", [id.0])?;
        found.map(|json| Epoch::parse(read(json)?)).transpose()
    }

    /// The certificates from `lowest` up, as many as fit in a frame.
    pub(crate) fn history(&self, name: &str, lowest: &Rank) -> Result<Vec<Certificate>, Error> {
        let sql =
            "SELECT certificate FROM epochs WHERE name = ? AND rank >= ? ORDER BY rank LIMIT ?";
        let found = self.rows(sql, (name, &lowest.0, limits::HISTORY as u32), |row| row.get(0));
        found?.into_iter().map(read).collect()
    }

    /// Whether `node` has been a member of any epoch of the key.
    pub(crate) fn has_involved(&self, name: &str, node: Identity) -> Result<bool, Error> {
        self.exists("SELECT 1 FROM members WHERE name = ? AND node = ?", (name, node.0.0))
    }

    pub(crate) fn names_after(&self, after: &str) -> Result<Vec<String>, Error> {
        let sql = "SELECT DISTINCT name FROM epochs WHERE name > ? ORDER BY name LIMIT ?";
        self.rows(sql, (after, limits::PAGE as u32), |row| row.get(0))
    }

    pub(crate) fn count_keys(&self) -> Result<u32, Error> {
        Ok(self.value("SELECT count(DISTINCT name) FROM shares", [])?.unwrap_or(0))
    }

    pub(crate) fn holds_shares(&self, name: &str) -> Result<bool, Error> {
        self.exists("SELECT 1 FROM shares WHERE name = ?", [name])
    }

    pub(crate) fn holds_share(&self, epoch: &Epoch) -> Result<bool, Error> {
        self.exists(
            "SELECT 1 FROM shares WHERE name = ? AND rank = ?",
            (epoch.name(), &epoch.rank.0),
        )
    }

    /// A name is never given out twice, because a cheat may hold the certificate of a key that seems
    /// to have failed.
    pub(crate) fn check_name_is_free(&self, name: &str) -> Result<(), Error> {
        let is_taken = self.exists("SELECT 1 FROM epochs WHERE name = ?", [name])?;
        Code::Conflict.unless(!is_taken, format!("there is already a key named {name}"))?;
        let problem = format!("{name} belongs to a key that was never finished: pick another name");
        Code::Conflict.unless(!self.holds_shares(name)?, problem)
    }

    /// Policy goes by name, so a second name would get around the rules for the first. Only a
    /// certificate claims a key: an import that failed can be repeated under another name.
    fn check_has_no_other_name(&self, epoch: &Epoch) -> Result<(), Error> {
        let sql = "SELECT name FROM epochs WHERE public_key = ? AND name != ?";
        match self.value::<String>(sql, (epoch.info.public_key().as_bytes(), epoch.name()))? {
            Some(other) => {
                Err(Code::Conflict.because(format!("this key is already named {other}")))
            }
            None => Ok(()),
        }
    }

    fn check_is_current(&self, name: &str, id: Id) -> Result<(), Error> {
        let is_current = self.current(name)?.is_some_and(|current| current.id == id);
        Code::Conflict.unless(is_current, format!("{name} has moved on to another epoch"))
    }

    /// Records that `epoch` is the one successor that this node endorses. Only a later request can
    /// take its place, and that one outranks it.
    pub(crate) fn endorse(&self, epoch: &Epoch, parent: &Epoch) -> Result<(), Error> {
        self.write(Survives::PowerLoss, || {
            self.check_is_current(epoch.name(), parent.id)?;
            let sql = "INSERT INTO endorsements VALUES (?1, ?2)
                       ON CONFLICT DO UPDATE SET rank = ?2 WHERE rank < ?2";
            let is_latest = self.run(sql, (epoch.name(), &epoch.rank.0))? == 1;
            Code::Conflict
                .unless(is_latest, "this request, or a later one, is already endorsed")?;
            self.record("endorsed", json!({ "key": epoch.name(), "certificate": epoch.id }))
        })
    }

    /// Notes whom this node is about to deal to. If that run is never certified, the next certificate
    /// tells them to erase what they got.
    pub(crate) fn note_invitees(&self, name: &str, nodes: &[Identity]) -> Result<(), Error> {
        self.write(Survives::PowerLoss, || {
            nodes.iter().try_for_each(|node| {
                self.run("INSERT OR IGNORE INTO members VALUES (?, ?)", (name, node.0.0))?;
                self.run("INSERT OR IGNORE INTO invitees VALUES (?, ?)", (name, node.0.0)).map(drop)
            })
        })
    }

    /// The keys with a successor that this node has endorsed, but seen no certificate for.
    pub(crate) fn unfinished(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT name FROM endorsements AS e
                   WHERE rank > (SELECT max(rank) FROM epochs WHERE name = e.name) LIMIT ?";
        self.rows(sql, [limits::PAGE as u32], |row| row.get(0))
    }

    /// Whether a share from before `epoch` is still here.
    pub(crate) fn holds_older_share(&self, epoch: &Epoch) -> Result<bool, Error> {
        self.exists(
            "SELECT 1 FROM shares WHERE name = ? AND rank < ?",
            (epoch.name(), &epoch.rank.0),
        )
    }

    /// The keys after `after` whose current epoch `peer` has yet to confirm.
    pub(crate) fn unconfirmed(&self, peer: Identity, after: &str) -> Result<Vec<String>, Error> {
        let sql = "SELECT name FROM stragglers WHERE peer = ? AND name > ? ORDER BY name LIMIT 16";
        self.rows(sql, (peer.0.0, after), |row| row.get(0))
    }

    pub(crate) fn stragglers(&self) -> Result<Vec<Straggler>, Error> {
        let read =
            |row: &rusqlite::Row<'_>| Ok(Straggler::new(row.get(0)?, Identity(Id(row.get(1)?))));
        self.rows("SELECT name, peer FROM stragglers LIMIT ?", [limits::PAGE as u32], read)
    }

    pub(crate) fn confirm(&self, peer: Identity, name: &str) -> Result<(), Error> {
        let sql = "DELETE FROM stragglers WHERE peer = ? AND name = ?";
        self.write(Survives::Crash, || self.run(sql, (peer.0.0, name)).map(drop))
    }
}

impl Store {
    pub(crate) fn share(&self, epoch: &Epoch) -> Result<KeyShare, Error> {
        let (name, sql) = (epoch.name(), "SELECT sealed FROM shares WHERE name = ? AND rank = ?");
        let sealed: Vec<u8> = self.db.value(sql, (name, &epoch.rank.0))?.ok_or_else(|| {
            Code::Unavailable.because(format!("its share of {name} is missing: refresh the key"))
        })?;
        let plain = self.vault.open(&share_row(epoch), &sealed)?;
        Ok(ShareFile::from_bytes(&plain)?.share().clone())
    }

    /// Stores a new share beside the old. After this, the node may sign for having it.
    pub(crate) fn acknowledge(&self, epoch: &Epoch, share: KeyShare) -> Result<(), Error> {
        let (db, name) = (&self.db, epoch.name());
        let plain = ShareFile::new(share, Pairings::default()).to_bytes();
        let sealed = self.vault.seal(&share_row(epoch), &plain);
        db.write(Survives::PowerLoss, || {
            match epoch.parent() {
                None => db.check_name_is_free(name)?,
                Some(parent) => db.check_is_current(name, parent)?,
            }
            db.check_has_no_other_name(epoch)?;
            // So a request leads to one epoch at most, and no two epochs have the same rank.
            Code::Replayed.unless(!db.holds_share(epoch)?, "the request has been carried out")?;
            let row = (name, &epoch.rank.0, epoch.info.public_key().as_bytes(), sealed);
            db.run("INSERT INTO shares VALUES (?, ?, ?, ?)", row)?;
            db.record("acknowledged", json!({ "key": name, "certificate": epoch.id }))
        })
    }

    /// Stores a verified certificate, and erases what it supersedes. Returns whether there was any.
    pub(crate) fn adopt(&mut self, epoch: &Epoch, me: Identity) -> Result<bool, Error> {
        let (db, name, rank) = (&self.db, epoch.name(), &epoch.rank.0);
        let public_key = epoch.info.public_key().as_bytes();
        let renewed = db.write(Survives::PowerLoss, || {
            let sql = "SELECT 1 FROM epochs WHERE name = ?1 AND public_key != ?2
                       UNION SELECT 1 FROM shares WHERE name = ?1 AND public_key != ?2";
            let problem = format!("{name} is the name of another key here");
            Code::Conflict.unless(!db.exists(sql, (name, public_key))?, problem)?;
            db.check_has_no_other_name(epoch)?;

            let previous = db.current(name)?;
            let json = serde_json::to_string(&epoch.certificate).expect("it is a plain struct");
            let row = (name, rank, epoch.id.0, public_key, json);
            let is_new = db.run("INSERT OR IGNORE INTO epochs VALUES (?, ?, ?, ?, ?)", row)? == 1;
            for member in &epoch.members {
                db.run("INSERT OR IGNORE INTO members VALUES (?, ?)", (name, member.0.0))?;
            }
            if !is_new || previous.as_ref().is_some_and(|previous| previous.rank > epoch.rank) {
                return Ok(Vec::new());
            }
            let old_members = previous.iter().flat_map(|previous| &previous.members);
            for peer in old_members.chain(&epoch.members).filter(|&&peer| peer != me) {
                db.run("INSERT OR IGNORE INTO stragglers VALUES (?, ?)", (peer.0.0, name))?;
            }
            let sql = "INSERT OR IGNORE INTO stragglers
                       SELECT node, name FROM invitees WHERE name = ? AND node != ?";
            db.run(sql, (name, me.0.0))?;
            db.run("DELETE FROM invitees WHERE name = ?", [name])?;

            // A member that was restored without its new share keeps the old: it may be needed yet.
            let has_lost_share = epoch.members.contains(&me) && !db.holds_share(epoch)?;
            let sql = "DELETE FROM shares WHERE name = ? AND rank < ?";
            let erased = if has_lost_share { 0 } else { db.run(sql, (name, rank))? };
            let details = json!({
                "key": name, "certificate": epoch.id, "epoch": epoch.info.epoch(),
                "members": epoch.members, "request": epoch.request.hash, "shares_erased": erased,
            });
            db.record("certified", details)?;

            // An old pairing and a recorded run would give an erased share away.
            let epochs = previous.iter().chain([epoch]).filter(|_| erased > 0);
            let suites: Vec<_> = epochs.map(Suite::of).collect();
            suites.iter().try_for_each(|suite| db.erase_suite(suite))?;
            Ok(suites)
        })?;
        self.keys.retain(|suite, _| !renewed.contains(suite));
        self.pairings.retain(|(suite, _), _| !renewed.contains(suite));
        Ok(!renewed.is_empty())
    }
}

fn share_row(epoch: &Epoch) -> [&[u8]; 4] {
    [b"share", epoch.name().as_bytes(), &epoch.rank.0, &epoch.id.0]
}

fn read(json: String) -> Result<Certificate, Error> {
    serde_json::from_str(&json).map_err(|_| Code::Storage.because("a certificate is damaged"))
}
