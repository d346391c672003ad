//! Three parties, each on its own thread, make a 2-of-3 key. Two of them then prepare a signature, and
//! finish it when the message arrives.
//!
//! ```text
//! cargo run --release --example channels [MTA]
//! ```
//!
//! Channels in memory stand in for the network, which must be authenticated and private.

use std::{
    collections::{HashMap, VecDeque},
    sync::mpsc::{Receiver, Sender, channel},
    thread,
    time::Duration,
};

use quorate::{
    Committee, Curve, Hash, Message, PairingKey, PartyId, Progress, Protocol, Request, Scheme,
    Session, Signature, Signer, mta::rand_core::UnwrapErr,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Whatever else the parties must agree on, such as who each of them really is.
const CONTEXT: &[u8] = b"1: Alice, 2: Bob, 3: Carol";

/// Long enough for a peer's prime search.
const PATIENCE: Duration = Duration::from_secs(600);

struct Frame {
    from: PartyId,
    /// Keeps runs apart: a quick peer may already be in the next one.
    run: &'static str,
    bytes: Vec<u8>,
}

struct Endpoint {
    me: PartyId,
    peers: HashMap<PartyId, Sender<Frame>>,
    inbox: Receiver<Frame>,
    early: VecDeque<Frame>,
}

impl Endpoint {
    /// Drives one session to its end.
    fn run<T>(&mut self, run: &'static str, mut session: Session<T>) -> Result<T> {
        let mut waiting = std::mem::take(&mut self.early);
        loop {
            for message in session.outgoing() {
                let frame = Frame { from: self.me, run, bytes: message.bytes().to_vec() };
                self.peers[&message.to()].send(frame)?;
            }
            if session.is_finished() {
                self.early.extend(waiting);
                return Ok(session.finish()?);
            }
            match waiting.pop_front().or_else(|| self.inbox.recv_timeout(PATIENCE).ok()) {
                Some(frame) if frame.run == run => session.receive(frame.from, &frame.bytes)?,
                Some(frame) => self.early.push_back(frame),
                None => return Err(quorate::Error::Waiting(session.awaiting()).into()),
            }
        }
    }
}

/// One party's whole life. The signers return the signature.
fn party(mut net: Endpoint, committee: Committee, scheme: Scheme) -> Result<Option<Signature>> {
    let (me, curve, silent) = (net.me, Curve::Secp256k1, Progress::default());

    // Once for these peers, however many keys they come to hold.
    let key =
        PairingKey::generate(scheme, curve.order(), &mut UnwrapErr(getrandom::SysRng), &silent);
    let pairings =
        net.run("pair", quorate::pair(&key, curve, me, &committee.members(), CONTEXT, &silent)?)?;

    // Once for each key. An application would now store a `ShareFile`.
    let share = net.run("keygen", quorate::keygen(curve, committee, me, CONTEXT)?)?;

    let signers = [PartyId::new(1)?, PartyId::new(3)?];
    if !signers.contains(&me) {
        return Ok(None);
    }
    let signer = Signer::new(&share, &pairings, &signers)?;
    let prepared = net.run("prepare", signer.prepare(Protocol::Auto, 1)?)?.remove(0);

    // The message arrives, and only light work is left.
    let message = Message::new(Hash::Sha256, b"pay Bob 5");
    let signature = net.run("sign", prepared.sign(&signer, &Request::new(&message))?)?;
    assert!(share.key().public_key().verify(message.digest(), &signature));
    println!("{me} has the signature {}", hex::encode(signature.to_der()));
    Ok(Some(signature))
}

fn run(scheme: Scheme) -> Result<Vec<Signature>> {
    let committee = Committee::new(2, 3)?;
    let connect = |me| {
        let (sender, inbox) = channel();
        ((me, sender), (me, inbox))
    };
    let (peers, inboxes): (HashMap<_, _>, Vec<_>) =
        committee.members().into_iter().map(connect).unzip();
    let spawn = |(me, inbox)| {
        let net = Endpoint { me, peers: peers.clone(), inbox, early: VecDeque::new() };
        thread::spawn(move || party(net, committee, scheme))
    };
    let threads: Vec<_> = inboxes.into_iter().map(spawn).collect();
    threads
        .into_iter()
        .filter_map(|thread| thread.join().expect("no party panics").transpose())
        .collect()
}

fn main() -> Result<()> {
    run(std::env::args().nth(1).map_or(Ok(Scheme::Jl), |name| name.parse())?).map(drop)
}

#[test]
fn both_signers_get_one_signature() {
    let signatures = run(Scheme::Ot).unwrap();
    assert!(signatures.len() == 2 && signatures[0] == signatures[1]);
}
