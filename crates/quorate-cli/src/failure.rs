//! How a command fails: one sentence on standard error, and an exit status.

use std::{fmt::Display, io, path::Path, process::ExitCode};

use clap::error::ErrorKind;

use crate::report::note;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    sentence: String,
    status: u8,
}

impl Failure {
    /// The operation was tried, and failed.
    pub fn new(sentence: impl Display) -> Self {
        Self { sentence: sentence.to_string(), status: 1 }
    }

    /// The arguments cannot work.
    pub fn usage(sentence: impl Display) -> Self {
        Self { sentence: sentence.to_string(), status: 2 }
    }

    /// What is wrong with the contents of a file.
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::new(format!("{}: {cause}", path.display()))
    }

    /// The same failure, as one in the contents of a file.
    pub fn within(self, path: &Path) -> Self {
        Self { status: self.status, ..Self::in_file(path, self.sentence) }
    }

    /// For `map_err`, where `action` is a verb such as "read".
    pub fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Puts the parser's complaint on one line. A request for help is answered, and ends the process.
    pub fn from_arguments(error: &clap::Error) -> Self {
        if !error.use_stderr()
            || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        {
            error.exit();
        }
        let text = error.to_string();
        let complaint = text
            .trim_start_matches("error: ")
            .split("\n\n")
            .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"))
            .map(|part| part.lines().map(str::trim).collect::<Vec<_>>().join(" "));
        Self::usage(complaint.collect::<Vec<_>>().join("; "))
    }

    pub fn exit(self) -> ExitCode {
        note(format_args!("error: {}", self.sentence));
        ExitCode::from(self.status)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.sentence)
    }
}

impl From<quorate::Error> for Failure {
    fn from(error: quorate::Error) -> Self {
        Self::new(error)
    }
}

impl From<quorate_node::Error> for Failure {
    fn from(error: quorate_node::Error) -> Self {
        Self::new(error)
    }
}

impl From<quorate_bench::Error> for Failure {
    fn from(error: quorate_bench::Error) -> Self {
        Self::new(error)
    }
}

impl From<quorate::mta::Error> for Failure {
    fn from(error: quorate::mta::Error) -> Self {
        Self::new(error)
    }
}
