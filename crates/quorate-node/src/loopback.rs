//! The files of a cluster on one machine, for development and tests.

use std::{fs, net::TcpListener, ops::Range, path::Path};

use quorate_api::{IdentityKey, random};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Table, Value, value};

use crate::{Code, Directory, Error, Identity, Secret, config::Config, limits};

const CLUSTER: &str = "dev";
const CLIENT: &str = "dev";

/// Below the ports that systems give to outgoing connections, one of which could otherwise take a
/// node's port while it restarts.
const PORTS: Range<u16> = 10_000..32_000;

/// Lays out `dir/node1` to `dir/nodeN` on free loopback ports, and `dir/client.key` for one client
/// that may do everything. Returns the text of that client's file, which belongs in `dir`.
///
/// Each store's key file lies beside it, so this protects nothing.
#[doc(hidden)]
pub fn loopback_cluster(dir: &Path, nodes: usize) -> Result<String, Error> {
    let problem = format!("a cluster has 2 to {} nodes, not {nodes}", limits::NODES);
    Code::Invalid.unless((2..=limits::NODES).contains(&nodes), problem)?;
    Directory::new(dir).create()?;
    let client = IdentityKey::create(&dir.join("client.key"))?.identity();

    let mut held = Vec::new();
    let made = (1..=nodes).map(|number| Member::init(dir, format!("node{number}"), &mut held));
    let members: Vec<_> = made.collect::<Result<_, _>>()?;
    for member in &members {
        let path = member.directory.config_path();
        fs::write(&path, member.config(&members, client).to_string())
            .map_err(Error::file(&path))?;
    }

    let mut file = DocumentMut::new();
    file["cluster"] = value(CLUSTER);
    file["key_file"] = value("client.key");
    file["admins"] = value(Array::from_iter([client.to_string()]));
    let node =
        |it: &Member| entry(&it.name, it.identity, "url", format!("http://{}", it.api_address));
    file["node"] = tables(members.iter().map(node));
    Ok(file.to_string())
}

struct Member {
    name: String,
    directory: Directory,
    identity: Identity,
    peer_address: String,
    api_address: String,
}

impl Member {
    fn init(dir: &Path, name: String, held: &mut Vec<TcpListener>) -> Result<Self, Error> {
        let directory = Directory::new(dir.join(&name));
        directory.create()?;
        let secret = Secret::create_key_file(&directory.key_file_path())?;
        let identity = directory.init(CLUSTER, &name, &secret)?;
        let (peer_address, api_address) = (free_address(held)?, free_address(held)?);
        Ok(Self { name, directory, identity, peer_address, api_address })
    }

    fn config(&self, members: &[Self], client: Identity) -> DocumentMut {
        let template = Config::template(CLUSTER, &self.name, self.identity);
        let mut config: DocumentMut = template.parse().expect("the template is TOML");
        config["peer_listen"] = value(&self.peer_address);
        config["api_listen"] = value(&self.api_address);
        config["allow_export"] = value(true);
        let peers = members.iter().filter(|other| other.name != self.name);
        config["peer"] =
            tables(peers.map(|it| entry(&it.name, it.identity, "address", &it.peer_address)));
        config["client"] = tables([entry(CLIENT, client, "admin", true)]);
        config["rule"] = tables([Table::from_iter([
            ("clients", Array::from_iter([CLIENT])),
            ("keys", Array::from_iter(["*"])),
            ("payloads", Array::from_iter(["message", "digest"])),
            ("paths", Array::from_iter(["m/**"])),
        ])]);
        config
    }
}

/// A `[[node]]`, `[[peer]]` or `[[client]]`, each of which has one `field` of its own.
fn entry(name: &str, identity: Identity, field: &str, content: impl Into<Value>) -> Table {
    let identity = value(identity.to_string());
    Table::from_iter([("name", value(name)), ("identity", identity), (field, value(content))])
}

fn tables(all: impl IntoIterator<Item = Table>) -> toml_edit::Item {
    ArrayOfTables::from_iter(all).into()
}

/// The port stays in `held`, so that it is not picked twice.
fn free_address(held: &mut Vec<TcpListener>) -> Result<String, Error> {
    for _ in 0..1000 {
        let port = PORTS.start + u16::from_be_bytes(random()) % (PORTS.end - PORTS.start);
        if let Ok(listener) = TcpListener::bind(("127.0.0.1", port)) {
            held.push(listener);
            return Ok(format!("127.0.0.1:{port}"));
        }
    }
    Err(Code::Unavailable.because("no loopback port is free"))
}
