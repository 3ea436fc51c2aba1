//! What operators keep in their stores.

use std::borrow::Cow;
use std::sync::Arc;

use millrace_codec::internal;
use millrace_expr::{Bytes, Value};
use millrace_statestore::Stored;

use crate::fault::{Fault, Outcome, corrupt};
use crate::ops::aggregate::{Declared, Totals};
use crate::record::{Held, Record};
use crate::wire::{self, Decoded, RecordCodec, ValueCodec};

/// The first key byte of each space. A store uses those that its node needs. Changing one changes the stored format.
pub(crate) mod tag {
    /// By key.
    pub const ROWS: u8 = 1;
    /// By key, then timestamp.
    pub const VERSIONS: u8 = 2;
    /// By end, then key.
    pub const WINDOWS: u8 = 3;
    /// By key, then start.
    pub const SLIDING_WINDOWS: u8 = 4;
    /// By key, then end.
    pub const SESSIONS: u8 = 5;
    /// By key, then start.
    pub const PANES: u8 = 6;
    /// By key.
    pub const TIMERS: u8 = 7;
    /// By time, then key.
    pub const AGENDA: u8 = 8;
    /// By time, then arrival. A join has one for each side.
    pub const WAITING: [u8; 2] = [9, 10];
    /// By segment of time, then key.
    pub const PARTNERS: u8 = 11;
    /// By foreign key, then key.
    pub const SUBSCRIPTIONS: u8 = 12;
    /// By key.
    pub const UNSENT: u8 = 13;
    /// By key, then member. An aggregate may have one for its input and one for its results.
    pub const LOST: [u8; 2] = [14, 15];
    /// By group, then member.
    pub const SHARES: u8 = 16;
    /// By arrival.
    pub const LINE: u8 = 17;
    /// By arrival.
    pub const RECENT: u8 = 18;
}

/// A reusable buffer for canonical keys.
#[derive(Default)]
pub(crate) struct KeyBuffer(Vec<u8>);

impl KeyBuffer {
    #[inline]
    pub fn encode(&mut self, key: &Value) -> Outcome<&[u8]> {
        if let Value::BadText(_) = key {
            return Err(Fault::record(
                "the key is not UTF-8; read it with \"keyFormat\": \"bytes\", or its own format",
            ));
        }
        self.0.clear();
        internal::canonical_key(key, &mut self.0);
        Ok(&self.0)
    }
}

/// A key as it came, kept only if its canonical form would not give it back: that sorts an object's members, say.
#[derive(Clone, Default)]
pub(crate) struct Spelling(Option<Arc<(Value, Option<Bytes>)>>);

impl Spelling {
    #[inline]
    pub fn of(record: &Record) -> Self {
        let key = if let Value::Windowed(windowed) = record.key { &windowed.key } else { record.key };
        let is_plain = matches!(key, Value::Str(_) | Value::Int(_)) && record.key_bytes.is_none();
        Self((!is_plain).then(|| Arc::new((record.key.clone(), record.key_bytes.map(Bytes::from)))))
    }

    /// The key whose canonical form `canonical` begins with.
    pub fn key(&self, mut canonical: &[u8]) -> Decoded<Value> {
        match &self.0 {
            Some(spelled) => Ok(spelled.0.clone()),
            None => internal::read_canonical_key(&mut canonical).map_err(corrupt),
        }
    }

    /// A record with the key that [`Spelling::key`] gave.
    pub fn record<'a>(&'a self, key: &'a Value, value: &'a Value, timestamp: i64) -> Record<'a> {
        Record { key_bytes: self.key_bytes(), ..Record::new(key, value, timestamp) }
    }

    fn key_bytes(&self) -> Option<&[u8]> {
        self.0.as_ref()?.1.as_deref()
    }

    fn write(&self, codec: &mut ValueCodec, out: &mut Vec<u8>) {
        out.push(u8::from(self.0.is_some()) + u8::from(self.key_bytes().is_some()));
        if let Some(spelled) = &self.0 {
            codec.write(&spelled.0, out);
        }
        if let Some(bytes) = self.key_bytes() {
            wire::put_bytes(bytes, out);
        }
    }

    fn read(codec: &mut ValueCodec, bytes: &mut &[u8]) -> Decoded<Self> {
        let parts = wire::take_u8(bytes)?;
        if parts == 0 {
            return Ok(Self(None));
        }
        let key = codec.read(bytes)?;
        let key_bytes = (parts > 1).then(|| wire::take_bytes(bytes)).transpose()?;
        Ok(Self(Some(Arc::new((key, key_bytes.map(Bytes::from))))))
    }
}

impl Stored for Spelling {
    type Codec = ValueCodec;

    fn encode(&self, codec: &mut ValueCodec, out: &mut Vec<u8>) {
        self.write(codec, out);
    }

    fn decode(codec: &mut ValueCodec, mut bytes: &[u8]) -> Decoded<Self> {
        Self::read(codec, &mut bytes)
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |spelled| 32 + spelled.0.weight() + self.key_bytes().map_or(0, <[u8]>::len))
    }
}

/// A row's value, or what a declared aggregate works its value out from.
#[derive(Clone)]
pub(crate) enum Content {
    Value(Value),
    Totals(Arc<Totals>),
}

