//! An SSH agent: the protocol of draft-miller-ssh-agent, with ECDSA as in RFC 5656.

mod agent;
#[cfg(fuzzing)]
pub mod fuzzing;
mod purpose;
mod server;
mod socket;

pub use agent::Agent;
pub use server::serve;
pub use socket::Socket;
use ssh_key::encoding::{Decode, Decoder, Encode, Reader};

/// A length and that many bytes.
fn string(decoder: &mut Decoder<impl Reader>) -> Option<Vec<u8>> {
    Vec::<u8>::decode(decoder).ok()
}

/// Each of `parts` behind its length.
fn strings(parts: &[&[u8]]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    parts.iter().try_for_each(|part| part.encode(&mut bytes)).ok().map(|()| bytes)
}
