//! The plan, run by several replicas against a model of a cluster whose API servers lag.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use time::{Duration, OffsetDateTime};

use super::authority::Authority;
use super::plan::{Leaf, RotationState, RotationWrite, Timing, next_leaf, next_write};
use crate::tls::certificate::Certificate;

const LAG_SECONDS: usize = 4;

struct Model {
    now: OffsetDateTime,
    timing: Timing,
    state: RotationState,
    leaves: [Option<Leaf>; 3],
    /// The bundles as they were in each of the last seconds.
    seen: VecDeque<Vec<Vec<Certificate>>>,
    writes: usize,
}

impl Model {
    fn new(lifetime: Duration) -> Self {
        Self {
            now: OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap(),
            timing: Timing(lifetime),
            state: RotationState { authorities: Vec::new(), bundles: vec![Vec::new(); 2] },
            leaves: Default::default(),
            seen: VecDeque::new(),
            writes: 0,
        }
    }

    /// Lets one replica make at most one write, to one bundle at a time, so that any two writes can be far apart.
    fn step(&mut self, replica: usize) {
        let write = next_write(&self.state, self.leaves[replica].as_ref(), self.timing, self.now);
        self.writes += usize::from(write.is_some());
        match write {
            Some(RotationWrite::Extend(mut kept)) => {
                kept.push(Authority::new(self.now, self.now + self.timing.0).unwrap());
                self.state.authorities = kept;
            }
            Some(RotationWrite::Store(authorities)) => self.state.authorities = authorities,
            Some(RotationWrite::Publish) => {
                let wanted: Vec<_> = self.state.certificates().cloned().collect();
                self.state.bundles.iter_mut().find(|bundle| **bundle != wanted).unwrap().clone_from(&wanted);
            }
            None => {}
        }
        if let Some((leaf, _)) = next_leaf(&self.state, self.leaves[replica].as_ref(), self.timing, self.now) {
            self.leaves[replica] = Some(leaf);
        }
    }

    fn pass(&mut self, time: Duration) {
        (0..self.leaves.len()).for_each(|replica| self.step(replica));
        self.seen.push_front(self.state.bundles.clone());
        self.seen.truncate(LAG_SECONDS);
        self.now += time;
    }

    fn settle(&mut self) {
        (0..8).for_each(|_| self.pass(Duration::SECOND));
        assert!(self.leaves.iter().all(Option::is_some));
        self.assert_no_call_fails();
    }

    fn assert_no_call_fails(&self) {
        for leaf in self.leaves.iter().flatten() {
            assert!(self.now < leaf.expiry && leaf.expiry <= leaf.issuer.not_after);
            assert!(self.seen.iter().flatten().chain(&self.state.bundles).all(|bundle| bundle.contains(&leaf.issuer)));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_call_fails_through_rotations_restarts_and_lost_secrets(events in prop::collection::vec(0..80_usize, 400)) {
        let mut model = Model::new(Duration::minutes(1));
        model.settle();
        let mut last_loss = model.now;
        for event in events {
            match event {
                0..3 => model.leaves[event] = None,
                // If the Secret were lost more often than this, no CA would ever get to sign.
                3 if model.now - last_loss > Duration::seconds(15) => {
                    model.state.authorities.clear();
                    last_loss = model.now;
                }
                _ => model.step(event % 3),
            }
            model.assert_no_call_fails();
            model.pass(Duration::SECOND);
        }
        prop_assert!(model.state.authorities.len() <= 3);
    }
}

#[test]
fn a_years_ca_is_replaced_after_eight_months_and_dropped_a_day_later_in_few_writes() {
    let mut model = Model::new(Duration::days(365));
    model.settle();
    let (start, first) = (model.now, model.state.authorities[0].certificate.clone());
    model.writes = 0;
    while model.state.bundles[0].contains(&first) {
        model.pass(Duration::HOUR);
        model.seen.clear();
        model.assert_no_call_fails();
    }
    assert_eq!(((model.now - start).whole_days(), model.writes), (244, 7));
}

#[test]
fn any_jump_of_the_clock_heals() {
    for days in [-4000, -2, 2, 300, 4000] {
        let mut model = Model::new(Duration::days(365));
        model.settle();
        model.now += Duration::days(days);
        model.settle();
        for leaf in model.leaves.iter().flatten() {
            assert!(leaf.issued <= model.now && leaf.issuer.is_valid_at(model.now), "{days}");
        }
    }
}

#[test]
fn a_replica_keeps_its_ca_trusted_when_the_secret_and_the_bundles_are_both_lost() {
    let mut model = Model::new(Duration::days(365));
    model.settle();
    model.state = Model::new(Duration::ZERO).state;
    model.pass(Duration::SECOND);
    model.assert_no_call_fails();
}
