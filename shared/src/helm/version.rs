//! Choosing a chart's version, as Helm does.

use std::{fmt, str::FromStr};

use nodejs_semver::{Range, Version};

use crate::text::Advice;

/// A version, or a range of them. Pre-releases count only for a range that names one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VersionRange {
    text: String,
    range: Range,
}

impl FromStr for VersionRange {
    type Err = Advice;

    fn from_str(text: &str) -> Result<Self, Advice> {
        const ADVICE: Advice = "use a version, or a range such as ^1.2, 1.x or >=1.2 <2";
        let text = if text.trim().is_empty() { "*" } else { text.trim() };
        // Helm lets a comma mean "and". The parser would skip a word that it does not know, such as
        // !=1.3, and so widen the range.
        let spaced = text.replace(',', " ");
        let words = spaced.split(|c: char| c.is_whitespace() || c == '|');
        let mut versions = words.map(|word| word.trim_start_matches(['<', '>', '=', '^', '~']));
        if versions.any(|it| !["", "-"].contains(&it) && Range::parse(it).is_err()) {
            return Err(ADVICE);
        }
        Ok(Self { text: text.into(), range: Range::parse(spaced).or(Err(ADVICE))? })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl VersionRange {
    /// Its text, if that is one whole version, so that nothing needs listing.
    pub fn exact(&self) -> Option<&str> {
        let plain = self.text.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c));
        (plain && Version::parse(&self.text).is_ok()).then_some(&self.text)
    }

    /// Whether `version` is in it.
    pub fn allows(&self, version: &str) -> bool {
        self.newest([version], |it| it).is_some()
    }

    /// The candidate that is spelt like the range, or else the newest in it.
    pub fn newest<T>(
        &self,
        candidates: impl IntoIterator<Item = T>,
        version_of: impl Fn(&T) -> &str,
    ) -> Option<T> {
        // npm would count only the pre-releases of the very version that is named.
        let previews = self
            .text
            .split_whitespace()
            .any(|word| word != "-" && word.split('+').next().is_some_and(|it| it.contains('-')));
        let ranked = candidates.into_iter().filter_map(|candidate| {
            let text = version_of(&candidate);
            let version = Version::parse(text)
                .ok()
                .filter(|it| self.range.satisfies_with_prerelease(it, previews));
            let rank = (text == self.text, version);
            (rank.0 || rank.1.is_some()).then_some((rank, candidate))
        });
        ranked.max_by(|(a, _), (b, _)| a.cmp(b)).map(|(_, candidate)| candidate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_in_the_range_is_chosen() {
        let published =
            ["0.9.0", "1.2.0", "v1.2.5", "1.10.0+b", "1.10.0+a", "2.0.0", "2.1.0-rc.1", "nightly"];
        let cases = [
            ("", Some("2.0.0")),
            ("1.2.0", Some("1.2.0")),
            ("1.2", Some("v1.2.5")),
            ("~1.2.0", Some("v1.2.5")),
            ("1.10.0+b", Some("1.10.0+b")),
            (">= 1.2, < 1.10", Some("v1.2.5")),
            ("0.1 - 1.2.0", Some("1.2.0")),
            ("^0.9 || 1.2.x", Some("v1.2.5")),
            (">=2.1.0-0", Some("2.1.0-rc.1")),
            (">=0.0.0-0", Some("2.1.0-rc.1")),
            ("^1.0.0-0", Some("1.10.0+a")),
            (">2", None),
        ];
        for (range, expected) in cases {
            let range: VersionRange = range.parse().unwrap();
            assert_eq!(range.newest(published, |it| it), expected, "{range}");
        }
    }

    #[test]
    fn no_part_of_a_range_is_skipped() {
        for text in ["latest", ">=1.2 !=1.3.0", ">=1.2 and <2", "1.2.3 ~1.y"] {
            assert!(text.parse::<VersionRange>().unwrap_err().contains("range"), "{text}");
        }
    }

    #[test]
    fn only_a_whole_version_is_exact() {
        for (text, exact) in
            [("1.2.3", true), ("v1.2.3-rc.1+x", true), ("1.2", false), ("=1.2.3", false)]
        {
            assert_eq!(text.parse::<VersionRange>().unwrap().exact().is_some(), exact, "{text}");
        }
    }
}
