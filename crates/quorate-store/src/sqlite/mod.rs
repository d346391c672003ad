//! The operations, on one SQLite file.

mod audit;
mod backup;
mod certificates;
mod charges;
mod epochs;
mod pairings;
mod requests;
mod runs;
mod standing;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use pairings::PairingCache;
use quorate_api::{Code, Error, Identity, IdentityKey, random};
use rusqlite::{
    Connection, OpenFlags, OptionalExtension, Params, Row, Transaction, TransactionBehavior,
    types::FromSql,
};
use zeroize::Zeroizing;

use crate::{Secret, Summary, cipher::RowCipher, files::publish};

/// A store's `user_version` is the number of these that it has been through. Only ever add to them.
const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql")];

/// SQLite's `application_id`: "Quor".
const APPLICATION: u32 = 0x5175_6f72;

/// The file, without the key to its secrets. An operator's commands need no more, and may use it
/// while the node runs.
pub struct Database(Connection);

/// What a commit must survive.
#[derive(Clone, Copy)]
enum Survives {
    PowerLoss,
    /// The next commit of the other kind makes this one durable too.
    Crash,
}

/// The file with its secrets.
pub struct Store {
    db: Database,
    cipher: RowCipher,
    cache: PairingCache,
    /// Whether an erased secret may still be in the write-ahead log.
    needs_scrub: bool,
}

impl Database {
    /// Opens a store, and brings its schema up to date.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let db = Self::connect(path)?;
        Code::Storage.unless(db.is_store(), format!("{} is not a node's store", path.display()))?;
        db.migrate()
    }

    fn is_store(&self) -> bool {
        self.value("PRAGMA application_id", []).ok().flatten() == Some(APPLICATION)
    }

    fn connect(path: &Path) -> Result<Self, Error> {
        path.metadata().map_err(Error::file(path))?;
        let connection =
            Connection::open_with_flags(literal(path), OpenFlags::SQLITE_OPEN_READ_WRITE);
        let connection = connection.stored()?;
        connection.busy_timeout(Duration::from_secs(10)).stored()?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self(connection))
    }

    fn migrate(self) -> Result<Self, Error> {
        self.batch("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA fullfsync = ON")?;
        self.write(Survives::PowerLoss, || {
            let version: u32 = self.value("PRAGMA user_version", [])?.unwrap_or(0);
            let problem = format!("the store has version {version}, from a later release");
            let remaining = MIGRATIONS.get(version as usize..);
            for (done, script) in
                (version + 1..).zip(remaining.ok_or(Code::Storage.because(problem))?)
            {
                self.batch(script)?;
                self.batch(&format!("PRAGMA user_version = {done}"))?;
            }
            Ok(())
        })?;
        Ok(self)
    }

    /// Does all of `work` or none of it.
    fn write<T>(
        &self,
        survives: Survives,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.batch(match survives {
            Survives::PowerLoss => "PRAGMA synchronous = FULL",
            Survives::Crash => "PRAGMA synchronous = NORMAL",
        })?;
        self.transaction(TransactionBehavior::Immediate, work)
    }

    /// Lets `work` see the store as it was at one moment.
    fn read<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.transaction(TransactionBehavior::Deferred, work)
    }

    fn transaction<T>(
        &self,
        behaviour: TransactionBehavior,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let transaction = Transaction::new_unchecked(&self.0, behaviour).stored()?;
        let result = work()?;
        transaction.commit().stored().map(|()| result)
    }

    /// Overwrites what was deleted, which the write-ahead log would keep for a while. It reports
    /// whether it could: a backup under way holds the old pages.
    fn scrub(&self) -> Result<bool, Error> {
        self.0.busy_timeout(Duration::ZERO).stored()?;
        let blocked = self.value::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", []);
        self.0.busy_timeout(Duration::from_secs(10)).stored()?;
        Ok(blocked? == Some(false))
    }

    fn batch(&self, sql: &str) -> Result<(), Error> {
        self.0.execute_batch(sql).stored()
    }

    /// Returns the number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        self.0.prepare_cached(sql).and_then(|mut statement| statement.execute(params)).stored()
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut statement = self.0.prepare_cached(sql).stored()?;
        statement.query_map(params, read).and_then(Iterator::collect).stored()
    }

    /// The first column of the first row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>, Error> {
        let mut statement = self.0.prepare_cached(sql).stored()?;
        statement.query_row(params, |row| row.get(0)).optional().stored()
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool, Error> {
        self.0.prepare_cached(sql).and_then(|mut statement| statement.exists(params)).stored()
    }

    fn setting<T: FromSql>(&self, name: &str) -> Result<Option<T>, Error> {
        self.value("SELECT value FROM settings WHERE name = ?", [name])
    }

    fn set(&self, name: &str, value: impl rusqlite::ToSql) -> Result<(), Error> {
        self.run("REPLACE INTO settings VALUES (?, ?)", (name, value)).map(drop)
    }
}

