//! The choice of files from a source, and the limits on them.

use picchu_engine::Refusal;

pub(in crate::model) const MOST_ENTRIES: usize = 100_000;

#[derive(Default)]
pub(crate) struct SourceOptions {
    /// Whether a link in a folder stands for what it points to.
    pub follow_links: bool,
    /// In bytes.
    pub max_unpacked_size: Option<u64>,
    /// Patterns of files to package, though they would be left out.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

pub(in crate::model) fn refuse(name: &str, why: &str) -> anyhow::Error {
    Refusal(format!("{:?} is refused: {why}", format!("{name:.200}"))).into()
}

pub(in crate::model) fn too_many() -> anyhow::Error {
    Refusal(format!("it holds more than the limit of {MOST_ENTRIES} entries")).into()
}

/// The most that an archive of this size may unpack to. Weights hardly compress, and Deflate
/// reaches about 1,000 times.
pub(in crate::model) fn unpacked_limit(size: u64) -> u64 {
    size.saturating_mul(100).max(256 << 20)
}
