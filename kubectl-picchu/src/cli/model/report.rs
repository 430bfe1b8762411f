//! What `model package` prints.

use anyhow::Result;
use indicatif::HumanBytes;
use picchu::counted;
use serde::Serialize;

use crate::{
    cli::terminal::{self, DocumentFormat, PLAIN, Stream},
    model::{LeftOut, LeftOutReason, ModelFile, ModelFiles, Packaged, SignatureCounts},
};

const MOST_NAMED: usize = 20;

#[derive(Clone, PartialEq, Eq, Serialize)]
pub(super) struct FileOutput {
    pub path: String,
    pub size: u64,
    /// If it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl From<&ModelFile> for FileOutput {
    fn from(ModelFile { path, content }: &ModelFile) -> Self {
        Self {
            path: path.to_string(),
            size: content.size,
            digest: content.digest().map(picchu::Digest::qualified),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DryRunOutput<'a> {
    files: Vec<FileOutput>,
    left_out: &'a [LeftOut],
}

pub(super) fn total_size(files: &[FileOutput]) -> u64 {
    files.iter().map(|it| it.size).fold(0, u64::saturating_add)
}

/// For a dry run.
pub(super) fn list(
    ModelFiles { all, left_out, .. }: &ModelFiles,
    output: Option<DocumentFormat>,
) -> Result<()> {
    let files = Vec::from_iter(all.iter().map(FileOutput::from));
    if let Some(format) = output {
        return format.print(&DryRunOutput { files, left_out });
    }
    for FileOutput { path, size, .. } in &files {
        Stream::Out.line(&[(PLAIN, &format!("{:>11}  {path}", HumanBytes(*size).to_string()))]);
    }
    for it in left_out {
        terminal::progress(&format!("left out: {it}"));
    }
    terminal::progress(&format!(
        "{} in all would be packaged (dry run)",
        HumanBytes(total_size(&files))
    ));
    Ok(())
}

pub(super) fn announce(
    Packaged {
        image, reference, size, written, signed, signatures, left_out, usage, ..
    }: &Packaged,
) {
    if let Some(usage) = usage {
        let examples = [
            ("A Pod that uses it", Some(&usage.pod)),
            ("Or, with KServe", usage.inference_service.as_ref()),
        ];
        for (title, yaml) in examples.into_iter().filter_map(|(title, it)| Some((title, it?))) {
            format!("# {title}:\n{yaml}---").lines().for_each(terminal::progress);
        }
    }
    let is_unasked = |it: &&LeftOut| {
        matches!(it.reason, LeftOutReason::Hidden | LeftOutReason::Credentials | LeftOutReason::Key)
    };
    let unasked = Vec::from_iter(left_out.iter().filter(is_unasked));
    unasked.iter().take(MOST_NAMED).for_each(|it| terminal::progress(&format!("left out: {it}")));
    if unasked.len() > MOST_NAMED {
        let more = unasked.len() - MOST_NAMED;
        terminal::progress(&format!("left out: {more} more, which --dry-run lists"));
    }
    if let Some(SignatureCounts { copied, left_behind }) = *signatures {
        let count = |it| counted(it, "signature", "signatures");
        terminal::progress(&format!("{} copied", count(copied)));
        if left_behind > 0 {
            terminal::warning(&format!(
                "{} left behind: cosign would no longer see the destination's own, which have the older form",
                count(left_behind)
            ));
        }
    }
    let done = if *signed { "packaged and signed" } else { "packaged" };
    let (size, written) = (HumanBytes(*size), HumanBytes(*written));
    terminal::progress(&format!("{image} {done}: {size}, of which {written} was new"));
    Stream::Out.line(&[(PLAIN, reference)]);
}
