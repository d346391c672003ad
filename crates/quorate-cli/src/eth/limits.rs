//! Every fixed bound on what a caller or the upstream can make the signer hold or wait for.

use std::time::Duration;

const MIB: usize = 1 << 20;

pub const CONNECTIONS: usize = 512;
pub const REQUESTS: usize = 256;
pub const HEADERS_LEN: usize = 16 << 10;
pub const BODY_LEN: usize = MIB;
pub const BATCH: usize = 1000;
/// For a request's headers, its body, an idle connection, or a client that reads nothing.
pub const READ_TIME: Duration = Duration::from_secs(10);
/// For the requests in hand, once the signer is told to stop.
pub const STOP_TIME: Duration = Duration::from_secs(10);

/// The signatures under way at once. More wait.
pub const SIGNING: usize = 16;
/// How long a send waits for the account's earlier ones.
pub const QUEUE_TIME: Duration = Duration::from_secs(300);
/// For each account, the sent transactions that are remembered.
pub const UNCOUNTED: usize = 1024;
/// How long after a send the upstream may deny knowing it, before it counts as dropped.
pub const SPREAD_TIME: Duration = Duration::from_secs(60);

/// The upstream calls under way at once. More wait, within `UPSTREAM_TIME`.
pub const UPSTREAM_CALLS: usize = 32;
pub const UPSTREAM_TIME: Duration = Duration::from_secs(30);
/// One answer from the upstream, and all those that are passed on for one batch.
pub const ANSWER_LEN: usize = 16 * MIB;
