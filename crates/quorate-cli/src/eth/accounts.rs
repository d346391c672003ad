//! The secp256k1 keys, as Ethereum accounts.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
    time::Instant,
};

use alloy_primitives::{Address, Signature};
use quorate::{Curve, Path};
use quorate_node::Payload;
use tokio::sync::{Mutex, Semaphore};

use super::{
    Uncounted, limits,
    rpc::{Fault, INTERNAL},
};
use crate::{
    failure::Failure,
    split_key::{KeySource, SplitKey},
};

pub struct Accounts {
    source: Arc<KeySource>,
    /// An account stays once it has been seen, so that it only ever has one queue of sends.
    seen: RwLock<BTreeMap<Address, Arc<Account>>>,
    /// The latest list, and when it was asked for.
    latest: Mutex<Option<(Instant, Vec<Arc<Account>>)>>,
    signing: Semaphore,
}

pub(super) struct Account {
    pub address: Address,
    key: SplitKey,
    /// SEC1, uncompressed.
    point: Vec<u8>,
    /// A send holds this from choosing its nonce until the upstream has answered.
    pub sent: Mutex<Uncounted>,
}

impl Accounts {
    pub fn new(source: KeySource) -> Result<Self, Failure> {
        if matches!(&source, KeySource::Shares(keys) if !keys.iter().all(is_for_ethereum)) {
            return Err(Failure::usage("an Ethereum account is a secp256k1 key"));
        }
        let (seen, latest) = Default::default();
        Ok(Self { source: source.into(), seen, latest, signing: Semaphore::new(limits::SIGNING) })
    }

    /// The accounts as they are now, in order of address. Callers that wait together share a list.
    pub(super) async fn list(&self) -> Result<Vec<Arc<Account>>, Fault> {
        let wanted = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some((_, accounts)) = latest.as_ref().filter(|(asked, _)| *asked > wanted) {
            return Ok(accounts.clone());
        }
        let (asked, source) = (Instant::now(), self.source.clone());
        let keys = blocking(move || Ok(source.keys()?)).await?;

        let (mut seen, mut found) =
            (self.seen.write().unwrap_or_else(PoisonError::into_inner), BTreeMap::new());
        for account in keys.into_iter().filter(is_for_ethereum).map(Account::new) {
            found.insert(
                account.address,
                seen.entry(account.address).or_insert(account.into()).clone(),
            );
        }
        Ok(latest.insert((asked, found.into_values().collect())).1.clone())
    }

    /// The account with this address or public key. It may have been made a moment ago.
    pub(super) async fn find(&self, identifier: &[u8]) -> Result<Option<Arc<Account>>, Fault> {
        let look = || {
            let seen = self.seen.read().unwrap_or_else(PoisonError::into_inner);
            match Address::try_from(identifier) {
                Ok(address) => seen.get(&address).cloned(),
                Err(_) => seen.values().find(|account| account.has_key(identifier)).cloned(),
            }
        };
        match look() {
            None => self.list().await.map(|_| look()),
            found => Ok(found),
        }
    }

    pub(super) async fn sign(
        &self,
        account: &Account,
        payload: Payload,
    ) -> Result<Signature, Fault> {
        let (_turn, key) = (self.signing.acquire().await, account.key.clone());
        blocking(move || {
            let signed = key.sign(&[(payload, Path::default())])?.pop();
            let bytes = signed.and_then(|signature| signature.to_recoverable());
            let signature = bytes.and_then(|bytes| Signature::from_raw(&bytes).ok());
            signature.ok_or(Fault::new(INTERNAL, "the signature has no recovery id"))
        })
        .await
    }
}

impl Account {
    fn new(key: SplitKey) -> Self {
        let point = key.info().public_key().to_uncompressed();
        let address = Address::from_raw_public_key(&point[1..]);
        Self { address, key, point, sent: Mutex::default() }
    }

    /// The public key as Ethereum writes it: x and y, with no tag.
    pub fn coordinates(&self) -> &[u8] {
        &self.point[1..]
    }

    fn has_key(&self, bytes: &[u8]) -> bool {
        [self.coordinates(), &self.point, self.key.info().public_key().as_bytes()].contains(&bytes)
    }
}

fn is_for_ethereum(key: &SplitKey) -> bool {
    key.info().curve() == Curve::Secp256k1
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| Fault::new(INTERNAL, "a task was cut off"))?
}
