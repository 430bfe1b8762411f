//! Logging in to registries that behave as public ones do.

use anyhow::Result;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use base64::prelude::*;
use picchu_tests::{Heard, PASSWORD, StandIn, USER};
use serde_json::json;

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
