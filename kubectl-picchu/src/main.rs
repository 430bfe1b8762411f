//! picchu's kubectl plugin.

use std::process::ExitCode;

fn main() -> ExitCode {
    let cli = kubectl_picchu::Cli::from_environment();
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    cli.run()
}
