//! The accumulator of a declared aggregate. Its collections are persistent, so an update copies a path, not the whole.

use std::sync::Arc;

use millrace_expr::Value;
use millrace_statestore::StoreError;
use rpds::{HashTrieSetSync, RedBlackTreeMapSync};
use smallvec::SmallVec;

use super::exact::ExactSum;
use crate::wire::{self, Decoded, ValueCodec};

/// About what a member of a persistent collection takes beyond its own bytes.
const NODE_BYTES: usize = 112;

#[derive(Clone)]
pub(crate) struct Totals {
    /// How many records or rows went in.
    pub records: i64,
    pub fields: SmallVec<[Total; 2]>,
}

#[derive(Clone)]
pub(crate) enum Total {
    /// No value has gone in.
    Empty,
    /// `number` is how many values made up a count, a sum or a mean, or the timestamp of a first or a last.
    Scalar {
        number: i64,
        value: Value,
    },
    /// A sum or a mean of a table's rows.
    Exact(Arc<ExactSum>),
    Distinct(Arc<Members>),
    /// How often each rounded value came, by [`rank_of`].
    Histogram(RedBlackTreeMapSync<i64, i64>),
    Top(Arc<Ranking>),
}

/// Canonical keys.
#[derive(Clone)]
pub(crate) struct Members {
    pub set: HashTrieSetSync<Box<[u8]>>,
    encoded_bytes: usize,
}

/// Best first.
pub(crate) struct Ranking {
    pub entries: Vec<Ranked>,
    weight: usize,
}

#[derive(Clone)]
pub(crate) struct Ranked {
    pub by: Value,
    pub value: Value,
}

impl Members {
    pub fn total<'a>(members: impl IntoIterator<Item = &'a [u8]>) -> Total {
        Self::extended(&Arc::new(Self { set: HashTrieSetSync::new_sync(), encoded_bytes: 0 }), members)
    }

    pub fn extended<'a>(known: &Arc<Self>, members: impl IntoIterator<Item = &'a [u8]>) -> Total {
        let mut all = known.clone();
        for member in members.into_iter().filter(|member| !known.set.contains(*member)) {
            let all = Arc::make_mut(&mut all);
            all.set.insert_mut(member.into());
            all.encoded_bytes += member.len() + 1 + member.len() / 128;
        }
        Total::Distinct(all)
    }
}

impl Ranking {
    pub fn total(entries: Vec<Ranked>) -> Total {
        let weight = entries.iter().map(|entry| entry.by.weight() + entry.value.weight()).sum();
        Total::Top(Arc::new(Self { entries, weight }))
    }
}

/// Turns a double's bits into an integer that sorts as the double does, and back.
pub(super) fn rank_of(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Totals {
    pub fn heap_bytes(&self) -> usize {
        let field = |field: &Total| match field {
            Total::Empty => 0,
            Total::Scalar { value, .. } => value.weight(),
            Total::Exact(sum) => sum.weight(),
            Total::Distinct(members) => members.encoded_bytes + members.set.size() * NODE_BYTES,
            Total::Histogram(counts) => counts.size() * NODE_BYTES,
            Total::Top(ranking) => ranking.weight,
        };
        size_of::<Self>() + self.fields.iter().map(field).sum::<usize>()
    }

    pub fn max_encoded_bytes(&self) -> usize {
        let field = |field: &Total| match field {
            Total::Empty => 0,
            Total::Scalar { value, .. } => 2 * value.weight(),
            Total::Exact(sum) => 2 * sum.weight(),
            Total::Distinct(members) => members.encoded_bytes,
            Total::Histogram(counts) => counts.size() * 2 * size_of::<i64>(),
            Total::Top(ranking) => 2 * ranking.weight,
        };
        32 + self.fields.iter().map(|total| 16 + field(total)).sum::<usize>()
    }

    pub fn write(&self, codec: &mut ValueCodec, out: &mut Vec<u8>) {
        wire::put_len(self.records as usize, out);
        wire::put_len(self.fields.len(), out);
        self.fields.iter().for_each(|field| write_field(field, codec, out));
    }

    pub fn read(codec: &mut ValueCodec, bytes: &mut &[u8]) -> Decoded<Self> {
        let records = wire::take_len(bytes)? as i64;
        let fields = (0..wire::take_len(bytes)?).map(|_| read_field(codec, bytes));
        Ok(Self { records, fields: fields.collect::<Decoded<_>>()? })
    }
}

/// Its kind, a number or a length, and its contents.
fn write_field(field: &Total, codec: &mut ValueCodec, out: &mut Vec<u8>) {
    let mut begin = |kind: u8, number: usize| {
        out.push(kind);
        wire::put_len(number, out);
    };
    match field {
        Total::Empty => begin(0, 0),
        Total::Scalar { number, value } => {
            begin(1, *number as usize);
            codec.write(value, out);
        }
        Total::Exact(sum) => {
            begin(5, 0);
            sum.write(codec, out);
        }
        Total::Distinct(members) => {
            begin(2, members.set.size());
            members.set.iter().for_each(|member| wire::put_bytes(member, out));
        }
        Total::Histogram(counts) => {
            begin(3, counts.size());
            for (rank, count) in counts {
                wire::put_i64(*rank, out);
                wire::put_len(*count as usize, out);
            }
        }
        Total::Top(ranking) => {
            begin(4, ranking.entries.len());
            ranking.entries.iter().flat_map(|entry| [&entry.by, &entry.value]).for_each(|part| codec.write(part, out));
        }
    }
}

fn read_field(codec: &mut ValueCodec, bytes: &mut &[u8]) -> Decoded<Total> {
    let (kind, number) = (wire::take_u8(bytes)?, wire::take_len(bytes)?);
    Ok(match kind {
        0 => Total::Empty,
        1 => Total::Scalar { number: number as i64, value: codec.read(bytes)? },
        2 => Members::total((0..number).map(|_| wire::take_bytes(bytes)).collect::<Decoded<Vec<_>>>()?),
        3 => {
            let counts = (0..number).map(|_| Ok((wire::take_i64(bytes)?, wire::take_len(bytes)? as i64)));
            Total::Histogram(counts.collect::<Decoded<_>>()?)
        }
        4 => {
            let entries = (0..number).map(|_| Ok(Ranked { by: codec.read(bytes)?, value: codec.read(bytes)? }));
            Ranking::total(entries.collect::<Decoded<_>>()?)
        }
        5 => Total::Exact(Arc::new(ExactSum::read(codec, bytes)?)),
        _ => return Err(StoreError::Corrupt(format!("{kind} is no kind of aggregate"))),
    })
}
