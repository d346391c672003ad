//! An Ethereum JSON-RPC signer, which can stand where Web3Signer's eth1 mode does.

mod accounts;
mod draft;
#[cfg(fuzzing)]
pub mod fuzzing;
mod hosts;
mod http;
mod limits;
mod methods;
mod rest;
mod rpc;
mod sending;
mod uncounted;
mod upstream;

pub use accounts::Accounts;
pub use hosts::Hosts;
pub use http::serve;
pub use uncounted::Uncounted;
pub use upstream::{Upstream, secrets};

/// What every request shares.
pub struct Signer {
    pub chain_id: u64,
    pub accounts: Accounts,
    pub upstream: Option<Upstream>,
}
