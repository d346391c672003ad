//! The password of the key that is imported, which is not the passphrase of its new shares.

use std::{env, path::Path};

use age::secrecy::{ExposeSecret, SecretString};
use zeroize::Zeroizing;

use crate::{
    failure::{Failure, Result},
    progress,
    shares::passphrase::{self, VARIABLE},
};

/// What `--password-file` holds, if it was given. An empty file is the empty password.
pub struct Password(pub(super) Option<SecretString>);

impl Password {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let line = |path| Ok(passphrase::line_in(path)?.unwrap_or_default());
        file.map(line).transpose().map(Self)
    }

    /// Opens a `what` with the file's password, or else the environment's, or else a typed one.
    /// `open` gives `None` for a wrong one.
    pub(super) fn unlock<T>(
        &self,
        what: &str,
        open: impl Fn(&str) -> Result<Option<T>>,
    ) -> Result<T> {
        let open = |password: &str| progress::during("Decrypting the key", |_| open(password));
        let wrong = || Failure::new(format!("the password does not open this {what}"));
        if let Some(given) = &self.0 {
            return open(given.expose_secret())?.ok_or_else(wrong);
        }
        let variable = env::var(VARIABLE).ok().map(Zeroizing::new);
        if let Some(password) = &variable
            && let Some(opened) = open(password)?
        {
            return Ok(opened);
        }
        match passphrase::ask(&format!("Password of the {what}: "))? {
            Some(typed) => open(&typed)?.ok_or_else(wrong),
            None if variable.is_some() => Err(Failure::new(format!(
                "{VARIABLE} does not open this {what}: give its password with --password-file"
            ))),
            None => Err(Failure::new(format!(
                "this {what} is encrypted: give its password with --password-file"
            ))),
        }
    }

    /// A phrase's passphrase, which is empty if it has none. Every passphrase gives some wallet, so
    /// the environment's is never tried.
    pub(super) fn of_phrase(&self) -> Result<SecretString> {
        if let Some(given) = &self.0 {
            return Ok(given.clone());
        }
        let typed = passphrase::ask("BIP39 passphrase (press Enter if the wallet has none): ")?;
        Ok(typed.map(|typed| typed.as_str().into()).unwrap_or_default())
    }
}
