use std::{
    env, io,
    net::{SocketAddr, ToSocketAddrs},
    process,
    sync::Arc,
    time::Duration,
};

use tokio::net::TcpListener;

use crate::{
    cluster,
    eth::{self, Accounts, Hosts, Signer, Upstream},
    failure::{Failure, Result},
    interrupt,
    report::{Report, note},
    split_key::ManyKeys,
};

/// Sign for Ethereum clients
#[derive(clap::Subcommand)]
pub enum Eth {
    Serve(Serve),
}

/// Run a JSON-RPC signer for the secp256k1 keys, until interrupted
#[derive(clap::Args)]
#[command(after_help = "Example:
  quorate eth serve --client client.toml --chain-id 1 --upstream http://127.0.0.1:8545")]
pub struct Serve {
    /// The only chain whose transactions are signed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    chain_id: u64,
    /// Where to listen; port 0 picks a free one. Whoever can connect can sign, so any address but
    /// loopback needs --allow-host
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9000")]
    listen: String,
    /// The Ethereum node that gets transactions and all other methods [default: $QUORATE_UPSTREAM]
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// Also answer requests for this host name or address; may be repeated
    #[arg(long, value_name = "HOST", value_parser = Hosts::parse_name)]
    allow_host: Vec<String>,
    #[command(flatten)]
    keys: ManyKeys,
    #[arg(from_global)]
    json: bool,
}

impl Eth {
    pub fn run(self) -> Result<Report> {
        let Self::Serve(serve) = self;
        serve.run()?;
        // Its one report, the address, came at the start.
        process::exit(0)
    }
}

impl Serve {
    fn run(self) -> Result<()> {
        let cannot =
            |cause: io::Error| Failure::new(format!("cannot listen on {}: {cause}", self.listen));
        let addresses: Vec<_> = self.listen.to_socket_addrs().map_err(cannot)?.collect();
        if let Some(open) = addresses.iter().find(|address| !is_loopback(address))
            && self.allow_host.is_empty()
        {
            return Err(Failure::usage(format!(
                "whoever can reach {open} could sign, with no password: listen on loopback, or \
                 name the host that clients use with --allow-host"
            )));
        }
        let from_environment = env::var("QUORATE_UPSTREAM").ok().filter(|url| !url.is_empty());
        let upstream = self.upstream.or(from_environment);
        let upstream = upstream.map(|url| Upstream::new(&url, self.chain_id)).transpose()?;
        let accounts = Accounts::new(self.keys.open()?)?;
        let signer = Arc::new(Signer { chain_id: self.chain_id, accounts, upstream });

        let runtime = cluster::runtime()?;
        let served = runtime.block_on(async {
            if let Some(upstream) = &signer.upstream {
                upstream.greet().await?;
            }
            let listener = TcpListener::bind(&addresses[..]).await.map_err(cannot)?;
            let address = listener.local_addr().map_err(cannot)?;
            if !is_loopback(&address) {
                note(format_args!("warning: whoever can reach {address} can sign"));
            }
            let (interrupted, url) = (interrupt::interrupted()?, format!("http://{address}"));
            let report = Report::default().shown_as(format!("Listening on {url}"));
            report.with("url", url).print(self.json)?;
            let hosts = Hosts::new(address.ip(), self.allow_host);
            eth::serve(signer.clone(), hosts, listener, interrupted).await
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        served
    }
}

fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}
