//! What a client asks to have signed. Every signer works out the digest for itself.

use quorate::{Digest, Hash, Message, Path};
use quorate_payloads::ethereum::{self, TypedData, Unsigned};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Hex, text};
use crate::Error;

/// Something to sign, in a form that each signer can judge and hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Payload(Content);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Content {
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
    /// An unsigned Ethereum transaction, in the encoding that is hashed.
    EthTransaction { data: Hex },
    /// Bytes that each signer hashes behind EIP-191's prefix.
    EthMessage { data: Hex },
    /// EIP-712 typed data, as JSON text.
    EthTypedData { json: String },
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

    /// An unsigned Ethereum transaction, which each signer decodes and holds to its policy: the
    /// canonical bytes that are hashed, for type 0 with EIP-155, or for type 1, 2 or 4.
    pub fn eth_transaction(unsigned: &[u8]) -> Self {
        Self(Content::EthTransaction { data: unsigned.into() })
    }

    /// A message as for Ethereum's `personal_sign`. Each signer adds the prefix of EIP-191.
    pub fn eth_message(bytes: &[u8]) -> Self {
        Self(Content::EthMessage { data: bytes.into() })
    }

    /// EIP-712 typed data, as the JSON that `eth_signTypedData_v4` takes.
    pub fn eth_typed_data(json: &str) -> Self {
        Self(Content::EthTypedData { json: json.into() })
    }

    /// The digest that gets signed. This fails if the payload is malformed.
    pub fn digest(&self) -> Result<Digest, Error> {
        let keccak = |bytes: &[u8]| Message::new(Hash::Keccak256, bytes).digest().clone();
        match &self.0 {
            Content::Message { hash, data } => Ok(Message::new(*hash, &data.0).digest().clone()),
            Content::Digest { hash, data } => Ok(Digest::new(*hash, &data.0)?),
            Content::EthTransaction { data } => {
                Ok(Unsigned::decode(&data.0).map(|_| keccak(&data.0))?)
            }
            Content::EthMessage { data } => Ok(keccak(&ethereum::prefixed(&data.0))),
            Content::EthTypedData { json } => Ok(keccak(&TypedData::parse(json)?.preimage)),
        }
    }

    #[doc(hidden)]
    pub fn content(&self) -> &Content {
        &self.0
    }

    #[doc(hidden)]
    pub fn byte_len(&self) -> usize {
        match &self.0 {
            Content::Message { data, .. }
            | Content::Digest { data, .. }
            | Content::EthTransaction { data }
            | Content::EthMessage { data } => data.0.len(),
            Content::EthTypedData { json } => json.len(),
        }
    }

    /// What an operator is shown before approving. A client's text is escaped.
    #[doc(hidden)]
    pub fn describe(&self) -> Result<String, Error> {
        const SHOWN: usize = 200;
        let quote = |bytes: &[u8]| {
            let cut = if bytes.len() > SHOWN { " (cut short here)" } else { "" };
            format!("\"{}\"{cut}", bytes[..bytes.len().min(SHOWN)].escape_ascii())
        };
        Ok(match &self.0 {
            Content::Message { hash, data: Hex(bytes) } => {
                format!("a message of {} bytes under {hash}, {}", bytes.len(), quote(bytes))
            }
            Content::Digest { hash, .. } => format!("a raw {hash} digest"),
            Content::EthTransaction { data } => Unsigned::decode(&data.0)?.to_string(),
            Content::EthMessage { data: Hex(bytes) } => {
                format!("an Ethereum message of {} bytes, {}", bytes.len(), quote(bytes))
            }
            Content::EthTypedData { json } => {
                TypedData::parse(json).map(|data| format!("{data}, {}", data.values))?
            }
        })
    }

    /// What the audit log keeps. A transaction is meant to be published; a message may be private.
    #[doc(hidden)]
    pub fn describe_for_log(&self) -> Result<Option<String>, Error> {
        match &self.0 {
            Content::EthTransaction { .. } => self.describe().map(Some),
            Content::EthTypedData { json } => Ok(Some(TypedData::parse(json)?.to_string())),
            _ => Ok(None),
        }
    }
}

/// One signature to make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Item {
    #[doc(hidden)]
    pub payload: Payload,
    #[serde(with = "text", default)]
    #[schema(value_type = String, example = "m/0/1")]
    #[doc(hidden)]
    pub path: Path,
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
