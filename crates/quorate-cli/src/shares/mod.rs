//! Share files on disk, and the age encryption around them.

mod load;
pub mod passphrase;
mod store;

use std::path::Path;

pub use load::{Keyring, Quorum};
pub use passphrase::Passphrase;
use quorate::{Scheme, ShareFile};
pub use store::Destination;

const EXTENSION: &str = "share";

/// The most scrypt work that is done for a file, as log₂ N. It takes 1 GiB of memory.
const MAX_WORK_FACTOR: u8 = 20;

/// Whether a file is a share or a damaged one, or is encrypted and so might be.
pub fn may_be_share(path: &Path, start: &[u8]) -> bool {
    has_share_name(path) || start.starts_with(b"QUORATE\0") || is_age(start)
}

fn has_share_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION))
}

fn is_age(bytes: &[u8]) -> bool {
    bytes.starts_with(b"age-encryption.org/")
        || without_bom(bytes).trim_ascii_start().starts_with(b"-----BEGIN AGE ENCRYPTED FILE-----")
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The MtA that a share is paired for, if it has any pairings.
pub fn scheme_of(file: &ShareFile) -> Option<Scheme> {
    file.pairings().iter().next().map(|(_, pairing)| pairing.key().scheme())
}
