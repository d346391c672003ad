//! The Ed25519 keys by which nodes and clients know each other.

use std::{fmt, path::Path, str::FromStr};

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    Code, Error, Hex, Id,
    files::{read_text, write_new},
};

const FILE_PREFIX: &str = "quorate-identity-1:";

/// The public key of a node or a client, written as 64 hex digits.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[schema(value_type = String)]
pub struct Identity(#[doc(hidden)] pub Id);

/// What a signature is for. No signature for one purpose passes for another, or for one in TLS.
#[derive(Clone, Copy)]
pub enum Purpose {
    Request,
    Answer,
    Acknowledgement,
    Endorsement,
}

impl Purpose {
    fn frame(self, message: &[u8]) -> Vec<u8> {
        let name = match self {
            Self::Request => "request",
            Self::Answer => "answer",
            Self::Acknowledgement => "acknowledgement",
            Self::Endorsement => "endorsement",
        };
        [b"quorate 1 ", name.as_bytes(), b"\n", message].concat()
    }
}

impl Identity {
    #[doc(hidden)]
    pub fn signed(&self, purpose: Purpose, message: &[u8], signature: &Hex) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, self.0.0);
        key.verify(&purpose.frame(message), &signature.0).is_ok()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Identity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self)
    }
}

/// The private key behind an [`Identity`].
pub struct IdentityKey {
    seed: Zeroizing<[u8; 32]>,
    pair: Ed25519KeyPair,
}

impl IdentityKey {
    /// Makes a key for a client, and writes it to a new file that only its owner can read.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let key = Self::from_seed(Zeroizing::new(random()));
        let digits = Zeroizing::new(hex::encode(key.seed.as_slice()));
        write_new(path, Zeroizing::new([FILE_PREFIX, &digits, "\n"].concat()).as_bytes())?;
        Ok(key)
    }

    /// Reads what [`create`](Self::create) wrote.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let text = read_text(path, 1024)?;
        let mut seed = Zeroizing::new([0; 32]);
        let digits = text.trim().strip_prefix(FILE_PREFIX).unwrap_or_default();
        let is_key = hex::decode_to_slice(digits, seed.as_mut()).is_ok();
        Code::Invalid.unless(is_key, format!("{} is not a client's key", path.display()))?;
        Ok(Self::from_seed(seed))
    }

    /// The public key, which goes into the nodes' configurations.
    pub fn identity(&self) -> Identity {
        Identity(Id(self.pair.public_key().as_ref().try_into().expect("it has 32 bytes")))
    }

    pub fn from_seed(seed: Zeroizing<[u8; 32]>) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed.as_ref()).expect("any seed will do");
        Self { seed, pair }
    }

    pub fn seed(&self) -> &[u8; 32] {
        &self.seed
    }

    pub fn sign(&self, purpose: Purpose, message: &[u8]) -> Hex {
        self.pair.sign(&purpose.frame(message)).as_ref().into()
    }
}

impl fmt::Debug for IdentityKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdentityKey").field("identity", &self.identity()).finish_non_exhaustive()
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system's random generator works");
    bytes
}
