//! Bitcoin: output descriptors (BIP380), and the signer's role in a PSBT (BIP174).

mod amounts;
mod descriptor;
mod file;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inputs;
mod plan;
mod runs;
mod wallet;

pub use descriptor::{Origin, descriptor};
pub use file::PsbtFile;
pub use plan::{Plan, Rules};
pub use wallet::{Kind, Wallet};
