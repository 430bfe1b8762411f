//! The built-in packagers: `model package`, told what to do by a ModelPackaging.

use std::{env, path::Path};

use anyhow::{Context, Result, anyhow, bail};
use indicatif::MultiProgress;
use picchu::{
    Digest,
    model::{
        HubModel, HubOrigin, ImageName, MetadataField, ModelFormat, ModelMetadata, NO_BASE,
        NameVariables, PULL_SLOT, PUSH_SLOT, PackagerArguments, PackagerFile, files,
    },
};

use super::{
    Destination, ImageAddress, ImageLocation, ImageOptions, ModelFiles, Packaged, RegistryAccess,
    SourceOptions,
    hub::{HubAccess, HubSnapshot},
    parse_reference,
};

pub(super) struct Packager<'a> {
    pub format: ModelFormat,
    pub input: &'a PackagerFile,
    pub origin: Option<&'a HubOrigin>,
    pub notify: fn(&str),
}

impl Packager<'_> {
    pub(super) async fn push(&self, folder: &Path) -> Result<Packaged> {
        let (arguments, progress) =
            (self.input.arguments().context("cannot read the arguments")?, &MultiProgress::new());
        let registry = self
            .input
            .target(PUSH_SLOT)
            .with_context(|| format!("the slot {PUSH_SLOT} is not bound"))?;
        let options = self.image_options(&arguments)?;
        let files = self.files(folder, &arguments).await?;
        let name = image_name(&arguments, &files.metadata).context("the argument imageName")?;
        let image = format!("{}/{name}", registry.uri.trim_end_matches('/'));
        let address = ImageAddress::destination(&image).with_context(|| image.clone())?;
        let ImageAddress::Registry(reference) = &address else {
            bail!("{image} is not in a registry")
        };
        let access = RegistryAccess::to(reference, [registry]);
        let destination = Destination { location: ImageLocation { address, access }, key: None };
        if env::var_os(files::LOOK_UP_VARIABLE).is_some() {
            return destination.look_up(&files, &options, progress).await.context(
                "cannot find what the last run has pushed; run it again with model run --again",
            );
        }
        destination.package(async { Ok(files) }, &options, progress).await
    }

    async fn files(&self, folder: &Path, arguments: &PackagerArguments) -> Result<ModelFiles> {
        let (include, exclude) = (arguments.include.clone(), arguments.exclude.clone());
        let rules = &SourceOptions { include, exclude, ..SourceOptions::default() };
        let Some(HubOrigin { model, connection }) = self.origin else {
            return ModelFiles::read(folder, rules);
        };
        let model: HubModel = model.parse().map_err(anyhow::Error::msg)?;
        let Some(hub) = connection else {
            return Ok(ModelFiles::read(folder, rules)?.originating_in(&model));
        };
        let snapshot =
            HubSnapshot::list(&model, HubAccess::of_connection(hub, self.notify)?).await?;
        ModelFiles::of_hub(snapshot, rules).await
    }

    fn image_options(&self, arguments: &PackagerArguments) -> Result<ImageOptions> {
        let base = arguments.base_image.as_deref().filter(|it| *it != NO_BASE).map(parse_reference);
        let base = base.transpose().context("the argument baseImage")?.map(|reference| {
            let connections =
                [PULL_SLOT, PUSH_SLOT].into_iter().filter_map(|it| self.input.target(it));
            let access = RegistryAccess::to(&reference, connections);
            ImageLocation { address: ImageAddress::Registry(reference), access }
        });
        let platforms =
            arguments.platform.iter().flat_map(|it| it.split_terminator(',')).map(str::parse);
        Ok(ImageOptions {
            format: self.format,
            metadata: ModelMetadata(arguments.annotations.clone()),
            created: None,
            base,
            platforms: platforms
                .collect::<Result<_, _>>()
                .map_err(|why| anyhow!("the argument platform: {why}"))?,
        })
    }
}

fn image_name(arguments: &PackagerArguments, model: &ModelMetadata) -> Result<String> {
    let seed = env::var(files::SEED_VARIABLE).map(|it| Digest::of(it).0);
    let random = seed
        .map_or_else(|_| fastrand::u128(..).to_ne_bytes(), |it| std::array::from_fn(|at| it[at]));
    let commit = model.get(MetadataField::Revision).and_then(|it| it.get(..12));
    let variables = NameVariables {
        name: model.get(MetadataField::Name).unwrap_or("model"),
        version: model.get(MetadataField::Version).or(commit).unwrap_or("1"),
        uuid: &uuid::Builder::from_random_bytes(random).into_uuid().to_string(),
    };
    Ok(ImageName::render(arguments.image_name.as_deref().unwrap_or(ImageName::DEFAULT), variables)?
        .to_string())
}
