use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::catalogue::{decode_entry, encode_entry};
use super::*;
use crate::{Backend, Changes};

const MEMORY: usize = 16 << 20;

fn contents(store: &RocksStore, from: &[u8], to: Option<&[u8]>, direction: Direction) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut seen = Vec::new();
    let mut keep = |key: &[u8], value: &[u8]| {
        seen.push((key.to_vec(), value.to_vec()));
        true
    };
    store.scan(from, to, direction, &mut keep).unwrap();
    seen
}

fn one_write(key: &[u8], value: &[u8]) -> Changes {
    let mut changes = Changes::default();
    changes.push(key, Some(value));
    changes
}

#[test]
fn data_and_checkpoint_survive_reopening_and_removal_is_final() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = Checkpoint { offsets: vec![7, 9], as_of_ms: 1234 };
    {
        let database = Database::open(folder.path(), MEMORY).unwrap();
        database.store("kept").apply(&one_write(b"k", b"1"), checkpoint.clone()).unwrap();
        database.store("gone").apply(&one_write(b"k", b"2"), checkpoint.clone()).unwrap();
        database.remove("gone").unwrap();
    }
    let database = Database::open(folder.path(), MEMORY).unwrap();
    assert_eq!(database.names(), ["kept"]);
    assert_eq!(database.store("kept").checkpoint(), checkpoint);
    assert_eq!(contents(&database.store("kept"), b"", None, Direction::Forward), [(b"k".to_vec(), b"1".to_vec())]);
    assert_eq!(contents(&database.store("new"), b"", None, Direction::Forward), []);
}

#[test]
fn a_removed_store_does_not_pass_for_an_empty_one() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::open(folder.path(), MEMORY).unwrap();
    let store = database.store("gone");
    store.apply(&one_write(b"k", b"1"), Checkpoint::default()).unwrap();
    database.remove("gone").unwrap();
    assert_eq!(store.get(b"k", &mut Vec::new()), Err(StoreError::Lost));
    assert_eq!(store.apply(&one_write(b"k", b"2"), Checkpoint::default()), Err(StoreError::Lost));
}

#[test]
fn damage_found_while_running_starts_the_database_over() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::open(folder.path(), MEMORY).unwrap();
    let (hit, other) = (database.store("hit"), database.store("other"));
    hit.apply(&one_write(b"k", &[1; 100]), Checkpoint { offsets: vec![1], as_of_ms: 1 }).unwrap();
    database.flush().unwrap();
    let files = std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "sst")) {
        let mut file = std::fs::OpenOptions::new().write(true).open(file).unwrap();
        std::io::Write::write_all(&mut file, &[0xAA; 16]).unwrap();
    }

    assert_eq!(hit.get(b"k", &mut Vec::new()), Err(StoreError::Lost));
    assert_eq!(other.check(), Err(StoreError::Lost));
    let again = database.store("hit");
    assert_eq!(again.checkpoint(), Checkpoint::default());
    again.apply(&one_write(b"k", b"2"), Checkpoint::default()).unwrap();
    assert_eq!(contents(&again, b"", None, Direction::Forward), [(b"k".to_vec(), b"2".to_vec())]);
}

#[test]
fn a_half_deleted_database_opens_empty() {
    for deleted in ["MANIFEST", "CURRENT", ".sst"] {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(folder.path(), MEMORY).unwrap();
        database.store("old").apply(&one_write(b"k", b"1"), Checkpoint::default()).unwrap();
        database.flush().unwrap();
        drop(database);
        let files = std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap());
        let files = files.filter(|file| file.file_name().to_string_lossy().contains(deleted));
        files.for_each(|file| std::fs::remove_file(file.path()).unwrap());
        assert_eq!(Database::open(folder.path(), MEMORY).unwrap().names(), [""; 0], "{deleted}");
    }
}

#[test]
fn the_catalogue_format_is_fixed() {
    let checkpoint = Checkpoint { offsets: vec![258], as_of_ms: 3 };
    let golden = [1, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 1, 2];
    assert_eq!(encode_entry(5, &checkpoint), golden);
    assert_eq!(decode_entry(&golden), Ok((5, checkpoint)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_store_behaves_like_a_sorted_map(
        writes in prop::collection::vec(("(aaaaaaaaaaaaaaaa)?[\\x00ab]{0,3}", prop::option::of("[xy]{0,2}")), 0..80),
        from in "[ab]{0,2}",
        to in prop::option::of("[ab]{0,2}"),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(folder.path(), MEMORY).unwrap();
        let [before, store, after] = ["before", "store", "after"].map(|name| database.store(name));
        before.apply(&one_write(b"\xff", b"neighbour"), Checkpoint::default()).unwrap();
        after.apply(&one_write(b"", b"neighbour"), Checkpoint::default()).unwrap();

        let (mut model, mut changes) = (BTreeMap::new(), Changes::default());
        for (key, value) in &writes {
            changes.push(key.as_bytes(), value.as_deref().map(str::as_bytes));
            model.insert(key.clone(), value.clone());
        }
        store.apply(&changes, Checkpoint::default()).unwrap();

        let mut found = Vec::new();
        for (key, value) in &model {
            prop_assert_eq!(store.get(key.as_bytes(), &mut found).unwrap(), value.is_some());
            prop_assert_eq!(&found, value.as_deref().unwrap_or_default().as_bytes());
        }
        let in_range = model.into_iter().filter(|(key, _)| *key >= from && to.as_ref().is_none_or(|to| key < to));
        let mut expected: Vec<_> = in_range.filter_map(|(key, value)| Some((key.into_bytes(), value?.into_bytes()))).collect();
        let to = to.as_deref().map(str::as_bytes);
        prop_assert_eq!(&contents(&store, from.as_bytes(), to, Direction::Forward), &expected);
        expected.reverse();
        prop_assert_eq!(contents(&store, from.as_bytes(), to, Direction::Backward), expected);
    }
}
