use std::path::PathBuf;

use quorate_node::{Client, NodeStatus};
use serde_json::json;

use crate::{cluster::Cluster, failure::Result, report::Report};

/// Show how each node of a cluster is; exit with 1 unless all are up, connected and in good standing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  quorate status --client client.toml")]
pub struct Status {
    /// The client's file
    #[arg(long, value_name = "FILE")]
    client: PathBuf,
}

impl Status {
    pub fn run(self) -> Result<Report> {
        let cluster = Cluster::open(&self.client)?;
        let (mut nodes, mut text, mut is_healthy) = (Vec::new(), String::new(), true);
        for (identity, status) in cluster.during("Asking the nodes", cluster.client.status())? {
            let name = cluster.client.node_name(identity);
            let mut node = json!({ "name": name, "identity": identity, "up": status.is_ok() });
            match status {
                Ok(status) => {
                    is_healthy &= status.peers.iter().all(|it| it.connected && !it.locked_out);
                    let NodeStatus { version, keys, prepared_runs, .. } = &status;
                    text += &format!(
                        "{name}: up, version {version}, keys {keys}, prepared runs {prepared_runs}\n"
                    );
                    text.extend(
                        remarks(&cluster.client, &status).iter().map(|it| format!("  {it}\n")),
                    );
                    node["status"] = json!(status);
                }
                Err(error) => {
                    is_healthy = false;
                    text += &format!("{error}\n");
                    node["error"] = error.to_string().into();
                }
            }
            nodes.push(node);
        }
        let report = Report::default().with("healthy", is_healthy).with("nodes", nodes);
        Ok(report.shown_as(text).succeeding_if(is_healthy))
    }
}

/// What calls for attention.
fn remarks(client: &Client, status: &NodeStatus) -> Vec<String> {
    let mut remarks = Vec::new();
    let mut remark = |applies: bool, text: String| remarks.extend(applies.then_some(text));
    remark(status.setting_up, "is setting up a pairing".into());
    let waiting = status.awaiting_approval;
    remark(waiting > 0, format!("requests that await approval: {waiting}"));
    for peer in &status.peers {
        let (name, silences) = (client.node_name(peer.identity), peer.silences);
        remark(!peer.connected, format!("{name} is not connected"));
        remark(peer.locked_out, format!("{name} is locked out"));
        remark(silences > 0, format!("silences of {name} after an MtA reply: {silences}"));
    }
    for key in &status.unfinished {
        remark(true, format!("a refresh or reshare of {key} may yet take effect: repeat it"));
    }
    for straggler in &status.stragglers {
        let (name, key) = (client.node_name(straggler.node), &straggler.key);
        remark(
            true,
            format!(
                "{name} has yet to confirm the latest epoch of {key}, and to erase any older share"
            ),
        );
    }
    remarks
}
