//! What a task stores beside each committed offset.

use millrace_engine::Position;
use millrace_protocol::{Deployment, Epoch};
use rdkafka::{Offset, TopicPartitionList};

use crate::dead_letters::Replayed;
use crate::raw::PartitionOffset;

const FORMAT: &str = "millrace1";

/// Text, so that Kafka's own tools can show it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Note {
    /// The grant under which the offset was committed.
    pub epoch: Epoch,
    pub skip: u32,
    pub revision: u64,
    /// The sum of the task's changelog checkpoints. Changelogs that end before it have lost state.
    pub changelog_total: i64,
    /// The task's event time, while it feeds a repartition from a backlog.
    pub backlog_time: Option<i64>,
}

impl Note {
    fn encode(&self) -> String {
        let Self { epoch: Epoch { generation, index }, skip, revision, changelog_total, backlog_time } = self;
        let time = backlog_time.map(|time| format!("@{time}")).unwrap_or_default();
        format!("{FORMAT} {generation} {index} {skip} {revision} {changelog_total}{time}")
    }

    fn decode(text: &str) -> Option<Self> {
        let [FORMAT, generation, index, skip, revision, total, ..] = text.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (total, time) = total.split_once('@').unwrap_or((total, ""));
        Some(Self {
            epoch: Epoch { generation: generation.parse().ok()?, index: index.parse().ok()? },
            skip: skip.parse().ok()?,
            revision: revision.parse().ok()?,
            changelog_total: total.parse().ok()?,
            backlog_time: time.parse().ok(),
        })
    }
}

/// `None` if nothing is committed. An offset that someone set with Kafka's tools has an empty note.
pub fn read(committed: &PartitionOffset) -> Option<(Position, Note)> {
    let note = Note::decode(&String::from_utf8_lossy(&committed.metadata)).unwrap_or_default();
    (committed.offset >= 0).then_some((Position { offset: committed.offset, skip: note.skip }, note))
}

/// The word that follows the note once dead letters have been replayed. `None` if there is no note.
pub fn replayed(committed: &PartitionOffset) -> Option<Replayed> {
    let text = String::from_utf8_lossy(&committed.metadata);
    Note::decode(&text).map(|_| text.rsplit(' ').next().and_then(Replayed::parse).unwrap_or_default())
}

/// Where a task goes on: from an operator's move, else from what it committed, else from where its sources start.
pub fn resume_at(
    deployment: &Deployment,
    topic: &str,
    partition: u32,
    committed: Option<(Position, Note)>,
) -> Position {
    let moved = deployment.moves.iter().find(|moved| moved.topic == topic && moved.partition == partition);
    let offset = match (moved, committed) {
        (Some(moved), Some((position, note))) if note.epoch >= moved.at => return position,
        (None, Some((position, _))) => return position,
        (Some(moved), _) => moved.offset,
        (None, None) => {
            let starts = deployment.sources.get(topic).into_iter().flat_map(|source| source.starts.values());
            starts.filter_map(|starts| starts.get(partition as usize).copied()).min().unwrap_or(0)
        }
    };
    Position { offset, skip: 0 }
}

pub fn add(
    list: &mut TopicPartitionList,
    topic: &str,
    partition: u32,
    position: Position,
    note: Note,
    replayed: Option<&Replayed>,
) {
    let mut entry = list.add_partition(topic, partition as i32);
    entry.set_offset(Offset::Offset(position.offset)).expect("a position is never negative");
    let replayed = replayed.filter(|replayed| !replayed.offsets.is_empty()).map(|replayed| format!(" {replayed}"));
    entry.set_metadata(Note { skip: position.skip, ..note }.encode() + &replayed.unwrap_or_default());
}

/// What is committed, ready to be committed again.
pub fn again(committed: &[PartitionOffset]) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for committed in committed {
        if let Some((position, note)) = read(committed) {
            add(&mut list, &committed.topic, committed.partition as u32, position, note, replayed(committed).as_ref());
        }
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_fixed() {
        let note = Note {
            epoch: Epoch { generation: 1, index: 22 },
            skip: 3,
            revision: 4,
            changelog_total: 555,
            backlog_time: None,
        };
        assert_eq!(note.encode(), "millrace1 1 22 3 4 555");
        assert_eq!(Note::decode("millrace1 1 22 3 4 555"), Some(note));
        let behind = Note { backlog_time: Some(66), ..note };
        assert_eq!(behind.encode(), "millrace1 1 22 3 4 555@66");
        assert_eq!(Note::decode(&behind.encode()), Some(behind));
        assert_eq!(Note::decode("millrace1 1 22 3 4 555 id:7,0"), Some(note));
        assert_eq!(Note::decode("set by hand"), None);
        let replayed = Replayed::parse("id:7,0").unwrap();
        assert_eq!((replayed.to_string(), replayed.offsets), ("id:7,0".to_owned(), vec![7, 0]));
    }
}
