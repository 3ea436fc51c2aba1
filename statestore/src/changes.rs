//! One commit's writes to one store.

/// Each changed key once, in no particular order. These very bytes go to the changelog and then to the back end.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    arena: Vec<u8>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    start: usize,
    key_len: u32,
    value_len: Option<u32>,
}

impl Changes {
    /// Adds a write, or with `None` a delete.
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        match value {
            Some(value) => self.push_with(key, |out| out.extend_from_slice(value)),
            None => {
                self.entries.push(Entry { start: self.arena.len(), key_len: key.len() as u32, value_len: None });
                self.arena.extend_from_slice(key);
            }
        }
    }

    /// Adds a write whose value `encode` appends to the arena.
    pub fn push_with(&mut self, key: &[u8], encode: impl FnOnce(&mut Vec<u8>)) {
        let start = self.arena.len();
        self.arena.extend_from_slice(key);
        encode(&mut self.arena);
        let value_len = self.arena.len() - start - key.len();
        self.entries.push(Entry { start, key_len: key.len() as u32, value_len: Some(value_len as u32) });
    }

    pub fn get(&self, index: usize) -> (&[u8], Option<&[u8]>) {
        let Entry { start, key_len, value_len } = self.entries[index];
        let (key, rest) = self.arena[start..].split_at(key_len as usize);
        (key, value_len.map(|len| &rest[..len as usize]))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], Option<&[u8]>)> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The size of all keys and values.
    pub fn bytes(&self) -> usize {
        self.arena.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.arena.len() + size_of_val(self.entries.as_slice())
    }

    /// Forgets the entries and keeps their memory.
    pub fn clear(&mut self) {
        self.arena.clear();
        self.entries.clear();
    }
}
