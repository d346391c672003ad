//! What a command says: its result on standard output, and remarks on standard error.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use quorate::KeyInfo;
use serde_json::{Map, Value};

use crate::failure::{Failure, Result};

/// A result with named fields: a JSON object under `--json`, and otherwise a table.
#[derive(Default)]
pub struct Report {
    fields: Vec<(&'static str, Value)>,
    text: Option<String>,
    binary: Option<Vec<u8>>,
    is_negative: bool,
}

impl Report {
    /// Starts with what is public about a key.
    pub fn on_key(key: &KeyInfo) -> Self {
        Self::default()
            .with("public_key", key.public_key().to_string())
            .with("curve", key.curve().name())
            .with("quorum", key.committee().quorum())
            .with("parties", key.committee().parties())
            .with("epoch", key.epoch())
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.fields.push((name, value.into()));
        self
    }

    /// Shows `text`, which may be empty, in place of the table.
    pub fn shown_as(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Gives a pipe or a file `bytes` in place of the text. A terminal still gets the text.
    pub fn piped_as(self, bytes: Vec<u8>) -> Self {
        Self { binary: Some(bytes), ..self }
    }

    /// Makes the exit status 1 unless `positive`: the command worked, and its answer is no.
    pub fn succeeding_if(self, positive: bool) -> Self {
        Self { is_negative: !positive, ..self }
    }

    /// Shows the table on standard error, for a verb whose result is a file.
    pub fn note(&self) {
        note(table(&self.fields).trim_end());
    }

    pub fn into_json(self) -> Value {
        let fields = self.fields.into_iter().map(|(name, value)| (name.to_owned(), value));
        Value::Object(fields.collect::<Map<_, _>>())
    }

    pub fn print(self, json: bool) -> Result<ExitCode> {
        let status = ExitCode::from(u8::from(self.is_negative));
        let cannot = |cause| Failure::new(format!("cannot write the result: {cause}"));
        if let Some(bytes) = self.binary.as_ref().filter(|_| !json && !io::stdout().is_terminal()) {
            io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()).map_err(cannot)?;
            return Ok(status);
        }
        let text = match self.text {
            // A server has printed its report when it started.
            None if self.fields.is_empty() => String::new(),
            _ if json => self.into_json().to_string(),
            Some(text) => text,
            None => table(&self.fields),
        };
        if !text.is_empty() {
            writeln!(io::stdout(), "{}", text.trim_end()).map_err(cannot)?;
        }
        Ok(status)
    }
}

fn table(fields: &[(&str, Value)]) -> String {
    let width = fields.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let row = |(name, value): &(&str, Value)| {
        format!("{:width$}  {}\n", name.replace('_', " "), cell(value))
    };
    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    fields.iter().filter(|(_, value)| !is_blank(value)).map(row).collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// A line on standard error. If that is closed there is nobody to tell, and the command goes on.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}
