//! Serves `tls.crt` and `tls.key` from a folder, and reloads them when they change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tracing::{info, warn};

use super::certificate::Certificate;
use super::error::TlsError;
use super::serving::ServingCertificate;
use super::validity::Validity;

/// How often the files' contents are compared. A Secret volume changes by swapping a link, which file events miss.
const POLL: Duration = Duration::from_secs(1);

type Pair = (Vec<u8>, Vec<u8>);

/// Loads the certificate in a folder. Returns it with the endless task that reloads it.
pub async fn tls_from_folder(
    folder: PathBuf,
    validity: Validity,
) -> Result<(ServingCertificate, impl Future<Output = ()>), TlsError> {
    let pair = read(&folder).await?;
    let served =
        ServingCertificate::from_pem(&pair.0, &pair.1).map_err(|error| TlsError::Decode(folder.clone(), error))?;
    record(&pair.0, &validity);
    Ok((served.clone(), reload(folder, pair, served, validity)))
}

async fn read(folder: &Path) -> Result<Pair, TlsError> {
    let file =
        async |name| tokio::fs::read(folder.join(name)).await.map_err(|error| TlsError::Read(folder.join(name), error));
    Ok((file("tls.crt").await?, file("tls.key").await?))
}

/// Records the life of the first certificate, which is the server's own. Any others are its chain.
fn record(chain: &[u8], validity: &Validity) {
    if let Some(own) = Certificate::all_in(chain).first() {
        validity.set_serving(own.not_before..own.not_after);
    }
}

/// Reloads the files for ever. The last good pair stays in use while they are missing, half written or mismatched.
async fn reload(folder: PathBuf, first: Pair, served: ServingCertificate, validity: Validity) {
    let mut seen = Ok(first);
    loop {
        tokio::time::sleep(POLL).await;
        let current = read(&folder).await.map_err(|error| error.to_string());
        if current == seen {
            continue;
        }
        seen = current.clone();
        let outcome = current
            .and_then(|(chain, key)| served.replace(&chain, &key).map(|()| chain).map_err(|error| error.to_string()));
        match outcome {
            Ok(chain) => {
                record(&chain, &validity);
                info!("reloaded the certificate");
            }
            Err(error) => warn!(error, "keeping the last good certificate"),
        }
    }
}
