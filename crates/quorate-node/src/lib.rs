//! Quorate's signer node, and the client of a cluster of them.
//!
//! Each party to a key runs one [`Node`], with its own identity, store and policy. Any node takes a
//! request and picks a live quorum, but nobody trusts one node's word: every signer checks the
//! client's signature and its own policy, and the [`Client`] checks every answer.
//!
//! ```no_run
//! use quorate::{Curve, Hash, Protocol, Scheme};
//! use quorate_node::{Client, Item, Payload};
//!
//! # async fn example() -> Result<(), quorate_node::Error> {
//! let client = Client::open("client.toml".as_ref())?;
//! let key = client.create("treasury", Curve::Secp256k1, Scheme::Jl, 2, &[]).await?;
//! let item = Item::new(Payload::message(Hash::Sha256, b"pay Bob 5"));
//! let signatures = client.sign(&key, Protocol::Auto, &[item]).await?;
//! # Ok(())
//! # }
//! ```
//!
//! An operator works on a node's [`Directory`], whether or not the node is running.
//!
//! Some types implement traits of `utoipa`, from which the node makes its OpenAPI document. Those
//! implementations are not stable, and neither are hidden items.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used))]

mod api;
mod client;
mod config;
mod directory;
mod error;
mod ethereum;
mod files;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod identity;
mod limits;
mod loopback;
mod net;
mod node;
mod policy;
mod store;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use api::check_name;
pub use api::{Item, NodeStatus, Payload, PeerStatus, Straggler};
pub use client::{Client, Key};
pub use directory::Directory;
pub use error::{Code, Error};
pub use identity::Identity;
use identity::IdentityKey;
pub use limits::{MAX_BATCH, MAX_MESSAGE_LEN};
pub use loopback::loopback_cluster;
pub use node::Node;
pub use store::{Approval, AuditEntry, Secret, Standing};
