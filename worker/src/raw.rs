//! The librdkafka calls that the rdkafka crate lacks or makes slow. All of the project's `unsafe` is here.
//!
//! Every pointer below is either owned by an [`Owned`], which frees it once, or borrowed from a live client or event.
//! Each wrapper holds its client, and declares it last so that it is dropped last.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use millrace_engine::{HeaderVisitor, OutputRecord, RawHeaders, RawRecord};
use rdkafka::bindings::{
    rd_kafka_AclOperation_t as Operation, rd_kafka_admin_op_t as AdminOp, rd_kafka_vtype_t as Field, *,
};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{ClientContext, TopicPartitionList};

/// Anything that owns a librdkafka client.
pub trait Native: Send + Sync {
    type Context: ClientContext;

    fn native(&self) -> &rdkafka::client::Client<Self::Context>;

    fn handle(&self) -> *mut rd_kafka_t {
        self.native().native_ptr()
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub retriable: bool,
    pub requires_abort: bool,
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, message: code.to_string(), retriable: false, requires_abort: false }
    }
}

struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

// librdkafka's objects are not tied to a thread.
unsafe impl<T> Send for Owned<T> {}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            unsafe { (self.1)(self.0) }
        }
    }
}

unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

unsafe fn slice<'a, T>(pointer: *const T, len: usize) -> Option<&'a [T]> {
    (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, len) })
}

unsafe fn borrowed_error(error: *const rd_kafka_error_t) -> Result<(), Error> {
    if error.is_null() || Code::from(unsafe { rd_kafka_error_code(error) }) == Code::NoError {
        return Ok(());
    }
    unsafe {
        Err(Error {
            code: rd_kafka_error_code(error).into(),
            message: text(rd_kafka_error_string(error)),
            retriable: rd_kafka_error_is_retriable(error) != 0,
            requires_abort: rd_kafka_error_txn_requires_abort(error) != 0,
        })
    }
}

unsafe fn owned_error(error: *mut rd_kafka_error_t) -> Result<(), Error> {
    let error = Owned(error, rd_kafka_error_destroy);
    unsafe { borrowed_error(error.0) }
}

fn c_string(name: &str) -> Result<CString, Error> {
    CString::new(name).map_err(|_| Code::InvalidArgument.into())
}

fn millis(timeout: Duration) -> c_int {
    timeout.as_millis().try_into().unwrap_or(c_int::MAX)
}

/// A cached topic handle, which saves a search of the client's topics for each record.
pub struct Topic<C> {
    handle: Owned<rd_kafka_topic_t>,
    name: CString,
    client: Arc<C>,
}

impl<C: Native> Topic<C> {
    pub fn new(client: &Arc<C>, name: &str) -> Result<Self, Error> {
        let name = c_string(name)?;
        let handle =
            Owned(unsafe { rd_kafka_topic_new(client.handle(), name.as_ptr(), null_mut()) }, rd_kafka_topic_destroy);
        if handle.0.is_null() {
            return Err(Code::InvalidTopic.into());
        }
        Ok(Self { handle, name, client: client.clone() })
    }

