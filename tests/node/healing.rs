//! Faults that gpuveil mends with no help.

use serde_json::json;

use crate::common::eventually;
use crate::common::pods::{CPU_APP, pod};
use crate::lab::Lab;

#[test]
#[ignore = "needs a node: tests/node/run"]
fn it_comes_back_from_every_fault_even_where_all_namespaces_enforce() {
    let lab = Lab::open();
    lab.install("--set defaultMode=enforce,replicaCount=3");
    lab.wait_until_enforced("plain");
    let first = lab.authorities();
    assert_eq!((first.len(), lab.bundles_match_secret()), (1, true), "replicas that start together agree");

    lab.set_bundles("");
    eventually(true, || lab.bundles_match_secret());
    lab.wait_until_enforced("plain");

    let old: Vec<_> = lab.replicas().iter().map(|replica| replica["metadata"]["uid"].clone()).collect();
    lab.kubectl("delete pods --all --grace-period 1");
    lab.wait_for_replicas(3);
    assert!(lab.replicas().iter().all(|replica| !old.contains(&replica["metadata"]["uid"])));
    lab.wait_until_enforced("plain");
    assert_eq!(lab.authorities(), first);

    let while_down = |damage: &dyn Fn()| {
        lab.kubectl("scale deployment/gpuveil --replicas 0");
        eventually(0, || lab.replicas().len());
        lab.try_out("plain", &pod("p", &[CPU_APP])).refused(500, "failed calling webhook");
        damage();
        let damaged = lab.authorities();
        lab.kubectl("scale deployment/gpuveil --replicas 2");
        lab.wait_for_replicas(2);
        lab.wait_until_enforced("plain");
        assert!(lab.bundles_match_secret() && lab.authorities().iter().all(|ca| !damaged.contains(ca)));
    };
    while_down(&|| drop(lab.plant_expired_authority()));
    assert_eq!(lab.authorities().len(), 1);
    while_down(&|| lab.store_authorities(&json!([{"certificate": "x"}]).to_string()[..12]));
}
