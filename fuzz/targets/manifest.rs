//! Any file is read or refused. Each pod spec that is found can be judged, and its patch applies.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = gpuveil::decode_manifest("fuzz.yaml", bytes) else { return };
    for object in file.objects().flatten() {
        let mut changed = object.value.clone();
        for (messages, patch) in gpuveil::judge_alone(&object) {
            assert!(!messages.concat().contains(char::is_control));
            json_patch::patch(&mut changed, &patch).unwrap();
        }
    }
});