impl Content {
    pub const NULL: Self = Self::Value(Value::Null);

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Value(Value::Null))
    }

    /// The value, unless a declared aggregate wrote it.
    #[inline]
    pub fn value(&self) -> &Value {
        if let Self::Value(value) = self { value } else { &millrace_expr::NULL }
    }

    pub fn totals(&self) -> Option<&Arc<Totals>> {
        if let Self::Totals(totals) = self { Some(totals) } else { None }
    }

    /// What a reader of the table sees.
    #[inline]
    pub fn result(&self, declared: Option<&Declared>) -> Cow<'_, Value> {
        match (self, declared) {
            (Self::Totals(totals), Some(declared)) => Cow::Owned(declared.result(totals)),
            _ => Cow::Borrowed(self.value()),
        }
    }

    pub fn write(&self, codec: &mut ValueCodec, out: &mut Vec<u8>) {
        out.push(u8::from(matches!(self, Self::Totals(_))));
        match self {
            Self::Value(value) => codec.write(value, out),
            Self::Totals(totals) => totals.write(codec, out),
        }
    }

    pub fn read(codec: &mut ValueCodec, bytes: &mut &[u8]) -> Decoded<Self> {
        Ok(match wire::take_u8(bytes)? {
            0 => Self::Value(codec.read(bytes)?),
            _ => Self::Totals(Arc::new(Totals::read(codec, bytes)?)),
        })
    }
}

/// A row of a table, a window's accumulator, or a key's state.
#[derive(Clone)]
pub(crate) struct Row {
    pub content: Content,
    pub timestamp: i64,
    pub spelling: Spelling,
}

impl Row {
    #[inline]
    pub fn of(record: &Record) -> Self {
        Self {
            content: Content::Value(record.value.clone()),
            timestamp: record.timestamp,
            spelling: Spelling::of(record),
        }
    }

    /// One whose key and timestamp do not matter.
    pub fn bare(content: Content) -> Self {
        Self { content, timestamp: 0, spelling: Spelling::default() }
    }

    #[inline]
    pub fn value(&self) -> &Value {
        self.content.value()
    }

    pub fn write(&self, codec: &mut RecordCodec, out: &mut Vec<u8>) {
        wire::put_i64(self.timestamp, out);
        self.spelling.write(&mut codec.keys, out);
        self.content.write(&mut codec.values, out);
    }

    pub fn read(codec: &mut RecordCodec, bytes: &mut &[u8]) -> Decoded<Self> {
        let (timestamp, spelling) = (wire::take_i64(bytes)?, Spelling::read(&mut codec.keys, bytes)?);
        Ok(Self { timestamp, spelling, content: Content::read(&mut codec.values, bytes)? })
    }
}

impl Stored for Row {
    type Codec = RecordCodec;

    fn encode(&self, codec: &mut RecordCodec, out: &mut Vec<u8>) {
        self.write(codec, out);
    }

    fn decode(codec: &mut RecordCodec, mut bytes: &[u8]) -> Decoded<Self> {
        Self::read(codec, &mut bytes)
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.spelling.heap_bytes()
            + match &self.content {
                Content::Value(value) => value.weight() - size_of::<Value>(),
                Content::Totals(totals) => totals.heap_bytes(),
            }
    }

    #[inline]
    fn touch(&self) -> usize {
        match self.value() {
            Value::Map(map) => map.decoded().1.iter().take(4).filter(|member| member.is_null()).count(),
            _ => self.heap_bytes(),
        }
    }

    #[inline]
    fn max_encoded_bytes(&self) -> usize {
        self.spelling.max_encoded_bytes()
            + match &self.content {
                Content::Value(value) => 2 * value.weight(),
                Content::Totals(totals) => totals.max_encoded_bytes(),
            }
    }
}

impl Stored for Held {
    type Codec = RecordCodec;

    fn encode(&self, codec: &mut RecordCodec, out: &mut Vec<u8>) {
        codec.write(&self.as_record(), out);
    }

    fn decode(codec: &mut RecordCodec, mut bytes: &[u8]) -> Decoded<Self> {
        codec.read(&mut bytes)
    }

    fn heap_bytes(&self) -> usize {
        let values = self.key.weight() + self.value.weight() + self.old.weight() - 3 * size_of::<Value>();
        values + self.headers.as_bytes().len() + self.key_bytes.as_ref().map_or(0, |bytes| bytes.len())
    }
}

/// A value with a time: when its timer is due, or when its session starts.
#[derive(Clone)]
pub(crate) struct Timed<V> {
    pub time: i64,
    pub value: V,
}

impl<V: Stored> Stored for Timed<V> {
    type Codec = V::Codec;

    fn encode(&self, codec: &mut V::Codec, out: &mut Vec<u8>) {
        wire::put_i64(self.time, out);
        self.value.encode(codec, out);
    }

    fn decode(codec: &mut V::Codec, mut bytes: &[u8]) -> Decoded<Self> {
        Ok(Self { time: wire::take_i64(&mut bytes)?, value: V::decode(codec, bytes)? })
    }

    fn heap_bytes(&self) -> usize {
        self.value.heap_bytes()
    }

    fn max_encoded_bytes(&self) -> usize {
        size_of::<i64>() + self.value.max_encoded_bytes()
    }
}
