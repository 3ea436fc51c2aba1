//! What a reader remembers of the objects that it has built, so that the next one shares their layout.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::scan::Lead;
use crate::{Layout, Value};

/// How much is remembered: each member costs about 100 bytes and its name.
const MAX_MEMBERS: usize = 2_048;
const MAX_NAME_BYTES: usize = 128 * 1024;

/// An index into [`Templates`]. One that is out of range predicts nothing.
pub(super) type TemplateId = usize;
pub(super) const NO_TEMPLATE: TemplateId = usize::MAX;

/// One sequence of member names.
pub(super) struct Template {
    pub layout: Layout,
    pub members: Box<[Member]>,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub lead: Lead,
    /// The template of the last object found in this member's value.
    pub inner: TemplateId,
}

#[derive(Default)]
pub(super) struct Templates {
    pub all: Vec<Template>,
    by_names: HashTable<TemplateId>,
    hasher: RandomState,
    members: usize,
    name_bytes: usize,
}

impl Templates {
    /// The template with these names, now expecting `members`. `None` if a name repeats or there is no room.
    pub(super) fn learn(&mut self, names: &[Value], members: &[Member]) -> Option<TemplateId> {
        let hash = self.hasher.hash_one(names);
        if let Some(&id) = self.by_names.find(hash, |&id| self.all[id].layout.keys() == names) {
            self.all[id].members.copy_from_slice(members);
            return Some(id);
        }
        if names.len() > MAX_MEMBERS / 2 || self.is_full() {
            return None;
        }
        let layout = Layout::open(names.iter().cloned());
        if names.iter().enumerate().any(|(slot, name)| layout.slot_of(name) != Some(slot)) {
            return None;
        }
        self.members += names.len() + 1;
        self.name_bytes += names.iter().map(Value::weight).sum::<usize>();
        self.all.push(Template { layout, members: members.into() });
        let id = self.all.len() - 1;
        self.by_names.insert_unique(hash, id, |&id| self.hasher.hash_one(self.all[id].layout.keys()));
        Some(id)
    }

    /// Objects that use data as names fill any room, so a full memory starts afresh. Call it between records.
    #[inline]
    pub(super) fn forget_if_full(&mut self) {
        if self.is_full() {
            *self = Templates::default();
        }
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.members >= MAX_MEMBERS || self.name_bytes >= MAX_NAME_BYTES
    }
}
