//! Serves `tls.crt` and `tls.key` from a folder, and reloads them when they change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum_server::tls_rustls::RustlsConfig;
use tracing::{info, warn};

use super::certificate::Certificate;
use super::error::TlsError;
use super::validity::Validity;

/// How often the files' contents are compared. A Secret volume changes by swapping a link, which file events miss.
const POLL: Duration = Duration::from_secs(1);

type Pair = (Vec<u8>, Vec<u8>);

/// Loads the certificate in a folder, and starts a task that reloads it.
pub async fn tls_from_folder(folder: PathBuf, validity: Validity) -> Result<RustlsConfig, TlsError> {
    let pair = read(&folder).await?;
    let config = RustlsConfig::from_pem(pair.0.clone(), pair.1.clone())
        .await
        .map_err(|error| TlsError::Decode(folder.clone(), error))?;
    record(&pair.0, &validity);
    tokio::spawn(reload(folder, pair, config.clone(), validity));
    Ok(config)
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
async fn reload(folder: PathBuf, first: Pair, config: RustlsConfig, validity: Validity) {
    let mut seen = Ok(first);
    loop {
        tokio::time::sleep(POLL).await;
        let current = read(&folder).await.map_err(|error| error.to_string());
        if current == seen {
            continue;
        }
        seen = current.clone();
        let outcome = match current {
            Ok((chain, key)) => {
                config.reload_from_pem(chain.clone(), key).await.map(|()| chain).map_err(|error| error.to_string())
            }
            Err(error) => Err(error),
        };
        match outcome {
            Ok(chain) => {
                record(&chain, &validity);
                info!("reloaded the certificate");
            }
            Err(error) => warn!(error, "keeping the last good certificate"),
        }
    }
}
