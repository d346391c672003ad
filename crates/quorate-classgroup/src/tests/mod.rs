//! Everything is compared with textbook arithmetic over `num-bigint`.

mod composition;
mod encoding;
mod group;
pub(crate) mod oracle;
