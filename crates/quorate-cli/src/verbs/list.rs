use std::path::PathBuf;

use crate::{cluster::Cluster, failure::Result, report::Report};

/// List the keys of a cluster that this client may use
#[derive(clap::Args)]
#[command(after_help = "Example:\n  quorate list --client client.toml")]
pub struct List {
    /// The client's file
    #[arg(long, value_name = "FILE")]
    client: PathBuf,
}

impl List {
    pub fn run(self) -> Result<Report> {
        let cluster = Cluster::open(&self.client)?;
        let keys = cluster.during("Asking the nodes", cluster.client.list())?;
        let width = keys.iter().map(|key| key.name().len()).max().unwrap_or(0);
        let line = |key: &quorate_node::Key| {
            let (name, info, members) = (key.name(), key.info(), cluster.members(key).join(","));
            let (curve, committee, epoch) = (info.curve(), info.committee(), info.epoch());
            let (mta, public_key) = (key.mta().name(), info.public_key());
            format!(
                "{name:width$}  {curve:9}  {committee}  {mta}  epoch {epoch}  {members}  {public_key}\n"
            )
        };
        let described: Vec<_> = keys.iter().map(|key| cluster.describe(key).into_json()).collect();
        let text: String = keys.iter().map(line).collect();
        Ok(Report::default().with("keys", described).shown_as(text))
    }
}
