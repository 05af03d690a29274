//! Any file is read or refused. Each pod spec that is found can be judged, and its patch applies.
#![no_main]

use gpuveil::Policy;
use gpuveil::{Facts, Input, Operation, Scope};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = gpuveil::decode_manifest("fuzz.yaml", bytes) else { return };
    let policy = Policy::default();
    for object in file.objects().flatten() {
        let locations = gpuveil::pod_spec_locations(&object);
        gpuveil::gpu_request_outside(&object, &locations, &policy);
        let mut changed = object.value.clone();
        for location in locations {
            let Ok(pod) = location.pod(object.value) else { continue };
            let input = Input {
                pod: &pod,
                namespace: "",
                operation: Operation::Create(location.creator),
                scope: Scope::Everything,
            };
            let verdict = gpuveil::evaluate(&input, &policy, Facts::NONE);
            for finding in &verdict.findings {
                assert!(!finding.message.contains(char::is_control));
                object.line(&location.pointer(&finding.pointer).unwrap_or_default());
            }
            json_patch::patch(&mut changed, &location.rebase(verdict.patch)).unwrap();
        }
    }
});
