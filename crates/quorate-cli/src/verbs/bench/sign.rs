use quorate::{Committee, Local, Message, Protocol, Request};

use super::Settings;
use crate::{
    failure::{Failure, Result},
    options,
    report::Report,
    verbs::make_shares,
};

/// Measure one signature with nothing precomputed, all signers together
#[derive(clap::Args)]
#[command(after_help = "Example:\n  quorate bench sign --protocol dkls23 --quorum 3 --runs 20")]
pub struct BenchSign {
    /// The signing protocol
    #[arg(long, value_name = "X", default_value_t, value_parser = options::protocols())]
    protocol: Protocol,
    /// How many parties sign
    #[arg(long, value_name = "Q", default_value_t = 2)]
    quorum: usize,
    #[command(flatten)]
    settings: Settings,
}

impl BenchSign {
    pub fn run(self) -> Result<Report> {
        let Settings { mta, curve, .. } = self.settings;
        let committee = Committee::new(self.quorum, self.quorum).map_err(Failure::usage)?;
        let protocol = self.protocol.resolve(self.quorum);
        if self.quorum > 2 && matches!(protocol, Protocol::Xax21 | Protocol::Dkls18) {
            let quorum = self.quorum;
            return Err(Failure::usage(format!("{protocol} takes two signers, not {quorum}")));
        }
        let files = make_shares(mta, |local| local.keygen(curve, committee, mta))?;

        let (mut count, mut rounds) = (0u64, 0);
        let report = self.settings.measure(1, || {
            count += 1;
            let message = Message::new(curve.hash(), &count.to_be_bytes());
            let mut local = Local::default();
            local.sign(&files, protocol, &[Request::new(&message)])?;
            rounds = local.rounds();
            Ok(local.bytes_sent())
        })?;
        Ok(report
            .with("protocol", protocol.name())
            .with("quorum", self.quorum)
            .with("rounds", rounds))
    }
}
