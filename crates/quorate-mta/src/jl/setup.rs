//! Keys, and the one round in which two parties exchange them.

use std::sync::Arc;

use quorate_common::{Bytes, Progress};
use quorate_jl::{
    CommitmentKey, PublicKey, SecretKey,
    proof::{Proof, hiding, power},
};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use super::{
    JoyeLibert, OwnKey, PeerKey, Profile,
    checks::{HIDING_PROOF, KEY, POWER_PROOF, blame},
};
use crate::{
    Check, Error,
    backend::{Backend, SetupContext, Spec, Step},
};

const DOMAIN: &str = "jl set-up";

#[derive(Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub(super) key: Bytes,
    /// Present exactly when the profile has commitments.
    pub(super) proofs: Option<KeyProofs>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KeyProofs {
    /// Appendix E.2.
    pub(super) power: Proof,
    /// Appendix E.3.
    pub(super) hiding: Proof,
}

impl OwnKey {
    pub(super) fn generate(profile: Profile, rng: &mut dyn CryptoRng, progress: &Progress) -> Self {
        let secret = SecretKey::generate(&profile.parameters, profile.bases(), rng, progress);
        Self { profile, secret: secret.expect("every profile has an allowed number of bases") }
    }

    fn fits(&self, key: &PublicKey) -> bool {
        key.base_count() == self.profile.bases()
    }
}

impl Backend for JoyeLibert {
    type Key = OwnKey;
    type Setup = Arc<OwnKey>;
    type SetupMessage = Announcement;

    fn generate(spec: &Spec, rng: &mut dyn CryptoRng, progress: &Progress) -> OwnKey {
        OwnKey::generate(Profile::of(spec), rng, progress)
    }

    fn store_key(key: &OwnKey) -> Bytes {
        key.secret.to_bytes().as_slice().into()
    }

    fn load_key(spec: &Spec, bytes: &[u8]) -> Option<OwnKey> {
        let profile = Profile::of(spec);
        let secret = SecretKey::from_bytes(&profile.parameters, bytes).ok()?;
        Some(OwnKey { profile, secret }).filter(|own| own.fits(own.secret.public()))
    }

    fn start(
        own: &Arc<OwnKey>,
        cx: &SetupContext,
        rng: &mut dyn CryptoRng,
    ) -> (Arc<OwnKey>, Announcement) {
        let context: [u8; 64] = cx.ours(DOMAIN).array("context");
        let proofs = own.profile.committed.then(|| KeyProofs {
            power: power::prove(&own.secret, &context, rng, &cx.progress),
            hiding: hiding::prove(&own.secret, &context, rng, &cx.progress),
        });
        (own.clone(), Announcement { key: own.secret.public().to_bytes().into(), proofs })
    }

    fn advance(
        own: Arc<OwnKey>,
        cx: &SetupContext,
        message: &Announcement,
        _: &mut dyn CryptoRng,
    ) -> Result<Step<Self>, Error> {
        Check::SHAPE.require(message.proofs.is_some() == own.profile.committed)?;
        let key = PublicKey::from_bytes(&own.profile.parameters, &message.key);
        let key = key.ok().filter(|key| own.fits(key)).ok_or(Error::Peer(KEY))?;
        let peer = match &message.proofs {
            None => PeerKey::Unproven(key),
            Some(proofs) => {
                let context: [u8; 64] = cx.theirs(DOMAIN).array("context");
                let key = CommitmentKey::verify(key, &context, &proofs.hiding, &cx.progress)
                    .map_err(blame(HIDING_PROOF))?;
                power::verify(key.public(), &context, &proofs.power, &cx.progress)
                    .map_err(blame(POWER_PROOF))?;
                PeerKey::Proven(key)
            }
        };
        Ok(Step::Done(Self { own, peer }))
    }

    fn store(&self) -> Bytes {
        match &self.peer {
            PeerKey::Unproven(key) => key.to_bytes().into(),
            PeerKey::Proven(key) => key.to_trusted_bytes().into(),
        }
    }

    fn load(own: &Arc<OwnKey>, bytes: &[u8]) -> Option<Self> {
        let parameters = &own.profile.parameters;
        let peer = match own.profile.committed {
            true => PeerKey::Proven(CommitmentKey::from_trusted_bytes(parameters, bytes).ok()?),
            false => PeerKey::Unproven(PublicKey::from_bytes(parameters, bytes).ok()?),
        };
        own.fits(peer.public()).then(|| Self { own: own.clone(), peer })
    }
}
