//! Model packaging.

mod admission;
mod clouds;
mod hub;
mod hub_pods;
mod package;
mod pods;
mod promotion;
mod pull;
mod reconcile;
mod refusals;
mod registries;
mod selection;
mod signatures;

use std::{
    fs,
    io::{Cursor, Write},
    path::PathBuf,
};

use anyhow::Result;
use base64::prelude::*;
use picchu_tests::{
    Call, ControlPlane, HUB_TOKEN, Hub, KEY_ID, KEY_SECRET, PASSWORD, USER, program,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::fixtures::{field, list, merged};

const PROJECT: &str = "model: {name: Wine, version: 1.10, workDir: legion_model}\n";

/// A modelcar with no base, in flags.
const BARE_CAR: &str = "--format modelcar --base scratch";

/// A model's paths and contents.
const MODEL: [(&str, &[u8]); 5] = [
    ("README.md", b"# Wine"),
    ("legion.project.yaml", PROJECT.as_bytes()),
    ("legion_model/__init__.py", b""),
    ("legion_model/poids \u{e9}t\u{e9}.onnx", b"\x00\xff\r\n"),
    ("weights.bin", b"full-bodied"),
];

fn zip<'a>(entries: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(vec![]));
    for (name, content) in entries {
        zip.start_file(name, SimpleFileOptions::default())?;
        zip.write_all(content)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// As Legion's trainer makes it: a slash before every name, and an entry that is only a slash.
fn legion_zip() -> Result<Vec<u8>> {
    let names = MODEL.map(|(name, _)| format!("/{name}"));
    zip([("/", &b""[..])]
        .into_iter()
        .chain(names.iter().map(String::as_str).zip(MODEL.map(|(_, it)| it))))
}

/// A scratch folder that is also the user's home, with [`MODEL`] in `model`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Result<Self> {
        let desk = Self(TempDir::with_prefix("picchu-desk-")?);
        for (name, content) in MODEL {
            desk.write(&format!("model/{name}"), content)?;
        }
        fs::create_dir(desk.path("tmp"))?;
        Ok(desk)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        fs::create_dir_all(self.path(name).parent().unwrap())?;
        Ok(fs::write(self.path(name), content)?)
    }

    fn call(&self, name: &str, words: &str) -> Call {
        program(name, words)
            .within(&self.0)
            .env("HOME", self.0.path())
            .env("TMPDIR", self.path("tmp"))
    }

    fn package(&self, words: &str) -> Call {
        self.model(&format!("package {words}"))
    }

    fn model(&self, words: &str) -> Call {
        self.call("kubectl-picchu", &format!("model {words}"))
    }

    /// A hub that has a model of the shape that Transformers saves, from the folder `hub`.
    fn hub_at(&self, host: &str, parameters: usize) -> Result<Hub> {
        let tensor =
            json!({ "dtype": "BF16", "shape": [parameters], "data_offsets": [0, 2 * parameters] });
        let header = json!({ "weight": tensor }).to_string();
        let mut numbers = vec![0; 2 * parameters];
        // A period that no chunk's size is a multiple of shows bytes that have moved.
        let period = Vec::from_iter(0..251);
        numbers.chunks_mut(251).for_each(|it| it.copy_from_slice(&period[..it.len()]));
        let weights = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &numbers].concat();
        for (name, content) in [
            ("README.md", &b"---\nlicense: apache-2.0\n---\n# Wine"[..]),
            ("config.json", br#"{"architectures": ["BertModel"], "model_type": "bert"}"#),
            ("model.safetensors", &weights),
            ("pooling/__init__.py", b""),
            ("pooling/50% #1 \u{e9}t\u{e9}?.txt", b"mean"),
        ] {
            self.write(&format!("hub/{name}"), content)?;
        }
        Hub::start_at(host, &self.path("hub"))
    }

    /// An image `base:1` for amd64 and arm64, each with a shell's programs and a file that names its architecture.
    fn push_base(&self, host: &str) -> Result<()> {
        let crane = |words: &str| self.call("crane", words).ok();
        for program in ["sh", "ls", "ln", "sleep", "cp"] {
            self.write(&format!("base/bin/{program}"), "")?;
        }
        for architecture in ["amd64", "arm64"] {
            self.write("base/architecture", architecture)?;
            self.call("tar", "-C base -cf base.tar architecture bin").ok()?;
            crane(&format!("append -f base.tar -t {host}/base:{architecture}"))?;
            crane(&format!(
                "mutate {host}/base:{architecture} --set-platform linux/{architecture} --env A=1"
            ))?;
        }
        crane(&format!("index append -m {host}/base:amd64 -m {host}/base:arm64 -t {host}/base:1"))
            .map(drop)
    }

    /// `NAME.key` and `NAME.pub`, with [`PASSWORD`].
    fn make_key(&self, name: &str) -> Result<()> {
        let call = self.call("cosign", &format!("generate-key-pair --output-key-prefix {name}"));
        call.env("COSIGN_PASSWORD", PASSWORD).ok().map(drop)
    }

    fn has_the_same(&self, folder: &str, other: &str) -> Result<()> {
        self.call("diff", &format!("-r {folder} {other}")).ok().map(drop)
    }

    fn log_in(&self, registry: &str, password: &str) -> Result<()> {
        self.write(".docker/config.json", docker_config(registry, password))
    }

    fn holds_the_model(&self, folder: &str) -> Result<()> {
        self.has_the_same("model", folder)
    }
}

