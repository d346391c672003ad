//! A backup is out of date by the time it is used, so it leaves out what must not come back.

use std::{fs, path::Path};

use quorate_api::{Code, Error, now_ms};
use rusqlite::types::ValueRef;
use serde_json::json;

use super::{Database, Survives, literal};
use crate::files::publish;

impl Database {
    /// Writes a consistent copy to a new file while the node goes on, and reads it back.
    pub fn back_up(&self, to: &Path) -> Result<(), Error> {
        self.check_is_live()?;
        publish(to, |draft| {
            let name = literal(draft).into_os_string().into_encoded_bytes();
            self.run("VACUUM INTO ?", [ValueRef::Text(&name)])?;
            // A pairing may be retired after today, and must then never be used again.
            let copy = Self::connect(draft)?;
            copy.batch(
                "PRAGMA secure_delete = ON; DELETE FROM pairings; DELETE FROM pairing_keys",
            )?;
            copy.set("backed_up", now_ms())?;
            drop(copy);
            Self::connect(draft)?.check_backup(to).map(drop)
        })?;
        self.write(Survives::PowerLoss, || self.record("backed_up", json!({})))
    }

    /// Makes a new store of a backup.
    pub fn restore(backup: &Path, to: &Path) -> Result<(), Error> {
        publish(to, |draft| {
            let copied = fs::File::open(backup).and_then(|mut from| {
                std::io::copy(&mut from, &mut fs::File::options().write(true).open(draft)?)
            });
            copied.map_err(Error::file(backup))?;
            let db = Self::open(draft).map_err(|_| unusable(backup, UNKNOWN))?;
            let taken = db.check_backup(backup)?;
            db.write(Survives::PowerLoss, || {
                db.run("DELETE FROM settings WHERE name = 'backed_up'", [])?;
                // The records of requests since the backup are gone.
                db.set("restored", now_ms())?;
                db.record("restored", json!({ "backup_time_ms": taken }))
            })
        })
    }

    pub(super) fn check_is_live(&self) -> Result<(), Error> {
        let is_live = self.setting::<i64>("backed_up")?.is_none();
        Code::Invalid.unless(is_live, "this store is a backup: use `quorate node restore`")
    }

    /// Checks that this is a whole backup, and returns when it was taken. Errors call it `name`.
    fn check_backup(&self, name: &Path) -> Result<i64, Error> {
        if !self.is_store() {
            return Err(unusable(name, UNKNOWN));
        }
        let is_whole = self.value::<String>("PRAGMA integrity_check", [])?.as_deref() == Some("ok")
            && self.setting::<Vec<u8>>("identity")?.is_some();
        if !is_whole {
            return Err(unusable(name, "the backup is damaged"));
        }
        self.setting("backed_up")?.ok_or(unusable(name, "a store, not a backup"))
    }
}

const UNKNOWN: &str = "not a backup that this release reads";

fn unusable(backup: &Path, why: &str) -> Error {
    Code::Storage.because(format!("{}: {why}", backup.display()))
}
