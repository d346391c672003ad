//! What the `adapters` target in `fuzz/` needs from inside this crate. Each adapter has its part.

use std::sync::LazyLock;

use base64ct::{Base64, Encoding};

use crate::{btc, key_file, ssh, text, x509};

pub type Seeds = Vec<Vec<u8>>;

/// One way in for bytes that others wrote.
pub struct Reader {
    pub name: &'static str,
    /// Inputs that are accepted. They are the same in every process.
    pub seeds: fn() -> Seeds,
    /// Does with bytes what the command would, and says whether they were accepted. It panics if a
    /// promise about them is broken.
    pub read: fn(&[u8]) -> bool,
}

const READERS: &[Reader] = &[
    Reader {
        name: "text", seeds: || encodings("żółw 🐢\r\n\u{1b}[2J\u{202e}"), read: any_text
    },
    Reader { name: "base64", seeds: || texts(&["AAEC", " AA\r\nE= ", "/+8"]), read: base64 },
];

static ETH: LazyLock<Vec<Reader>> = LazyLock::new(|| {
    let readers = quorate_eth_signer::fuzzing::READERS.iter();
    readers.map(|&(name, seeds, read)| Reader { name, seeds, read }).collect()
});

pub fn readers() -> impl Iterator<Item = &'static Reader> {
    let adapters = [
        btc::fuzzing::READERS,
        &ETH[..],
        key_file::fuzzing::READERS,
        ssh::fuzzing::READERS,
        x509::fuzzing::READERS,
    ];
    adapters.into_iter().flatten().chain(READERS)
}

fn any_text(bytes: &[u8]) -> bool {
    let decoded = text::decode(bytes);
    check_shown(&text::printable(&decoded));
    assert!(encodings(&decoded).iter().all(|again| text::decode(again) == decoded));
    true
}

fn base64(bytes: &[u8]) -> bool {
    let Some(decoded) = text::from_base64(&text::decode(bytes)) else { return false };
    assert_eq!(text::from_base64(&Base64::encode_string(&decoded)), Some(decoded));
    true
}

pub(crate) fn texts(all: &[&str]) -> Seeds {
    all.iter().map(|text| text.as_bytes().to_vec()).collect()
}

/// UTF-8 and both orders of UTF-16, each with its byte-order mark.
pub(crate) fn encodings(text: &str) -> Seeds {
    let marked = format!("\u{feff}{text}");
    let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    vec![marked.into_bytes(), little, big]
}

/// Nothing in a line for the user may steer a terminal.
#[track_caller]
pub(crate) fn check_shown(line: &str) {
    assert!(!line.contains(char::is_control), "{line:?} is shown");
}
