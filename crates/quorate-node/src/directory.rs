//! A node's directory, and what its operator can do there.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use zeroize::Zeroizing;

use crate::{
    Approval, AuditEntry, Code, Error, Identity, Secret, Standing,
    api::check_name,
    config::Config,
    identity::random,
    store::{Database, Store},
};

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

    /// Where the nodes of a [`loopback_cluster`](crate::loopback_cluster) keep their key files.
    pub fn key_file_path(&self) -> PathBuf {
        self.0.join("store.key")
    }

    /// Makes a new identity, an empty store and a commented configuration. It overwrites nothing.
    pub fn init(&self, cluster: &str, name: &str, secret: &Secret) -> Result<Identity, Error> {
        check_name(cluster)?;
        check_name(name)?;
        self.create()?;
        check_absent(&self.config_path())?;
        let identity = publish(&self.store_path(), |draft| Store::create(draft, secret))?;
        write_new(&self.config_path(), Config::template(cluster, name, identity).as_bytes())?;
        Ok(identity)
    }

    /// The requests that wait for the operator, oldest first.
    pub fn approvals(&self) -> Result<Vec<Approval>, Error> {
        self.database()?.approvals()
    }

    /// Lets the waiting request with this [`id`](Approval::id) go ahead.
    pub fn approve(&self, id: &str) -> Result<(), Error> {
        self.database()?.decide(id.parse()?, true)
    }

    /// Refuses the waiting request with this [`id`](Approval::id).
    pub fn deny(&self, id: &str) -> Result<(), Error> {
        self.database()?.decide(id.parse()?, false)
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

    /// Writes a copy of the store to a new file. The same [`Secret`] opens it.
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
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0).map_err(Error::file(&self.0))
    }

    fn database(&self) -> Result<Database, Error> {
        Database::open(&self.store_path())
    }
}

/// Reads a text of at most `limit` bytes. A short one leaves no copy behind.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<Zeroizing<String>, Error> {
    let mut text = Zeroizing::new(String::with_capacity(4096));
    let read = File::open(path).and_then(|it| it.take(limit as u64 + 1).read_to_string(&mut text));
    let problem = format!("{}: it is longer than {limit} bytes", path.display());
    Code::Invalid.unless(read.map_err(Error::file(path))? <= limit, problem).map(|()| text)
}

/// Writes a file that does not exist yet, for its owner alone.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path).map_err(Error::file(path))?;
    file.write_all(bytes).and_then(|()| file.sync_all()).map_err(Error::file(path))?;
    sync_entry(path)
}

/// Has `make` write a draft, which becomes `path` only once it is whole.
pub(crate) fn publish<T>(
    path: &Path,
    make: impl FnOnce(&Path) -> Result<T, Error>,
) -> Result<T, Error> {
    check_absent(path)?;
    let draft = path.with_added_extension(format!("{}.draft", hex::encode(random::<4>())));
    let made = make(&draft).and_then(|made| {
        let moved = File::open(&draft).and_then(|file| file.sync_all());
        moved.and_then(|()| fs::rename(&draft, path)).map_err(Error::file(path))?;
        sync_entry(path).map(|()| made)
    });
    made.inspect_err(|_| _ = fs::remove_file(&draft))
}

fn check_absent(path: &Path) -> Result<(), Error> {
    Code::Conflict.unless(!path.exists(), format!("{} already exists", path.display()))
}

/// Makes a new file's name as durable as its content.
fn sync_entry(path: &Path) -> Result<(), Error> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    if cfg!(unix) {
        File::open(parent).and_then(|parent| parent.sync_all()).map_err(Error::file(parent))?;
    }
    Ok(())
}
