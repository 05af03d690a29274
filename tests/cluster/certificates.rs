//! Self-managed certificates, with the chart's rights, on each supported API server.

use serde_json::json;

use crate::common::authorities::SECRET;
use crate::common::eventually;
use crate::common::install::{managed, route_to};

#[test]
#[ignore = "needs a cluster: make test"]
fn replicas_agree_on_one_ca_and_keep_it_trusted() {
    let (cluster, servers) = managed::<4>(&[]);
    let first = cluster.authorities();
    assert_eq!((first.len(), servers.iter().flat_map(|server| server.logged("added a CA")).count()), (1, 1));
    servers.iter().for_each(|server| route_to(&cluster, server));
    let hours_left = |certificate: &str| {
        let expiry = format!(r#"gpuveil_certificate_expiry_timestamp_seconds{{certificate="{certificate}"}}"#);
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        ((servers[0].metric(&expiry) - now) / 3600.0).round()
    };
    assert_eq!([hours_left("serving"), hours_left("ca")], [24.0, 365.0 * 24.0]);

    for foreign in ["", "not a certificate", &std::fs::read_to_string(cluster.folder.path().join("tls.crt")).unwrap()] {
        cluster.set_bundles(foreign);
        eventually(true, || cluster.bundles_match_secret());
    }
    assert_eq!(cluster.authorities(), first);

    // A later release's key outlives the repair of ours.
    cluster.patch(SECRET, "stringData: {authorities.v2.json: kept, authorities.v1.json: '[{'}").ok();
    eventually(2, || cluster.authorities().len());
    assert_eq!(
        (&cluster.authorities()[0], &cluster.get(SECRET).ok()["data"]["authorities.v2.json"]),
        (&first[0], &json!("a2VwdA=="))
    );
    for server in &servers {
        eventually(2, || server.logged("issued a serving certificate").len());
        route_to(&cluster, server);
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn it_is_not_ready_until_it_can_publish_its_ca() {
    let (cluster, [mut server]) = managed(&[]);
    server.process.stop();
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/gpuveil";
    let expired = cluster.plant_expired_authority();
    cluster
        .patch(role, "[{op: test, path: /rules/11/verbs/1, value: patch}, {op: remove, path: /rules/11/verbs/1}]")
        .ok();
    server.process.restart();
    // By the fourth try, a CA that had been published would be signing.
    eventually(true, || server.logged("could not update the CAs").len() >= 4);
    assert_eq!(server.admin("/readyz").text, "not ready: waiting for a valid certificate\n");
    assert_eq!(server.metric("gpuveil_ready"), 0.0);

    cluster.patch(role, "[{op: add, path: /rules/11/verbs/-, value: patch}]").ok();
    route_to(&cluster, &server);
    assert!(!cluster.authorities().contains(&expired));
    assert_eq!(server.metric("gpuveil_ready"), 1.0);
}
