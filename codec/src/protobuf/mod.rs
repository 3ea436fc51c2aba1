//! Protobuf. `protox` compiles a schema; messages are read and written here, straight from and to values.

mod imports;
mod reader;
mod well_known;
mod wire;
mod writer;

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use millrace_expr::{Layout, List, Map, Value};
use prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, MessageDescriptor};
pub(crate) use reader::Reader;
use well_known::WellKnown;
use wire::Scalar;
pub(crate) use writer::Writer;

use crate::outline::{Member, Outline, Part, Record};
use crate::schema::Import;

/// An index into a schema's messages.
pub(crate) type MessageId = usize;

pub(crate) struct Schema {
    file: FileDescriptor,
    /// Those of the file, and all that they use.
    messages: Vec<Message>,
    enums: Vec<Enum>,
}

struct Message {
    descriptor: MessageDescriptor,
    names: Layout,
    fields: Vec<Field>,
    /// Each field's number and index, sorted.
    by_number: Vec<(u32, usize)>,
    well_known: Option<WellKnown>,
    /// The values that reading it can build without reading any bytes.
    weight: usize,
}

struct Field {
    number: u32,
    kind: Kind,
    label: Label,
    /// What it answers when it is not set.
    unset: Value,
    required: bool,
    is_group: bool,
    /// The other fields of its oneof.
    rivals: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Kind {
    Scalar(Scalar),
    Enum(usize),
    Message(MessageId),
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    /// Its zero is not written, so it cannot be told from unset.
    Implicit,
    Optional,
    Repeated {
        packed: bool,
    },
    /// Its kind is the message of an entry.
    Map,
}

struct Enum {
    names: Layout,
    numbers: Vec<i32>,
}

impl Schema {
    pub(crate) fn parse(text: &str, imports: &[Import]) -> Result<Schema, String> {
        let file = imports::compile(text, imports)?;
        let mut found = Found::default();
        for message in file.parent_pool().all_messages().filter(|message| message.parent_file() == file) {
            found.message(&message);
        }
        let mut messages = Vec::new();
        while let Some(descriptor) = found.messages.get(messages.len()).cloned() {
            messages.push(Message::new(descriptor, &mut found));
        }
        let enums = found.enums.iter().map(|descriptor| Enum {
            names: Layout::closed(descriptor.values().map(|value| Value::str(value.name()))),
            numbers: descriptor.values().map(|value| value.number()).collect(),
        });
        Ok(Schema { file, messages, enums: enums.collect() })
    }

    /// The compiled descriptor in base64, which is what clients other than Java's ask a registry for.
    pub(crate) fn serialized(&self) -> String {
        BASE64_STANDARD.encode(self.file.encode_to_vec())
    }

    /// The messages that a payload can be, the file's first one first.
    pub(crate) fn top_messages(&self) -> impl Iterator<Item = (MessageId, &str)> {
        let declared = self.messages.iter().map(|message| &message.descriptor).enumerate();
        let mut tops: Vec<_> = declared.filter(|(_, it)| it.parent_file() == self.file && !it.is_map_entry()).collect();
        tops.sort_by_key(|(_, descriptor)| descriptor.path());
        tops.into_iter().map(|(id, descriptor)| (id, descriptor.full_name()))
    }

    /// Java counts only the messages declared in the text, and so do we. Python also counts the entries of map fields,
    /// so a path that leads nowhere is tried its way.
    pub(crate) fn message_at(&self, path: &[usize]) -> Option<MessageId> {
        let (first, rest) = path.split_first()?;
        let find = |counts_entries: bool| {
            rest.iter().try_fold(self.file.messages().nth(*first)?, |message, &index| {
                message.child_messages().filter(|child| counts_entries || !child.is_map_entry()).nth(index)
            })
        };
        let found = find(false).or_else(|| find(true))?;
        self.messages.iter().position(|message| message.descriptor == found)
    }

