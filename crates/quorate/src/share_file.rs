use quorate_common::{
    Bytes,
    codec::{self, DecodeError},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::{Error, KeyShare, Pairings};

const MAGIC: [u8; 8] = *b"QUORATE\0";
const VERSION: u8 = 1;
const CHECKSUM_LEN: usize = 32;

/// Everything that one party needs in order to sign with one key, and its stored form.
#[derive(Clone, Debug)]
pub struct ShareFile {
    share: KeyShare,
    pairings: Pairings,
}

/// Each section starts with a format version of its own.
#[derive(Serialize, Deserialize)]
struct Sections {
    share: Bytes,
    seeds: Bytes,
    pairings: Bytes,
}

impl ShareFile {
    /// The longest file that is read. 254 pairings of any scheme fit at any level.
    pub const MAX_LEN: usize = 32 << 20;

    /// Puts a share with its holder's pairings, of which there may be none.
    pub fn new(share: KeyShare, pairings: Pairings) -> Self {
        Self { share, pairings }
    }

    /// The key share.
    pub fn share(&self) -> &KeyShare {
        &self.share
    }

    /// The holder's pairings.
    pub fn pairings(&self) -> &Pairings {
        &self.pairings
    }

    /// The file's bytes. **They are not encrypted.**
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let [share, seeds] = self.share.to_sections().map(|section| section.as_slice().into());
        let sections =
            Sections { share, seeds, pairings: self.pairings.to_bytes().as_slice().into() };
        let mut bytes = codec::encode_secret(&(MAGIC, VERSION, sections, [0u8; CHECKSUM_LEN]));
        let end = bytes.len() - CHECKSUM_LEN;
        let (body, checksum) = bytes.split_at_mut(end);
        checksum.copy_from_slice(&Sha256::digest(body));
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote in this release or any earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let unreadable = Error::reading("share file");
        if bytes.len() > Self::MAX_LEN {
            return Err(Error::Stored("this is not a share file: it is larger than 32 MiB".into()));
        }
        let rest = match bytes.strip_prefix(&MAGIC) {
            Some([VERSION, rest @ ..]) => rest,
            Some(&[version, ..]) => return Err(unreadable(DecodeError::Version(version))),
            _ if MAGIC.starts_with(bytes) => return Err(unreadable(DecodeError::Truncated)),
            _ => return Err(Error::Stored("this is not a Quorate share file".into())),
        };
        let (sections, checksum): (Sections, [u8; CHECKSUM_LEN]) =
            codec::decode(rest).map_err(unreadable)?;
        if Sha256::digest(&bytes[..bytes.len() - CHECKSUM_LEN]) != checksum {
            return Err(Error::Stored("the share file is corrupt: its checksum is wrong".into()));
        }
        let share = KeyShare::from_sections(&sections.share, &sections.seeds)?;
        Ok(Self { share, pairings: Pairings::from_bytes(&sections.pairings)? })
    }
}
