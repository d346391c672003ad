//! What a node's operator does, on that node's machine.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    process, thread,
};

use age::secrecy::ExposeSecret;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use quorate_node::{Approval, AuditEntry, Directory, Secret};
use serde_json::json;
use tracing_subscriber::filter::LevelFilter;

use crate::{
    cluster,
    failure::{Failure, Result},
    interrupt, options,
    report::{Report, note},
    shares::Passphrase,
};

pub const DEFAULT_CLUSTER: &str = "quorate";

/// Set up, run and look after one signer node
#[derive(clap::Subcommand)]
pub enum Node {
    /// Make a node's identity, its store and a commented node.toml
    #[command(after_help = "Example:
  quorate node init --dir node1 --cluster acme --key-file store.key")]
    Init {
        #[command(flatten)]
        place: Place,
        /// The cluster's name, the same on every node and client
        #[arg(long, value_name = "NAME", default_value = DEFAULT_CLUSTER)]
        #[arg(value_parser = options::name)]
        cluster: String,
        /// This node's name [default: that of DIR]
        #[arg(long, value_name = "NAME")]
        name: Option<String>,
        #[command(flatten)]
        unlock: Unlock,
    },
    /// Run the node until SIGTERM or an interrupt; it logs JSON lines to standard error
    #[command(after_help = "Example:\n  quorate node run --dir node1 --key-file store.key")]
    Run {
        #[command(flatten)]
        place: Place,
        /// The least important events to log
        #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = log_levels())]
        log_level: LevelFilter,
        /// Also stop when standard input closes, so that `dev` leaves no node behind
        #[arg(long, hide = true)]
        until_input_ends: bool,
        #[command(flatten)]
        unlock: Unlock,
    },
    /// List the requests that await this node's operator, or decide on one
    #[command(after_help = "Example:\n  quorate node approve --dir node1")]
    Approve {
        #[command(flatten)]
        place: Place,
        /// The request, as listed
        #[arg(value_parser = hash)]
        request: Option<String>,
        /// Refuse it
        #[arg(long, requires = "request")]
        deny: bool,
    },
    /// Lift a peer's lock-out, and clear its count of silences
    #[command(after_help = "Example:\n  quorate node unlock --dir node1 node3")]
    Unlock {
        #[command(flatten)]
        place: Place,
        /// The peer's name
        peer: String,
    },
    /// Copy the store, even while the node runs
    #[command(after_help = "Example:\n  quorate node backup --dir node1 --out node1.backup")]
    Backup {
        #[command(flatten)]
        place: Place,
        /// A new file for the backup
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Make a node's store from a backup
    #[command(after_help = "Example:\n  quorate node restore --dir node1 --from node1.backup")]
    Restore {
        #[command(flatten)]
        place: Place,
        /// The backup
        #[arg(long, value_name = "FILE")]
        from: PathBuf,
    },
    /// Verify the audit log's hash chain, and show its head
    #[command(after_help = "Example:\n  quorate node audit --dir node1")]
    Audit {
        #[command(flatten)]
        place: Place,
        /// A head that was noted earlier, which the log must still contain
        #[arg(long, value_name = "HASH", value_parser = hash)]
        head: Option<String>,
        /// Print every entry as a line of JSON, and the head on standard error
        #[arg(long)]
        print: bool,
        #[arg(from_global)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct Place {
    /// The node's directory
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
}

/// What opens the store.
#[derive(clap::Args)]
pub struct Unlock {
    /// A file of random bytes in place of a passphrase; init makes it if need be [default:
    /// DIR/store.key, if that exists]
    #[arg(long, value_name = "FILE", conflicts_with = "passphrase_file")]
    key_file: Option<PathBuf>,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Place {
    fn directory(&self) -> Directory {
        Directory::new(&self.dir)
    }
}

impl Unlock {
    fn secret(&self, directory: &Directory, is_new: bool) -> Result<Secret> {
        let beside = Some(directory.key_file_path()).filter(|path| path.exists());
        if let (Some(path), Some(_)) = (&beside, self.passphrase.file()) {
            return Err(Failure::usage(format!(
                "--passphrase-file cannot be used while the key file {} exists",
                path.display()
            )));
        }
        Ok(match self.key_file.clone().or(beside) {
            Some(path) if is_new && !path.exists() => {
                let secret = Secret::create_key_file(&path)?;
                note(format_args!("Made {}. No store or backup opens without it.", path.display()));
                secret
            }
            Some(path) => Secret::key_file(&path)?,
            None => Secret::passphrase(self.passphrase.for_store(is_new)?.expose_secret())?,
        })
    }
}

impl Node {
    pub fn run(self) -> Result<Report> {
        let report = Report::default();
        match self {
            Self::Init { place, cluster, name, unlock } => {
                let directory = place.directory();
                let name = name.or_else(|| Some(place.dir.file_name()?.to_str()?.into()));
                let name = name.ok_or(Failure::usage("the node needs a --name"))?;
                let name = options::name(&name).map_err(Failure::usage)?;
                // The key file may be meant to go inside it.
                directory.create()?;
                let identity =
                    directory.init(&cluster, &name, &unlock.secret(&directory, true)?)?;
                let config = directory.config_path().display().to_string();
                note(format_args!("Add the peers, clients and rules to {config}."));
                let report = report.with("name", name).with("identity", identity.to_string());
                Ok(report.with("config", config))
            }
            Self::Run { place, log_level, until_input_ends, unlock } => {
                let secret = unlock.secret(&place.directory(), false)?;
                let logs = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
                logs.with_max_level(log_level).with_writer(io::stderr).init();
                serve(&place, secret, until_input_ends).map(|()| report)
            }
            Self::Approve { place, request: None, .. } => approvals(&place.directory()),
            Self::Approve { place, request: Some(request), deny } => {
                let directory = place.directory();
                if deny { directory.deny(&request) } else { directory.approve(&request) }?;
                Ok(report.with("request", request).with("approved", !deny))
            }
            Self::Unlock { place, peer } => {
                let lifted = place.directory().unlock(&peer)?;
                let report = report.with("peer", peer).with("silences", lifted.silences);
                Ok(report.with("was_locked_out_because", lifted.locked_out))
            }
            Self::Backup { place, out } => {
                place.directory().back_up(&out)?;
                Ok(report.with("file", out.display().to_string()))
            }
            Self::Restore { place, from } => {
                place.directory().restore(&from)?;
                Ok(report.with("dir", place.dir.display().to_string()))
            }
            // The parser would miss a --json that comes before the verb.
            Self::Audit { print: true, json: true, .. } => Err(Failure::usage(
                "--print cannot be used with --json: it prints a line of JSON for each entry",
            )),
            Self::Audit { place, head, print, .. } => {
                audit(&place.directory(), head.as_deref(), print)
            }
        }
    }
}

fn serve(place: &Place, secret: Secret, until_input_ends: bool) -> Result<()> {
    let runtime = cluster::runtime()?;
    let interrupted = runtime.block_on(async { interrupt::interrupted() })?;
    let node = quorate_node::Node::start(&place.directory(), &secret)?;
    drop(secret);
    let pid = place.dir.join("pid");
    fs::write(&pid, format!("{}\n", process::id())).map_err(Failure::cannot("write", &pid))?;

    let (open, closed) = tokio::sync::oneshot::channel::<()>();
    if until_input_ends {
        thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()).ok(), drop(open)));
    }
    let waited = runtime.block_on(async {
        tokio::select! {
            signal = interrupted => signal,
            _ = closed, if until_input_ends => Ok(()),
        }
    });
    _ = fs::remove_file(pid);
    node.stop();
    waited
}

