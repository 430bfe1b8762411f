//! `kubectl picchu model package`

use std::{env, net::IpAddr, path::Path};

use anyhow::{Context, Result, ensure};
use indicatif::MultiProgress;
use jiff::Timestamp;
use picchu::{
    Quantity,
    model::{HubModel, MetadataField, ModelFormat, ModelMetadata, NO_BASE},
};

use super::{
    flags::{RegistryArgs, format, private_key, public_key, unless_interrupted},
    report,
};
use crate::{
    cli::{exit::Exit, terminal},
    model::{
        Destination, ImageAddress, ImageLocation, ImageOptions, LeftOutReason, ModelFiles,
        ModelSource, Packaged, Platform, RegistryAccess, SourceOptions, StoredModel, check,
        parse_reference,
    },
};

const SOURCES: &str = "A folder, a .zip, one file, hf://ORG/MODEL[@REVISION], oci://REF, or s3://, gs:// or az:// with BUCKET/PATH";

/// Push a model to a registry, with no cluster and no Docker daemon
///
/// The same files always give the same digest. The last line on standard output is the reference
/// with that digest. Hidden files are left out, since they may hold credentials. An image in --from
/// is copied as it is, with its signatures, unless a flag changes it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl picchu model package --from ./wine --to example.org/models/wine:1.0\n  \
    kubectl picchu model package --from hf://distilbert/distilgpt2 --to example.org/models/gpt:1 --format modelcar --base busybox:1.37 --key cosign.key\n  \
    kubectl picchu model package --from oci://example.org/staging/wine:1.0 --to example.org/models/wine:1.0")]
pub(in crate::cli) struct PackageCommand {
    #[arg(long, value_name = "SOURCE", help = SOURCES)]
    from: String,
    /// HOST/REPOSITORY[:TAG], or oci:FOLDER[:TAG] for an OCI layout
    #[arg(long, value_name = "REF")]
    to: String,
    /// A CNCF artifact, or an image with the files under /models for KServe and image volumes [default: that of an image in --from, or else modelpack]
    #[arg(long, value_parser = format())]
    format: Option<ModelFormat>,
    /// The image under a modelcar: one with a shell for KServe, such as busybox:1.37, or scratch for none
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// A modelcar's platforms. Several make an index [default: those of an image in --from, or else linux/amd64]
    #[arg(long, value_name = "OS/ARCH", value_delimiter = ',')]
    platform: Vec<Platform>,
    /// The model's name [default: what its source and its files say]
    #[arg(long, value_name = "NAME")]
    model_name: Option<String>,
    /// The model's version [default: that in legion.project.yaml]
    #[arg(long, value_name = "VERSION")]
    model_version: Option<String>,
    /// Put this into the manifest; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", value_parser = ModelMetadata::annotation)]
    annotation: Vec<(String, String)>,
    /// Sign the image before it gets its tag. It is cosign's private key, or a URI that cosign takes
    #[arg(long, value_name = "FILE")]
    key: Option<String>,
    #[command(flatten)]
    registry: RegistryArgs,
    #[command(flatten)]
    image: SourceImageArgs,
    /// In a folder, package what a link points to
    #[arg(long)]
    follow_links: bool,
    /// Package these too, though they are hidden or in .modelignore; repeat it for more
    #[arg(long, value_name = "PATTERN")]
    include: Vec<String>,
    /// Leave these out, as a line of .gitignore would; repeat it for more
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// List the files that would be packaged, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The most that a zip may unpack to [default: 100 times its size, or 256Mi if that is more]
    #[arg(long, value_name = "SIZE")]
    max_unpacked_size: Option<Quantity>,
    /// Print a document instead of the reference
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<terminal::DocumentFormat>,
}

/// For an image in `--from`.
#[derive(clap::Args)]
struct SourceImageArgs {
    /// Refuse an image in --from that this public key has not signed
    #[arg(long, value_name = "FILE")]
    from_key: Option<String>,
    /// Reach the registry in --from without TLS
    #[arg(long)]
    from_plain_http: bool,
    /// Copy an image without its signatures
    #[arg(long)]
    no_signatures: bool,
}