    /// Copies the record into the producer's queue.
    pub fn produce(&self, partition: i32, record: &OutputRecord) -> Result<(), Error> {
        type Content = rd_kafka_vu_s__bindgen_ty_1;
        let (pointer, size) = (
            |bytes: Option<&[u8]>| bytes.map_or(null(), <[u8]>::as_ptr),
            |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len),
        );
        let memory = |bytes| Content {
            mem: rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 { ptr: pointer(bytes) as _, size: size(bytes) },
        };
        let mut headers = Owned(null_mut(), rd_kafka_headers_destroy);
        if !record.headers.is_empty() {
            headers.0 = unsafe { rd_kafka_headers_new(4) };
            for (name, value) in record.headers {
                unsafe {
                    rd_kafka_header_add(
                        headers.0,
                        name.as_ptr().cast(),
                        name.len() as _,
                        pointer(value).cast(),
                        size(value) as _,
                    )
                };
            }
        }
        let field = |vtype, u| rd_kafka_vu_t { vtype, u };
        let fields = [
            field(Field::RD_KAFKA_VTYPE_RKT, Content { rkt: self.handle.0 }),
            field(Field::RD_KAFKA_VTYPE_PARTITION, Content { i32_: partition }),
            field(Field::RD_KAFKA_VTYPE_MSGFLAGS, Content { i: RD_KAFKA_MSG_F_COPY }),
            field(Field::RD_KAFKA_VTYPE_KEY, memory(record.key)),
            field(Field::RD_KAFKA_VTYPE_VALUE, memory(record.value)),
            // librdkafka takes 0 for "now"; the next millisecond is far nearer.
            field(Field::RD_KAFKA_VTYPE_TIMESTAMP, Content { i64_: record.timestamp.max(1) }),
            field(Field::RD_KAFKA_VTYPE_HEADERS, Content { headers: headers.0 }),
        ];
        unsafe { owned_error(rd_kafka_produceva(self.client.handle(), fields.as_ptr(), fields.len())) }?;
        // On success the producer owns the headers.
        headers.0 = null_mut();
        Ok(())
    }

    /// As [`Topic::produce`], but cheaper, for keys and values that take the present time and no headers. It queues
    /// them in order, and on an error also gives how many it had queued.
    pub fn produce_all<'a>(
        &self,
        partition: i32,
        records: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> Result<(), (usize, Error)> {
        let message = |(key, value): (&[u8], Option<&[u8]>)| rd_kafka_message_t {
            key: key.as_ptr() as _,
            key_len: key.len(),
            payload: value.map_or(null(), <[u8]>::as_ptr) as _,
            len: value.map_or(0, <[u8]>::len),
            ..unsafe { std::mem::zeroed() }
        };
        let mut messages: Vec<_> = records.map(message).collect();
        let (first, count) = (messages.as_mut_ptr(), messages.len() as c_int);
        unsafe { rd_kafka_produce_batch(self.handle.0, partition, RD_KAFKA_MSG_F_COPY, first, count) };
        let mut codes = messages.iter().map(|message| Code::from(message.err)).enumerate();
        codes.find(|(_, code)| *code != Code::NoError).map_or(Ok(()), |(queued, code)| Err((queued, code.into())))
    }
}

/// Waits until every queued record is delivered, cutting `linger.ms` short. Failures count until they are polled.
pub fn flush(producer: &impl Native, timeout: Duration) -> bool {
    Code::from(unsafe { rd_kafka_flush(producer.handle(), millis(timeout)) }) == Code::NoError
}

pub fn send_offsets(
    producer: &impl Native,
    group: &str,
    offsets: &TopicPartitionList,
    timeout: Duration,
) -> Result<(), Error> {
    let group = c_string(group)?;
    unsafe {
        let group =
            Owned(rd_kafka_consumer_group_metadata_new(group.as_ptr()), rd_kafka_consumer_group_metadata_destroy);
        owned_error(rd_kafka_send_offsets_to_transaction(producer.handle(), offsets.ptr(), group.0, millis(timeout)))
    }
}

/// Commits or aborts, without the crate's flush, which sleeps in steps of 100 ms.
pub fn end_transaction(producer: &impl Native, commit: bool, timeout: Duration) -> Result<(), Error> {
    let end = if commit { rd_kafka_commit_transaction } else { rd_kafka_abort_transaction };
    unsafe { owned_error(end(producer.handle(), millis(timeout))) }
}

/// A fetched record, or an event in its place.
#[repr(transparent)]
pub struct Message(*mut rd_kafka_message_t);

unsafe impl Send for Message {}

impl Message {
    #[inline]
    fn fields(&self) -> &rd_kafka_message_t {
        unsafe { &*self.0 }
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    #[inline]
    pub fn is_record(&self) -> bool {
        self.fields().err == rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
    }

    pub fn error(&self) -> Error {
        Error { message: unsafe { text(rd_kafka_message_errstr(self.0)) }, ..Code::from(self.fields().err).into() }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.fields().key_len + self.fields().len
    }

    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        unsafe { slice(self.fields().key.cast(), self.fields().key_len) }
    }

    #[inline]
    pub fn record(&self) -> RawRecord<'_> {
        let fields = self.fields();
        RawRecord {
            offset: fields.offset,
            timestamp: unsafe { rd_kafka_message_timestamp(self.0, null_mut()) },
            key: self.key(),
            value: unsafe { slice(fields.payload.cast(), fields.len) },
            headers: self,
        }
    }
}

