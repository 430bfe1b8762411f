//! The steps of a run, as they happen inside its pod. Each has the workspace as its working directory.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{HumanBytes, MultiProgress};
use picchu::{
    Redactor,
    model::{DownloadSpec, HubModel, HubOrigin, ModelFormat, PackagerFile, StepReport, files},
};
use picchu_engine::Refusal;
use serde::de::DeserializeOwned;

use super::{
    ModelFiles, Packaged, PullTarget, SourceOptions,
    content::total_size,
    hub::{HubAccess, HubSnapshot},
    packager::Packager,
    source::{Bucket, ObjectNotFound, ProjectManifest, unpack},
};

const LARGEST_FILE_MIB: u64 = 2;

/// An error does not quote the file, which may hold credentials.
fn read<T: DeserializeOwned>(path: impl AsRef<Path>, form: &str) -> Result<T> {
    let name = path.as_ref().display();
    ensure!(path.as_ref().is_file(), "there is no file {name}; it must be {form}");
    let bytes = File::open(&path)
        .and_then(|it| crate::files::read_within(it, LARGEST_FILE_MIB))
        .with_context(|| format!("cannot read {name}"))?;
    serde_json::from_slice(&bytes).map_err(|error| {
        anyhow!("{name} is not {form}: see line {}, column {}", error.line(), error.column())
    })
}

fn tell(report: &StepReport) -> Result<()> {
    let Some(path) = env::var_os(files::REPORT_VARIABLE) else { return Ok(()) };
    fs::write(path, serde_json::to_vec(report)?).context("cannot write the report")
}

/// Hides the secrets in a failure, and has it reach the packaging's status.
fn fail(reason: &str, error: &anyhow::Error, redactor: &Redactor) -> anyhow::Error {
    let message = redactor.text(&format!("{error:#}"));
    tell(&StepReport::failure(reason, &message))
        .map_or_else(|also| also.context(message.clone()), |()| Refusal(message.clone()).into())
}

/// Gets the model, and writes the packager's input. `secret` holds the run's Secret.
pub(crate) async fn setup(secret: &Path, notify: fn(&str)) -> Result<String> {
    let spec: DownloadSpec = read(secret.join(files::DOWNLOAD), "a download in JSON")?;
    let mut redactor = Redactor::default();
    spec.storage.hide_from(&mut redactor);
    let (name, done) = if let Ok(model) = spec.artifact_name.parse::<HubModel>() {
        (model.to_string(), from_hub(&model, &spec, notify).await)
    } else {
        let name = format!("{}/{}", spec.storage.uri.trim_end_matches('/'), spec.artifact_name);
        let done = from_bucket(&spec).await.map(|()| format!("unpacked {name}"));
        (name, done)
    };
    let done = done.map_err(|(reason, error)| fail(reason, &error.context(name), &redactor))?;
    let input =
        fs::read(secret.join(files::PACKAGER)).and_then(|it| fs::write(files::PACKAGER, it));
    input.with_context(|| format!("cannot write {}", files::PACKAGER)).map(|()| done)
}