fn docker_config(registry: &str, password: &str) -> String {
    json!({ "auths": { registry: { "auth": BASE64_STANDARD.encode(format!("{USER}:{password}")) } } }).to_string()
}

/// The digest on the last line.
fn digest(call: Call) -> Result<String> {
    Ok(call.ok()?.lines().last().unwrap().split_once('@').unwrap().1.into())
}

fn assert_no_secret(text: &str) {
    for secret in [PASSWORD, KEY_ID, KEY_SECRET, HUB_TOKEN] {
        assert!(
            !text.contains(secret) && !text.contains(&BASE64_STANDARD.encode(secret)),
            "{secret} shows in:\n{text}"
        );
    }
}

pub fn object(kind: &str, name: &str, spec: &Value) -> Value {
    json!({ "apiVersion": "legion.legion-platform.org/v1alpha1", "kind": kind, "metadata": { "name": name }, "spec": spec })
}

/// A modelcar of `wine.zip`, with `patch` merged into its spec.
pub fn packaging(name: &str, patch: &Value) -> Value {
    let targets = json!([{ "name": "docker-push", "connectionName": "registry" }]);
    let spec = json!({ "type": "modelcar", "artifactName": "wine.zip", "targets": targets, "resources": {} });
    let base = json!({ "arguments": r#"{"baseImage": "scratch"}"# });
    let spec = if patch.get("type").is_some() { spec } else { merged(spec, &base) };
    object("ModelPackaging", name, &merged(spec, patch))
}

/// The Connections `models-output` and `registry`, and their Secrets.
pub fn connections(storage: &str, registry: &str) -> Value {
    let secret = |name: &str, data: Value| json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": data });
    let login = secret("login", json!({ ".dockerconfigjson": docker_config(registry, PASSWORD) }));
    list([
        secret("keys", json!({ "keyID": KEY_ID, "keySecret": format!("{KEY_SECRET}\n") })),
        merged(login, &json!({ "type": "kubernetes.io/dockerconfigjson" })),
        object(
            "Connection",
            "models-output",
            &json!({ "type": "s3", "uri": "s3://models/trained", "endpoint": storage, "secretRef": { "name": "keys" } }),
        ),
        object(
            "Connection",
            "registry",
            &json!({ "type": "docker", "uri": format!("{registry}/models"), "plainHttp": true, "secretRef": { "name": "login" } }),
        ),
    ])
}

/// `STATE REASON`
fn standing(plane: &ControlPlane, name: &str) -> Result<String> {
    field(plane, &format!("mp {name}"), "{.status.state} {.status.reason}")
}

/// Gives `subject`, as `--user NAME` or `--serviceaccount NS:NAME`, the shipped role in `default`.
fn make_operator(plane: &ControlPlane, subject: &str, user: &str) -> Result<()> {
    plane.kubectl("apply -f manifests/roles/model-operator.yaml").ok()?;
    plane
        .kubectl(&format!(
            "create rolebinding operator --clusterrole picchu-model-operator {subject}"
        ))
        .ok()?;
    crate::fixtures::eventually(|| plane.kubectl(&format!("auth can-i create jobs --as {user}")))
        .map(drop)
}
