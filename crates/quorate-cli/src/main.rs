//! The `quorate` executable.

fn main() -> std::process::ExitCode {
    quorate_cli::main()
}
