//! What to do next, as pure functions of the state and the wall clock.
//!
//! Every replica runs them, with no leader. Each write depends only on what is stored, so a replica may end
//! between any two, and one that loses a race reads again and adopts the winner's.

use time::{Duration, OffsetDateTime};

use super::authority::Authority;
use crate::tls::certificate::Certificate;
use crate::tls::issue::BACK_DATING;

/// The time that API servers get to see a new `caBundle`, when no other CA can sign meanwhile.
const SHORTEST_SETTLING: Duration = Duration::seconds(5);
/// The most CAs that are taken over from the bundles, because a Secret holds only 1 MiB.
const MOST_ADOPTED: usize = 64;

/// The CA's lifetime, from which the other periods follow.
#[derive(Clone, Copy)]
pub struct Timing(pub Duration);

impl Timing {
    /// The life of a serving certificate, which is also how long a retired CA stays trusted.
    fn leaf_life(self) -> Duration {
        (self.0 / 4_i32).min(Duration::DAY)
    }

    /// The time from a successor's publication to its first signature. It lies well within the last third of the old
    /// CA's life.
    fn settling(self) -> Duration {
        (self.0 / 12_i32).clamp(SHORTEST_SETTLING, Duration::HOUR)
    }

    fn renewal_of(self, authority: &Authority) -> OffsetDateTime {
        let life = (authority.certificate.not_after - authority.issued()).min(self.0);
        authority.issued().saturating_add(life * 2_i32 / 3_i32)
    }
}

/// What the Secret and the webhook configurations hold.
#[derive(Clone, Default)]
pub struct RotationState {
    /// The Secret's CAs, oldest first. The list is empty if the Secret is missing or damaged.
    pub authorities: Vec<Authority>,
    /// One `caBundle` for each webhook entry that calls us.
    pub bundles: Vec<Vec<Certificate>>,
}

/// A replica's serving certificate.
#[derive(Clone)]
pub struct Leaf {
    pub issuer: Certificate,
    pub issued: OffsetDateTime,
    pub expiry: OffsetDateTime,
}

/// One write that moves the rotation on.
pub enum RotationWrite {
    /// Put these CAs in the Secret, and after them a new one.
    Extend(Vec<Authority>),
    /// Put these CAs in the Secret.
    Store(Vec<Authority>),
    /// Set every `caBundle` to the Secret's certificates.
    Publish,
}

impl RotationState {
    /// The certificates of the Secret's CAs, which every `caBundle` should hold.
    pub fn certificates(&self) -> impl Iterator<Item = &Certificate> {
        self.authorities.iter().map(|authority| &authority.certificate)
    }

    fn is_published(&self, certificate: &Certificate) -> bool {
        self.bundles.iter().all(|bundle| bundle.contains(certificate))
    }
}

/// Returns the write to make now. `None` means that all is as it should be.
pub fn next_write(
    state: &RotationState,
    leaf: Option<&Leaf>,
    timing: Timing,
    now: OffsetDateTime,
) -> Option<RotationWrite> {
    let mut wanted = still_trusted(state, leaf, timing, now);
    let is_fresh = |authority: &Authority| {
        authority.key.is_some()
            && authority.trusted_until.is_none()
            && authority.certificate.is_valid_at(now)
            && now < timing.renewal_of(authority)
    };
    let Some(newest) = wanted.iter().rposition(is_fresh) else { return Some(RotationWrite::Extend(wanted)) };
    if wanted[newest].signs_from.is_none() && state.is_published(&wanted[newest].certificate) {
        hand_over(&mut wanted, newest, timing, now);
    }
    if wanted != state.authorities {
        Some(RotationWrite::Store(wanted))
    } else {
        state.bundles.iter().any(|bundle| !bundle.iter().eq(state.certificates())).then_some(RotationWrite::Publish)
    }
}

fn still_trusted(state: &RotationState, leaf: Option<&Leaf>, timing: Timing, now: OffsetDateTime) -> Vec<Authority> {
    let mut trusted = state.authorities.clone();
    trusted.retain(|authority| now < authority.end());
    // With the Secret lost, only the bundles tell which CAs the other replicas serve from.
    let published = state.bundles.iter().flatten().filter(|_| state.authorities.is_empty());
    let published = published.map(|certificate| Authority::keyless(certificate, now + timing.leaf_life()));
    let own = leaf.map(|leaf| Authority::keyless(&leaf.issuer, leaf.expiry));
    for adopted in published.rev().chain(own).filter(|adopted| now < adopted.end()) {
        if trusted.len() < MOST_ADOPTED && trusted.iter().all(|known| known.certificate != adopted.certificate) {
            trusted.insert(0, adopted);
        }
    }
    trusted
}

/// Sets the time from which the successor signs, and retires the others.
fn hand_over(authorities: &mut [Authority], successor: usize, timing: Timing, now: OffsetDateTime) {
    let settled = now + timing.settling();
    let can_wait = authorities.iter().any(|other| other.can_sign_at(now) && other.can_sign_at(settled));
    let start = if can_wait { settled } else { now + SHORTEST_SETTLING };
    for (place, authority) in authorities.iter_mut().enumerate() {
        if place == successor {
            authority.signs_from = Some(start);
        } else {
            authority.trusted_until.get_or_insert(start + timing.leaf_life());
        }
    }
}

/// Returns the serving certificate to make now, and the CA that signs it. This needs no API call, so it goes on through
/// an outage.
pub fn next_leaf<'a>(
    state: &'a RotationState,
    current: Option<&Leaf>,
    timing: Timing,
    now: OffsetDateTime,
) -> Option<(Leaf, &'a Authority)> {
    let signer = state
        .authorities
        .iter()
        .rfind(|authority| authority.can_sign_at(now) && state.is_published(&authority.certificate))?;
    let next =
        Leaf { issuer: signer.certificate.clone(), issued: now, expiry: signer.end().min(now + timing.leaf_life()) };
    let is_due = current.is_none_or(|leaf| {
        let is_half_spent = now - leaf.issued >= leaf.expiry - now;
        let clock_went_back = now < leaf.issued - BACK_DATING / 2_i32;
        leaf.issuer != next.issuer || (is_half_spent && next.expiry > leaf.expiry) || clock_went_back
    });
    is_due.then_some((next, signer))
}
