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

/// For each account, the transactions in the journal that are not yet mined, and their bytes.
pub const UNMINED: usize = 1024;
pub const UNMINED_LEN: usize = 64 * MIB;
/// For each account, the nonces whose mined transactions stay in the journal.
pub const MINED: u64 = 1024;
/// How long a mined or an unanswered transaction stays. Mainnet takes 13 minutes to finalize.
pub const SETTLED_TIME: Duration = Duration::from_secs(15 * 60);
/// How long a transaction that was sent to a simulator stays.
pub const SIMULATED_TIME: Duration = Duration::from_secs(24 * 60 * 60);
/// The unanswered transactions of an account that are looked up at one time.
pub const LOOKUPS: usize = 16;

/// The upstream calls under way at once. More wait, within `UPSTREAM_TIME`.
pub const UPSTREAM_CALLS: usize = 32;
pub const UPSTREAM_TIME: Duration = Duration::from_secs(30);
/// One answer from the upstream, and all those that are passed on for one batch.
pub const ANSWER_LEN: usize = 16 * MIB;
