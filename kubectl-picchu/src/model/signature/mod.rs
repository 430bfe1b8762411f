//! An image's signatures. cosign has two forms of them: a bundle, which is a manifest that refers to
//! the image, and the older layer under a tag. Once an image has a bundle, cosign looks at nothing else.

mod attached;
mod key;

pub(super) use attached::AttachedSignatures;
pub(crate) use key::CosignKey;