fn approvals(directory: &Directory) -> Result<Report> {
    let (mut waiting, mut text) = (Vec::new(), String::new());
    for Approval { request, client, description, expires_ms, .. } in directory.approvals()? {
        text += &format!("{request}\n  {client} asks: {description}\n");
        waiting.push(json!({
            "request": request, "client": client,
            "description": description, "expires_ms": expires_ms,
        }));
    }
    if waiting.is_empty() {
        note("No request awaits approval.");
    }
    Ok(Report::default().with("waiting", waiting).shown_as(text))
}

fn audit(directory: &Directory, head: Option<&str>, print: bool) -> Result<Report> {
    let mut written = Ok(());
    let show = |entry: &AuditEntry| {
        if print && written.is_ok() {
            written = writeln!(io::stdout(), "{}", entry.json);
        }
    };
    let last = directory.verify_audit(head, show)?;
    written.map_err(|cause| Failure::new(format!("cannot write the result: {cause}")))?;
    let report = Report::default().with("entries", last.number).with("head", last.hash);
    if print {
        report.note();
        return Ok(Report::default());
    }
    Ok(report)
}

fn log_levels() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["error", "warn", "info", "debug"]).try_map(|name| name.parse())
}

/// The hash of a request or of the audit log.
fn hash(text: &str) -> Result<String, &'static str> {
    let mut bytes = [0; 32];
    hex::decode_to_slice(text, &mut bytes).map_err(|_| "a hash is 64 hex digits")?;
    Ok(hex::encode(bytes))
}
