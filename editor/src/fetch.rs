//! Slow look-ups, done in the background and remembered, so that an outage delays an answer by less than a second.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// How long after a look-up began anyone still waits for it.
const PATIENCE: Duration = Duration::from_millis(700);
/// An older answer is looked up again.
const FRESH_FOR: Duration = Duration::from_secs(2);
/// The same for an answer that there is nothing yet, which its asker may be about to change.
const EMPTY_FRESH_FOR: Duration = Duration::from_millis(250);
/// Someone who asked this recently is typing, and is better served by a stale answer than by a wait.
const TYPING_PAUSE: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 128;
const MAX_UNDER_WAY: usize = 32;

/// Whether a caller that could have a stale answer waits for a new one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Haste {
    WaitForFresh,
    TakeStale,
}

pub trait Answer: Send + Sync + 'static {
    fn is_empty(&self) -> bool;
}

pub struct Fetcher<K, V> {
    shared: Arc<(Slots<K, V>, Condvar)>,
}

type Slots<K, V> = Mutex<HashMap<K, Slot<V>>>;

struct Slot<V> {
    answer: Option<(Instant, Arc<V>)>,
    under_way_since: Option<Instant>,
    asked: Instant,
    /// The look-up under way began while someone was typing.
    is_background: bool,
}

impl<K, V> Default for Fetcher<K, V> {
    fn default() -> Self {
        Self { shared: Arc::default() }
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Answer> Fetcher<K, V> {
    /// Begins a look-up, unless its answer is fresh or one is under way.
    pub fn start(&self, key: &K, look_up: impl FnOnce() -> V + Send + 'static) {
        let mut slots = self.shared.0.lock();
        let now = Instant::now();
        let under_way = slots.values().filter(|slot| slot.under_way_since.is_some()).count();
        if slots.len() >= MAX_REMEMBERED && !slots.contains_key(key) {
            let idle = slots.iter().filter(|(_, slot)| slot.under_way_since.is_none());
            let oldest = idle.min_by_key(|(_, slot)| slot.asked).map(|(key, _)| key.clone());
            oldest.and_then(|key| slots.remove(&key));
        }
        let slot = slots.entry(key.clone()).or_insert(Slot {
            answer: None,
            under_way_since: None,
            asked: now,
            is_background: false,
        });
        let pause = now - std::mem::replace(&mut slot.asked, now);
        let is_empty = slot.answer.as_ref().is_none_or(|(_, answer)| answer.is_empty());
        let fresh_for = if is_empty { EMPTY_FRESH_FOR } else { FRESH_FOR };
        let fresh = slot.answer.as_ref().is_some_and(|(at, _)| now - *at < fresh_for);
        if fresh || slot.under_way_since.is_some() || under_way >= MAX_UNDER_WAY {
            return;
        }
        (slot.under_way_since, slot.is_background) = (Some(now), !is_empty && pause < TYPING_PAUSE);
        let (shared, key) = (self.shared.clone(), key.clone());
        std::thread::spawn(move || {
            let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(look_up)).ok();
            if let Some(slot) = shared.0.lock().get_mut(&key) {
                slot.answer = answer.map(|answer| (Instant::now(), Arc::new(answer)));
                slot.under_way_since = None;
            }
            shared.1.notify_all();
        });
    }

    /// The latest answer, or `None` if the first has not come in time.
    pub fn answer(&self, key: &K, haste: Haste) -> Option<Arc<V>> {
        let mut slots = self.shared.0.lock();
        loop {
            let slot = slots.get(key)?;
            let answer = slot.answer.as_ref().map(|(_, answer)| answer.clone());
            let awaited = slot
                .under_way_since
                .filter(|_| answer.is_none() || haste == Haste::WaitForFresh && !slot.is_background);
            match awaited {
                Some(since) if since.elapsed() < PATIENCE => self.shared.1.wait_until(&mut slots, since + PATIENCE),
                _ => return answer,
            };
        }
    }
}
