//! Writes the CRDs into a folder: `cargo run -p picchu --example crds -- FOLDER`.

use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("name the folder to write to")?);
    for crd in picchu::crd::all() {
        let yaml = serde_saphyr::to_string(&crd)?;
        let text = format!("# Generated from the Rust types by ./dev crds.\n{yaml}");
        fs::write(folder.join(&crd.spec.names.plural).with_extension("yaml"), text)?;
    }
    Ok(())
}
