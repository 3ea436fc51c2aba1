//! Who may write each local store, and which stores may be queried.

use std::collections::HashMap;
use std::sync::Arc;

use millrace_statestore::{Database, RocksStore, StoreError};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Loading,
    /// Was complete a moment ago.
    Standby,
    /// Holds all that is committed.
    Current,
}

pub struct Stores {
    pub database: Arc<Database>,
    claimed: Mutex<HashMap<String, (Freshness, RocksStore)>>,
}

impl Stores {
    pub fn new(database: Arc<Database>) -> Arc<Self> {
        Arc::new(Self { database, claimed: Mutex::default() })
    }

    /// `None` while the last writer, such as a lane with a commit in flight, still holds it.
    pub fn claim(self: &Arc<Self>, name: &str) -> Option<Claim> {
        let mut claimed = self.claimed.lock();
        if claimed.contains_key(name) {
            return None;
        }
        let store = self.database.store(name);
        claimed.insert(name.to_owned(), (Freshness::Loading, store.clone()));
        Some(Claim { stores: self.clone(), name: name.to_owned(), store })
    }

    pub fn readable(&self, name: &str, at_least: Freshness) -> Option<RocksStore> {
        let claimed = self.claimed.lock();
        let (freshness, store) = claimed.get(name)?;
        (*freshness >= at_least && store.check().is_ok()).then(|| store.clone())
    }
}

/// The sole right to write a store.
pub struct Claim {
    stores: Arc<Stores>,
    name: String,
    pub store: RocksStore,
}

impl Claim {
    pub fn set(&self, freshness: Freshness) {
        self.stores.claimed.lock().insert(self.name.clone(), (freshness, self.store.clone()));
    }

    pub fn empty(&mut self) -> Result<(), StoreError> {
        self.set(Freshness::Loading);
        self.stores.database.remove(&self.name)?;
        self.store = self.stores.database.store(&self.name);
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.stores.claimed.lock().remove(&self.name);
    }
}
