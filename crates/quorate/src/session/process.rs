//! A fork copies nonces, and two uses of one give the key away.

use crate::Error;

/// The process that holds some nonces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        // Only Unix forks, and WebAssembly has no process id to ask for.
        Self(if cfg!(unix) { std::process::id() } else { 0 })
    }

    /// Fails in a fork of this process.
    pub(crate) fn check(self, what: &str) -> Result<(), Error> {
        if self == Self::current() {
            return Ok(());
        }
        Err(Error::Input(format!("this {what} belongs to the process that made it, not a fork")))
    }
}
