//! The name of a model on Hugging Face's hub.

use std::{fmt, str::FromStr};

use picchu_core::Advice;

const SCHEME: &str = "hf://";
const LONGEST_PART: usize = 96;

/// `hf://ORG/MODEL[@REVISION]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubModel {
    id: String,
    revision: Option<String>,
}

impl HubModel {
    /// Whether `text` is meant as one, rightly written or not.
    pub fn is_meant_by(text: &str) -> bool {
        text.get(..SCHEME.len()).is_some_and(|it| it.eq_ignore_ascii_case(SCHEME))
    }

    /// `ORG/MODEL`. The oldest models have no organisation.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// `MODEL`
    pub fn name(&self) -> &str {
        self.id.rsplit('/').next().unwrap_or_default()
    }

    /// A branch, a tag or a commit.
    pub fn revision(&self) -> &str {
        self.revision.as_deref().unwrap_or("main")
    }

    /// The same model at another revision.
    pub fn at(&self, revision: &str) -> Self {
        Self { id: self.id.clone(), revision: Some(revision.into()) }
    }

    /// Its address with no revision. It names no server, so every mirror gives the same image.
    pub fn source(&self) -> String {
        format!("{SCHEME}{}", self.id)
    }
}

impl FromStr for HubModel {
    type Err = Advice;

    fn from_str(text: &str) -> Result<Self, Advice> {
        const FORM: Advice = "use hf://ORG/MODEL, or hf://ORG/MODEL@REVISION";
        if !Self::is_meant_by(text) {
            return Err(FORM);
        }
        let name = text[SCHEME.len()..].trim_end_matches('/');
        let (id, revision) = name.split_once('@').map_or((name, None), |(id, it)| (id, Some(it)));
        let is_word = |part: &str, signs: &str| {
            (1..=LONGEST_PART).contains(&part.len())
                && !part.starts_with('.')
                && part.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
        };
        let is_revision = |it: &str| it.split('/').all(|part| is_word(part, "-_.+="));
        if !id.split('/').all(|it| is_word(it, "-_.")) || !revision.is_none_or(is_revision) {
            return Err(FORM);
        }
        if id.split('/').count() > 2 {
            return Err("name a whole model as hf://ORG/MODEL, and choose its files with patterns");
        }
        Ok(Self { id: id.into(), revision: revision.map(String::from) })
    }
}

impl fmt::Display for HubModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source())?;
        self.revision.iter().try_for_each(|it| write!(f, "@{it}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_a_model_and_a_revision_and_nothing_that_changes_a_url() {
        for (text, expected) in [
            ("hf://Qwen/Qwen2.5-0.5B", "Qwen/Qwen2.5-0.5B at main"),
            ("HF://gpt2/", "gpt2 at main"),
            ("hf://a/b@refs/pr/7", "a/b at refs/pr/7"),
            ("hf://a/b/model.gguf", "name a whole model"),
            ("hf://a/b:v1", "use hf://"),
            ("hf://a/b@", "use hf://"),
            ("hf://a/..", "use hf://"),
            ("hf://a/b@../../c", "use hf://"),
            ("hf://a/b?token=1", "use hf://"),
            ("hf://user:token@a/b", "use hf://"),
            ("hf://", "use hf://"),
            ("hf:/\u{e9}", "use hf://"),
        ] {
            let said = text
                .parse::<HubModel>()
                .map_or_else(String::from, |it| format!("{} at {}", it.id(), it.revision()));
            assert!(said.starts_with(expected), "{text}: {said}");
        }
    }
}
