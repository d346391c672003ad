use serde::Serialize;
use shake::{
    Shake256, Shake256Reader,
    digest::{ExtendableOutput, Update, XofReader},
};

use crate::codec;

/// What an entry is, so that no sequence of calls hashes like another.
#[derive(Clone, Copy)]
enum Kind {
    Domain = 1,
    Field = 2,
    List = 3,
    Output = 4,
}

/// SHAKE256 over labelled, length-prefixed fields: the source of every challenge and commitment.
///
/// An entry is a kind byte, the label and the data; label and data each follow their length as
/// eight big-endian bytes. Reading output does not change the transcript. It is wiped on drop, so it
/// may hold secrets.
#[derive(Clone)]
pub struct Transcript(Shake256);

impl Transcript {
    /// Starts a transcript for one purpose, which no other use may share.
    pub fn new(domain: &str) -> Self {
        let mut transcript = Self(Shake256::default());
        transcript.entry(Kind::Domain, "quorate/1", domain.as_bytes());
        transcript
    }

    /// Adds one field.
    pub fn append(&mut self, label: &str, data: &[u8]) -> &mut Self {
        self.entry(Kind::Field, label, data)
    }

    /// Adds a size, index or other small number.
    pub fn append_number(&mut self, label: &str, number: u64) -> &mut Self {
        self.append(label, &number.to_be_bytes())
    }

    /// Adds a value in its canonical encoding.
    pub fn append_value(&mut self, label: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.append(label, &codec::encode_secret(value))
    }

    /// Adds a list of fields, with its count.
    pub fn append_list<I>(&mut self, label: &str, items: I) -> &mut Self
    where
        I: IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    {
        let items = items.into_iter();
        self.entry(Kind::List, label, &(items.len() as u64).to_be_bytes());
        for item in items {
            self.append("", item.as_ref());
        }
        self
    }

    /// Endless output for everything added so far. Different labels give independent streams.
    pub fn stream(&self, label: &str) -> Stream {
        let mut last = self.clone();
        last.entry(Kind::Output, label, &[]);
        Stream(last.0.finalize_xof())
    }

    /// The first `len` bytes of [`stream`](Self::stream).
    pub fn bytes(&self, label: &str, len: usize) -> Vec<u8> {
        self.stream(label).take(len)
    }

    /// The first `N` bytes of [`stream`](Self::stream).
    pub fn array<const N: usize>(&self, label: &str) -> [u8; N] {
        let mut output = [0; N];
        self.stream(label).fill(&mut output);
        output
    }

    fn entry(&mut self, kind: Kind, label: &str, data: &[u8]) -> &mut Self {
        self.0.update(&[kind as u8]);
        for part in [label.as_bytes(), data] {
            self.0.update(&(part.len() as u64).to_be_bytes());
            self.0.update(part);
        }
        self
    }
}

impl std::fmt::Debug for Transcript {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transcript").finish_non_exhaustive()
    }
}

/// The output of a [`Transcript`]. Each read continues where the last one stopped.
pub struct Stream(Shake256Reader);

impl Stream {
    /// Fills `output` with the next bytes.
    pub fn fill(&mut self, output: &mut [u8]) {
        self.0.read(output);
    }

    /// The next `len` bytes.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let mut output = vec![0; len];
        self.fill(&mut output);
        output
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn digest(build: impl Fn(&mut Transcript) -> &mut Transcript) -> [u8; 32] {
        build(&mut Transcript::new("test")).array("out")
    }

    #[test]
    fn no_two_ways_of_splitting_the_same_bytes_hash_alike() {
        let digests = [
            digest(|t| t.append("a", b"xy").append("a", b"z")),
            digest(|t| t.append("a", b"x").append("a", b"yz")),
            digest(|t| t.append("ax", b"y").append("a", b"z")),
            digest(|t| t.append("a", b"xyaz")),
            digest(|t| t.append_list("a", ["xy", "z"])),
            digest(|t| t.append_list("a", ["x", "yz"])),
            digest(|t| t.append_list("a", ["xy", "z", ""])),
            digest(|t| t.append_list("a", ["xy"]).append("", b"z")),
            digest(|t| t.append_number("a", 1).append("", b"xy").append("", b"z")),
        ];
        assert_eq!(HashSet::from(digests).len(), digests.len());
    }

    #[test]
    fn domains_and_output_labels_separate() {
        let output = |domain, label| Transcript::new(domain).array::<32>(label);
        assert_ne!(output("a", "x"), output("b", "x"));
        assert_ne!(output("a", "x"), output("a", "y"));
    }

    /// The expected bytes are from Python's `hashlib.shake_256` over the documented encoding.
    #[test]
    fn the_encoding_is_the_documented_one() {
        let digest = digest(|t| t.append("a", b"xy").append_list("b", ["z"]));
        assert_eq!(
            hex::encode(digest),
            "6afa4c0830fd21a82dd9b4bd18a1b6b383e2485762d1ed11ddeb77380421f181"
        );
    }
}
