//! Bytes in; what to sign, its facts and a description out. There is no I/O here, and each format
//! is a cargo feature.
//!
//! This crate is internal to Quorate, and nothing in it is stable.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used))]

#[cfg(feature = "bitcoin")]
pub mod bitcoin;
#[cfg(feature = "ethereum")]
pub mod ethereum;
#[cfg(feature = "ssh")]
pub mod ssh;
pub mod text;
#[cfg(feature = "x509")]
pub mod x509;

/// Why a payload cannot be read, in words for whoever sent it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// An error that says `cause`.
    pub fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self(cause)
    }
}

impl From<&str> for Error {
    fn from(cause: &str) -> Self {
        Self(cause.into())
    }
}