impl PackageCommand {
    pub(super) async fn run(self) -> Result<Exit> {
        let address = ImageAddress::destination(&self.to).context("--to")?;
        let access =
            RegistryAccess::of_user(self.registry.plain_http, self.registry.authorities()?);
        let (location, key) =
            (ImageLocation { address, access }, self.key.as_deref().map(private_key).transpose()?);
        let (to, progress) = (&Destination { location, key }, &MultiProgress::new());
        let packaged = match ImageAddress::source(&self.from).context("--from")? {
            Some(image) => unless_interrupted(self.package_image(image, to, progress)).await?,
            None => unless_interrupted(self.package_files(to, progress)).await?,
        };
        match (packaged, self.output) {
            (Some(packaged), Some(format)) => format.print(&packaged)?,
            (Some(packaged), None) => report::announce(&packaged),
            (None, _) => {}
        }
        Ok(Exit::Done)
    }

    /// `None` after a dry run.
    async fn package_files(
        &self,
        to: &Destination,
        progress: &MultiProgress,
    ) -> Result<Option<Packaged>> {
        let (source, address) = (ModelSource::parse(&self.from)?, &to.location.address);
        ensure!(
            self.image.from_key.is_none(),
            "--from-key is for an image in --from, and this is none; remove it"
        );
        if let (ModelSource::Local(model), ImageAddress::Layout { folder, .. }) = (&source, address)
        {
            ensure!(
                !lies_inside(folder, model),
                "--to lies inside --from, so it would be packaged too; name a folder outside"
            );
        }
        let (options, rules) = (self.image_options(None, address)?, self.source_options()?);
        let files = ModelFiles::fetch(&source, &rules, progress, terminal::progress);
        self.deliver(files, Some(options), to, progress).await
    }

    async fn package_image(
        &self,
        address: ImageAddress,
        to: &Destination,
        progress: &MultiProgress,
    ) -> Result<Option<Packaged>> {
        let is_meant = is_loopback(&address) || shares_tls(&address, &to.location.address);
        let plain_http = self.image.from_plain_http || (self.registry.plain_http && is_meant);
        let access = RegistryAccess::of_source(plain_http, self.registry.authorities()?);
        let key = public_key(self.image.from_key.as_deref(), "--from-key")?;
        let image =
            StoredModel::open(&ImageLocation { address, access }, None, key.as_ref()).await?;
        let is_copy =
            self.format.is_none_or(|it| Some(it) == image.format) && !self.changes_an_image();
        if is_copy && !self.dry_run {
            return to.promote(&image, !self.image.no_signatures, progress).await.map(Some);
        }
        let options = (!is_copy)
            .then(|| self.image_options(Some(&image), &to.location.address))
            .transpose()?;
        let image =
            if is_copy { image } else { image.narrowed_to(&self.platform, progress).await? };
        let rules = self.source_options()?;
        self.deliver(ModelFiles::of_image(&image, &rules, progress), options, to, progress).await
    }

    /// `options` is `None` for the dry run of a copy.
    async fn deliver(
        &self,
        files: impl Future<Output = Result<ModelFiles>>,
        options: Option<ImageOptions>,
        to: &Destination,
        progress: &MultiProgress,
    ) -> Result<Option<Packaged>> {
        let files = async { files.await.inspect(|it| self.warn_of_idle_patterns(it)) };
        if let Some(options) = options.as_ref().filter(|_| !self.dry_run) {
            return Box::pin(to.package(files, options, progress)).await.map(Some);
        }
        let files = files.await?;
        options.iter().try_for_each(|it| check(it, &files))?;
        report::list(&files, self.output).map(|()| None)
    }

    fn warn_of_idle_patterns(&self, files: &ModelFiles) {
        if !self.exclude.is_empty()
            && files.left_out.iter().all(|it| it.reason != LeftOutReason::Excluded)
        {
            terminal::warning(&format!(
                "--exclude {:?} has left nothing out; check the spelling, and give the flag once for each pattern",
                self.exclude.join(" ")
            ));
        }
        // Hugging Face's own --include means that.
        if !self.include.is_empty() && self.exclude.is_empty() && HubModel::is_meant_by(&self.from)
        {
            terminal::warning("--include only adds files; to package no others, add --exclude '*'");
        }
    }

