//! A node's directory, and what its operator can do there.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use quorate_api::{
    check_name,
    files::{create_private_dir, write_new},
};
use quorate_store::{Database, Store, check_absent};

use crate::{Approval, AuditEntry, Code, Error, Identity, Secret, Standing, config::Config};

/// Where a node keeps its configuration, `node.toml`, and its store, `store.sqlite`.
///
/// Apart from [`init`](Self::init), nothing here needs the store's [`Secret`], and all of it may be
/// done while the node runs.
#[derive(Clone, Debug)]
pub struct Directory(PathBuf);

impl Directory {
    /// The directory at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The configuration file.
    pub fn config_path(&self) -> PathBuf {
        self.0.join("node.toml")
    }

    /// Where the `quorate` command looks for a key file, and `loopback_cluster` puts one.
    #[doc(hidden)]
    pub fn key_file_path(&self) -> PathBuf {
        self.0.join("store.key")
    }

    /// Makes a new identity, an empty store and a commented configuration. It overwrites nothing.
    pub fn init(&self, cluster: &str, name: &str, secret: &Secret) -> Result<Identity, Error> {
        check_name(cluster)?;
        check_name(name)?;
        self.create()?;
        check_absent(&self.config_path())?;
        let identity = Store::create(&self.store_path(), secret)?;
        write_new(&self.config_path(), Config::template(cluster, name, identity).as_bytes())?;
        Ok(identity)
    }

    /// The requests that wait for the operator, oldest first.
    pub fn approvals(&self) -> Result<Vec<Approval>, Error> {
        self.database()?.approvals()
    }

    /// Lets the waiting request with this [hash](Approval::request) go ahead.
    pub fn approve(&self, request: &str) -> Result<(), Error> {
        self.database()?.decide(request.parse()?, true)
    }

    /// Refuses the waiting request with this [hash](Approval::request).
    pub fn deny(&self, request: &str) -> Result<(), Error> {
        self.database()?.decide(request.parse()?, false)
    }

    /// Lifts the lock-out of the peer with this name, and clears its count of silences. Returns what
    /// was held against it.
    pub fn unlock(&self, peer: &str) -> Result<Standing, Error> {
        let config = Config::open(&self.config_path())?;
        let found = config.peers.iter().find(|known| known.name == peer);
        let found = found.ok_or(Code::NotFound.because(format!("there is no peer {peer:?}")))?;
        let lifted = self.database()?.unlock(found.identity)?;
        lifted.ok_or(Code::NotFound.because(format!("nothing is held against {peer}")))
    }

    /// Writes a copy of the store to a new file, and checks it. The same [`Secret`] opens it.
    pub fn back_up(&self, to: &Path) -> Result<(), Error> {
        self.database()?.back_up(to)
    }

    /// Makes the store from a backup. There must be no store here yet.
    pub fn restore(&self, backup: &Path) -> Result<(), Error> {
        self.create()?;
        // SQLite would play an earlier store's log into this one.
        check_absent(&self.0.join("store.sqlite-wal"))?;
        Database::restore(backup, &self.store_path())
    }

    /// Checks the audit log from its start, passes each entry to `each`, and returns the last.
    ///
    /// Whoever can write the store can also rewrite the whole chain. That shows only if `anchor` is
    /// the hash of an entry that was noted elsewhere: the log must still pass through it.
    pub fn verify_audit(
        &self,
        anchor: Option<&str>,
        mut each: impl FnMut(&AuditEntry),
    ) -> Result<AuditEntry, Error> {
        self.database()?.verify_audit(anchor.map(str::parse).transpose()?, &mut each)
    }

    /// Fails if a node is running here.
    #[doc(hidden)]
    pub fn check_is_free(&self) -> Result<(), Error> {
        self.claim().map(drop)
    }

    pub(crate) fn store_path(&self) -> PathBuf {
        self.0.join("store.sqlite")
    }

    /// Keeps a second node out for as long as the file is open.
    pub(crate) fn claim(&self) -> Result<File, Error> {
        let path = self.0.join("lock");
        let file = File::create(&path).map_err(Error::file(&path))?;
        let problem = format!("a node is already running in {}", self.0.display());
        Code::Conflict.unless(file.try_lock().is_ok(), problem).map(|()| file)
    }

    /// Makes the directory, for its owner alone, unless it exists.
    pub fn create(&self) -> Result<(), Error> {
        create_private_dir(&self.0)
    }

    fn database(&self) -> Result<Database, Error> {
        Database::open(&self.store_path())
    }
}
