//! picchu's admission webhook.

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let args = picchu_webhook::Args::parse();
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    picchu_webhook::main(args)
}
