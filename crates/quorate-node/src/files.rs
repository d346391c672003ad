//! Files that appear whole or not at all.

use std::{
    fs::{self, File},
    path::Path,
};

use quorate_api::{files::sync_entry, random};

use crate::{Code, Error};

/// Has `make` write a draft, which becomes `path` only once it is whole.
pub(crate) fn publish<T>(
    path: &Path,
    make: impl FnOnce(&Path) -> Result<T, Error>,
) -> Result<T, Error> {
    check_absent(path)?;
    let draft = path.with_added_extension(format!("{}.draft", hex::encode(random::<4>())));
    let made = make(&draft).and_then(|made| {
        let moved = File::open(&draft).and_then(|file| file.sync_all());
        moved.and_then(|()| fs::rename(&draft, path)).map_err(Error::file(path))?;
        sync_entry(path).map(|()| made)
    });
    made.inspect_err(|_| _ = fs::remove_file(&draft))
}

pub(crate) fn check_absent(path: &Path) -> Result<(), Error> {
    Code::Conflict.unless(!path.exists(), format!("{} already exists", path.display()))
}
