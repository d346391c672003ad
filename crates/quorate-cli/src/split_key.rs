//! Keys to sign with, whether their shares are in files here or in a cluster.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use quorate::{KeyInfo, Local, Protocol, Request, ShareFile, Signature, Signer};
use quorate_node::{Error, Item, Key, Payload};

use crate::{
    cluster::{Cluster, Remote},
    failure::Result,
    options,
    shares::{Quorum, scheme_of},
};

/// The arguments that name one key.
#[derive(clap::Args)]
pub struct OneKey {
    #[command(flatten)]
    quorum: Quorum,
    #[command(flatten)]
    remote: Remote,
}

/// The arguments that name the keys of a server.
#[derive(clap::Args)]
pub struct ManyKeys {
    #[command(flatten)]
    quorum: Quorum,
    /// A client's file: serve its cluster's keys, in place of share files
    #[arg(long, value_name = "FILE", help_heading = "In a cluster")]
    #[arg(conflicts_with = "keyring")]
    client: Option<PathBuf>,
    /// Serve only this key; may be repeated [default: every key that the client may see]
    #[arg(long = "name", value_name = "KEY", requires = "client", help_heading = "In a cluster")]
    #[arg(value_parser = options::name)]
    names: Vec<String>,
}

#[derive(Clone)]
pub enum SplitKey {
    /// A quorum of shares, or more.
    Shares(Arc<[ShareFile]>),
    InCluster(Arc<Cluster>, Arc<Key>),
}

/// Where a server finds its keys.
pub enum KeySource {
    Shares(Vec<SplitKey>),
    Cluster { cluster: Arc<Cluster>, names: BTreeSet<String> },
}

impl OneKey {
    pub fn open(&self) -> Result<SplitKey> {
        let Some((cluster, name)) = self.remote.open()? else {
            return SplitKey::from_shares(self.quorum.load()?);
        };
        let key = cluster.key(name)?;
        options::warn_about(key.mta());
        Ok(SplitKey::InCluster(Arc::new(cluster), Arc::new(key)))
    }

    /// Every file that opening reads.
    pub fn inputs(&self) -> Vec<&Path> {
        self.quorum.inputs().into_iter().chain(self.remote.file()).collect()
    }
}

impl ManyKeys {
    /// Share files may belong to several keys, with a quorum of each.
    pub fn open(&self) -> Result<KeySource> {
        if let Some(file) = &self.client {
            let cluster = Arc::new(Cluster::open(file)?);
            self.names.iter().try_for_each(|name| cluster.key(name).map(drop))?;
            return Ok(KeySource::Cluster { cluster, names: self.names.iter().cloned().collect() });
        }
        let (mut files, mut keys) = (self.quorum.load()?, Vec::new());
        while let Some(key) = files.first().map(|file| file.share().key().public_key().clone()) {
            let own = files.extract_if(.., |file| *file.share().key().public_key() == key);
            keys.push(SplitKey::from_shares(own.collect())?);
        }
        Ok(KeySource::Shares(keys))
    }
}

impl KeySource {
    /// The keys as they are now. This blocks while a cluster is asked.
    pub fn keys(&self) -> Result<Vec<SplitKey>, Error> {
        match self {
            Self::Shares(keys) => Ok(keys.clone()),
            Self::Cluster { cluster, names } => {
                // A list would fail over any key that lacks a quorum, served or not.
                let keys = if names.is_empty() {
                    cluster.run(cluster.client.list())?
                } else {
                    let key = |name: &String| cluster.run(cluster.client.key(name));
                    names.iter().map(key).collect::<Result<_, Error>>()?
                };
                let keys = keys.into_iter();
                Ok(keys.map(|key| SplitKey::InCluster(cluster.clone(), Arc::new(key))).collect())
            }
        }
    }
}

impl SplitKey {
    fn from_shares(files: Vec<ShareFile>) -> Result<Self> {
        let parties: Vec<_> = files.iter().map(|file| file.share().party()).collect();
        Signer::new(files[0].share(), files[0].pairings(), &parties)?;
        scheme_of(&files[0]).into_iter().for_each(options::warn_about);
        Ok(Self::Shares(files.into()))
    }

    pub fn info(&self) -> &KeyInfo {
        match self {
            Self::Shares(files) => files[0].share().key(),
            Self::InCluster(_, key) => key.info(),
        }
    }

    /// Signs each payload under the child key at its path, in one run. This blocks. In a cluster,
    /// the client's file may choose the protocol.
    pub fn sign(&self, items: &[(Payload, quorate::Path)]) -> Result<Vec<Signature>, Error> {
        match self {
            Self::Shares(files) => {
                let request = |(payload, path): &(Payload, quorate::Path)| {
                    Ok(Request::for_digest(payload.digest()?).with_path(path.clone()))
                };
                let requests = items.iter().map(request).collect::<Result<Vec<_>, Error>>()?;
                Ok(Local::default().sign(files, Protocol::Auto, &requests)?)
            }
            Self::InCluster(cluster, key) => {
                let items = items.iter().cloned();
                let items: Vec<_> =
                    items.map(|(payload, path)| Item::new(payload).with_path(path)).collect();
                cluster.run(cluster.client.sign(key, Protocol::Auto, &items))
            }
        }
    }
}
