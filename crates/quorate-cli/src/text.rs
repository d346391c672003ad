//! Text that others wrote: reading it from files, and showing it.

use base64ct::{Base64Unpadded, Encoding};
pub use quorate_payloads::text::printable;

/// UTF-8, or whatever a byte-order mark announces. Bytes that fit neither are replaced.
pub fn decode(bytes: &[u8]) -> String {
    std::mem::take(&mut quorate::decode_text(bytes))
}

/// Base64, with white space anywhere and with or without its padding.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let digits: String = text.split_whitespace().collect();
    Base64Unpadded::decode_vec(digits.trim_end_matches('=')).ok()
}
