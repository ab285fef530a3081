//! Tilde expansion in paths.

use std::path::PathBuf;

/// Expands a leading `~/` in `path` to the user's home directory.
pub fn expand_home(path: &str) -> PathBuf {
    let expanded =
        path.strip_prefix("~/").zip(std::env::home_dir()).map(|(relative_path, home)| home.join(relative_path));
    expanded.unwrap_or_else(|| path.into())
}
