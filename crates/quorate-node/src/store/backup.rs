//! A backup is out of date by the time it is used, so it leaves out what must not come back.

use std::{fs, path::Path};

use serde_json::json;

use super::{Database, Survives};
use crate::{Code, Error, api::files::write_new, api::now_ms, files::publish};

impl Database {
    /// Writes a consistent copy to a new file, while the node goes on.
    pub(crate) fn back_up(&self, to: &Path) -> Result<(), Error> {
        self.check_is_live()?;
        publish(to, |draft| {
            write_new(draft, &[])?;
            let problem = "the backup's path is not valid UTF-8";
            self.run("VACUUM INTO ?", [draft.to_str().ok_or(Code::Invalid.because(problem))?])?;
            // A pairing may be retired after today, and must then never be used again.
            let copy = Self::connect(draft)?;
            copy.batch(
                "PRAGMA secure_delete = ON; DELETE FROM pairings; DELETE FROM pairing_keys",
            )?;
            copy.set("backed_up", now_ms())
        })?;
        self.write(Survives::PowerLoss, || self.record("backed_up", json!({})))
    }

    /// Makes a new store of a backup.
    pub(crate) fn restore(backup: &Path, to: &Path) -> Result<(), Error> {
        publish(to, |draft| {
            write_new(draft, &[])?;
            let copied = fs::File::open(backup).and_then(|mut from| {
                std::io::copy(&mut from, &mut fs::File::options().write(true).open(draft)?)
            });
            copied.map_err(Error::file(backup))?;
            let unusable =
                |why: &str| Code::Storage.because(format!("{}: {why}", backup.display()));
            let db =
                Self::open(draft).map_err(|_| unusable("not a backup that this release reads"))?;
            if db.value::<String>("PRAGMA integrity_check", [])?.as_deref() != Some("ok") {
                return Err(unusable("the backup is damaged"));
            }
            let taken: i64 = db.setting("backed_up")?.ok_or(unusable("a store, not a backup"))?;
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
}
