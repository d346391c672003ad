//! `--out` and the files that a cluster cannot do without.

use crate::sandbox::{Sandbox, shares};

#[test]
fn out_never_replaces_a_clients_key_or_a_nodes_files() {
    let sandbox = Sandbox::with_key();
    quorate_node::loopback_cluster(&sandbox.path("c"), 2).unwrap();
    sandbox.ok("node backup --dir c/node1 --out backup");
    sandbox.write("identity", sandbox.read("c/client.key"));
    sandbox.write("secret", sandbox.read("c/node1/store.key"));
    sandbox.write("own.key", [7; 64]);
    sandbox.write("c/node2/store.sqlite-wal", "");

    let sign = format!("sign {} message --out", shares("key", &[1, 2]));
    for (out, cause) in [
        ("identity", "holds a key"),
        ("c/node1/store.sqlite", "store or backup"),
        ("c/node2/store.sqlite-wal", "store or backup"),
        ("backup", "store or backup"),
        ("c/node1/store.key", "a key file"),
        ("secret", "a key file"),
        ("own.key", "a key file"),
    ] {
        sandbox.refuses(&format!("{sign} {out}"), 1, cause);
    }
    for _ in 0..2 {
        sandbox.ok(&format!("{sign} signature"));
    }
    sandbox.write("empty.key", "");
    sandbox.ok(&format!("export --yes {} --out empty.key", shares("key", &[1, 2])));
}
