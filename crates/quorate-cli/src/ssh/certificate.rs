//! Certificates in files, as `ssh-keygen -s` writes them.

use std::path::Path;

use quorate_payloads::{Error, ssh::Key};

use crate::{
    failure::{Failure, Result},
    input, text,
};

const MAX_FILE_LEN: usize = 32 << 10;

/// The file has one line, besides comments: a type, base64, and perhaps a comment.
pub fn read(path: &Path) -> Result<Key> {
    let text = text::decode(&input::read("an SSH certificate", path, MAX_FILE_LEN)?);
    let lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let blob = match lines.collect::<Vec<_>>().as_slice() {
        [line] => line.split_whitespace().nth(1).and_then(text::from_base64),
        _ => None,
    };
    let unread = || Error::new("this is not one OpenSSH certificate on one line");
    blob.ok_or_else(unread).and_then(Key::from_certificate).map_err(|it| Failure::in_file(path, it))
}
