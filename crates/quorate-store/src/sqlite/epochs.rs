//! Shares and certificates, and the rules that keep some certified epoch able to sign.

use quorate::{KeyShare, Pairings, ShareFile};
use quorate_api::{Code, Epoch, Error, Identity};
use serde_json::json;

use super::{Database, Store, Survives};
use crate::{Suite, cipher::RowCipher};

impl Store {
    /// This node's share of `epoch`.
    pub fn share(&self, epoch: &Epoch) -> Result<KeyShare, Error> {
        self.db.share(&self.cipher, epoch)
    }

    /// Refuses a name that [`stage_share`](Self::stage_share) would refuse for a new key.
    pub fn check_name_is_free(&self, name: &str) -> Result<(), Error> {
        self.db.read(|| self.db.check_name_is_free(name))
    }

    /// Stores a new share beside the old. After this, the node may sign for having it.
    pub fn stage_share(&self, epoch: &Epoch, share: KeyShare) -> Result<(), Error> {
        let (db, name) = (&self.db, epoch.name());
        let plain = ShareFile::new(share, Pairings::default()).to_bytes();
        let sealed = self.cipher.seal(&share_row(epoch), &plain);
        db.write(Survives::PowerLoss, || {
            match epoch.parent() {
                None => db.check_name_is_free(name)?,
                Some(_) => db.check_parent_is_current(epoch)?,
            }
            db.check_has_no_other_name(epoch)?;
            // So a request leads to one epoch at most, and no two epochs have the same rank.
            Code::Replayed.unless(!db.holds_share(epoch)?, "the request has been carried out")?;
            let row = (name, &epoch.rank.0, epoch.info.public_key().as_bytes(), sealed);
            db.run("INSERT INTO shares VALUES (?, ?, ?, ?)", row)?;
            db.record("acknowledged", json!({ "key": name, "certificate": epoch.id }))
        })
    }

    /// Records that `epoch` is the one successor that this node endorses. Only a later request can
    /// take its place, and that one outranks it.
    pub fn endorse(&self, epoch: &Epoch) -> Result<(), Error> {
        let db = &self.db;
        db.write(Survives::PowerLoss, || {
            db.check_parent_is_current(epoch)?;
            let sql = "INSERT INTO endorsements VALUES (?1, ?2)
                       ON CONFLICT DO UPDATE SET rank = ?2 WHERE rank < ?2";
            let is_latest = db.run(sql, (epoch.name(), &epoch.rank.0))? == 1;
            Code::Conflict
                .unless(is_latest, "this request, or a later one, is already endorsed")?;
            db.record("endorsed", json!({ "key": epoch.name(), "certificate": epoch.id }))
        })
    }

    /// Stores a certificate that the caller has verified, and erases the shares that it supersedes,
    /// with their pairings. Returns whether there were any.
    pub fn certify(&mut self, epoch: &Epoch, me: Identity) -> Result<bool, Error> {
        let erased = self.db.write(Survives::PowerLoss, || self.db.certify(epoch, me))?;
        self.cache.forget_suites(&erased);
        self.needs_scrub |= !erased.is_empty();
        // What cannot be overwritten now will be at the next call.
        _ = self.scrub();
        Ok(!erased.is_empty())
    }

    /// Stores a certificate whose ancestry is unknown, unless this node has a share to lose by it.
    pub fn certify_if_no_shares(&self, epoch: &Epoch, me: Identity) -> Result<(), Error> {
        self.db.write(Survives::PowerLoss, || match self.db.holds_shares(epoch.name())? {
            true => Ok(()),
            false => self.db.certify(epoch, me).map(drop),
        })
    }
}

impl Database {
    pub(super) fn share(&self, cipher: &RowCipher, epoch: &Epoch) -> Result<KeyShare, Error> {
        let (name, sql) = (epoch.name(), "SELECT sealed FROM shares WHERE name = ? AND rank = ?");
        let sealed: Vec<u8> = self.value(sql, (name, &epoch.rank.0))?.ok_or_else(|| {
            Code::Unavailable.because(format!("its share of {name} is missing: refresh the key"))
        })?;
        Ok(ShareFile::from_bytes(&cipher.open(&share_row(epoch), &sealed)?)?.share().clone())
    }

