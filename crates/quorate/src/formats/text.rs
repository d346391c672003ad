//! Text as editors, shells and clipboards leave it. Any of it may be secret, so buffers are wiped
//! and never grow, and a branch depends only on the class of a character.

use base64ct::{Base64Unpadded, Base64UrlUnpadded, Encoding};
use zeroize::Zeroizing;

/// Reads UTF-8, or UTF-16 after a byte-order mark as Windows PowerShell writes it.
///
/// Anything invalid becomes U+FFFD, so that a note in another encoding does not hide a PEM block.
/// It is written by hand because the standard library's conversions grow their result, and so would
/// leave copies of a key behind.
pub fn decode(bytes: &[u8]) -> Zeroizing<String> {
    let mut text = Zeroizing::new(String::with_capacity(3 * bytes.len()));
    let mut utf16 = |pairs: &[u8], unit: fn([u8; 2]) -> u16| {
        let chars = char::decode_utf16(pairs.as_chunks().0.iter().copied().map(unit));
        text.extend(chars.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
    };
    match bytes {
        [0xff, 0xfe, pairs @ ..] => utf16(pairs, u16::from_le_bytes),
        [0xfe, 0xff, pairs @ ..] => utf16(pairs, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, utf8 @ ..] | utf8 => utf8.utf8_chunks().for_each(|chunk| {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().first().map(|_| char::REPLACEMENT_CHARACTER));
        }),
    }
    text
}

/// `text` without what cannot be seen: white space, byte-order marks and zero-width spaces.
pub(super) fn visible(text: &str) -> Zeroizing<String> {
    let mut kept = Zeroizing::new(String::with_capacity(text.len()));
    kept.extend(text.chars().filter(|&c| !c.is_whitespace() && c != '\u{feff}' && c != '\u{200b}'));
    kept
}

/// Reads base64 in either alphabet, with or without its padding, and with any spaces.
pub(super) fn base64(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    let text = visible(text);
    let digits = text.trim_end_matches('=');
    let mut bytes = Zeroizing::new(vec![0; digits.len()]);
    let len = Base64Unpadded::decode(digits, &mut bytes).map(<[u8]>::len);
    let len = len.or_else(|_| Base64UrlUnpadded::decode(digits, &mut bytes).map(<[u8]>::len));
    bytes.truncate(len.ok()?);
    Some(bytes)
}

/// Why text is not hex.
pub(super) enum NotHex {
    /// It is something else altogether.
    Characters,
    /// A digit is missing, and nobody can say from which end.
    OddLength(usize),
}

/// Reads hex in either case, with or without `0x`, and with any spaces or colons.
pub(super) fn hex(text: &str) -> Result<Zeroizing<Vec<u8>>, NotHex> {
    let mut text = visible(text);
    text.retain(|c| c != ':');
    let digits = match text.as_bytes() {
        [zero, x, digits @ ..] if (*zero == b'0') & (x | 0x20 == b'x') => digits,
        digits => digits,
    };
    let mut bytes = Zeroizing::new(vec![0; digits.len() / 2]);
    match base16ct::mixed::decode(digits, &mut bytes) {
        Ok(_) => Ok(bytes),
        Err(_) if digits.iter().all(u8::is_ascii_hexdigit) => Err(NotHex::OddLength(digits.len())),
        Err(_) => Err(NotHex::Characters),
    }
}

impl NotHex {
    /// The error for a `what` that could have been any of `forms`.
    pub(super) fn explain(self, what: &str, forms: &str) -> crate::Error {
        super::refusal(match self {
            Self::Characters => format!("this is not a {what} in {forms}"),
            Self::OddLength(digits) => {
                format!("the {what} has an odd number of hex digits ({digits})")
            }
        })
    }
}
