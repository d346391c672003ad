//! The secp256k1 keys, as Ethereum accounts.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
    time::Instant,
};

use alloy_primitives::{Address, Signature};
use quorate::{Curve, PublicKey};
use quorate_client::{Error, Payload};
use tokio::sync::{Mutex, Semaphore};

use crate::{
    blocking, limits,
    rpc::{Fault, INTERNAL},
};

/// Where a signer finds its keys.
pub trait Keys: Send + Sync {
    /// The keys as they are now. Those on other curves than secp256k1 are ignored. This may block.
    fn list(&self) -> Result<Vec<Arc<dyn Key>>, Error>;
}

/// Whatever signs for one account.
pub trait Key: Send + Sync {
    /// The key that its signatures verify under.
    fn public_key(&self) -> &PublicKey;

    /// A signature with its recovery id. This may block.
    fn sign(&self, payload: Payload) -> Result<quorate::Signature, Error>;
}

pub struct Accounts {
    keys: Arc<dyn Keys>,
    listed: RwLock<BTreeMap<Address, Arc<Account>>>,
    /// When `listed` was asked for. Whoever asks holds this.
    asked: Mutex<Option<Instant>>,
    signing: Semaphore,
}

pub struct Account {
    pub address: Address,
    key: Arc<dyn Key>,
    /// SEC1, uncompressed.
    point: Vec<u8>,
}

impl Accounts {
    pub fn new(keys: Arc<dyn Keys>) -> Self {
        let (listed, asked) = Default::default();
        Self { keys, listed, asked, signing: Semaphore::new(limits::SIGNING) }
    }

    /// The accounts as they are now, in order of address. Callers that wait together share a list.
    pub async fn list(&self) -> Result<Vec<Arc<Account>>, Fault> {
        let wanted = Instant::now();
        let mut asked = self.asked.lock().await;
        if asked.is_none_or(|asked| asked <= wanted) {
            let (now, keys) = (Instant::now(), self.keys.clone());
            let mut keys = blocking(move || Ok(keys.list()?)).await?;
            keys.retain(|key| key.public_key().curve() == Curve::Secp256k1);
            let accounts = keys.into_iter().map(Account::new).map(|it| (it.address, Arc::new(it)));
            *self.listed.write().unwrap_or_else(PoisonError::into_inner) = accounts.collect();
            *asked = Some(now);
        }
        Ok(self.listed.read().unwrap_or_else(PoisonError::into_inner).values().cloned().collect())
    }

    /// The account with this address or public key. It may have been made a moment ago.
    pub async fn find(&self, identifier: &[u8]) -> Result<Option<Arc<Account>>, Fault> {
        match self.find_listed(identifier) {
            None => self.list().await.map(|_| self.find_listed(identifier)),
            found => Ok(found),
        }
    }

    /// Whether the latest list has this account. Strangers do not make it ask for a new one.
    pub async fn has(&self, address: Address) -> bool {
        let is_listed = || self.find_listed(address.as_slice()).is_some();
        if !is_listed() && self.asked.lock().await.is_none() {
            _ = self.list().await;
        }
        is_listed()
    }

    /// Looks only in the latest list.
    pub fn find_listed(&self, identifier: &[u8]) -> Option<Arc<Account>> {
        let listed = self.listed.read().unwrap_or_else(PoisonError::into_inner);
        match Address::try_from(identifier) {
            Ok(address) => listed.get(&address).cloned(),
            Err(_) => listed.values().find(|account| account.has_key(identifier)).cloned(),
        }
    }

    pub async fn sign(&self, account: &Account, payload: Payload) -> Result<Signature, Fault> {
        let (_turn, key) = (self.signing.acquire().await, account.key.clone());
        let bytes = blocking(move || Ok(key.sign(payload)?)).await?.to_recoverable();
        let signature = bytes.and_then(|bytes| Signature::from_raw(&bytes).ok());
        signature.ok_or(Fault::new(INTERNAL, "the signature has no recovery id"))
    }
}

impl Account {
    fn new(key: Arc<dyn Key>) -> Self {
        let point = key.public_key().to_uncompressed();
        Self { address: Address::from_raw_public_key(&point[1..]), key, point }
    }

    /// The public key as Ethereum writes it: x and y, with no tag.
    pub fn coordinates(&self) -> &[u8] {
        &self.point[1..]
    }

    fn has_key(&self, bytes: &[u8]) -> bool {
        [self.coordinates(), &self.point, self.key.public_key().as_bytes()].contains(&bytes)
    }
}
