//! The hashing that is too bulky for a [`Transcript`]: SHA-2 of the level, and AES-256.
//!
//! Every input here has a length that the transcript has fixed already.

use aes::{
    Aes256Enc,
    cipher::{BlockCipherEncrypt, KeyInit},
};
use quorate_common::Transcript;
use sha2::{Digest, Sha256, Sha384, Sha512};
use zeroize::Zeroize;

use super::params::{Block, Params};
use crate::Level;

/// A random oracle for one purpose in one run, set apart from all others by a salt.
pub(super) struct Oracle {
    params: Params,
    salt: Vec<u8>,
}

impl Oracle {
    pub(super) fn new(params: Params, transcript: &Transcript, purpose: &str) -> Self {
        Self { params, salt: transcript.bytes(purpose, params.digest_bytes()) }
    }

    /// The hash of the salt and `data`.
    pub(super) fn digest(&self, data: &[u8]) -> Vec<u8> {
        let mut digest = vec![0; self.params.digest_bytes()];
        self.hash(&[data], &mut digest);
        digest
    }

    /// Fills `output` by AES-256 in counter mode, under the hash of the salt, `index` and `secret`.
    /// A secret of λ bits takes one call of the compression function.
    pub(super) fn expand(&self, index: usize, secret: &[u8], output: &mut [Block]) {
        let mut key = [0; 32];
        self.hash(&[&(index as u32).to_le_bytes(), secret], &mut key);
        for (counter, block) in output.iter_mut().enumerate() {
            *block = (counter as u128).to_le_bytes();
        }
        Aes256Enc::new((&key).into()).encrypt_blocks(aes::Block::cast_slice_from_core_mut(output));
        key.zeroize();
    }

    fn hash(&self, parts: &[&[u8]], output: &mut [u8]) {
        match self.params.level {
            Level::Bits128 => self.hash_with::<Sha256>(parts, output),
            Level::Bits192 => self.hash_with::<Sha384>(parts, output),
            Level::Bits256 => self.hash_with::<Sha512>(parts, output),
        }
    }

    fn hash_with<H: Digest>(&self, parts: &[&[u8]], output: &mut [u8]) {
        let mut hasher = H::new_with_prefix(&self.salt);
        parts.iter().for_each(|part| hasher.update(part));
        let mut digest = hasher.finalize();
        output.copy_from_slice(&digest[..output.len()]);
        digest.as_mut_slice().zeroize();
    }
}
