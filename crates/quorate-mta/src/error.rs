use std::fmt;

use quorate_common::codec::DecodeError;

/// Why an MtA call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The peer's message failed a check. On a pairing, this retires it.
    #[error("{0}")]
    Peer(Check),
    /// The pairing was retired after a failed check, and serves no more runs.
    #[error("the pairing was retired after a failed check")]
    Retired,
    /// The caller's arguments cannot work.
    #[error("{0}")]
    Usage(&'static str),
    /// A message or a stored object does not decode.
    #[error("the {what} cannot be read: {cause}")]
    Decode {
        /// What was being read.
        what: &'static str,
        /// What is wrong with it.
        cause: DecodeError,
    },
}

impl Error {
    pub(crate) fn reading(what: &'static str) -> impl Fn(DecodeError) -> Self {
        move |cause| Self::Decode { what, cause }
    }
}

/// A check that a peer's message failed. `Display` says what was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    name: &'static str,
    failure: &'static str,
}

impl Check {
    /// A list of the wrong length, or a message of another scheme or round.
    pub(crate) const SHAPE: Self =
        Self::new("mta.shape", "the peer's MtA message is not the one expected here");

    pub(crate) const fn new(name: &'static str, failure: &'static str) -> Self {
        Self { name, failure }
    }

    /// A short name for logs and programs, such as `jl.reply-proof`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn require(self, passed: bool) -> Result<(), Error> {
        if passed { Ok(()) } else { Err(Error::Peer(self)) }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.failure)
    }
}

/// The name of the check that a peer failed, or `none`.
#[cfg(test)]
#[track_caller]
pub(crate) fn failed_check<T>(outcome: Result<T, Error>) -> &'static str {
    match outcome {
        Err(Error::Peer(check)) => check.name(),
        Err(other) => panic!("not blamed on the peer: {other}"),
        Ok(_) => "none",
    }
}
