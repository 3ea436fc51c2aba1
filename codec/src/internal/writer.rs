use millrace_expr::{Layout, Map, Reads, Value};

use super::{VERSION, remember, tag};
use crate::framing::WrittenWith;
use crate::varint;

/// Appends values, each of which can be read alone.
pub struct Writer {
    reads: Reads,
    headers: Headers,
    projections: Vec<Projection>,
    projections_added: usize,
}

/// The bytes of the layouts seen lately.
#[derive(Default)]
struct Headers {
    known: Vec<(Layout, Vec<u8>)>,
    added: usize,
}

/// How to write the wanted members of maps with one layout.
struct Projection {
    layout: Layout,
    header: Vec<u8>,
    slots: Vec<usize>,
    has_all_wanted: bool,
}

impl Default for Writer {
    fn default() -> Writer {
        Writer::new()
    }
}

impl Writer {
    /// A writer that keeps everything.
    pub fn new() -> Writer {
        Writer::projecting(&Reads::All)
    }

    /// A writer that keeps only what `reads` needs.
    pub fn projecting(reads: &Reads) -> Writer {
        Writer { reads: reads.clone(), headers: Headers::default(), projections: Vec::new(), projections_added: 0 }
    }

    #[inline]
    pub fn write(&mut self, value: &Value, out: &mut Vec<u8>) {
        out.push(VERSION);
        match (&self.reads, value) {
            (Reads::Nothing, _) => out.push(if value.is_null() { tag::NULL } else { tag::TRUE }),
            (Reads::Fields(_), Value::Map(map)) => self.write_projected(map, out),
            _ => self.headers.write(value, out),
        }
    }

    fn write_projected(&mut self, map: &Map, out: &mut Vec<u8>) {
        let (layout, mut values) = map.decoded();
        let mut place = self.projection_of(layout);
        if map.is_projected() && !self.projections[place].has_all_wanted {
            (place, values) = (self.projection_of(map.layout()), map.values());
        }
        let Projection { header, slots, .. } = &self.projections[place];
        out.extend_from_slice(header);
        for &slot in slots {
            self.headers.write(&values[slot], out);
        }
    }

    #[inline]
    fn projection_of(&mut self, layout: &Layout) -> usize {
        self.projections.iter().position(|known| known.layout.is(layout)).unwrap_or_else(|| self.project(layout))
    }

    #[cold]
    fn project(&mut self, layout: &Layout) -> usize {
        let keys = layout.keys();
        let is_wanted = |slot: &usize| self.reads.includes(&keys[*slot].to_text());
        let mut slots: Vec<usize> = (0..keys.len()).filter(is_wanted).collect();
        let has_all_wanted = matches!(&self.reads, Reads::Fields(wanted) if wanted.len() == slots.len());
        if layout.is_closed() && !has_all_wanted {
            // Reading the missing name will fail, and its message suggests one of the others.
            slots = (0..keys.len()).collect();
        }
        let header = header(layout.is_closed(), slots.iter().map(|&slot| &keys[slot]));
        let projection = Projection { layout: layout.clone(), header, slots, has_all_wanted };
        remember(&mut self.projections, &mut self.projections_added, projection)
    }
}

fn header<'a>(closed: bool, keys: impl Iterator<Item = &'a Value>) -> Vec<u8> {
    let mut layout = Vec::with_capacity(64);
    layout.push(closed.into());
    let mut headers = Headers::default();
    keys.for_each(|key| headers.write(key, &mut layout));
    let mut header = Vec::with_capacity(layout.len() + 4);
    header.push(tag::MAP);
    varint::write_bytes(&layout, &mut header);
    header
}

impl Headers {
    #[inline(always)]
    fn write(&mut self, value: &Value, out: &mut Vec<u8>) {
        match value {
            Value::Int(number @ 0..64) => out.push(tag::SMALL_INT + *number as u8),
            Value::Int(number) => {
                out.push(tag::INT);
                varint::write_signed(*number, out);
            }
            Value::Double(number) => tagged(tag::DOUBLE, &number.to_le_bytes(), out),
            Value::Str(text) if text.len() < 128 => tagged(tag::SHORT_STR + text.len() as u8, text.as_bytes(), out),
            Value::Map(map) => self.write_map(map, out),
            _ => self.write_other(value, out),
        }
    }

    #[inline(never)]
    fn write_map(&mut self, map: &Map, out: &mut Vec<u8>) {
        if let Some(schema) = WrittenWith::of(map) {
            sized(tag::WITH_SCHEMA, schema.name(), out);
        }
        let layout = map.layout();
        let place = self.known.iter().position(|(known, _)| known.is(layout)).unwrap_or_else(|| {
            remember(
                &mut self.known,
                &mut self.added,
                (layout.clone(), header(layout.is_closed(), layout.keys().iter())),
            )
        });
        out.extend_from_slice(&self.known[place].1);
        for value in map.values() {
            self.write(value, out);
        }
    }

    #[inline(never)]
    fn write_other(&mut self, value: &Value, out: &mut Vec<u8>) {
        match value {
            Value::Null => out.push(tag::NULL),
            Value::Bool(flag) => out.push(if *flag { tag::TRUE } else { tag::FALSE }),
            Value::Float(number) => tagged(tag::FLOAT, &number.to_le_bytes(), out),
            Value::Decimal(number) => {
                let (unscaled, scale) = number.as_bigint_and_scale();
                sized(tag::DECIMAL, &unscaled.to_signed_bytes_le(), out);
                varint::write_signed(scale, out);
            }
            Value::Str(text) => sized(tag::STR, text.as_bytes(), out),
            Value::Char(character) => tagged(tag::CHAR, &u32::from(*character).to_le_bytes(), out),
            Value::Bytes(bytes) => sized(tag::BYTES, bytes, out),
            Value::BadText(bytes) => sized(tag::BAD_TEXT, bytes, out),
            Value::Uuid(id) => tagged(tag::UUID, id.as_bytes(), out),
            Value::List(items) | Value::Set(items) => {
                out.push(if matches!(value, Value::List(_)) { tag::LIST } else { tag::SET });
                varint::write(items.len() as u64, out);
                items.iter().for_each(|item| self.write(item, out));
            }
            Value::Entry(entry) => {
                out.push(tag::ENTRY);
                [&entry.0, &entry.1].into_iter().for_each(|part| self.write(part, out));
            }
            Value::Windowed(windowed) => {
                out.push(tag::WINDOWED);
                self.write(&windowed.key, out);
                varint::write_signed(windowed.start, out);
                varint::write_signed(windowed.end, out);
            }
            Value::Digits(digits) => {
                sized(tag::DIGITS, digits.text.as_bytes(), out);
                self.write(&digits.number, out);
            }
            Value::Int(_) | Value::Double(_) | Value::Map(_) => self.write(value, out),
        }
    }
}

#[inline(always)]
fn tagged(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(bytes);
}

fn sized(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    varint::write_bytes(bytes, out);
}
