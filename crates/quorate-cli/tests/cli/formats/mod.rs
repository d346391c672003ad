//! What was stored opens for ever, and `docs/reference/formats.md` is enough to read it.

mod recovery;
mod wire;

use std::os::unix::fs::symlink;

use quorate::{Scheme, ShareFile};

use crate::{
    sandbox::{Sandbox, fixture, shares},
    signing::PROTOCOLS,
};

#[test]
fn version_1_shares_of_every_scheme_sign_by_every_protocol() {
    let sandbox = Sandbox::new();
    for scheme in Scheme::ALL.iter().map(|scheme| scheme.name()) {
        symlink(fixture(scheme), sandbox.path(scheme)).unwrap();
        assert_eq!(sandbox.json(&format!("inspect {scheme}/1.share"))["mta"], scheme);
        for protocol in PROTOCOLS {
            let options = format!("{} --protocol {protocol}", shares(scheme, &[1, 2]));
            sandbox.signs(&options, &format!("{scheme}/public.pem"));
        }
        let stored = sandbox.read(&format!("{scheme}/2.share"));
        assert!(*ShareFile::from_bytes(&stored).unwrap().to_bytes() == stored, "{scheme}");
    }
}

#[test]
fn version_1_shares_under_a_passphrase_sign() {
    let sandbox = Sandbox::new();
    symlink(fixture("encrypted"), sandbox.path("key")).unwrap();
    sandbox.write("passphrase", "test only");
    sandbox.signs(&(shares("key", &[1, 2]) + "--passphrase-file passphrase"), "key/public.pem");
}

/// The document's "Encoding" section.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn fixed(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).unwrap()
    }

    fn byte(&mut self) -> u8 {
        self.fixed(1)[0]
    }

    fn varint(&mut self) -> usize {
        match self.byte() {
            last @ ..0x80 => last.into(),
            more => usize::from(more & 0x7f) | self.varint() << 7,
        }
    }

    fn bytes(&mut self) -> &'a [u8] {
        let len = self.varint();
        self.fixed(len)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.varint()).map(|_| item(self)).collect()
    }

    /// Reads all of a version 1 object.
    fn object<T>(bytes: &'a [u8], fields: impl FnOnce(&mut Self) -> T) -> T {
        let mut reader = Self(bytes);
        assert_eq!(reader.byte(), 1, "the format version");
        let value = fields(&mut reader);
        assert!(reader.0.is_empty(), "bytes are left over");
        value
    }
}
