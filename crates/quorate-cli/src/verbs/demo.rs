use std::{path::PathBuf, time::Instant};

use quorate::{Committee, Curve, Local, Protocol, Request, Scheme};
use quorate_bench::milliseconds;

use super::make_shares;
use crate::{failure::Result, input, report::Report};

/// Make a 2-of-3 key, sign a file, verify, and show time and bytes; nothing is stored
#[derive(clap::Args)]
#[command(after_help = "Example:\n  quorate demo README.md")]
pub struct Demo {
    /// The file to sign; - is standard input
    file: PathBuf,
}

impl Demo {
    pub fn run(self) -> Result<Report> {
        let (curve, scheme, committee) =
            (Curve::default(), Scheme::default(), Committee::new(2, 3)?);
        let (hash, protocol) = (curve.hash(), Protocol::Auto.resolve(2));
        let message = input::hash_file(&self.file, hash)?;

        let started = Instant::now();
        let mut files = make_shares(scheme, |local| local.keygen(curve, committee, scheme))?;
        let keygen_ms = milliseconds(started.elapsed());

        files.remove(1);
        let (mut local, started) = (Local::default(), Instant::now());
        let signature = local.sign(&files, protocol, &[Request::new(&message)])?.remove(0);
        let sign_ms = milliseconds(started.elapsed());

        let key = files[0].share().key();
        let valid = key.public_key().verify(message.digest(), &signature);
        let (bytes, rounds) = (local.bytes_sent(), local.rounds());
        let (digest, der) =
            (hex::encode(message.digest().as_bytes()), hex::encode(signature.to_der()));
        let text = format!(
            "Made a {committee} {curve} key with no dealer, and set up the {scheme} MtA: {keygen_ms:.0} ms\n  \
             public key  {public_key}\n\
             Parties 1 and 3 signed {file} by {protocol}: {sign_ms:.0} ms, {bytes} bytes, {rounds} rounds\n  \
             {hash:10}  {digest}\n  \
             signature   {der}\n\
             Ordinary ECDSA verification: {verdict}",
            public_key = key.public_key(),
            file = self.file.display(),
            verdict = if valid { "valid" } else { "INVALID" },
        );
        Ok(Report::on_key(key)
            .with("mta", scheme.name())
            .with("protocol", protocol.name())
            .with("hash", hash.name())
            .with("digest", digest)
            .with("signature", der)
            .with("valid", valid)
            .with("keygen_ms", keygen_ms)
            .with("sign_ms", sign_ms)
            .with("bytes", bytes)
            .with("rounds", rounds)
            .shown_as(text)
            .succeeding_if(valid))
    }
}
