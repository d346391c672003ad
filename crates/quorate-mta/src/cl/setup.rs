//! Keys, the one round of set-up, and storage.

use std::sync::Arc;

use quorate_common::{Bytes, Progress, codec};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use super::{
    Cl,
    cipher::{PublicKey, SecretKey},
    group::Group,
    proofs::{self, KeyProof},
};
use crate::{
    Error,
    backend::{Backend, SetupContext, Spec, Step},
};

pub(super) const DOMAIN: &str = "cl key proof";

/// It names no discriminant: each party derives its own, and the proof fails if they differ.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub(super) key: Bytes,
    pub(super) proof: KeyProof,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredKey {
    /// Spares loading the search for `p`.
    pub(super) offset: u32,
    pub(super) secret: Bytes,
    /// Shows up a damaged secret, which would otherwise look like a cheating peer.
    pub(super) public: Bytes,
}

impl Backend for Cl {
    type Key = SecretKey;
    type Setup = Arc<SecretKey>;
    type SetupMessage = Announcement;

    fn generate(spec: &Spec, rng: &mut dyn CryptoRng, progress: &Progress) -> SecretKey {
        SecretKey::generate(Group::derive(&spec.modulus, progress), rng)
    }

    fn store_key(key: &SecretKey) -> Bytes {
        let stored = StoredKey {
            offset: key.public.group.offset,
            secret: proofs::write(&key.exponent),
            public: key.public.bytes.clone(),
        };
        codec::encode(&stored).into()
    }

    fn load_key(spec: &Spec, bytes: &[u8]) -> Option<SecretKey> {
        let stored: StoredKey = codec::decode(bytes).ok()?;
        let group = Group::restore(&spec.modulus, stored.offset)?;
        let exponent = proofs::read(&stored.secret, group.sizes.exponent()).ok()?;
        Some(SecretKey::new(group, exponent)).filter(|key| key.public.bytes == stored.public)
    }

    fn start(
        key: &Arc<SecretKey>,
        cx: &SetupContext,
        rng: &mut dyn CryptoRng,
    ) -> (Self::Setup, Announcement) {
        cx.progress.tick("proving the class-group key");
        let proof = KeyProof::prove(cx.ours(DOMAIN), key, rng);
        (key.clone(), Announcement { key: key.public.bytes.clone(), proof })
    }

    fn advance(
        key: Self::Setup,
        cx: &SetupContext,
        message: &Announcement,
        _: &mut dyn CryptoRng,
    ) -> Result<Step<Self>, Error> {
        let peer = PublicKey::decode(&key.public.group, &message.key)?;
        message.proof.verify(cx.theirs(DOMAIN), &peer)?;
        Ok(Step::Done(Self { key, peer }))
    }

    fn store(&self) -> Bytes {
        self.peer.bytes.clone()
    }

    fn load(key: &Arc<SecretKey>, bytes: &[u8]) -> Option<Self> {
        let peer = PublicKey::decode(&key.public.group, bytes).ok()?;
        Some(Self { key: key.clone(), peer })
    }
}
