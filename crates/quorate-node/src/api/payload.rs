//! What a client asks to have signed. Every signer works out the digest for itself.

use quorate::{Digest, Hash, Message, Path};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Hex, text};
use crate::{Error, policy::PayloadKind};

/// Something to sign, in a form that each signer can judge and hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Payload(Content);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Content {
    /// Bytes that each signer hashes.
    Message {
        #[serde(with = "text")]
        #[schema(value_type = String)]
        hash: Hash,
        data: Hex,
    },
    /// What `hash` is said to have made of something that the signers never see.
    Digest {
        #[serde(with = "text")]
        #[schema(value_type = String)]
        hash: Hash,
        data: Hex,
    },
}

impl Payload {
    /// Bytes that each signer hashes with `hash`.
    pub fn message(hash: Hash, bytes: &[u8]) -> Self {
        Self(Content::Message { hash, data: bytes.into() })
    }

    /// A bare digest. Nodes refuse these unless their policy allows them.
    pub fn raw_digest(hash: Hash, digest: &[u8]) -> Self {
        Self(Content::Digest { hash, data: digest.into() })
    }

    /// The digest that gets signed.
    pub fn digest(&self) -> Result<Digest, Error> {
        match &self.0 {
            Content::Message { hash, data } => Ok(Message::new(*hash, &data.0).digest().clone()),
            Content::Digest { hash, data } => Ok(Digest::new(*hash, &data.0)?),
        }
    }

    pub(crate) fn kind(&self) -> PayloadKind {
        match self.0 {
            Content::Message { .. } => PayloadKind::Message,
            Content::Digest { .. } => PayloadKind::Digest,
        }
    }

    pub(crate) fn len(&self) -> usize {
        let (Content::Message { data, .. } | Content::Digest { data, .. }) = &self.0;
        data.0.len()
    }

    /// What an operator is shown before approving. A client's text is escaped.
    pub(crate) fn describe(&self) -> String {
        const SHOWN: usize = 200;
        match &self.0 {
            Content::Message { hash, data: Hex(bytes) } => {
                let (start, len) = (bytes[..bytes.len().min(SHOWN)].escape_ascii(), bytes.len());
                let cut = if len > SHOWN { " (cut short here)" } else { "" };
                format!("a message of {len} bytes under {hash}, \"{start}\"{cut}")
            }
            Content::Digest { hash, .. } => format!("a raw {hash} digest"),
        }
    }
}

/// One signature to make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Item {
    pub(crate) payload: Payload,
    #[serde(with = "text", default)]
    #[schema(value_type = String, example = "m/0/1")]
    pub(crate) path: Path,
}

impl Item {
    /// Asks for a signature on `payload` under the root key.
    pub fn new(payload: Payload) -> Self {
        Self { payload, path: Path::default() }
    }

    /// Signs under the child key at `path`.
    pub fn with_path(self, path: Path) -> Self {
        Self { path, ..self }
    }
}
