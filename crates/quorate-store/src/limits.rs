//! The bounds on what clients and peers can add to the store, or read from it at once.

/// How many runs each coordinator may start for one request.
pub const ATTEMPTS: u32 = 8;

/// How many of one client's requests may wait for the operator.
pub const APPROVALS_PER_CLIENT: u32 = 100;

/// The certificates of one key that are read at once. They fit in one frame.
pub const HISTORY: usize = 32;

/// The keys that are offered to a peer at once.
pub(crate) const OFFERS: u32 = 16;
