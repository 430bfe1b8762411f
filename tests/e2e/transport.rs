//! The webhook's TLS, HTTP and lifecycle, on real sockets.

use std::{
    fs,
    io::Read,
    net::TcpStream,
    path::Path,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use anyhow::{Result, ensure};
use picchu_tests::{Authority, Https, KeyKind, Lab, Webhook, program, root, wait_for};
use rustix::process::Signal;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use crate::fixtures::{labels, revision};

fn review() -> String {
    fs::read_to_string(root().join("tests/bench/review-small.json")).unwrap()
}

fn served(connection: &mut Https) -> Result<()> {
    let response = connection.post("/mutate?timeout=3s", review())?.response()?;
    ensure!(response["allowed"] == true && response["patch"].is_string(), "{response}");
    Ok(())
}

fn wait_to_serve(webhook: &Webhook, certificate: &Path) -> Result<()> {
    let expected = CertificateDer::from_pem_file(certificate)?;
    wait_for("the new certificate", || {
        ensure!(webhook.connect()?.certificate() == Some(&expected), "{}", webhook.daemon.log());
        Ok(())
    })
}

#[test]
fn bad_bodies_get_a_clear_refusal_and_the_next_request_is_served() -> Result<()> {
    let authority = Authority::new()?;
    let webhook = Webhook::alone(&authority)?;
    let good = review();
    let with_field = |value: &str| good.replace(r#""failed":false"#, &format!(r#""x":{value}"#));
    let nested = with_field(&format!("{}{}", "[".repeat(500_000), "]".repeat(500_000)));
    for path in ["/mutate", "/validate"] {
        let mut connection = webhook.connect()?;
        let bodies: [(&[u8], _); 6] = [
            (b"", "EOF while parsing"),
            (b"\xff\x00garbage", "expected value"),
            (&good.as_bytes()[..500], "EOF while parsing"),
            (b"{}", "missing field `apiVersion`"),
            (&b"[".repeat(1_000_000), "invalid type"),
            (&nested.as_bytes()[..400_000], "EOF while parsing"),
        ];
        for (body, reason) in bodies {
            let answer = connection.post(path, body)?;
            assert!(answer.status == 400 && answer.body.contains(reason), "{answer:?}");
            served(&mut connection)?;
        }
        // With a uid to echo, the refusal is a denial, which no failure policy turns into an admission.
        // It is left to validation, which spares labelling a pass over every object.
        let response = connection.post(path, &nested)?.response()?;
        assert_eq!(
            (&response["uid"], &response["allowed"]),
            (&json!("7f0b2d1e-6f0a-4a44-9a54-0c1d2e3f4a5b"), &json!(path == "/mutate"))
        );
        let denial = "the object is nested 500002 levels deep; the limit is 100";
        assert_eq!(response["status"]["message"].as_str(), (path == "/validate").then_some(denial));

        let largest = 7 << 20;
        let padded = good.clone() + &" ".repeat(largest - good.len());
        assert_eq!(connection.post(path, padded)?.response()?["allowed"], true);
        connection.begin(path, largest + 1)?;
        let answer = connection.answer()?;
        assert!(answer.status == 413 && answer.body.contains("limit of 7 MiB"), "{answer:?}");

        let mut chunked = webhook.connect()?;
        chunked.send(format!(
            "POST {path} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n",
            largest + 1
        ))?;
        chunked.send(" ".repeat(largest + 1))?;
        assert_eq!(chunked.answer()?.status, 413);

        let mut cut = webhook.connect()?;
        cut.begin(path, good.len())?;
        cut.send(&good[..100])?;
        cut.end_sending()?;
        let answer = cut.answer()?;
        assert!(answer.status == 400 && answer.body.contains("cut short"), "{answer:?}");
        served(&mut webhook.connect()?)?;
    }
    Ok(())
}

#[test]
fn large_reviews_at_once_fit_into_half_of_the_pods_memory() -> Result<()> {
    let authority = Authority::new()?;
    let webhook = Webhook::alone(&authority)?;
    let many = |item: &dyn Fn(usize) -> String, size: usize| {
        Vec::from_iter((0..(3 << 20) / size).map(item)).join(",")
    };
    let (fields, maps) =
        (many(&|it| format!(r#""f:{it:06}":{{"a":{{}}}}"#), 20), many(&|_| "{}".into(), 3));
    let objects = [
        format!(
            r#"{{"metadata":{{"labels":{{{}}}}}}}"#,
            many(&|it| format!(r#""{it:06}":"""#), 12)
        ),
        format!(r#"{{"metadata":{{"managedFields":[{{"fieldsV1":{{{fields}}}}}]}}}}"#),
        format!(r#"{{"metadata":{{}},"spec":{{"targets":[{maps}]}}}}"#),
        format!(r#"{{"metadata":{{}},"spec":{{"ingress":[{}]}}}}"#, many(&|_| "0".into(), 2)),
    ];
    let kinds = [
        ("picchu.medium.engineering", "revisions"),
        ("networking.k8s.io", "networkpolicies"),
        ("apps.open-cluster-management.io", "helmreleases"),
    ];
    let send = |path: &str| -> Result<()> {
        let mut connection = webhook.connect()?;
        for (object, (group, resource)) in
            objects.iter().flat_map(|it| kinds.map(|kind| (it, kind)))
        {
            let mut review: Value = serde_json::from_str(&review())?;
            review["request"]["resource"] =
                json!({ "group": group, "version": "v1", "resource": resource });
            (review["request"]["object"], review["request"]["oldObject"]) =
                ("NEW".into(), "OLD".into());
            let old = object.replacen('{', r#"{"sync":1,"#, 1);
            connection
                .post(
                    path,
                    review.to_string().replace(r#""NEW""#, object).replace(r#""OLD""#, &old),
                )?
                .response()?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let senders = ["/mutate", "/validate", "/validate"].map(|path| scope.spawn(|| send(path)));
        senders.into_iter().try_for_each(|sender| sender.join().unwrap())
    })?;
    let status = fs::read_to_string(format!("/proc/{}/status", webhook.daemon.pid()))?;
    let peak = status.lines().find_map(|it| it.strip_prefix("VmHWM:")).unwrap();
    let mebibytes = peak.trim_end_matches("kB").trim().parse::<u32>()? >> 10;
    println!("the peak was {mebibytes} MiB");
    assert!(mebibytes < 128);
    Ok(())
}

#[test]
fn slow_clients_are_cut_off_and_hold_nobody_up() -> Result<()> {
    let authority = Authority::new()?;
    let webhook = Webhook::alone(&authority)?;
    let mut idle = webhook.connect()?;
    served(&mut idle)?;
    let mut no_handshake = TcpStream::connect(("127.0.0.1", webhook.port))?;
    no_handshake.set_read_timeout(Some(std::time::Duration::from_mins(1)))?;
    let mut half_a_head = webhook.connect()?;
    half_a_head.send("POST /mutate HTTP/1.1\r\nHo")?;
    // More large bodies than may be in memory at once, none of which ever comes.
    let mut no_body = (0..8).map(|_| webhook.connect()).collect::<Result<Vec<_>>>()?;
    no_body.iter_mut().try_for_each(|connection| connection.begin("/mutate", 7 << 20))?;

    served(&mut webhook.connect()?)?;
    assert!(
        !webhook.admin("/metrics")?.body.contains("code=\"408\""),
        "a good request had to wait"
    );
    for connection in &mut no_body {
        let answer = connection.answer()?;
        assert!(
            answer.status == 408 && answer.body.contains("did not arrive within"),
            "{answer:?}"
        );
    }
    assert_eq!(no_handshake.read(&mut [0])?, 0);
    let closed = half_a_head.answer().unwrap_err().to_string();
    assert!(closed.contains("closed"), "{closed}");
    served(&mut idle)
}

#[test]
fn every_key_that_cert_manager_writes_is_served() -> Result<()> {
    let authority = Authority::new()?;
    let webhook = Webhook::alone(&authority)?;
    let keys = [
        ("-algorithm RSA -pkeyopt rsa_keygen_bits:2048", false, "RSA PRIVATE KEY"),
        ("-algorithm RSA -pkeyopt rsa_keygen_bits:4096", true, "PRIVATE KEY"),
        ("-algorithm EC -pkeyopt ec_paramgen_curve:P-256", true, "PRIVATE KEY"),
        ("-algorithm EC -pkeyopt ec_paramgen_curve:P-384", false, "EC PRIVATE KEY"),
        ("-algorithm EC -pkeyopt ec_paramgen_curve:P-521", false, "EC PRIVATE KEY"),
        ("-algorithm ED25519", true, "PRIVATE KEY"),
    ];
    for (algorithm, pkcs8, label) in keys {
        let certificate =
            webhook.swap(|folder| authority.issue(KeyKind { algorithm, pkcs8 }, folder))?;
        assert!(
            fs::read_to_string(certificate.with_extension("key"))?
                .starts_with(&format!("-----BEGIN {label}-"))
        );
        wait_to_serve(&webhook, &certificate)?;
        served(&mut webhook.connect()?)?;
    }
    Ok(())
}

#[test]
fn a_certificate_swapped_under_load_loses_no_request() -> Result<()> {
    let lab = Lab::start()?;
    let (webhook, stop) = (&lab.webhook, AtomicBool::new(false));
    let counts = [(); 3].map(|()| AtomicUsize::new(0));
    let load = |count: &AtomicUsize, request: &mut dyn FnMut() -> Result<()>| -> Result<()> {
        // The bound is for a test that has gone wrong.
        while !stop.load(Relaxed) && count.fetch_add(1, Relaxed) < 1_000_000 {
            request()?;
        }
        Ok(())
    };
    let through_the_api_server = || {
        let created = lab
            .kubectl("create --dry-run=server -o json -f -")
            .input(&revision("shop", &json!({})))
            .json()?;
        ensure!(created["metadata"]["labels"] == labels("shop", &["local"]), "{created}");
        Ok(())
    };
    let under_load = || {
        let before = counts.each_ref().map(|count| count.load(Relaxed));
        wait_for("each client to get through", || {
            ensure!(
                counts.iter().zip(before).all(|(count, before)| count.load(Relaxed) > before + 1),
                "not yet"
            );
            Ok(())
        })
    };
    let swaps = || -> Result<()> {
        for _ in 0..3 {
            under_load()?;
            wait_to_serve(
                webhook,
                &webhook.swap(|folder| lab.authority.issue(KeyKind::SHIPPED, folder))?,
            )?;
        }
        webhook.swap(|folder| {
            lab.authority.issue(KeyKind::SHIPPED, folder)?;
            Ok(fs::copy(lab.file("tls.key"), folder.join("tls.key")).map(drop)?)
        })?;
        webhook.daemon.wait_to_say("--tls-key is not the key of --tls-cert")?;
        under_load()
    };
    let mut kept_alive = webhook.connect()?;
    thread::scope(|scope| {
        let clients = [
            scope.spawn(|| load(&counts[0], &mut || served(&mut webhook.connect()?))),
            scope.spawn(|| load(&counts[1], &mut || served(&mut kept_alive))),
            scope.spawn(|| load(&counts[2], &mut { through_the_api_server })),
        ];
        let swapped = swaps();
        stop.store(true, Relaxed);
        clients.into_iter().try_for_each(|client| client.join().unwrap()).and(swapped)
    })
}

#[test]
fn sigterm_fails_readiness_serves_on_and_then_drains() -> Result<()> {
    let authority = Authority::new()?;
    let mut webhook = Webhook::alone(&authority)?;
    webhook.daemon.signal(Signal::TERM)?;
    webhook.daemon.wait_to_say("leaving")?;
    wait_for("readiness to fail", || {
        let ready = webhook.admin("/readyz")?;
        ensure!(ready.status == 503, "{ready:?}");
        Ok(())
    })?;
    assert_eq!(webhook.admin("/healthz")?.status, 200);
    let answer = webhook.connect()?.post("/mutate", review())?;
    assert!(answer.status == 200 && answer.closing, "{answer:?}");

    // Requests are begun until the listener closes. The last is then in flight, and must finish.
    let (body, mut in_flight) = (review(), None);
    wait_for("the listener to close", || {
        let Ok(mut connection) = webhook.connect() else { return Ok(()) };
        let head = format!(
            "POST /mutate HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        connection.send(head)?;
        connection.go_ahead()?;
        in_flight = Some(connection);
        anyhow::bail!("it still accepts")
    })?;
    let mut in_flight = in_flight.unwrap();
    in_flight.send(body)?;
    assert_eq!(in_flight.answer()?.response()?["allowed"], true);
    assert_eq!(webhook.daemon.finish()?, Some(0));
    Ok(())
}

#[test]
fn metrics_count_reviews_and_logs_hold_no_object() -> Result<()> {
    let authority = Authority::new()?;
    let webhook = Webhook::alone(&authority)?;
    let mut connection = webhook.connect()?;
    served(&mut connection)?;
    let denial = connection
        .post("/validate", review().replace(r#""tag":"v2""#, r#""tag":"Hunter2""#))?
        .response()?;
    assert_eq!(denial["status"]["code"], 422);
    assert_eq!(connection.post("/validate", "\"Hunter2\"")?.status, 400);

    let metrics = webhook.admin("/metrics")?.body;
    for line in [
        r#"picchu_webhook_review_duration_seconds_count{hook="mutate",kind="Revision",verdict="patched"} 1"#,
        r#"picchu_webhook_review_duration_seconds_count{hook="validate",kind="Revision",verdict="denied"} 1"#,
        r#"picchu_webhook_rejections_total{code="400"} 1"#,
        "picchu_webhook_certificate_failures_total 0",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in\n{metrics}");
    }
    let expiry = metrics
        .lines()
        .find_map(|it| it.strip_prefix("picchu_webhook_certificate_expiry_timestamp_seconds "));
    let days_left = (expiry.unwrap().parse::<u64>()? - std::time::UNIX_EPOCH.elapsed()?.as_secs())
        .div_ceil(86_400);
    assert_eq!(days_left, 7);

    let log = webhook.daemon.log();
    let lines = log.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let denied = lines.iter().find(|line| line["message"] == "denied").unwrap();
    assert_eq!((&denied["name"], &denied["user"]), (&json!("shop-v2"), &json!("ci")));
    assert!(!log.contains("Hunter2"), "{log}");
    Ok(())
}

#[test]
fn a_webhook_that_cannot_start_says_why_and_one_cut_off_is_not_ready() -> Result<()> {
    let (authority, folder) = (Authority::new()?, tempfile::tempdir()?);
    authority.issue(KeyKind::SHIPPED, folder.path())?;
    let start = |flags: &str| {
        program("picchu-webhook", &format!("--listen 127.0.0.1:0 {flags}")).within(&folder)
    };
    start("--tls-cert absent --tls-key tls.key").exits(1, "cannot read --tls-cert absent")?;
    start("--tls-cert tls.key --tls-key tls.key")
        .exits(1, "--tls-cert does not hold a certificate")?;
    start("--tls-cert tls.crt --tls-key tls.crt")
        .exits(1, "--tls-key does not hold an unencrypted private key")?;

    let kubeconfig = json!({
        "clusters": [{ "name": "a", "cluster": { "server": "http://127.0.0.1:1" } }],
        "contexts": [{ "name": "a", "context": { "cluster": "a" } }],
        "current-context": "a",
    });
    fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string())?;
    let port = picchu_tests::free_port()?;
    let flags = format!(
        "--tls-cert tls.crt --tls-key tls.key --kubeconfig kubeconfig --admin-listen 127.0.0.1:{port}"
    );
    let webhook = start(&flags).start(folder.path().join("log"))?;
    webhook.wait_to_say("watch failed")?;
    let status = |path| wait_for(path, || Ok(picchu_tests::Answer::get(port, path)?.status));
    assert_eq!((status("/healthz")?, status("/readyz")?), (200, 503));
    Ok(())
}
