//! The Rust party. `test_interop.py` describes what it reads and writes.

use std::{fs, io};

use quorate::{
    Committee, Error, Hash, KeyInfo, KeyShare, Message, PairingKey, Pairings, PartyId, Prepared,
    Progress, Request, Reshare, Session, ShareFile, Signature, Signer, mta::rand_core::UnwrapErr,
};
use serde::Deserialize;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CONTEXT: &[u8] = b"three languages";

/// The packages give an old holder in a reshare its number plus this as its address.
const DEALER: usize = 256;

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Command {
    Pair { curve: String, scheme: String, me: usize, parties: Vec<usize> },
    Keygen { curve: String, quorum: usize, parties: usize, me: usize },
    Refresh,
    Reshare { key: String, dealers: Vec<usize>, quorum: usize, parties: usize, me: Option<usize> },
    Sign { signers: Vec<usize>, protocol: String, text: String, path: String },
    Prepare { signers: Vec<usize>, protocol: String },
    SignPrepared { signers: Vec<usize>, text: String, path: String },
    Save { file: String },
    Load { file: String },
}

#[derive(Default)]
struct Party {
    share: Option<KeyShare>,
    pairings: Pairings,
    prepared: Option<Prepared>,
}

impl Party {
    fn obey(&mut self, command: Command) -> Result<Value> {
        match command {
            Command::Pair { curve, scheme, me, parties } => {
                let (curve, silent) = (curve.parse::<quorate::Curve>()?, Progress::default());
                let rng = &mut UnwrapErr(getrandom::SysRng);
                let key = PairingKey::generate(scheme.parse()?, curve.order(), rng, &silent);
                let (me, parties) = (party(me)?, ids(&parties)?);
                self.pairings = run(quorate::pair(&key, curve, me, &parties, CONTEXT, &silent)?)?;
            }
            Command::Keygen { curve, quorum, parties, me } => {
                let committee = Committee::new(quorum, parties)?;
                let session = quorate::keygen(curve.parse()?, committee, party(me)?, CONTEXT)?;
                self.share = Some(run(session)?);
            }
            Command::Refresh => self.share = Some(run(quorate::refresh(self.share()?, CONTEXT)?)?),
            Command::Reshare { key, dealers, quorum, parties, me } => {
                let key = KeyInfo::from_bytes(&hex::decode(key)?)?;
                let committee = Committee::new(quorum, parties)?;
                let plan = Reshare::new(&key, &ids(&dealers)?, committee, CONTEXT)?;
                self.share = run(match me {
                    Some(me) => plan.receive(party(me)?)?,
                    None => plan.deal(self.share()?)?,
                })?;
            }
            Command::Sign { signers, protocol, text, path } => {
                let requests = [request(&text, &path)?];
                let signatures = run(self.signer(&signers)?.sign(protocol.parse()?, &requests)?)?;
                return Ok(der(&signatures[0]));
            }
            Command::Prepare { signers, protocol } => {
                self.prepared = run(self.signer(&signers)?.prepare(protocol.parse()?, 1)?)?.pop();
            }
            Command::SignPrepared { signers, text, path } => {
                let prepared = self.prepared.take().ok_or("nothing is prepared")?;
                let session = prepared.sign(&self.signer(&signers)?, &request(&text, &path)?)?;
                return Ok(der(&run(session)?));
            }
            Command::Save { file } => {
                let stored = ShareFile::new(self.share()?.clone(), self.pairings.clone());
                fs::write(file, stored.to_bytes())?;
            }
            Command::Load { file } => {
                let stored = ShareFile::from_bytes(&fs::read(file)?)?;
                self.share = Some(stored.share().clone());
                self.pairings = stored.pairings().clone();
            }
        }
        Ok(json!(self.share.as_ref().map(|share| hex::encode(share.key().to_bytes()))))
    }

    fn share(&self) -> Result<&KeyShare> {
        Ok(self.share.as_ref().ok_or("there is no share")?)
    }

    fn signer(&self, signers: &[usize]) -> Result<Signer> {
        Ok(Signer::new(self.share()?, &self.pairings, &ids(signers)?)?.with_context(CONTEXT))
    }
}

fn run<T>(mut session: Session<T>) -> Result<T> {
    loop {
        let outgoing = session.outgoing();
        let outgoing: Vec<_> =
            outgoing.iter().map(|it| (address(it.to()), hex::encode(it.bytes()))).collect();
        let (me, finished) = (address(session.party()), session.is_finished());
        println!("{}", json!({ "party": me, "outgoing": outgoing, "finished": finished }));
        if finished {
            return Ok(session.finish()?);
        }
        let line = read_line()?.ok_or_else(|| Error::Waiting(session.awaiting()))?;
        let (sender, data): (usize, String) = serde_json::from_str(&line)?;
        session.receive(party(sender)?, &hex::decode(data)?)?;
    }
}

fn request(text: &str, path: &str) -> Result<Request> {
    Ok(Request::new(&Message::new(Hash::Sha256, text.as_bytes())).with_path(path.parse()?))
}

fn der(signature: &Signature) -> Value {
    hex::encode(signature.to_der()).into()
}

fn party(address: usize) -> Result<PartyId> {
    let party = PartyId::new(address % DEALER)?;
    Ok(if address > DEALER { party.as_dealer() } else { party })
}

fn ids(addresses: &[usize]) -> Result<Vec<PartyId>> {
    addresses.iter().copied().map(party).collect()
}

fn address(party: PartyId) -> usize {
    party.number() + if party.is_dealer() { DEALER } else { 0 }
}

fn read_line() -> io::Result<Option<String>> {
    io::stdin().lines().next().transpose()
}

fn main() -> Result<()> {
    let mut party = Party::default();
    while let Some(line) = read_line()? {
        println!("{}", party.obey(serde_json::from_str(&line)?)?);
    }
    Ok(())
}
