//! HelmReleases under `--watch`, where each is reconciled apart from the others.

use anyhow::Result;
use picchu_tests::{Helm, SlowServer};
use serde_json::json;

use super::{Shop, archive, config_map};
use crate::fixtures::{list, wait_to_hold};

#[test]
fn a_release_is_synced_while_many_others_wait_for_a_dripping_server() -> Result<()> {
    let (shop, dripping) = (Shop::open(Helm::Four)?, SlowServer::dripping()?);
    shop.apply(&list((0..20).map(|index| {
        let source = archive(&format!("http://{}/{index}.tgz", dripping.address));
        shop.release(&format!("stuck{index}"), &json!({ "repo": { "source": source } }))
    })))?;
    let controller = shop.plugin("reconcile --watch").start(shop.file("log"))?;
    dripping.wait_to_delay(8)?;
    shop.declare("healthy", &json!({}))?;
    controller.wait_to_say("helmrelease/healthy: storefront 1.0.0 is deployed")?;
    assert!(!controller.log().contains("stuck"), "{}", controller.log());
    Ok(())
}

#[test]
fn a_change_to_shared_values_keeps_the_order_of_dependencies_and_a_circle_is_named() -> Result<()> {
    let shop = Shop::open(Helm::Four)?;
    let values = |text| {
        config_map("site", &json!({ "data": { "values.yaml": format!("greeting: {text}") } }))
    };
    let after = |name, others: &[&str]| {
        let others = Vec::from_iter(others.iter().map(|it| json!({ "name": it })));
        let sync =
            json!({ "dependsOn": others, "valuesFrom": [{ "kind": "ConfigMap", "name": "site" }] });
        shop.release(name, &json!({ "sync": sync }))
    };
    let circle = [after("hen", &["egg"]), after("egg", &["hen"])];
    shop.apply(&list(
        [values("one"), after("base", &[]), after("app", &["base"])].into_iter().chain(circle),
    ))?;
    let controller = shop.plugin("reconcile --watch").start(shop.file("log"))?;
    controller.wait_to_say("helmrelease/hen failed: its sync.dependsOn leads back to it")?;
    controller.wait_to_say("helmrelease/app: storefront 1.0.0 is deployed")?;

    let skip = controller.log().len();
    shop.apply(&values("two"))?;
    wait_to_hold(&shop, "configmap app", "{.data.greeting}", "two")?;
    let log = &controller.log()[skip..];
    let place = |text| log.find(text).unwrap_or_else(|| panic!("no {text} in {log}"));
    assert!(place("helmrelease/base upgraded") < place("helmrelease/app: upgrading"), "{log}");
    Ok(())
}
