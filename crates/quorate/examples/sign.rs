//! Makes a 2-of-3 key, signs a file with two of its shares, and verifies the signature. Every party
//! runs in this process, and nothing is stored.
//!
//! ```text
//! cargo run --profile quick -p quorate --example sign README.md
//! ```

use std::{env, error::Error, fs::File, io, path::Path, process::ExitCode};

use quorate::{
    Committee, Curve, Hash, Hasher, Local, Protocol, PublicKey, Request, Scheme, Signature,
};

fn sign(path: &Path, mta: Scheme) -> Result<(PublicKey, Signature), Box<dyn Error>> {
    let mut hasher = Hasher::new(Hash::Sha256);
    File::open(path)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let message = hasher.finish();

    eprintln!("Making a 2-of-3 key...");
    let mut local = Local::default();
    let shares = local.keygen(Curve::Secp256k1, Committee::new(2, 3)?, mta)?;
    let public_key = shares[0].share().key().public_key().clone();

    eprintln!("Signing {} with shares 2 and 3...", path.display());
    let signature = local.sign(&shares[1..], Protocol::Auto, &[Request::new(&message)])?.remove(0);
    if !public_key.verify(message.digest(), &signature) {
        return Err("the signature does not verify".into());
    }
    Ok((public_key, signature))
}

fn main() -> ExitCode {
    let [path] = &env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        eprintln!("error: name one file to sign");
        return ExitCode::from(2);
    };
    match sign(path.as_ref(), Scheme::default()) {
        Ok((public_key, signature)) => {
            println!("public key  {public_key}");
            println!("signature   {}", hex::encode(signature.to_der()));
            println!("Ordinary ECDSA verification: valid");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn the_signature_is_on_the_file() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
    let (public_key, signature) = sign(&path, Scheme::Ot).unwrap();
    let message = quorate::Message::new(Hash::Sha256, &std::fs::read(&path).unwrap());
    assert!(public_key.verify(message.digest(), &signature));

    let error = sign("absent".as_ref(), Scheme::Ot).unwrap_err().to_string();
    assert!(error.starts_with("cannot read absent: "), "{error}");
}
