use std::path::PathBuf;

use quorate::{Caveat, Curve, Scheme, SecretKey};

use super::make_shares;
use crate::{
    cluster::{Members, Remote},
    failure::{Failure, Result},
    input,
    options::{self, Size},
    report::{Report, note},
    shares::{Destination, Passphrase},
};

/// Split an existing private key into shares
#[derive(clap::Args)]
#[command(group = Destination::one_protection())]
#[command(after_help = "Example:\n  quorate import private.pem --quorum 2 --parties 3 --out key")]
pub struct Import {
    /// The key: PKCS#8 or SEC1 in PEM or DER, hex, WIF or xprv; - is standard input
    file: PathBuf,
    #[command(flatten)]
    size: Size,
    /// The key's curve [default: the one that the key names, and secp256k1 for hex]
    #[arg(long, value_name = "C", value_parser = options::curves())]
    curve: Option<Curve>,
    /// How signers multiply their secrets (cl is not constant-time)
    #[arg(long, value_name = "M", default_value_t, value_parser = options::schemes())]
    mta: Scheme,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    passphrase: Passphrase,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    members: Members,
}

impl Import {
    pub fn run(self) -> Result<Report> {
        // The name is not quoted: it may be the key itself.
        if !input::is_dash(&self.file) && !self.file.exists() {
            return Err(Failure::new(
                "the key file does not exist: import takes a file's name or -, not the key itself",
            ));
        }
        let bytes = input::read("a private key", &self.file, SecretKey::MAX_FILE_LEN)?;
        let (key, caveats) = SecretKey::parse(&bytes, self.curve)
            .map_err(|why| Failure::in_file(&self.file, why))?;
        let caveats: Vec<_> = caveats.iter().map(Caveat::to_string).collect();
        caveats.iter().for_each(|caveat| note(format_args!("warning: {caveat}")));

        let report = if let Some((cluster, name)) = self.remote.open()? {
            let members = self.members.names();
            let quorum = self.size.quorum_in(&cluster, &members)?;
            options::warn_about(self.mta);
            cluster.deal(cluster.client.import(name, &key, self.mta, quorum, &members))?
        } else {
            let committee = self.size.committee()?;
            let store = self.destination.open(committee, &self.passphrase)?;
            store.write(&make_shares(self.mta, |local| local.import(&key, committee, self.mta))?)?
        };
        note(
            "Any copy of the whole key can still sign alone: destroy them once the shares are safe.",
        );
        Ok(report.with("warnings", caveats))
    }
}