    pub(super) fn count_keys(&self) -> Result<u32, Error> {
        Ok(self.value("SELECT count(DISTINCT name) FROM shares", [])?.unwrap_or(0))
    }

    pub(super) fn holds_shares(&self, name: &str) -> Result<bool, Error> {
        self.exists("SELECT 1 FROM shares WHERE name = ?", [name])
    }

    fn holds_share(&self, epoch: &Epoch) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM shares WHERE name = ? AND rank = ?";
        self.exists(sql, (epoch.name(), &epoch.rank.0))
    }

    /// Returns the suites that it erased.
    fn certify(&self, epoch: &Epoch, me: Identity) -> Result<Vec<Suite>, Error> {
        let (name, rank) = (epoch.name(), &epoch.rank.0);
        let public_key = epoch.info.public_key().as_bytes();
        let sql = "SELECT 1 FROM epochs WHERE name = ?1 AND public_key != ?2
                   UNION SELECT 1 FROM shares WHERE name = ?1 AND public_key != ?2";
        let problem = format!("{name} is the name of another key here");
        Code::Conflict.unless(!self.exists(sql, (name, public_key))?, problem)?;
        self.check_has_no_other_name(epoch)?;

        let previous = self.current(name)?;
        let json = serde_json::to_string(&epoch.certificate).expect("it is a plain struct");
        let row = (name, rank, epoch.id.0, public_key, json);
        let is_new = self.run("INSERT OR IGNORE INTO epochs VALUES (?, ?, ?, ?, ?)", row)? == 1;
        for member in &epoch.members {
            self.run("INSERT OR IGNORE INTO members VALUES (?, ?)", (name, member.0.0))?;
        }
        if !is_new || previous.as_ref().is_some_and(|previous| previous.rank > epoch.rank) {
            return Ok(Vec::new());
        }
        let old_members = previous.iter().flat_map(|previous| &previous.members);
        for peer in old_members.chain(&epoch.members).filter(|&&peer| peer != me) {
            self.run("INSERT OR IGNORE INTO stragglers VALUES (?, ?)", (peer.0.0, name))?;
        }
        let sql = "INSERT OR IGNORE INTO stragglers
                   SELECT node, name FROM invitees WHERE name = ? AND node != ?";
        self.run(sql, (name, me.0.0))?;
        self.run("DELETE FROM invitees WHERE name = ?", [name])?;

        // A member that was restored without its new share keeps the old: it may be needed yet.
        let has_lost_share = epoch.members.contains(&me) && !self.holds_share(epoch)?;
        let sql = "DELETE FROM shares WHERE name = ? AND rank < ?";
        let erased = if has_lost_share { 0 } else { self.run(sql, (name, rank))? };
        let details = json!({
            "key": name, "certificate": epoch.id, "epoch": epoch.info.epoch(),
            "members": epoch.members, "request": epoch.request.hash, "shares_erased": erased,
        });
        self.record("certified", details)?;

        // An old pairing and a recorded run would give an erased share away.
        let epochs = previous.iter().chain([epoch]).filter(|_| erased > 0);
        let suites: Vec<_> = epochs.map(Suite::of).collect();
        suites.iter().try_for_each(|suite| self.erase_suite(suite))?;
        Ok(suites)
    }

    /// A name is never given out twice, because a cheat may hold the certificate of a key that seems
    /// to have failed.
    fn check_name_is_free(&self, name: &str) -> Result<(), Error> {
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

    fn check_parent_is_current(&self, epoch: &Epoch) -> Result<(), Error> {
        let name = epoch.name();
        let is_current = epoch.parent().map_or(Ok(false), |id| self.is_current(name, id))?;
        Code::Conflict.unless(is_current, format!("{name} has moved on to another epoch"))
    }
}

fn share_row(epoch: &Epoch) -> [&[u8]; 4] {
    [b"share", epoch.name().as_bytes(), &epoch.rank.0, &epoch.id.0]
}
