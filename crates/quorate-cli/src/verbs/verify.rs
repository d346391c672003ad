use std::path::PathBuf;

use quorate::{PublicKey, Signature};

use crate::{
    failure::{Failure, Result},
    input::{self, Subject},
    report::{Report, note},
};

/// Check any ECDSA signature against a public key
#[derive(clap::Args)]
#[command(after_help = "Example:
  quorate verify --key key/public.pem --signature README.sig README.md")]
pub struct Verify {
    /// The public key, in PEM, DER or base64
    #[arg(long, value_name = "PEM")]
    key: PathBuf,
    /// The signature: DER, raw or recoverable, in binary, hex or base64
    #[arg(long, value_name = "FILE")]
    signature: PathBuf,
    #[command(flatten)]
    subject: Subject,
}

impl Verify {
    pub fn run(self) -> Result<Report> {
        let paths = [&*self.key, &self.signature].into_iter().chain(self.subject.file());
        input::check_one_dash(paths)?;
        let key = input::read("a public key", &self.key, PublicKey::MAX_FILE_LEN)?;
        let key = PublicKey::parse(&key).map_err(|cause| Failure::in_file(&self.key, cause))?;
        let signature = input::read("a signature", &self.signature, Signature::MAX_FILE_LEN)?;
        let signature = Signature::parse(key.curve(), &signature)
            .map_err(|cause| Failure::in_file(&self.signature, cause))?;
        let subject = self.subject.digest(key.curve())?;

        let recovers = || signature.recover(&subject.digest).as_ref() == Some(&key);
        let fault = if !key.verify(&subject.digest, &signature) {
            Some(format!("this key did not make this signature on {}", subject.describe()))
        } else if signature.recovery_id().is_some() && !recovers() {
            Some("r and s are right, but the recovery id leads to another key".into())
        } else {
            None
        };
        match &fault {
            Some(fault) => note(format_args!("error: {fault}")),
            None => note(format_args!("Verified {}.", subject.describe())),
        }
        let valid = fault.is_none();
        Ok(subject
            .report()
            .with("valid", valid)
            .with("public_key", key.to_string())
            .with("curve", key.curve().name())
            .shown_as(if valid { "valid" } else { "invalid" })
            .succeeding_if(valid))
    }
}
