//! The CA Secret and the caBundles of an installed chart.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use serde_json::{Value, json};

use super::api::Api;
use super::items;

pub const SECRET: &str = "/api/v1/namespaces/gpuveil-system/secrets/gpuveil-ca";
pub const REGISTRATIONS: [&str; 2] = [
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/zz-gpuveil",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/zz-gpuveil",
];
const KEY: &str = "authorities.v1.json";

fn decode(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()).unwrap()
}

impl Api {
    /// The Secret's certificates, oldest first. None if it is missing or damaged.
    pub fn authorities(&self) -> Vec<String> {
        let stored = serde_json::from_str(&decode(&self.get(SECRET).json()["data"][KEY])).unwrap_or_default();
        items(&stored).iter().map(|authority| authority["certificate"].as_str().unwrap().to_owned()).collect()
    }

    pub fn store_authorities(&self, text: &str) {
        self.patch(SECRET, &json!({"data": {KEY: BASE64_STANDARD.encode(text)}}).to_string()).ok();
    }

    /// Whether there are CAs, and every webhook entry has exactly those.
    pub fn bundles_match_secret(&self) -> bool {
        let wanted = self.authorities().concat();
        let entries = REGISTRATIONS.iter().flat_map(|path| items(&self.get(path).ok()["webhooks"]).to_vec());
        !wanted.is_empty() && entries.into_iter().all(|entry| decode(&entry["clientConfig"]["caBundle"]) == wanted)
    }

    pub fn set_bundles(&self, pem: &str) {
        for path in REGISTRATIONS {
            let add = |index| {
                let path = format!("/webhooks/{index}/clientConfig/caBundle");
                json!({"op": "add", "path": path, "value": BASE64_STANDARD.encode(pem)})
            };
            let patch: Value = (0..items(&self.get(path).ok()["webhooks"]).len()).map(add).collect();
            self.patch(path, &patch.to_string()).ok();
        }
    }

    /// Leaves the Secret and the bundles as a cluster that was off for years finds them. Returns that CA.
    pub fn plant_expired_authority(&self) -> String {
        let (key, mut parameters) = (KeyPair::generate().unwrap(), CertificateParams::default());
        (parameters.not_before, parameters.not_after) = (date_time_ymd(2020, 1, 1), date_time_ymd(2021, 1, 1));
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let pem = parameters.self_signed(&key).unwrap().pem();
        let stored = json!([{"certificate": pem, "key": key.serialize_pem(), "signsFrom": "2020-01-01T01:00:05Z"}]);
        self.store_authorities(&stored.to_string());
        self.set_bundles(&pem);
        pem
    }
}
