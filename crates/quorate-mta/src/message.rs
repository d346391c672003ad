//! The messages and pending state of a [`Pairing`](crate::Pairing), whatever its scheme.

use std::fmt;

use quorate_common::{
    Bytes,
    codec::{self, DecodeError},
};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Mta,
    backend::{Backend, per_family},
};

/// The longest encoded message that is read: enough for the largest batch at the highest level.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

const VERSION: u8 = 1;

type RequestOf<B> = Box<<B as Mta>::Request>;
type ReplyOf<B> = Box<<B as Mta>::Reply>;
type PendingOf<B> = Box<<B as Mta>::Pending>;
type SetupMessageOf<B> = Box<<B as Backend>::SetupMessage>;

per_family!(#[derive(Serialize, Deserialize)] enum AnyRequest(RequestOf));
per_family!(#[derive(Serialize, Deserialize)] enum AnyReply(ReplyOf));
per_family!(enum AnyPending(PendingOf));
per_family!(#[derive(Serialize, Deserialize)] enum AnySetupMessage(SetupMessageOf));

/// The receiver's message.
#[derive(Serialize, Deserialize)]
pub struct Request(pub(crate) AnyRequest);

/// The sender's message.
#[derive(Serialize, Deserialize)]
pub struct Reply(pub(crate) AnyReply);

/// One round of a [`Setup`](crate::Setup).
#[derive(Serialize, Deserialize)]
pub struct SetupMessage {
    pub(crate) terms: Bytes,
    pub(crate) body: AnySetupMessage,
}

/// The receiver's secrets between request and reply. It is used once, and wiped on drop.
pub struct Pending {
    pub(crate) inner: AnyPending,
    /// A digest of the pairing and context that the request was made under.
    pub(crate) origin: [u8; 32],
    pub(crate) requests: usize,
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("requests", &self.requests).finish_non_exhaustive()
    }
}

macro_rules! message {
    ($name:ident, $what:literal) => {
        impl $name {
            /// The message as it travels, after a format version.
            pub fn to_bytes(&self) -> Vec<u8> {
                codec::encode(&(VERSION, self))
            }

            /// Reads what [`to_bytes`](Self::to_bytes) wrote, up to 256 MiB.
            pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
                if bytes.len() > MAX_MESSAGE_BYTES {
                    return Err(Error::reading($what)(DecodeError::Malformed));
                }
                codec::decode_versioned(VERSION, bytes).map_err(Error::reading($what))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

message!(Request, "MtA request");
message!(Reply, "MtA reply");
message!(SetupMessage, "set-up message");
