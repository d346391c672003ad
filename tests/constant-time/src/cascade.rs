//! Whole `cascade` signatures on secp256k1, with secret shares, pairings and randomness.

use std::cell::Cell;

use quorate::{
    Committee, Curve, Hash, KeyShare, Message, Pairings, Protocol, Request, SecretKey, Session,
    Signer,
};

use crate::{
    case::{case, reached_verdict},
    stored, taint,
};

thread_local! {
    /// Dealing the key is not under test, so the library's marks count only once it is done.
    static IS_SIGNING: Cell<bool> = Cell::default();
}

/// The library's hook, for its generators' seeds and the key share.
pub fn classify(bytes: &[u8]) {
    if IS_SIGNING.get() {
        taint::classify(bytes);
    }
}

/// Four signers take every kind of turn.
pub fn run() {
    let committee = Committee::new(4, 4).expect("4-of-4 is a committee");
    let key = SecretKey::from_bytes(Curve::Secp256k1, &[7; 32]).expect("it is a key");
    let shares = key.split(committee).expect("it splits");
    let halves = stored::halves("ot-128").each_ref().map(stored::Half::load);
    let signer = |share: &KeyShare| {
        let peers = committee.members().into_iter().filter(|&peer| peer != share.party());
        let half = |peer| (peer, halves[usize::from(peer < share.party())].clone());
        Signer::new(share, &Pairings::from_iter(peers.map(half)), &committee.members())
    };
    let signers: Vec<_> =
        shares.iter().map(|share| signer(share).expect("all are paired")).collect();
    let request = Request::new(&Message::new(Hash::Sha256, b"pay Bob 5"));
    let reached_every_check = || {
        for why in ["the input check passes", "the share check passes", "a broadcast"] {
            reached_verdict(why);
        }
    };

    IS_SIGNING.set(true);
    case("cascade: a fresh signature", || {
        let start =
            |signer: &Signer| signer.sign(Protocol::Cascade, std::slice::from_ref(&request));
        carry(signers.iter().map(start));
        reached_every_check();
    });
    case("cascade: a prepared signature", || {
        let prepared = carry(signers.iter().map(|signer| signer.prepare(Protocol::Cascade, 1)));
        carry(
            prepared
                .into_iter()
                .flatten()
                .zip(&signers)
                .map(|(run, signer)| run.sign(signer, &request)),
        );
        reached_every_check();
    });
    IS_SIGNING.set(false);
}

/// Runs the sessions to their end. A message is public once it is sent.
fn carry<T>(sessions: impl Iterator<Item = Result<Session<T>, quorate::Error>>) -> Vec<T> {
    let mut sessions: Vec<_> = sessions.map(|session| session.expect("it starts")).collect();
    loop {
        let mut mail = Vec::new();
        for session in &mut sessions {
            mail.extend(session.outgoing().into_iter().map(|message| (session.party(), message)));
        }
        if mail.is_empty() {
            return sessions.into_iter().map(|it| it.finish().expect("all are honest")).collect();
        }
        for (from, message) in mail {
            taint::reveal(message.bytes());
            let session = &mut sessions[message.to().number() - 1];
            session.receive(from, message.bytes()).expect("all are honest");
        }
    }
}
