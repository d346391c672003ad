use quorate::{
    Committee, Curve, Error, Hash, KeyShare, Local, Message, Pairings, PartyId, PublicKey, Request,
    Scheme, Session, ShareFile, Signature, Signer,
};

pub fn party(number: usize) -> PartyId {
    PartyId::new(number).unwrap()
}

pub fn committee(quorum: usize, parties: usize) -> Committee {
    Committee::new(quorum, parties).unwrap()
}

/// A new key, with test pairings in place of slow set-up.
pub fn key(curve: Curve, quorum: usize, parties: usize, scheme: Scheme) -> Vec<ShareFile> {
    let committee = committee(quorum, parties);
    let sessions = committee
        .members()
        .into_iter()
        .map(|me| quorate::keygen(curve, committee, me, b"").unwrap());
    paired(Local::default().run(sessions.collect()).unwrap(), scheme)
}

pub fn quick_key(quorum: usize, parties: usize) -> Vec<ShareFile> {
    key(Curve::Secp256k1, quorum, parties, Scheme::Ot)
}

pub fn paired(shares: Vec<KeyShare>, scheme: Scheme) -> Vec<ShareFile> {
    let mut pairings = vec![Vec::new(); shares.len()];
    for (i, j) in (0..shares.len()).flat_map(|j| (0..j).map(move |i| (i, j))) {
        let (first, second) =
            quorate::mta::testing::pairings(scheme, shares[0].key().curve().order());
        pairings[i].push((shares[j].party(), first));
        pairings[j].push((shares[i].party(), second));
    }
    let file = |(share, own): (KeyShare, Vec<_>)| ShareFile::new(share, Pairings::from_iter(own));
    shares.into_iter().zip(pairings).map(file).collect()
}

pub fn pick(files: &[ShareFile], numbers: &[usize]) -> Vec<ShareFile> {
    numbers.iter().map(|number| files[number - 1].clone()).collect()
}

pub fn signers(files: &[ShareFile]) -> Vec<Signer> {
    let parties: Vec<_> = files.iter().map(|file| file.share().party()).collect();
    files.iter().map(|file| Signer::new(file.share(), file.pairings(), &parties).unwrap()).collect()
}

/// Runs the sessions that `start` makes, and returns their results with the rounds taken.
pub fn run<P, T: Send>(
    parties: impl IntoIterator<Item = P>,
    start: impl FnMut(P) -> Result<Session<T>, Error>,
) -> Result<(Vec<T>, Local), Error> {
    let mut local = Local::default();
    let results = local.run(parties.into_iter().map(start).collect::<Result<_, _>>()?)?;
    Ok((results, local))
}

pub fn public_key(files: &[ShareFile]) -> &PublicKey {
    files[0].share().key().public_key()
}

pub fn message(number: usize) -> Message {
    Message::new(Hash::Sha256, format!("message {number}").as_bytes())
}

pub fn request(number: usize) -> Request {
    Request::new(&message(number))
}

/// The `ecdsa` crate recovers `key` from the signature, whose `s` is low.
#[track_caller]
pub fn assert_signs(key: &PublicKey, message: &Message, signature: &Signature) {
    macro_rules! check {
        ($curve:ident) => {{
            let plain = $curve::ecdsa::Signature::from_der(&signature.to_der()).unwrap();
            let id = ecdsa::RecoveryId::from_byte(signature.recovery_id().unwrap()).unwrap();
            let digest = message.digest().as_bytes();
            let recovered =
                $curve::ecdsa::VerifyingKey::recover_from_prehash(digest, &plain, id).unwrap();
            assert_eq!(recovered.to_sec1_point(true).as_bytes(), key.as_bytes());
            assert_eq!(plain, plain.normalize_s());
        }};
    }
    match key.curve() {
        Curve::Secp256k1 => check!(k256),
        Curve::P256 => check!(p256),
        Curve::P384 => check!(p384),
        _ => check!(p521),
    }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    let text = result.unwrap_err().to_string();
    assert!(text.contains(cause), "{text:?} does not say {cause:?}");
}
