//! Recomputes the seals on real messages as `docs/reference/formats.md` says.

use quorate::{Committee, Curve};
use shake::{
    Shake256,
    digest::{ExtendableOutput, Update},
};

use super::Reader;

#[derive(Clone)]
struct Transcript(Vec<u8>);

impl Transcript {
    fn new(domain: &str) -> Self {
        Self(Vec::new()).entry(1, "quorate/1", domain.as_bytes())
    }

    fn entry(mut self, kind: u8, label: &str, data: &[u8]) -> Self {
        let sized = |part: &[u8]| [&(part.len() as u64).to_be_bytes(), part].concat();
        self.0.extend([vec![kind], sized(label.as_bytes()), sized(data)].concat());
        self
    }

    fn field(self, label: &str, data: &[u8]) -> Self {
        self.entry(2, label, data)
    }

    fn list(self, label: &str, items: &[impl AsRef<[u8]>]) -> Self {
        let counted = self.entry(3, label, &(items.len() as u64).to_be_bytes());
        items.iter().fold(counted, |transcript, item| transcript.field("", item.as_ref()))
    }

    fn output(self, label: &str, len: usize) -> Vec<u8> {
        Shake256::default().chain(self.entry(4, label, &[]).0).finalize_boxed(len).into()
    }
}

/// A message's nonce, seal and body.
fn unframe(message: &[u8], round: u8) -> [&[u8]; 3] {
    let mut reader = Reader(message);
    assert_eq!(reader.fixed(2), [1, round]);
    [reader.bytes(), reader.bytes(), reader.0]
}

#[test]
fn the_seals_of_key_generation_are_as_documented() {
    let committee = Committee::new(2, 2).unwrap();
    let parties = committee.members();
    let mut sessions =
        [0, 1].map(|i| quorate::keygen(Curve::P256, committee, parties[i], b"ours").unwrap());
    let first = sessions.each_mut().map(|session| session.outgoing().remove(0));
    sessions[0].receive(parties[1], first[1].bytes()).unwrap();
    let second = sessions[0].outgoing().remove(0);

    let terms = [
        Transcript::new("protocol").field("name", b"keygen").field("curve", b"p256"),
        Transcript::new("parties").list("parties", &[[0, 1], [0, 2]]),
        Transcript::new("committee").field("shape", &[2, 2]),
        Transcript::new("context").field("context", b"ours"),
    ]
    .map(|term| term.output("term", 32));
    let [[nonce, seal, body], [other_nonce, _, other_body]] =
        first.each_ref().map(|message| unframe(message.bytes(), 1));
    let mut tag = Transcript::new("tag").field("route", &[0, 1, 0, 2, 0, 1]).field("nonce", nonce);
    let mut expected = Vec::new();
    for term in &terms {
        tag = tag.field("term", term);
        expected.extend(tag.clone().output("hint", 2));
    }
    expected.extend(tag.output("tag", 16));
    assert_eq!((nonce.len(), seal), (16, &expected[..]));

    // Round 1 broadcasts a commitment that is present: the bytes 1 and 32, and 32 more.
    let broadcasts = Transcript::new("broadcasts").list("round", &[&body[..34], &other_body[..34]]);
    let echo = Transcript::new("run")
        .list("terms", &terms)
        .list("nonces", &[nonce, other_nonce])
        .field("broadcasts", &broadcasts.output("digest", 64))
        .field("route", &[0, 1, 0, 2, 0, 2])
        .output("echo", 8);
    assert_eq!(unframe(second.bytes(), 2)[..2], [&[][..], &echo]);
}