    fn changes_an_image(&self) -> bool {
        [&self.base, &self.model_name, &self.model_version].iter().any(|it| it.is_some())
            || !(self.platform.is_empty() && self.annotation.is_empty() && self.exclude.is_empty())
    }

    fn source_options(&self) -> Result<SourceOptions> {
        let limit = self.max_unpacked_size.map(|it| it.units().try_into()).transpose();
        Ok(SourceOptions {
            follow_links: self.follow_links,
            max_unpacked_size: limit.ok().context("--max-unpacked-size is negative")?,
            include: self.include.clone(),
            exclude: self.exclude.clone(),
        })
    }

    fn image_options(
        &self,
        source: Option<&StoredModel>,
        to: &ImageAddress,
    ) -> Result<ImageOptions> {
        let format =
            self.format.or(source.and_then(|it| it.format)).unwrap_or(ModelFormat::ModelPack);
        let inherited = source.map(|it| it.platforms.clone()).unwrap_or_default();
        match format {
            ModelFormat::ModelPack => ensure!(
                self.base.is_none() && (self.platform.is_empty() || inherited.len() > 1),
                "--base and --platform are for an image; add --format modelcar"
            ),
            ModelFormat::ModelCar if source.is_some_and(|it| it.format == Some(format)) => ensure!(
                self.base.is_some(),
                "these flags make a new image, so name its base again, as --base busybox:1.37 or --base {NO_BASE}"
            ),
            ModelFormat::ModelCar => ensure!(
                self.base.is_some(),
                "KServe cannot start a modelcar with no base; add --base busybox:1.37, or --base {NO_BASE} for an image volume"
            ),
        }
        let base = self.base.as_deref().filter(|it| *it != NO_BASE).map(parse_reference);
        let authorities = self.registry.authorities()?;
        let base = base.transpose().context("--base")?.map(ImageAddress::Registry).map(|address| {
            let plain_http = self.registry.plain_http && shares_tls(&address, to);
            ImageLocation { address, access: RegistryAccess::of_user(plain_http, authorities) }
        });
        let named = [
            (MetadataField::Name, &self.model_name),
            (MetadataField::Version, &self.model_version),
        ];
        let named =
            named.into_iter().filter_map(|(field, it)| Some((field.key().into(), it.clone()?)));
        let metadata = ModelMetadata(self.annotation.iter().cloned().chain(named).collect());
        let platforms = match format {
            ModelFormat::ModelPack => vec![],
            ModelFormat::ModelCar if self.platform.is_empty() => inherited,
            ModelFormat::ModelCar => self.platform.clone(),
        };
        Ok(ImageOptions { format, metadata, created: source_date()?, base, platforms })
    }
}

/// Another registry keeps its TLS, unless `--plain-http` has no other registry to mean.
fn shares_tls(image: &ImageAddress, to: &ImageAddress) -> bool {
    to.registry().is_none_or(|it| Some(it) == image.registry())
}

fn is_loopback(image: &ImageAddress) -> bool {
    let host = image.registry().and_then(|it| it.split(':').next()).unwrap_or_default();
    host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

/// `folder` need not exist yet.
fn lies_inside(folder: &Path, model: &Path) -> bool {
    let folder = Path::new(".").join(folder);
    let nearest = folder.ancestors().find_map(|it| it.canonicalize().ok());
    nearest.zip(model.canonicalize().ok()).is_some_and(|(folder, model)| folder.starts_with(model))
}

/// See <https://reproducible-builds.org/specs/source-date-epoch/>.
fn source_date() -> Result<Option<Timestamp>> {
    let Some(text) = env::var("SOURCE_DATE_EPOCH").ok().filter(|it| !it.is_empty()) else {
        return Ok(None);
    };
    let time =
        text.parse::<u32>().ok().and_then(|seconds| Timestamp::from_second(seconds.into()).ok());
    time.map(Some)
        .with_context(|| format!("SOURCE_DATE_EPOCH is {text:?}; use whole seconds since 1970"))
}