impl RawHeaders for Message {
    fn for_each(&self, visit: &mut HeaderVisitor) {
        let (mut headers, mut name, mut value, mut size) = (null_mut(), null(), null(), 0);
        unsafe {
            if Code::from(rd_kafka_message_headers(self.0, &mut headers)) != Code::NoError {
                return;
            }
            for index in 0..rd_kafka_header_cnt(headers) {
                rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size);
                visit(CStr::from_ptr(name).to_bytes(), slice(value.cast(), size));
            }
        }
    }
}

impl Drop for Message {
    #[inline]
    fn drop(&mut self) {
        unsafe { rd_kafka_message_destroy(self.0) }
    }
}

pub type Wake = Box<dyn Fn() + Send + Sync>;

/// One partition being fetched into a queue of its own. A consumer can hold a partition only once.
pub struct Fetch<C: Native> {
    /// Fetched and not yet passed, the next one last.
    pub messages: Vec<Message>,
    queue: Owned<rd_kafka_queue_t>,
    partition: i32,
    _wake: Box<Wake>,
    topic: Topic<C>,
}

impl<C: Native> Fetch<C> {
    /// `wake` runs on a librdkafka thread when the queue stops being empty.
    pub fn start(consumer: &Arc<C>, topic: &str, partition: i32, offset: i64, wake: Wake) -> Result<Self, Error> {
        unsafe extern "C" fn call(_: *mut rd_kafka_t, wake: *mut c_void) {
            unsafe { (*wake.cast::<Wake>())() }
        }
        let (topic, mut wake) = (Topic::new(consumer, topic)?, Box::new(wake));
        unsafe {
            let queue = Owned(rd_kafka_queue_new(consumer.handle()), rd_kafka_queue_destroy);
            rd_kafka_queue_cb_event_enable(queue.0, Some(call), (&raw mut *wake).cast());
            if rd_kafka_consume_start_queue(topic.handle.0, partition, offset, queue.0) != 0 {
                return Err(Code::from(rd_kafka_last_error()).into());
            }
            Ok(Self { messages: Vec::new(), queue, partition, _wake: wake, topic })
        }
    }

    /// Replaces `messages` with up to `limit` more, without waiting.
    pub fn refill(&mut self, limit: usize) {
        self.messages.clear();
        self.messages.reserve(limit);
        unsafe {
            let count = rd_kafka_consume_batch_queue(self.queue.0, 0, self.messages.as_mut_ptr().cast(), limit);
            self.messages.set_len(count.max(0) as usize);
        }
        self.messages.reverse();
    }

    pub fn queued(&self) -> usize {
        unsafe { rd_kafka_queue_length(self.queue.0) }
    }

    /// The high watermark in the last fetch response; negative before any.
    pub fn high_watermark(&self) -> i64 {
        let (mut low, mut high) = (-1, -1);
        unsafe {
            rd_kafka_get_watermark_offsets(
                self.topic.client.handle(),
                self.topic.name.as_ptr(),
                self.partition,
                &mut low,
                &mut high,
            )
        };
        high
    }

