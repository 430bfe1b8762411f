//! The host names by which each ingress reaches a port.

use std::collections::BTreeSet;

use super::Workload;
use crate::revision::api::{port::Port, target::Target};

/// One ingress's way to one port.
pub(super) struct Entrance<'a> {
    pub ingress: &'a str,
    pub gateway: &'a str,
    pub hosts: BTreeSet<String>,
}

impl<'a> Workload<'a> {
    /// Those that have both a gateway and a host.
    pub(super) fn entrances(self, port: &'a Port, target: &'a Target) -> Vec<Entrance<'a>> {
        let ingresses = BTreeSet::from_iter(port.effective_ingresses());
        let entrances = ingresses.into_iter().filter_map(|name| {
            let ingress = self.cluster.ingresses.named(name).filter(|it| !it.gateway.is_empty())?;
            let is_default = default_port(target, name).is_some_and(|it| it == port.name);
            let domains = ingress.default_domains.iter().filter(|_| is_default);
            let generated =
                domains.flat_map(|domain| self.host_prefixes().map(|it| format!("{it}.{domain}")));
            let unclaimed =
                generated.filter(|host| !target.ports.iter().any(|it| it.hosts.contains(host)));
            let hosts = unclaimed.chain(port.hosts.iter().cloned()).collect();
            Some(Entrance { ingress: name, gateway: &ingress.gateway, hosts })
        });
        entrances.filter(|entrance| !entrance.hosts.is_empty()).collect()
    }

    /// `APP-TARGET`, and the same without a fleet at its end.
    fn host_prefixes(self) -> [String; 2] {
        let long = format!("{}-{}", self.marks.app, self.marks.target);
        [long.strip_suffix(&format!("-{}", self.marks.fleet)).unwrap_or(&long).into(), long]
    }
}

fn default_port<'a>(target: &'a Target, ingress: &str) -> Option<&'a str> {
    if let Some(stated) = target.default_ingress_ports.get(ingress) {
        return Some(stated);
    }
    let ports = || target.ports.iter().filter(|port| port.effective_ingresses().contains(&ingress));
    let only = ports().next().filter(|_| ports().count() == 1);
    let port =
        only.or(ports().find(|port| port.default)).or(ports().find(|port| port.name == "http"));
    port.map(|port| port.name.as_str())
}
