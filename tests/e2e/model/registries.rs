//! Registries that behave as public ones do, where docker-registry does not.

use anyhow::Result;
use axum::{
    body::Bytes,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use base64::prelude::*;
use picchu::Digest;
use picchu_tests::{Heard, PASSWORD, Registry, StandIn, USER};
use serde_json::{Value, json};

use super::Desk;

/// Anybody may read. Its token server is down once, and it throttles the first upload.
fn guarded_for_writes(request: &Heard, before: &[Heard]) -> Response {
    let is_first = |start: &str| !before.iter().any(|it| it.line.starts_with(start));
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
    let challenge = format!(r#"Bearer realm="http://{}/token""#, request.header("host"));
    match request.line.split([' ', '?']).collect::<Vec<_>>()[..] {
        ["GET", "/token", ..] if is_first("GET /token") => {
            StatusCode::SERVICE_UNAVAILABLE.into_response()
        }
        ["GET", "/token", ..] if request.header("authorization") == login => {
            r#"{"token":"writer"}"#.into_response()
        }
        ["GET", "/token", ..] => StatusCode::UNAUTHORIZED.into_response(),
        ["GET", ..] => StatusCode::OK.into_response(),
        ["HEAD", ..] => StatusCode::NOT_FOUND.into_response(),
        _ if request.header("authorization") != "Bearer writer" => {
            (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response()
        }
        ["POST", ..] => (StatusCode::ACCEPTED, [("location", "/upload")]).into_response(),
        _ if is_first("PUT") => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()
        }
        _ => (StatusCode::CREATED, [("location", "/done")]).into_response(),
    }
}

#[test]
fn the_login_with_the_longest_key_answers_the_challenge_of_a_write() -> Result<()> {
    let (desk, registry) = (Desk::new()?, StandIn::start(guarded_for_writes)?);
    let host = &registry.address;
    let auths = json!({
        host: { "auth": BASE64_STANDARD.encode("other:wrong") },
        format!("{host}/team"): { "auth": BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")), "identitytoken": "", "username": "" },
    });
    desk.write(".docker/config.json", json!({ "auths": auths, "credsStore": "" }).to_string())?;
    let push =
        |name: &str| desk.package(&format!("--from model --to {host}/{name}:1 --plain-http"));
    push("team/wine").ok()?;
    assert_eq!(registry.heard().last().unwrap().line, "PUT /v2/team/wine/manifests/1");
    push("teamwork/wine").exits(1, "refused the login").map(drop)
}

#[test]
fn a_login_stays_behind_however_often_a_registry_redirects() -> Result<()> {
    let storage = StandIn::start(|request, _| match &*request.line {
        "GET /first" => Redirect::temporary("/second").into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    })?;
    let elsewhere = format!("http://{}/first", storage.address);
    let registry = StandIn::start(move |request, _| match request.header("authorization") {
        "" => {
            (StatusCode::UNAUTHORIZED, [("www-authenticate", r#"Basic realm="a""#)]).into_response()
        }
        _ => Redirect::temporary(&elsewhere).into_response(),
    })?;
    let desk = Desk::new()?;
    desk.log_in(&registry.address, PASSWORD)?;
    desk.model(&format!("inspect {}/wine:1 --plain-http", registry.address)).exits(2, "404")?;
    let heard = storage.heard();
    assert_eq!(Vec::from_iter(heard.iter().map(|it| it.header("authorization"))), ["", ""]);
    Ok(())
}

/// It has the referrers API, with one entry on a page. What it has been sent is its store. For a
/// missing tag it answers as Artifactory does, and for that of the referrers as GitLab does.
fn listing_referrers(request: &Heard, before: &[Heard]) -> Response {
    let sent = || before.iter().filter(|it| it.line.starts_with("PUT")).map(|it| &it.body);
    let (method, address) = request.line.split_once(' ').unwrap();
    let (path, query) = address.split_once('?').unwrap_or((address, "0"));
    let name = &*path.rsplit('/').next().unwrap().replace("sha256-", "sha256:");
    match method {
        "POST" => (StatusCode::ACCEPTED, [("location", "/upload")]).into_response(),
        "PUT" => StatusCode::CREATED.into_response(),
        _ if name.contains('.') => StatusCode::FORBIDDEN.into_response(),
        _ if path.contains("/referrers/") => {
            let refers = |it: &&Bytes| {
                serde_json::from_slice::<Value>(it).is_ok_and(|it| it["subject"]["digest"] == name)
            };
            let page: usize = query.parse().unwrap();
            let entry = sent().filter(refers).nth(page).map(|it| {
                json!({ "mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": Digest::of(it).qualified(), "size": it.len() })
            });
            let next =
                entry.as_ref().map(|_| [("link", format!(r#"<{path}?{}>; rel="next""#, page + 1))]);
            let kind = [("content-type", "application/vnd.oci.image.index.v1+json")];
            (
                next,
                kind,
                json!({ "schemaVersion": 2, "manifests": Vec::from_iter(entry) }).to_string(),
            )
                .into_response()
        }
        _ => sent()
            .find(|it| Digest::of(it).qualified() == name)
            .cloned()
            .ok_or(StatusCode::NOT_FOUND)
            .into_response(),
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn signatures_pass_through_a_registry_that_lists_referrers_itself() -> Result<()> {
    let (desk, registry, modern) =
        (Desk::new()?, Registry::start()?, StandIn::start(listing_referrers)?);
    let package = |from: &str, to: &str| {
        desk.package(&format!("--from {from} --to {to}:1 --plain-http -o json")).json()
    };
    let [first, last] = ["first", "last"].map(|it| format!("{}/{it}", registry.open));
    package("model", &first)?;
    for kind in ["dev.sigstore.bundle.v0.3+json", "cncf.notary.signature"] {
        desk.call("oras", &format!("attach --plain-http --artifact-type application/vnd.{kind} {first}:1 model/README.md")).ok()?;
    }
    let between = package(&format!("{first}:1"), &format!("{}/wine", modern.address))?;
    assert!(!modern.heard().iter().any(|it| it.line.starts_with("PUT /v2/wine/manifests/sha256-")));
    assert_eq!(package(between["reference"].as_str().unwrap(), &last)?["signatures"]["copied"], 2);
    let found =
        desk.call("oras", &format!("discover --plain-http --format json {last}:1")).json()?;
    assert_eq!(found["manifests"].as_array().unwrap().len(), 2);

    // Most registries with no such API answer 404.
    let older = StandIn::start(|request, before| {
        if request.line.contains("/referrers/") {
            StatusCode::NOT_IMPLEMENTED.into_response()
        } else {
            listing_referrers(request, before)
        }
    })?;
    package(&format!("{first}:1"), &format!("{}/wine", older.address))?;
    assert!(older.heard().iter().any(|it| it.line.starts_with("PUT /v2/wine/manifests/sha256-")));
    Ok(())
}
