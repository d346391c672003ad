//! What gets signed.

use std::{fmt, io, str::FromStr};

use quorate_common::Transcript;
use sha2::{Sha256, Sha384, Sha512, digest::DynDigest};
use sha3::Keccak256;

use crate::{Error, Path};

/// A hash from messages to digests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hash {
    /// SHA-256.
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
    /// Keccak-256, as Ethereum uses.
    Keccak256,
    /// SHA-256 twice, as Bitcoin uses.
    Sha256d,
}

impl Hash {
    /// Every hash.
    pub const ALL: &[Self] =
        &[Self::Sha256, Self::Sha384, Self::Sha512, Self::Keccak256, Self::Sha256d];

    /// The name that [`FromStr`] accepts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
            Self::Keccak256 => "keccak256",
            Self::Sha256d => "sha256d",
        }
    }

    /// The length of a digest in bytes.
    pub fn output_len(self) -> usize {
        match self {
            Self::Sha256 | Self::Keccak256 | Self::Sha256d => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Hash {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        crate::error::find_by_name("hash", Self::ALL, name)
    }
}

/// The output of a [`Hash`](enum@Hash), from anywhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest(Box<[u8]>);

impl Digest {
    /// Takes a digest that `hash` is said to have made, and refuses any other length.
    pub fn new(hash: Hash, bytes: &[u8]) -> Result<Self, Error> {
        let (expected, found) = (hash.output_len(), bytes.len());
        if found != expected {
            return Err(Error::Input(format!("a {hash} digest has {expected} bytes, not {found}")));
        }
        Ok(Self(bytes.into()))
    }

    /// The digest.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A message that this process hashed itself, so that nobody chose its digest. There is no way to
/// make one from a [`Digest`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message(Digest);

impl Message {
    /// Hashes `bytes`. A [`Hasher`] takes them in pieces.
    pub fn new(hash: Hash, bytes: &[u8]) -> Self {
        let mut hasher = Hasher::new(hash);
        hasher.update(bytes);
        hasher.finish()
    }

    /// The message's digest.
    pub fn digest(&self) -> &Digest {
        &self.0
    }
}

/// Hashes a [`Message`] as a stream.
pub struct Hasher {
    hash: Hash,
    state: Box<dyn DynDigest + Send + Sync>,
}

impl Hasher {
    /// Starts an empty message.
    pub fn new(hash: Hash) -> Self {
        let state: Box<dyn DynDigest + Send + Sync> = match hash {
            Hash::Sha256 | Hash::Sha256d => Box::new(Sha256::default()),
            Hash::Sha384 => Box::new(Sha384::default()),
            Hash::Sha512 => Box::new(Sha512::default()),
            Hash::Keccak256 => Box::new(Keccak256::default()),
        };
        Self { hash, state }
    }

    /// Adds the next piece.
    pub fn update(&mut self, bytes: &[u8]) {
        self.state.update(bytes);
    }

    /// Ends the message.
    pub fn finish(self) -> Message {
        let digest = self.state.finalize();
        match self.hash {
            Hash::Sha256d => Message::new(Hash::Sha256, &digest),
            _ => Message(Digest(digest)),
        }
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for Hasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hasher").field("hash", &self.hash).finish_non_exhaustive()
    }
}

/// One signature to make. All signers must pass equal requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub(crate) digest: Digest,
    pub(crate) path: Path,
    id: Vec<u8>,
}

impl Request {
    /// Asks for a signature on `message` under the root key.
    pub fn new(message: &Message) -> Self {
        Self::for_digest(message.0.clone())
    }

    /// Asks for a signature on a bare digest. The signers cannot know what it stands for.
    pub fn for_digest(digest: Digest) -> Self {
        Self { digest, path: Path::default(), id: Vec::new() }
    }

    /// Signs under the child key at `path`.
    pub fn with_path(self, path: Path) -> Self {
        Self { path, ..self }
    }

    /// Binds the run to the application's own name for this request. It need not be unique.
    pub fn with_id(self, id: &[u8]) -> Self {
        Self { id: id.to_vec(), ..self }
    }

    pub(crate) fn append_to(&self, transcript: &mut Transcript) {
        transcript
            .append("id", &self.id)
            .append("digest", self.digest.as_bytes())
            .append_value("path", self.path.steps());
    }
}