    pub(crate) fn path_of(&self, id: MessageId) -> Vec<usize> {
        let lineage =
            std::iter::successors(Some(self.messages[id].descriptor.clone()), MessageDescriptor::parent_message);
        let index = |message: MessageDescriptor| match message.parent_message() {
            Some(parent) => {
                parent.child_messages().filter(|child| !child.is_map_entry()).position(|child| child == message)
            }
            None => self.file.messages().position(|top| top == message),
        };
        let mut path: Vec<usize> = lineage.filter_map(index).collect();
        path.reverse();
        path
    }

    /// Why this schema cannot read everything that `writer` wrote, if it cannot.
    pub(crate) fn cannot_read(&self, writer: &Schema) -> Option<String> {
        writer.top_messages().find_map(|(id, name)| {
            let Some(message) = self.file.parent_pool().get_message_by_name(name) else {
                return Some(format!("the message `{name}` is missing"));
            };
            let changed = writer.messages[id].descriptor.fields().find(|old| {
                message.get_field(old.number()).is_some_and(|new| family(&old.kind()) != family(&new.kind()))
            });
            changed.map(|old| format!("field {} of `{name}` has another type", old.number()))
        })
    }

    pub(crate) fn outline(&self, root: MessageId) -> Outline {
        let mut outline = Outline { parts: self.messages.iter().map(|_| Part::Any).collect(), root, is_json: false };
        let null = outline.add(Part::Null);
        let part_of = |outline: &mut Outline, kind| match kind {
            Kind::Scalar(scalar) => outline.add(Scalar::part(scalar)),
            Kind::Enum(id) => outline.add(Part::Symbols(self.enums[id].names.keys().to_vec())),
            Kind::Message(id) => id,
        };
        for (id, message) in self.messages.iter().enumerate() {
            let mut members = Vec::new();
            for (index, (field, descriptor)) in message.fields.iter().zip(message.descriptor.fields()).enumerate() {
                let kind = match (field.label, field.kind) {
                    (Label::Map, Kind::Message(entry)) => self.messages[entry].fields[1].kind,
                    (_, kind) => kind,
                };
                let one = part_of(&mut outline, kind);
                let part = match field.label {
                    Label::Optional if field.unset.is_null() && !field.required => {
                        outline.add(Part::Union(vec![one, null]))
                    }
                    Label::Implicit | Label::Optional => one,
                    Label::Repeated { .. } => outline.add(Part::List(one)),
                    Label::Map => outline.add(Part::Map(one)),
                };
                members.push(Member {
                    required: field.required,
                    takes_null: !field.required,
                    in_samples: field.rivals.iter().all(|&rival| rival > index),
                    documentation: comment(&descriptor),
                    ..Member::required(descriptor.name(), part)
                });
            }
            let record = Record::closed(members);
            outline.parts[id] = match message.well_known {
                Some(well_known) => well_known.part(record),
                None => Part::Record(record),
            };
        }
        outline
    }
}

/// Types of one family can be read as each other.
fn family(kind: &prost_reflect::Kind) -> &str {
    use prost_reflect::Kind as K;
    match kind {
        K::Int32 | K::Int64 | K::Uint32 | K::Uint64 | K::Bool | K::Enum(_) => "varint",
        K::Sint32 | K::Sint64 => "zigzag",
        K::Fixed32 | K::Sfixed32 => "fixed32",
        K::Fixed64 | K::Sfixed64 => "fixed64",
        K::String | K::Bytes => "bytes",
        K::Float => "float",
        K::Double => "double",
        K::Message(message) => message.full_name(),
    }
}

fn comment(field: &FieldDescriptor) -> Option<String> {
    let file = field.parent_file();
    let locations = &file.file_descriptor_proto().source_code_info.as_ref()?.location;
    let location = locations.iter().find(|location| location.path == field.path())?;
    Some(location.leading_comments.as_ref().or(location.trailing_comments.as_ref())?.trim().to_owned())
}

/// The messages and enums met so far, numbered in that order.
#[derive(Default)]
struct Found {
    messages: Vec<MessageDescriptor>,
    enums: Vec<EnumDescriptor>,
    ids: HashMap<String, usize>,
}

impl Found {
    fn message(&mut self, message: &MessageDescriptor) -> MessageId {
        *self.ids.entry(message.full_name().to_owned()).or_insert_with(|| {
            self.messages.push(message.clone());
            self.messages.len() - 1
        })
    }

