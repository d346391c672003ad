//! Files that appear whole or not at all, and replace nothing.

use std::{io::ErrorKind, path::Path};

use quorate_api::{Code, Error, files::sync_entry};

/// Has `fill` write an empty draft that only its owner can read, which then becomes `path`.
pub(crate) fn publish<T>(
    path: &Path,
    fill: impl FnOnce(&Path) -> Result<T, Error>,
) -> Result<T, Error> {
    check_absent(path)?;
    let folder = path.parent().unwrap_or(path);
    let draft = tempfile::Builder::new().suffix(".draft").tempfile_in(folder);
    let draft = draft.map_err(Error::file(path))?;
    let filled = fill(draft.path())?;
    draft.as_file().sync_all().map_err(Error::file(path))?;
    draft.persist_noclobber(path).map_err(|failed| match failed.error.kind() {
        ErrorKind::AlreadyExists => exists(path),
        _ => Error::file(path)(failed.error),
    })?;
    sync_entry(path).map(|()| filled)
}

/// Refuses a path that is taken, before any work is done for it.
pub fn check_absent(path: &Path) -> Result<(), Error> {
    if path.exists() { Err(exists(path)) } else { Ok(()) }
}

fn exists(path: &Path) -> Error {
    Code::Conflict.because(format!("{} already exists", path.display()))
}
