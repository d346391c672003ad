pub(crate) use crate::unbuilt::Unbuilt as JoyeLibert;

/// The profile as the paper prints it, for benchmarks.
#[cfg(feature = "testing")]
pub mod printed {}
