use std::path::PathBuf;

use quorate_node::Identity;

use crate::{
    failure::Result,
    options,
    report::{Report, note},
};

/// Set up a client of a cluster
#[derive(clap::Subcommand)]
pub enum Client {
    /// Make a client's identity, and a client.toml to list the nodes in
    #[command(after_help = "Example:\n  quorate client init --dir admin --cluster acme")]
    Init {
        /// The directory for client.key and client.toml
        #[arg(long, value_name = "DIR")]
        dir: PathBuf,
        /// The cluster's name
        #[arg(long, value_name = "NAME", default_value = super::node::DEFAULT_CLUSTER)]
        #[arg(value_parser = options::name)]
        cluster: String,
        /// An administrator whose keys this client trusts; repeat this for each [default:
        /// this client itself]
        #[arg(long = "admin", value_name = "IDENTITY")]
        admins: Vec<Identity>,
    },
}

impl Client {
    pub fn run(self) -> Result<Report> {
        let Self::Init { dir, cluster, admins } = self;
        let identity = quorate_node::Client::init(&dir, &cluster, &admins)?.to_string();
        let file = dir.join("client.toml").display().to_string();
        note(format_args!("Add the nodes to {file}, and this identity to each node's node.toml."));
        Ok(Report::default().with("identity", identity).with("client", file))
    }
}
