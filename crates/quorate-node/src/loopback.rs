//! The files of a cluster on one machine, for development and tests.

use std::{fmt::Write, fs, net::TcpListener, ops::Range, path::Path};

use crate::{Code, Directory, Error, IdentityKey, Secret, api::random, limits};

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

    let (mut made, mut held) = (Vec::new(), Vec::new());
    for name in (1..=nodes).map(|number| format!("node{number}")) {
        let directory = Directory::new(dir.join(&name));
        directory.create()?;
        let secret = Secret::create_key_file(&directory.key_file_path())?;
        let identity = directory.init("dev", &name, &secret)?;
        made.push((name, directory, identity, free_address(&mut held)?, free_address(&mut held)?));
    }

    let mut file =
        format!("cluster = \"dev\"\nkey_file = \"client.key\"\nadmins = [\"{client}\"]\n");
    for (name, directory, identity, peer_address, api_address) in &made {
        let path = directory.config_path();
        let mut config = fs::read_to_string(&path)
            .map_err(Error::file(&path))?
            .replace("0.0.0.0:7400", peer_address)
            .replace("127.0.0.1:7401", api_address)
            .replace("allow_export = false", "allow_export = true");
        for (peer, _, identity, address, _) in made.iter().filter(|other| other.0 != *name) {
            let entry = format!("name = \"{peer}\"\nidentity = \"{identity}\"");
            _ = write!(config, "\n[[peer]]\n{entry}\naddress = \"{address}\"\n");
        }
        _ = write!(
            config,
            "\n[[client]]\nname = \"dev\"\nidentity = \"{client}\"\nadmin = true\n\
             \n[[rule]]\nclients = [\"dev\"]\nkeys = [\"*\"]\n\
             payloads = [\"message\", \"digest\"]\npaths = [\"m/**\"]\n"
        );
        fs::write(&path, config).map_err(Error::file(&path))?;
        let entry = format!("name = \"{name}\"\nidentity = \"{identity}\"");
        _ = write!(file, "\n[[node]]\n{entry}\nurl = \"http://{api_address}\"\n");
    }
    Ok(file)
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
