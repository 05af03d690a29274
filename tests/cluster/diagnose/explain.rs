//! What a pod holds and sees, and what admission did to it.

use super::*;
use crate::common::assert_contains;
use crate::common::install::Installed;

#[test]
#[ignore = "needs a cluster: make test"]
fn explain_says_what_containers_hold_and_see_and_what_admission_changed() {
    let cluster = Installed::in_cluster();
    cluster.machine("gpu-1", &[EIGHT_GPUS, NVIDIA_TAINT]);
    cluster.machine("cpu-1", &[]);
    let train = pod("train", &[&app(&[ONE_GPU, ALL]).replace("all}]}]", "all}]}, {name: logs, image: cuda}]")]);
    for namespace in ["enforce", "plain"] {
        cluster.running(namespace, "gpu-1", train.clone());
    }
    cluster.running("plain", "gpu-1", pod("blind", &[&app(&[ONE_GPU, VOID])]));
    cluster.running("plain", "cpu-1", pod("web", &[&app(&[ALL])]));
    let explain = |line: &str| cluster.gpuveil(&format!("explain -o json {line}")).succeeded().json()["pod"].take();

    let changed = explain("-n enforce train");
    assert_eq!(each(&changed["containers"], "sees"), ["allocation", "hidden"]);
    assert_eq!(changed["containers"][0]["holds"], json!(["1 nvidia.com/gpu"]));
    assert_eq!(
        each(&changed["changed"], "rule"),
        ["hide-gpus", "keep-allocation", "add-tolerations", "add-runtime-class"]
    );
    assert_eq!((&changed["changed"][0]["containers"], &changed["findings"]), (&json!(["logs"]), &json!([])));

    let untouched = explain("-n plain pod train");
    assert_eq!((each(&untouched["containers"], "sees"), &untouched["changed"]), (vec!["more", "more"], &json!([])));
    assert_eq!(with(&untouched["findings"], "rule", "hide-gpus")["containers"], json!(["logs"]));
    assert_eq!(each(&explain("-A pods/blind")["containers"], "sees"), ["allocation-hidden"]);
    assert_eq!(each(&explain("-A web")["containers"], "sees"), ["node-has-none"]);

    let text = cluster.gpuveil("explain -n enforce train").succeeded().stdout;
    assert_contains(&text, "\"app\" holds 1 nvidia.com/gpu, and sees no more than that.");
    assert_contains(&text, "[hide-gpus]");
    for (line, message) in [
        ("explain -n plain nobody", "there is no pod \"nobody\" in the namespace \"plain\""),
        ("explain -n plain pod/../../secrets", "there is no pod \"../../secrets\" in the namespace \"plain\""),
        ("explain -n plain deploy/train", "there is no deployment \"train\" in the namespace \"plain\""),
        ("explain -A train", "there is a pod \"train\" in enforce and plain. Choose one with -n"),
        ("scan -n nowhere", "there is no namespace \"nowhere\""),
        ("scan -n a/b", "\"a/b\" cannot be the name of a namespace"),
    ] {
        let failed = cluster.gpuveil(line);
        assert_eq!((failed.status, &*failed.stdout, failed.stderr), (2, "", format!("error: {message}\n")));
    }
}
