/// What a measurement gives.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a measurement stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Making a key or signing failed.
    #[error(transparent)]
    Library(#[from] quorate::Error),
    /// An MtA failed.
    #[error(transparent)]
    Mta(#[from] quorate::mta::Error),
    /// A request to the cluster failed.
    #[error(transparent)]
    Cluster(#[from] quorate_client::Error),
    /// What was measured did not do its job, so its figures would mean nothing.
    #[error("{0}")]
    Unsound(&'static str),
}