impl Store {
    /// Makes a new store, with a new identity in it.
    pub fn create(path: &Path, secret: &Secret) -> Result<Identity, Error> {
        publish(path, |draft| Self::fill(draft, secret))
    }

    fn fill(path: &Path, secret: &Secret) -> Result<Identity, Error> {
        let (salt, key) = (random::<32>(), IdentityKey::from_seed(Zeroizing::new(random())));
        let cipher = RowCipher::new(secret, &salt)?;
        let db = Database::connect(path)?.migrate()?;
        db.write(Survives::PowerLoss, || {
            db.batch(&format!("PRAGMA application_id = {APPLICATION}"))?;
            db.set("derivation", secret.derivation())?;
            db.set("salt", salt)?;
            db.set("identity", cipher.seal(&[b"identity"], key.seed()))?;
            db.record("created", serde_json::json!({ "identity": key.identity() }))
        })?;
        Ok(key.identity())
    }

    /// Opens a store, and gives the node's identity.
    pub fn open(path: &Path, secret: &Secret) -> Result<(Self, IdentityKey), Error> {
        let db = Database::open(path)?;
        db.check_is_live()?;
        Code::Invalid.unless(
            db.setting::<String>("derivation")?.as_deref() == Some(secret.derivation()),
            "the store has the other kind of secret: a passphrase, or a key file",
        )?;
        let cipher = RowCipher::new(secret, &db.setting::<Vec<u8>>("salt")?.unwrap_or_default())?;
        let sealed: Vec<u8> = db.setting("identity")?.unwrap_or_default();
        let seed = cipher.open(&[b"identity"], &sealed).ok();
        let seed = seed.and_then(|seed| seed.as_slice().try_into().ok().map(Zeroizing::new));
        let problem = "the passphrase or key file does not open the store";
        let key = IdentityKey::from_seed(seed.ok_or(Code::Invalid.because(problem))?);
        Ok((Self { db, cipher, cache: PairingCache::default(), needs_scrub: true }, key))
    }

    /// Reads all that a node's status shows.
    pub fn summary(&self) -> Result<Summary, Error> {
        let db = &self.db;
        db.read(|| {
            Ok(Summary {
                keys: db.count_keys()?,
                awaiting_approval: db.count_approvals()?,
                standings: db.standings()?,
                stragglers: db.stragglers()?,
                unfinished: db.unfinished()?,
                audit_head: db.audit_head()?.1,
            })
        })
    }

    /// Fails if the store cannot be read.
    pub fn check_readable(&self) -> Result<(), Error> {
        self.db.audit_head().map(drop)
    }

    /// Overwrites the secrets that were erased. Call it now and then: a backup can delay that.
    pub fn scrub(&mut self) -> Result<(), Error> {
        self.needs_scrub = self.needs_scrub && !self.db.scrub()?;
        Ok(())
    }
}

/// SQLite takes a name that starts with `file:` for a URI, and `:memory:` for no file at all.
fn literal(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

/// Kept apart from [`Error`], so that SQLite's types are no part of the public interface.
trait Stored<T> {
    fn stored(self) -> Result<T, Error>;
}

impl<T> Stored<T> for rusqlite::Result<T> {
    fn stored(self) -> Result<T, Error> {
        self.map_err(|cause| Code::Storage.because(format!("the store failed: {cause}")))
    }
}
