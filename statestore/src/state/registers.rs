//! Numbers that change with almost every record, such as clocks. All those of one store share one entry.

use std::collections::BTreeMap;

use crate::{Backend, Changes, Coder, StoreError, Stored};

/// The space that no caller may open.
pub(super) const TAG: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(usize);

#[derive(Default)]
pub(super) struct Registers {
    values: Vec<i64>,
    undo: Vec<(Register, i64)>,
    stores: Vec<StoreRegisters>,
}

#[derive(Default)]
struct StoreRegisters {
    named: Vec<(String, Register)>,
    sealed: Saved,
}

#[derive(Default)]
struct Saved(BTreeMap<String, i64>);

/// The committed value of a store's register.
pub fn read_register(backend: &dyn Backend, name: &str) -> Result<Option<i64>, StoreError> {
    Ok(Saved::read(backend)?.0.get(name).copied())
}

impl Registers {
    pub fn add_store(&mut self, backend: &dyn Backend) -> Result<(), StoreError> {
        self.stores.push(StoreRegisters { named: Vec::new(), sealed: Saved::read(backend)? });
        Ok(())
    }

    pub fn open(&mut self, store: Option<usize>, name: &str, mut value: i64) -> Register {
        let register = Register(self.values.len());
        if let Some(store) = store.map(|store| &mut self.stores[store]) {
            value = *store.sealed.0.entry(name.into()).or_insert(value);
            store.named.push((name.into(), register));
        }
        self.values.push(value);
        register
    }

    #[inline]
    pub fn get(&self, register: Register) -> i64 {
        self.values[register.0]
    }

    #[inline]
    pub fn set(&mut self, register: Register, value: i64) {
        let old = std::mem::replace(&mut self.values[register.0], value);
        self.undo.push((register, old));
    }

    #[inline]
    pub fn writes(&self) -> usize {
        self.undo.len()
    }

    pub fn undo_to(&mut self, writes: usize) {
        for (register, old) in self.undo.drain(writes..).rev() {
            self.values[register.0] = old;
        }
    }

    #[inline]
    pub fn forget_undo(&mut self) {
        self.undo.clear();
    }

    pub fn seal(&mut self, changes: &mut [Changes]) {
        for (store, changes) in self.stores.iter_mut().zip(changes) {
            let mut changed = false;
            for (name, register) in &store.named {
                if let Some(sealed) = store.sealed.0.get_mut(name) {
                    changed |= std::mem::replace(sealed, self.values[register.0]) != self.values[register.0];
                }
            }
            if changed {
                Coder::new(TAG).write(&[], Some(&store.sealed), changes);
            }
        }
    }
}

impl Saved {
    fn read(backend: &dyn Backend) -> Result<Self, StoreError> {
        Ok(Coder::new(TAG).get(backend, &[])?.unwrap_or_default())
    }
}

/// Each value, then its name up to a zero byte.
impl Stored for Saved {
    type Codec = ();

    fn encode(&self, _: &mut (), out: &mut Vec<u8>) {
        for (name, value) in &self.0 {
            out.extend_from_slice(&value.to_le_bytes());
            out.extend_from_slice(name.as_bytes());
            out.push(0);
        }
    }

    fn decode(_: &mut (), mut bytes: &[u8]) -> Result<Self, StoreError> {
        let mut saved = Self::default();
        while let Some((value, rest)) = bytes.split_first_chunk() {
            let end = rest.iter().position(|&byte| byte == 0);
            let end = end.ok_or_else(|| StoreError::Corrupt("a clock's name is cut short".into()))?;
            saved.0.insert(String::from_utf8_lossy(&rest[..end]).into(), i64::from_le_bytes(*value));
            bytes = &rest[end + 1..];
        }
        Ok(saved)
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}
