//! Certificates with no other software. One Secret holds the CAs, each replica signs a short-lived
//! certificate of its own, and the replicas keep every `caBundle` equal to the Secret.

mod authority;
mod plan;
mod remote;
#[cfg(test)]
mod simulation;

use std::net::Ipv4Addr;
use std::time::Duration;

use time::OffsetDateTime;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use crate::api_server::{ApiClient, CallError};
use crate::tls::error::TlsError;
use crate::tls::issue;
use crate::tls::issue::Issued;
use crate::tls::local::LocalCertificate;
use crate::tls::serving::ServingCertificate;
use crate::tls::validity::Validity;
use authority::Authority;
use plan::{Leaf, RotationWrite, Timing};
use remote::{ObservedObjects, Remote};

/// How often the wall clock is read. It is polled, because timers stand still while a machine is suspended.
const TICK: Duration = Duration::from_secs(1);
/// How often the objects are read again, in case a watch has missed something.
const REREAD: Duration = Duration::from_secs(30);
/// The pause after writes, which paces a fight with another writer of `caBundle`.
const PAUSE: Duration = Duration::from_millis(200);
/// The most writes before a pause. A start from nothing takes three.
const WRITES_IN_A_ROW: usize = 6;

struct Manager<'a> {
    remote: &'a Remote,
    timing: Timing,
    served: ServingCertificate,
    validity: Validity,
    seen: ObservedObjects,
    leaf: Option<Leaf>,
}

#[derive(Debug, thiserror::Error)]
enum SyncError {
    #[error(transparent)]
    Api(#[from] CallError),
    #[error(transparent)]
    Generate(#[from] rcgen::Error),
    #[error("something else keeps changing the Secret or the caBundle")]
    Contested,
}

/// Returns a certificate, and the endless task that manages it. `validity` tells when the API server trusts it.
pub fn managed_certificate(
    client: ApiClient,
    secret: String,
    ca_lifetime: time::Duration,
    validity: Validity,
) -> Result<(ServingCertificate, impl Future<Output = ()>), TlsError> {
    let served = LocalCertificate::new(Ipv4Addr::LOCALHOST.into(), &Validity::default())?.served;
    Ok((served.clone(), async move {
        let (remote, changed) = (Remote::new(client, secret), Notify::new());
        let timing = Timing(ca_lifetime);
        let manager =
            Manager { remote: &remote, timing, served, validity, seen: ObservedObjects::default(), leaf: None };
        tokio::select! {
            () = remote.notify_on_change(&changed) => {}
            () = manager.run(&changed) => {}
        }
    }))
}

impl Manager<'_> {
    /// Keeps the CAs and this replica's certificate up to date, for ever.
    async fn run(mut self, changed: &Notify) {
        let (mut next_read, mut is_failing) = (Instant::now(), false);
        loop {
            let has_changed = timeout(TICK, changed.notified()).await.is_ok();
            if Instant::now() >= next_read || (!is_failing && (has_changed || self.next_write().is_some())) {
                let outcome = self.sync().await;
                is_failing = outcome.inspect_err(|error| warn!(%error, "could not update the CAs")).is_err();
                next_read = Instant::now() + if is_failing { 2 * TICK } else { REREAD };
                sleep(PAUSE).await;
            }
            if let Err(error) = self.renew() {
                warn!(%error, "could not renew the certificate");
            }
        }
    }

    fn next_write(&self) -> Option<RotationWrite> {
        plan::next_write(&self.seen.state, self.leaf.as_ref(), self.timing, OffsetDateTime::now_utc())
    }

    async fn sync(&mut self) -> Result<(), SyncError> {
        for _ in 0..WRITES_IN_A_ROW {
            self.seen = self.remote.read().await?;
            let (written, news) = match self.next_write() {
                None => return Ok(()),
                Some(RotationWrite::Extend(mut authorities)) => {
                    let now = OffsetDateTime::now_utc();
                    authorities.push(Authority::new(now, now + self.timing.0)?);
                    (self.remote.store(&self.seen, &authorities).await, "added a CA")
                }
                Some(RotationWrite::Store(authorities)) => {
                    (self.remote.store(&self.seen, &authorities).await, "moved the CAs to their next stage")
                }
                Some(RotationWrite::Publish) => (self.remote.publish(&self.seen).await, "wrote the caBundle"),
            };
            match written {
                Ok(()) => info!("{news}"),
                // Another replica wrote first.
                Err(error) if error.has_code(409) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(SyncError::Contested)
    }

    fn renew(&mut self) -> Result<(), TlsError> {
        let due = plan::next_leaf(&self.seen.state, self.leaf.as_ref(), self.timing, OffsetDateTime::now_utc());
        let Some((leaf, signer @ Authority { key: Some(key), .. })) = due else { return Ok(()) };
        let issuer = Issued { certificate: signer.certificate.pem.clone(), key: key.clone() };
        let issued = issue::server(vec![self.remote.host()], Some(&issuer), leaf.issued, leaf.expiry)?;
        self.served.replace(issued.certificate.as_bytes(), issued.key.as_bytes())?;
        self.validity.set_authority(signer.issued()..signer.certificate.not_after);
        self.validity.set_serving(leaf.issued..leaf.expiry);
        info!(expiry = %leaf.expiry, ca_expiry = %leaf.issuer.not_after, "issued a serving certificate");
        self.leaf = Some(leaf);
        Ok(())
    }
}