/// With the reason that the packaging's status is to give.
type SetupError = (&'static str, anyhow::Error);

fn refused_or(reason: &'static str) -> impl Fn(anyhow::Error) -> SetupError {
    move |error| (if error.is::<Refusal>() { "ArtifactRefused" } else { reason }, error)
}

async fn from_bucket(spec: &DownloadSpec) -> Result<(), SetupError> {
    let (zip, model, progress) =
        (Path::new("artifact.zip"), Path::new(files::MODEL), &MultiProgress::new());
    let download = async {
        Bucket::of_connection(&spec.storage, &spec.artifact_name)?.download(zip, progress).await
    };
    download.await.map_err(|error| {
        (if error.is::<ObjectNotFound>() { "ArtifactNotFound" } else { "DownloadFailed" }, error)
    })?;
    let prepare = async {
        let rules =
            SourceOptions { max_unpacked_size: spec.max_unpacked_size, ..SourceOptions::default() };
        unpack(zip, model, &rules, progress).await?;
        fs::remove_file(zip)?;
        // What the manifest must hold is for the packager to say.
        ProjectManifest::read(model).unwrap_or_default().check()
    };
    prepare.await.map_err(refused_or("UnpackFailed"))
}

async fn from_hub(
    model: &HubModel,
    spec: &DownloadSpec,
    notify: fn(&str),
) -> Result<String, SetupError> {
    let list =
        async { HubSnapshot::list(model, HubAccess::of_connection(&spec.storage, notify)?).await };
    let snapshot = list.await.map_err(|error| {
        (if error.is::<Refusal>() { "ArtifactNotFound" } else { "DownloadFailed" }, error)
    })?;
    let (model, streams) = (snapshot.model.to_string(), spec.packager_streams);
    let prepare = async {
        if !streams {
            let files = ModelFiles::of_hub(snapshot, &SourceOptions::default()).await?.all;
            let size = total_size(&files);
            ensure!(
                spec.max_unpacked_size.is_none_or(|limit| size <= limit),
                Refusal(format!("it has {}; raise spec.maxUnpackedSize", HumanBytes(size)))
            );
            let (folder, progress) = (Path::new(files::MODEL), &MultiProgress::new());
            PullTarget { folder, overwrite: false, progress }.download(&files).await?;
        }
        let origin =
            HubOrigin { model: model.clone(), connection: streams.then(|| spec.storage.clone()) };
        Ok(fs::write(files::HUB_ORIGIN, serde_json::to_vec(&origin)?)?)
    };
    prepare.await.map_err(refused_or("DownloadFailed"))?;
    Ok(format!("{} {model}", if streams { "found" } else { "downloaded" }))
}

/// A built-in packager, under Legion's contract.
pub(crate) async fn pack(
    format: ModelFormat,
    model: &Path,
    input: &Path,
    notify: fn(&str),
) -> Result<Packaged> {
    let input: PackagerFile = read(input, "a packager's input in JSON")?;
    let origin = Some(Path::new(files::HUB_ORIGIN)).filter(|it| it.exists());
    let origin: Option<HubOrigin> =
        origin.map(|it| read(it, "as the first step wrote it")).transpose()?;
    let mut redactor = input.redactor();
    origin.iter().flat_map(|it| &it.connection).for_each(|it| it.hide_from(&mut redactor));
    let packaged =
        Packager { format, input: &input, origin: origin.as_ref(), notify }.push(model).await;
    let packaged = packaged.map_err(|error| fail("PackagingFailed", &error, &redactor))?;
    let results = BTreeMap::from([
        ("image", &packaged.image),
        ("digest", &packaged.digest),
        ("reference", &packaged.reference),
    ]);
    fs::write(files::RESULT, serde_json::to_vec(&results)?)
        .with_context(|| format!("cannot write {}", files::RESULT))?;
    Ok(packaged)
}

/// Reports what the packager has written.
pub(crate) fn result() -> Result<BTreeMap<String, String>> {
    let collect = || {
        let redactor =
            read::<PackagerFile>(files::PACKAGER, "as the first step wrote it")?.redactor();
        let results: BTreeMap<String, String> =
            read(files::RESULT, "a JSON object of strings, in the packager's working directory")?;
        let results: BTreeMap<_, _> = results
            .iter()
            .map(|(name, value)| (redactor.text(name), redactor.text(value)))
            .collect();
        ensure!(
            serde_json::to_vec(&results)?.len() <= StepReport::LONGEST,
            "the results are longer than the limit of {} bytes",
            StepReport::LONGEST
        );
        Ok(results)
    };
    let results = collect().map_err(|error| fail("ResultInvalid", &error, &Redactor::default()))?;
    tell(&StepReport::Results(results.clone())).map(|()| results)
}
