//! Set-up in two rounds, and the only ways to obtain a [`VerifiedKey`].

use std::sync::Arc;

use quorate_common::{Bytes, Progress, Transcript, codec};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use super::{
    Paillier,
    factored::both,
    keys::{Encoded, PublicKey, SecretKey},
    proofs::{FactorProof, ModulusProof, ParameterProof},
    sizes::Sizes,
};
use crate::{
    Check, Error,
    backend::{Backend, SetupContext, Spec, Step},
};

pub(super) const PARAMETERS: &str = "paillier parameter proof";
pub(super) const FACTORS: &str = "paillier factor proof";

/// A peer's key whose Π-prm, Π-mod and Π-fac have all passed.
pub(super) struct VerifiedKey(PublicKey);

pub(crate) struct Setup {
    key: Arc<SecretKey>,
    /// After the first round, the peer's key, which still awaits its Π-fac.
    peer: Option<PublicKey>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Message {
    Key(Announcement),
    Factors(Factors),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub(super) key: Encoded,
    pub(super) parameters: ParameterProof,
    pub(super) modulus: ModulusProof,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Factors(pub(super) FactorProof);

impl VerifiedKey {
    pub(super) fn key(&self) -> &PublicKey {
        &self.0
    }
}

impl Backend for Paillier {
    type Key = SecretKey;
    type Setup = Setup;
    type SetupMessage = Message;

    fn generate(spec: &Spec, rng: &mut dyn CryptoRng, progress: &Progress) -> SecretKey {
        SecretKey::generate(Sizes::of(spec.level()), rng, progress)
    }

    fn store_key(key: &SecretKey) -> Bytes {
        key.store()
    }

    fn load_key(spec: &Spec, bytes: &[u8]) -> Option<SecretKey> {
        SecretKey::load(Sizes::of(spec.level()), bytes)
    }

    /// Round 1: the public key, with Π-prm and Π-mod.
    fn start(key: &Arc<SecretKey>, cx: &SetupContext, rng: &mut dyn CryptoRng) -> (Setup, Message) {
        let SecretKey { sizes, public: PublicKey { encoded, .. }, trapdoor, .. } = &**key;
        let transcript = cx.ours(PARAMETERS);
        let message = Message::Key(Announcement {
            key: encoded.clone(),
            parameters: ParameterProof::prove(
                transcript,
                sizes,
                encoded,
                trapdoor,
                rng,
                &cx.progress,
            ),
            modulus: key.modulus_proof(&cx.progress).clone(),
        });
        (Setup { key: key.clone(), peer: None }, message)
    }

    fn advance(
        Setup { key, peer }: Setup,
        cx: &SetupContext,
        message: &Message,
        rng: &mut dyn CryptoRng,
    ) -> Result<Step<Self>, Error> {
        let (sizes, progress) = (&key.sizes, &cx.progress);
        match (peer, message) {
            // Round 2: Π-fac under the peer's bases, once they are known to hide the factors.
            (None, Message::Key(announced)) => {
                let peer = PublicKey::read(sizes, &announced.key)?;
                announced.modulus.verify(sizes, &peer.cipher.nonces, progress)?;
                announced.parameters.verify(cx.theirs(PARAMETERS), sizes, &peer, progress)?;

                let transcript = with_keys(cx.ours(FACTORS), [&key.public.encoded, &peer.encoded]);
                let primes = both(|i| key.cipher.factors.prime(i));
                let proof =
                    FactorProof::prove(transcript, sizes, primes, &peer.bases, rng, progress);
                Ok(Step::Continue(
                    Setup { key, peer: Some(peer) },
                    Message::Factors(Factors(proof)),
                ))
            }
            (Some(peer), Message::Factors(Factors(proof))) => {
                let transcript =
                    with_keys(cx.theirs(FACTORS), [&peer.encoded, &key.public.encoded]);
                proof.verify(transcript, peer.cipher.n(), &key)?;
                Ok(Step::Done(Self { key, peer: VerifiedKey(peer) }))
            }
            _ => Err(Error::Peer(Check::SHAPE)),
        }
    }

    fn store(&self) -> Bytes {
        store(&self.peer.0.encoded)
    }

    fn load(key: &Arc<SecretKey>, bytes: &[u8]) -> Option<Self> {
        let (encoded, _): (Encoded, [u8; 32]) = codec::decode(bytes).ok()?;
        let peer = PublicKey::read(&key.sizes, &encoded).ok()?;
        (*store(&encoded) == *bytes).then(|| Self { key: key.clone(), peer: VerifiedKey(peer) })
    }
}

/// The peer's key with a checksum, because a damaged key is an unproven one.
pub(super) fn store(peer: &Encoded) -> Bytes {
    let mut transcript = Transcript::new("paillier stored pairing");
    let checksum: [u8; 32] = transcript.append_value("key", peer).array("checksum");
    codec::encode(&(peer, checksum)).into()
}

/// Adds the prover's key and the verifier's.
pub(super) fn with_keys(mut transcript: Transcript, keys: [&Encoded; 2]) -> Transcript {
    transcript.append_value("keys", &keys);
    transcript
}
