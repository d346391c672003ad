//! Transcripts, strict encoding and work scheduling shared by the Quorate crates.