    fn kind(&mut self, kind: &prost_reflect::Kind) -> Kind {
        match kind {
            prost_reflect::Kind::Message(message) => Kind::Message(self.message(message)),
            prost_reflect::Kind::Enum(symbols) => {
                Kind::Enum(*self.ids.entry(symbols.full_name().to_owned()).or_insert_with(|| {
                    self.enums.push(symbols.clone());
                    self.enums.len() - 1
                }))
            }
            scalar => Kind::Scalar(Scalar::of(scalar)),
        }
    }
}

impl Message {
    fn new(descriptor: MessageDescriptor, found: &mut Found) -> Message {
        let all: Vec<FieldDescriptor> = descriptor.fields().collect();
        let fields: Vec<Field> = all.iter().map(|field| Field::new(field, &all, found)).collect();
        let mut by_number: Vec<_> = fields.iter().map(|field| field.number).zip(0..).collect();
        by_number.sort_unstable();
        // An entry that lacks its value has an empty message.
        let absent_value = descriptor.is_map_entry().then(|| descriptor.map_entry_value_field().kind());
        let absent_fields = absent_value.and_then(|kind| Some(kind.as_message()?.fields().len()));
        Message {
            names: Layout::closed(all.iter().map(|field| Value::str(field.name()))),
            weight: 1 + fields.len() + absent_fields.map_or(0, |fields| fields + 1),
            well_known: WellKnown::of(&descriptor),
            descriptor,
            fields,
            by_number,
        }
    }

    #[inline(always)]
    fn index_of(&self, number: u32) -> Option<usize> {
        // Most messages number their fields from 1 with no gaps.
        match self.by_number.get(number.wrapping_sub(1) as usize) {
            Some(&(found, index)) if found == number => Some(index),
            _ => self.by_number.binary_search_by_key(&number, |field| field.0).ok().map(|at| self.by_number[at].1),
        }
    }
}

impl Field {
    fn new(field: &FieldDescriptor, all: &[FieldDescriptor], found: &mut Found) -> Field {
        let kind = found.kind(&field.kind());
        let in_entry = field.parent_message().is_map_entry() && !matches!(kind, Kind::Message(_));
        let label = match () {
            () if field.is_map() => Label::Map,
            () if field.is_list() => Label::Repeated { packed: field.is_packed() },
            () if field.supports_presence() && !in_entry => Label::Optional,
            () => Label::Implicit,
        };
        let oneof = field.containing_oneof();
        let unset = match label {
            Label::Map => Map::default().into(),
            Label::Repeated { .. } => List::default().into(),
            Label::Optional if field.field_descriptor_proto().default_value.is_none() || oneof.is_some() => Value::Null,
            Label::Optional | Label::Implicit => default_value(field),
        };
        let is_rival = |other: &FieldDescriptor| oneof.is_some() && other != field && other.containing_oneof() == oneof;
        let rivals = (0..all.len()).filter(|&index| is_rival(&all[index])).collect();
        Field {
            number: field.number(),
            kind,
            label,
            unset,
            required: field.is_required(),
            is_group: field.is_group(),
            rivals,
        }
    }
}

fn default_value(field: &FieldDescriptor) -> Value {
    use prost_reflect::Value as Default;
    match field.default_value() {
        Default::Bool(flag) => flag.into(),
        Default::I32(number) => number.into(),
        Default::I64(number) => number.into(),
        Default::U32(number) => i64::from(number).into(),
        Default::U64(number) => wire::unsigned(number),
        Default::F32(number) => number.into(),
        Default::F64(number) => number.into(),
        Default::String(text) => text.into(),
        Default::Bytes(bytes) => Value::bytes(&*bytes),
        Default::EnumNumber(number) => {
            field.kind().as_enum().and_then(|symbols| Some(Value::str(symbols.get_value(number)?.name()))).into()
        }
        Default::Message(_) | Default::List(_) | Default::Map(_) => Value::Null,
    }
}
