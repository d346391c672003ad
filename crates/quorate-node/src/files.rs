//! Bounded reads, and durable writes that replace nothing.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::Path,
};

use zeroize::Zeroizing;

use crate::{Code, Error, identity::random};

/// Reads a text of at most `limit` bytes. A short one leaves no copy behind.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<Zeroizing<String>, Error> {
    let mut text = Zeroizing::new(String::with_capacity(4096));
    let read = File::open(path).and_then(|it| it.take(limit as u64 + 1).read_to_string(&mut text));
    let problem = format!("{}: it is longer than {limit} bytes", path.display());
    Code::Invalid.unless(read.map_err(Error::file(path))? <= limit, problem).map(|()| text)
}

/// Writes a file that does not exist yet, for its owner alone.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path).map_err(Error::file(path))?;
    file.write_all(bytes).and_then(|()| file.sync_all()).map_err(Error::file(path))?;
    sync_entry(path)
}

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

/// Makes a new file's name as durable as its content.
fn sync_entry(path: &Path) -> Result<(), Error> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    if cfg!(unix) {
        File::open(parent).and_then(|parent| parent.sync_all()).map_err(Error::file(parent))?;
    }
    Ok(())
}
