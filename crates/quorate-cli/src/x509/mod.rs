//! What `quorate x509` adds to `quorate_payloads::x509`: files, and the split key's signature.

mod file;
#[cfg(fuzzing)]
pub mod fuzzing;
mod signer;

pub use file::{read_issuer, read_request, to_pem};
pub use signer::Signer;
