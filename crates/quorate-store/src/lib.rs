//! All that a node must remember, as a set of operations.
//!
//! Each public method of [`Store`] and [`Database`] is one transaction: it checks what it relies on
//! and makes its change together, so a second process on the same store cannot come between the
//! two. The store knows no policy. Callers pass in each limit that it is to keep.
//!
//! This crate is internal to Quorate, and only what `quorate-node` re-exports from it is stable.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used))]

mod cipher;
mod files;
pub mod limits;
mod records;
mod sqlite;
mod suite;
#[cfg(test)]
mod tests;

pub use cipher::Secret;
pub use files::check_absent;
pub use records::{
    Admission, Approval, AuditEntry, Charge, Holding, SigningRecords, SilenceLimit, Standing,
    Summary,
};
pub use sqlite::{Database, Store};
pub use suite::Suite;
