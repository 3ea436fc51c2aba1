//! How RocksDB is tuned.

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DBCompressionType, LogLevel, Options, WriteBufferManager,
};

/// Also bounds what a restart after a crash has to replay.
const MAX_MEMTABLE_BYTES: usize = 32 << 20;

/// Memtables, indexes, filters and cached blocks share `memory_bytes`.
pub(super) fn options(memory_bytes: usize) -> Options {
    let cache = Cache::new_hyper_clock_cache(memory_bytes, 0);
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&cache);
    table.set_bloom_filter(10.0, false);
    table.set_cache_index_and_filter_blocks(true);
    table.set_pin_l0_filter_and_index_blocks_in_cache(true);
    // In pieces, so that a miss in a small cache reloads kilobytes and not a whole file's index or filter.
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_partition_filters(true);

    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&table);
    options.set_write_buffer_manager(&WriteBufferManager::new_write_buffer_manager_with_cache(
        memory_bytes * 2 / 3,
        false,
        cache,
    ));
    options.set_write_buffer_size((memory_bytes / 4).min(MAX_MEMTABLE_BYTES));
    options.set_memtable_whole_key_filtering(true);
    options.set_memtable_prefix_bloom_ratio(0.03);
    // Freshly flushed files are read most and live briefly.
    options.set_compression_per_level(&[DBCompressionType::None, DBCompressionType::Lz4]);
    options.set_level_zero_file_num_compaction_trigger(6);
    options.set_max_open_files(512);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options
}
