//! Showing text that others wrote.

/// Spells out the characters that would steer a terminal, hide, or turn the line around.
pub fn printable(text: &str) -> String {
    let show = |c: char| match c {
        ' '..='~' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(show).collect()
}
