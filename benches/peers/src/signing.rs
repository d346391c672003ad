//! Signatures on secp256k1, with CPU time and bytes summed over all signers.

use std::fmt::Write;

use k256::ecdsa::{
    Signature, SigningKey,
    signature::{Signer as _, Verifier},
};
use quorate::{
    Committee, Curve, Error, Hash, Local, Message, Pairing, Pairings, Path, Protocol, Request,
    Scheme, SecretKey, Session, ShareFile, Signer,
};

use crate::{
    Result,
    measure::{median, timed},
};

pub const TEXT: &[u8] = b"pay Bob 5";

pub fn message() -> Message {
    Message::new(Hash::Sha256, TEXT)
}

/// The first `quorum` shares of a key held by 20 parties. All pairs use the same test pairing.
pub fn files(quorum: usize, scheme: Scheme) -> Result<Vec<ShareFile>> {
    files_over(quorum, &quorate_mta::testing::pairings(scheme, Curve::Secp256k1.order()))
}

pub fn files_over(quorum: usize, (lower, higher): &(Pairing, Pairing)) -> Result<Vec<ShareFile>> {
    let shares =
        SecretKey::from_bytes(Curve::Secp256k1, &[7; 32])?.split(Committee::new(quorum, 20)?)?;
    let shares = &shares[..quorum];
    let file = |share: &quorate::KeyShare| {
        let peers = shares.iter().map(|other| other.party()).filter(|&peer| peer != share.party());
        let half = |peer| (peer, if share.party() < peer { lower.clone() } else { higher.clone() });
        ShareFile::new(share.clone(), Pairings::from_iter(peers.map(half)))
    };
    Ok(shares.iter().map(file).collect())
}

pub fn sign(files: &[ShareFile], protocol: Protocol) -> Result<usize> {
    let mut local = Local::default();
    local.sign(files, protocol, &[Request::new(&message())])?;
    Ok(local.bytes_sent())
}

pub fn online() -> Result<String> {
    let mut table = String::from("| online part | plain verifications | bytes |\n|---|---|---|\n");
    for (count, protocol) in [(2, Protocol::Xax21), (3, Protocol::Dkls23), (3, Protocol::Cascade)] {
        let files = files(count, Scheme::Ot)?;
        let parties: Vec<_> = files.iter().map(|file| file.share().party()).collect();
        let signer = |file: &ShareFile| Signer::new(file.share(), file.pairings(), &parties);
        let signers: Vec<_> = files.iter().map(signer).collect::<std::result::Result<_, _>>()?;

        let (cost, bytes) = in_verifications(
            &signers,
            |signer| signer.prepare(protocol, 101),
            |part, signer| part.sign(signer, &Request::new(&message())),
        )?;
        writeln!(table, "| `{protocol}`, {count} signers, prepared | {cost:.2} | {bytes} |")?;
        if protocol == Protocol::Cascade {
            continue;
        }
        let (cost, bytes) = in_verifications(
            &signers,
            |signer| signer.presign(protocol, &Path::default(), 101),
            |part, signer| part.sign(signer, &message()),
        )?;
        writeln!(table, "| `{protocol}`, {count} signers, presignature | {cost:.2} | {bytes} |")?;
    }
    Ok(table)
}

/// The median cost of `finish`, against the `k256` crate's verification of one signature.
fn in_verifications<Part: Send, Output: Send>(
    signers: &[Signer],
    ahead: impl Fn(&Signer) -> std::result::Result<Session<Vec<Part>>, Error>,
    finish: impl Fn(Part, &Signer) -> std::result::Result<Session<Output>, Error>,
) -> Result<(f64, usize)> {
    let key = SigningKey::from_slice(&[7; 32])?;
    let plain: Signature = key.sign(TEXT);
    let mut parts =
        Local::default().run(signers.iter().map(ahead).collect::<std::result::Result<_, _>>()?)?;
    let (mut ratios, mut bytes) = (Vec::new(), 0);
    while let Some(next) = parts.iter_mut().map(Vec::pop).collect::<Option<Vec<_>>>() {
        let mut local = Local::default();
        let (signed, seconds) = timed(|| {
            let sessions = next.into_iter().zip(signers).map(|(part, signer)| finish(part, signer));
            local.run(sessions.collect::<std::result::Result<_, _>>()?)
        });
        signed?;
        let (verified, unit) = timed(|| key.verifying_key().verify(TEXT, &plain));
        verified?;
        ratios.push(seconds / unit);
        bytes = local.bytes_sent();
    }
    Ok((median(ratios), bytes))
}

/// Copies that share no ring and no table.
pub fn reloaded(files: &[ShareFile]) -> Result<Vec<ShareFile>> {
    files.iter().map(|file| Ok(ShareFile::from_bytes(&file.to_bytes())?)).collect()
}