    /// The offset after the last record or transaction marker taken from the queue; negative before any.
    pub fn position(&self) -> i64 {
        unsafe {
            let list = Owned(rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
            let entry = rd_kafka_topic_partition_list_add(list.0, self.topic.name.as_ptr(), self.partition);
            rd_kafka_position(self.topic.client.handle(), list.0);
            (*entry).offset
        }
    }
}

impl<C: Native> Drop for Fetch<C> {
    fn drop(&mut self) {
        unsafe {
            rd_kafka_queue_cb_event_enable(self.queue.0, None, null_mut());
            rd_kafka_consume_stop(self.topic.handle.0, self.partition);
        }
    }
}

/// One partition in the answer to an offsets request.
pub struct PartitionOffset {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub metadata: Vec<u8>,
    pub code: Code,
}

unsafe fn partition_offset(entry: &rd_kafka_topic_partition_t) -> PartitionOffset {
    PartitionOffset {
        topic: unsafe { text(entry.topic) },
        partition: entry.partition,
        offset: entry.offset,
        metadata: unsafe { slice(entry.metadata.cast(), entry.metadata_size) }.unwrap_or_default().to_vec(),
        code: entry.err.into(),
    }
}

/// Sends an admin request and waits for its result. librdkafka answers by `timeout`, with an error if need be.
fn admin(
    client: &impl Native,
    timeout: Duration,
    send: impl FnOnce(*mut rd_kafka_t, *mut rd_kafka_AdminOptions_t, *mut rd_kafka_queue_t) -> Result<(), Error>,
) -> Result<Owned<rd_kafka_event_t>, Error> {
    unsafe {
        let queue = Owned(rd_kafka_queue_new(client.handle()), rd_kafka_queue_destroy);
        let options = Owned(
            rd_kafka_AdminOptions_new(client.handle(), AdminOp::RD_KAFKA_ADMIN_OP_ANY),
            rd_kafka_AdminOptions_destroy,
        );
        rd_kafka_AdminOptions_set_request_timeout(options.0, millis(timeout), null_mut(), 0);
        send(client.handle(), options.0, queue.0)?;
        let event = Owned(rd_kafka_queue_poll(queue.0, millis(timeout * 2)), rd_kafka_event_destroy);
        if event.0.is_null() {
            return Err(Code::OperationTimedOut.into());
        }
        match Code::from(rd_kafka_event_error(event.0)) {
            Code::NoError => Ok(event),
            code => Err(Error { message: text(rd_kafka_event_error_string(event.0)), ..code.into() }),
        }
    }
}

/// The items of a result, from the function that lists them.
unsafe fn items<Of, T>(
    of: *const Of,
    list: unsafe extern "C" fn(*const Of, *mut usize) -> *mut *const T,
) -> Vec<*const T> {
    let mut count = 0;
    let first = unsafe { list(of, &mut count) };
    unsafe { slice(first, count) }.unwrap_or_default().to_vec()
}

/// Each entry of `asked` has, in place of an offset, a timestamp, the beginning or the end.
pub fn list_offsets(
    client: &impl Native,
    asked: &TopicPartitionList,
    committed_only: bool,
    timeout: Duration,
) -> Result<Vec<PartitionOffset>, Error> {
    use rd_kafka_IsolationLevel_t::*;
    let level = if committed_only {
        RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED
    } else {
        RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED
    };
    unsafe {
        let result = admin(client, timeout, |client, options, queue| {
            owned_error(rd_kafka_AdminOptions_set_isolation_level(options, level))?;
            rd_kafka_ListOffsets(client, asked.ptr(), options, queue);
            Ok(())
        })?;
        let infos = items(result.0, rd_kafka_ListOffsets_result_infos);
        Ok(infos
            .into_iter()
            .map(|info| partition_offset(&*rd_kafka_ListOffsetsResultInfo_topic_partition(info)))
            .collect())
    }
}

unsafe fn group_offsets(groups: Vec<*const rd_kafka_group_result_t>) -> Result<Vec<PartitionOffset>, Error> {
    let mut offsets = Vec::new();
    for group in groups {
        unsafe {
            borrowed_error(rd_kafka_group_result_error(group))?;
            let entries =
                rd_kafka_group_result_partitions(group).as_ref().and_then(|list| slice(list.elems, list.cnt as usize));
            offsets.extend(entries.unwrap_or_default().iter().map(|entry| partition_offset(entry)));
        }
    }
    Ok(offsets)
}

/// librdkafka frees a request to a group's coordinator twice if it times out before the coordinator is found. So such
/// a request gets the longest timeout that there is, and after an error its client must be dropped.
unsafe fn never_time_out(options: *mut rd_kafka_AdminOptions_t) {
    unsafe { rd_kafka_AdminOptions_set_request_timeout(options, 3_600_000, null_mut(), 0) };
}

/// See [`never_time_out`].
pub fn delete_group(client: &impl Native, group: &str, timeout: Duration) -> Result<(), Error> {
    let group = c_string(group)?;
    unsafe {
        let mut request = Owned(rd_kafka_DeleteGroup_new(group.as_ptr()), rd_kafka_DeleteGroup_destroy);
        let result = admin(client, timeout / 2, |client, options, queue| {
            never_time_out(options);
            rd_kafka_DeleteGroups(client, &mut request.0, 1, options, queue);
            Ok(())
        })?;
        group_offsets(items(result.0, rd_kafka_DeleteGroups_result_groups)).map(drop)
    }
}

/// A group's offsets. One that an open transaction holds is an error. See [`never_time_out`].
pub fn stable_offsets(
    client: &impl Native,
    group: &str,
    asked: &TopicPartitionList,
    timeout: Duration,
) -> Result<Vec<PartitionOffset>, Error> {
    let group = c_string(group)?;
    unsafe {
        let mut request = Owned(
            rd_kafka_ListConsumerGroupOffsets_new(group.as_ptr(), asked.ptr()),
            rd_kafka_ListConsumerGroupOffsets_destroy,
        );
        let result = admin(client, timeout / 2, |client, options, queue| {
            never_time_out(options);
            owned_error(rd_kafka_AdminOptions_set_require_stable_offsets(options, 1))?;
            rd_kafka_ListConsumerGroupOffsets(client, &mut request.0, 1, options, queue);
            Ok(())
        })?;
        group_offsets(items(result.0, rd_kafka_ListConsumerGroupOffsets_result_groups))
    }
}

pub struct Replication {
    pub has_leader: bool,
    pub in_sync: usize,
    pub replicas: usize,
}

pub struct TopicFacts {
    pub id: String,
    pub partitions: Vec<Replication>,
    pub may_read: bool,
    pub may_write: bool,
}

pub type Described = (String, Result<TopicFacts, Error>);

pub fn describe_topics(client: &impl Native, names: &[&str], timeout: Duration) -> Result<Vec<Described>, Error> {
    let names = names.iter().map(|name| c_string(name)).collect::<Result<Vec<_>, _>>()?;
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    unsafe {
        let topics = Owned(
            rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), names.len()),
            rd_kafka_TopicCollection_destroy,
        );
        let result = admin(client, timeout, |client, options, queue| {
            owned_error(rd_kafka_AdminOptions_set_include_authorized_operations(options, 1))?;
            rd_kafka_DescribeTopics(client, topics.0, options, queue);
            Ok(())
        })?;
        let replication = |partition| Replication {
            has_leader: !rd_kafka_TopicPartitionInfo_leader(partition).is_null(),
            in_sync: items(partition, rd_kafka_TopicPartitionInfo_isr).len(),
            replicas: items(partition, rd_kafka_TopicPartitionInfo_replicas).len(),
        };
        let describe = |topic| {
            let facts = borrowed_error(rd_kafka_TopicDescription_error(topic)).map(|()| {
                let id = text(rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(topic)));
                let partitions =
                    items(topic, rd_kafka_TopicDescription_partitions).into_iter().map(replication).collect();
                let mut count = 0;
                let first = rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
                // As numbers, since a broker may name an operation that the enum lacks. It may also name none.
                let allowed = slice(first.cast::<u32>(), count);
                let may = |operation: Operation| allowed.is_none_or(|allowed| allowed.contains(&(operation as u32)));
                let (may_read, may_write) =
                    (may(Operation::RD_KAFKA_ACL_OPERATION_READ), may(Operation::RD_KAFKA_ACL_OPERATION_WRITE));
                TopicFacts { id, partitions, may_read, may_write }
            });
            (text(rd_kafka_TopicDescription_name(topic)), facts)
        };
        Ok(items(result.0, rd_kafka_DescribeTopics_result_topics).into_iter().map(describe).collect())
    }
}

/// Empties the queue of a client that nothing else polls, and gives the errors in it.
pub fn take_errors(client: &impl Native) -> Vec<Error> {
    let mut errors = Vec::new();
    unsafe {
        let queue = Owned(rd_kafka_queue_get_main(client.handle()), rd_kafka_queue_destroy);
        loop {
            let event = Owned(rd_kafka_queue_poll(queue.0, 0), rd_kafka_event_destroy);
            if event.0.is_null() {
                return errors;
            }
            if rd_kafka_event_type(event.0) == RD_KAFKA_EVENT_ERROR {
                let code = Code::from(rd_kafka_event_error(event.0));
                errors.push(Error { message: text(rd_kafka_event_error_string(event.0)), ..code.into() });
            }
        }
    }
}

/// Ends the process without the C++ destructors that `exit` runs, which abort if a thread is still inside RocksDB.
pub fn end_process(succeeded: bool) -> ! {
    unsafe extern "C" {
        safe fn _exit(status: c_int) -> !;
    }
    _exit(c_int::from(!succeeded))
}
