//! Random histories of several apps under a controller. An app gets a run only from news of a change,
//! from its own wake-up or from a resync, and news may be late or lost.

use std::time::Duration;

use jiff::Timestamp;
use picchu_core::testing::seeded;
use proptest::{collection::vec, option, prelude::*};

use super::{
    invariants::Referee,
    simulation::{Event, History, event, fleet, target},
};

const APPS: usize = 3;
const TICK: u64 = 15;

struct App {
    history: History,
    /// When each piece of news about it arrives.
    news: Vec<Timestamp>,
}

impl App {
    fn tell(&mut self, delay: Option<u64>) {
        let now = self.history.world.snapshot.time;
        self.news.extend(delay.map(|seconds| now + Duration::from_secs(seconds)));
    }

    /// Time passes, pods become ready, and it gets a run if one is due.
    fn tick(&mut self, delay: Option<u64>) {
        let pods = |app: &Self| {
            let sets = app.history.world.clusters.iter().flat_map(|it| it.observed.pods.values());
            Vec::from_iter(sets.map(|it| (it.ready, it.crash.is_some())))
        };
        let before = pods(self);
        self.history.world.elapse(TICK, 100);
        if pods(self) != before {
            self.tell(delay);
        }
        let History { world, referee, .. } = &mut self.history;
        let now = world.snapshot.time;
        let arrived = self.news.extract_if(.., |at| *at <= now).count();
        if arrived > 0 || world.wake_up.is_some_and(|at| at <= now) {
            assert!(
                (0..40).any(|_| referee.pass(world, usize::MAX) == 0),
                "it never rests: {world}"
            );
        }
    }

    fn is_idle(&self) -> bool {
        let world = &self.history.world;
        let mut sets = world.clusters.iter().flat_map(|it| it.observed.pods.values());
        self.news.is_empty() && world.wake_up.is_none() && sets.all(|it| it.ready == it.desired)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    #[test]
    fn late_or_lost_news_breaks_no_rule_and_one_resync_makes_up_for_it(
        starts in vec((fleet(), target(), target()), APPS),
        events in vec((0..APPS, event(), option::weighted(0.7, 0..60_u64)), 0..90),
    ) {
        let start = |(clusters, first, _): &(Vec<_>, serde_json::Value, _)| {
            App { history: History::new(clusters.clone(), first.clone()), news: vec![] }
        };
        let mut apps = Vec::from_iter(starts.iter().map(start));
        for (app, event, delay) in &events {
            if let Event::Run(..) = event {
                for app in &mut apps { app.tick(*delay); }
            } else {
                apps[*app].history.happen(event);
                apps[*app].tell(*delay);
            }
        }
        for (app, (.., last)) in apps.iter_mut().zip(starts) {
            app.history.happen(&Event::Create(last));
            app.history.end_faults();
            app.tell(Some(0));
        }
        for _ in 0..200 {
            apps.iter_mut().filter(|app| !app.is_idle()).for_each(|app| app.tick(Some(0)));
        }
        for App { history, .. } in &apps {
            prop_assert!(Referee::check_the_end(&history.world, &history.newest()), "{}", history.world);
        }
    }
}
