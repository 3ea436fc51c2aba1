//! Builds values from JSON, expecting each record to look like the last.

use std::sync::Arc;

use smol_str::SmolStr;

use super::error::{Fault, JsonError, Problem};
use super::scan::{self, End, Lead, Next, PADDING};
use super::templates::{Member, NO_TEMPLATE, Template, TemplateId, Templates};
use super::{number, without_byte_order_mark};
use crate::{Encoding, Layout, List, Map, Origin, Reads, Value};

/// Buffers that one large record made larger than this are not kept.
const MAX_KEPT_BYTES: usize = 256 * 1024;
/// Members of a record past this many are not predicted.
const MAX_PREDICTED_MEMBERS: usize = 1_024;
const MAX_TEXT_BYTES: usize = i32::MAX as usize;

/// Reads one record after another, building only what a [`Reads`] asks for.
pub struct Reader {
    padded: Vec<u8>,
    builder: Builder,
    top: TemplateId,
    projection: Option<Projection>,
}

/// The top-level members that are wanted, and where the last record had them.
struct Projection {
    layout: Layout,
    names: Vec<SmolStr>,
    values: Vec<Value>,
    /// For each wanted member, the template of the last object in it.
    inner: Vec<TemplateId>,
    /// The last record's members in order, each with its slot or `UNWANTED`.
    expected: Vec<(Lead, usize)>,
    /// Stands for every object when no member is wanted.
    nothing: Map,
}

const UNWANTED: usize = usize::MAX;

#[derive(Default)]
struct Builder {
    templates: Templates,
    /// These three are stacks that nested lists and objects share.
    values: Vec<Value>,
    names: Vec<Value>,
    members: Vec<Member>,
    unescaped: Vec<u8>,
}

/// One record, as checked UTF-8 and as a padded copy for scanning.
struct Input<'a> {
    text: &'a str,
    padded: &'a [u8],
}

impl Reader {
    pub fn new(reads: &Reads) -> Reader {
        let names: Option<Vec<SmolStr>> = match reads {
            Reads::All => None,
            Reads::Nothing => Some(Vec::new()),
            Reads::Fields(names) => Some(names.iter().cloned().collect()),
        };
        let projection = names.map(|names| Projection {
            layout: Layout::open(names.iter().cloned()),
            values: vec![Value::Null; names.len()],
            inner: vec![NO_TEMPLATE; names.len()],
            names,
            expected: Vec::new(),
            nothing: Map::default(),
        });
        Reader { padded: Vec::new(), builder: Builder::default(), top: NO_TEMPLATE, projection }
    }

    /// An object gives a map of only the wanted members, with null for those it lacks. Anything else is read whole.
    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Result<Value, JsonError> {
        self.read_with(text, None)
    }

    /// As [`Reader::read`], but an object also keeps `text`, from which `encoding` decodes its other members.
    #[inline]
    pub fn read_keeping(&mut self, text: &[u8], encoding: &Arc<dyn Encoding>) -> Result<Value, JsonError> {
        self.read_with(text, Some(encoding))
    }

    fn read_with(&mut self, whole: &[u8], encoding: Option<&Arc<dyn Encoding>>) -> Result<Value, JsonError> {
        let text = without_byte_order_mark(whole);
        let read = self.read_document(text, || encoding.map(|encoding| Origin::new(text, Arc::clone(encoding))));
        if read.is_err() || self.padded.len() > MAX_KEPT_BYTES {
            self.drop_buffers();
        }
        read.map_err(|fault| fault.explain(text))
    }

    #[cold]
    fn drop_buffers(&mut self) {
        self.padded = Vec::new();
        self.builder = Builder { templates: std::mem::take(&mut self.builder.templates), ..Builder::default() };
        self.projection.iter_mut().for_each(|projection| projection.values.fill(Value::Null));
    }

    #[inline(always)]
    fn read_document(&mut self, bytes: &[u8], origin: impl FnOnce() -> Option<Origin>) -> Result<Value, Fault> {
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(Problem::TooLong.at(0));
        }
        self.padded.clear();
        self.padded.extend_from_slice(bytes);
        self.padded.extend_from_slice(&[0; PADDING]);
        let text = simdutf8::compat::from_utf8(bytes).map_err(|error| Problem::NotUtf8.at(error.valid_up_to()))?;
        let input = Input { text, padded: &self.padded };
        let check_end = |end| match scan::space(input.padded, end) {
            end if end == text.len() => Ok(()),
            end => Err(Problem::End.at(end)),
        };
        self.builder.templates.forget_if_full();

        let start = scan::space(input.padded, 0);
        if let Some(projection) = self.projection.as_mut().filter(|_| input.padded[start] == b'{') {
            check_end(projection.read(&mut self.builder, &input, start)?)?;
            let Projection { layout, values, nothing, .. } = projection;
            return Ok(Value::Map(match origin() {
                Some(origin) => Map::projected(layout.clone(), values.iter_mut().map(std::mem::take), origin),
                None if values.is_empty() => nothing.clone(),
                None => Map::take(layout.clone(), values),
            }));
        }
        let mut value = Value::Null;
        check_end(self.builder.value(&input, start, 0, &mut self.top, &mut value)?)?;
        if let Value::Map(map) = &value
            && let Some(origin) = origin()
        {
            return Ok(Value::Map(Map::with_origin(map.layout().clone(), map.values().iter().cloned(), origin)));
        }
        Ok(value)
    }
}

impl Projection {
    #[inline(always)]
    fn read(&mut self, builder: &mut Builder, input: &Input<'_>, mut at: usize) -> End {
        let padded = input.padded;
        for position in 0.. {
            let predicted =
                self.expected.get(position).and_then(|(lead, slot)| Some((lead.follow(padded, at)?, *slot)));
            let (start, slot) = match predicted {
                Some(found) => found,
                None => match scan::member(padded, at, position == 0)? {
                    Next::Closed(end) => return Ok(end),
                    Next::Value { name, at: start } => {
                        let slot = self.slot_of(builder, input, name)?;
                        self.expect(position, Lead::new(padded, at, start), slot);
                        (start, slot)
                    }
                },
            };
            at = match self.values.get_mut(slot) {
                Some(value) => builder.value(input, start, 1, &mut self.inner[slot], value)?,
                None => scan::value(padded, start, 1)?,
            };
        }
        Ok(at)
    }

    #[inline(always)]
    fn slot_of(&self, builder: &mut Builder, input: &Input<'_>, (start, end): (usize, usize)) -> Result<usize, Fault> {
        let slot = if scan::plain_run(input.padded, start) == end {
            let name = &input.padded[start..end];
            let is_it = |wanted: &[u8]| wanted.len() == name.len() && wanted.first() == name.first() && wanted == name;
            self.names.iter().position(|wanted| is_it(wanted.as_bytes()))
        } else {
            let mut name = Value::Null;
            builder.escaped_string(input, start, &mut name)?;
            self.layout.slot_of(&name)
        };
        Ok(slot.unwrap_or(UNWANTED))
    }

    #[inline(always)]
    fn expect(&mut self, position: usize, lead: Lead, slot: usize) {
        match self.expected.get_mut(position) {
            Some(expected) => *expected = (lead, slot),
            None if position < MAX_PREDICTED_MEMBERS => self.expected.push((lead, slot)),
            None => {}
        }
    }
}

impl Builder {
    /// Reads the value at `at`, which lies inside `depth` lists and objects. `template` is the one to try for an
    /// object, and is left as the one that fitted.
    #[inline(always)]
    fn value(
        &mut self,
        input: &Input<'_>,
        at: usize,
        depth: usize,
        template: &mut TemplateId,
        into: &mut Value,
    ) -> End {
        match input.padded[at] {
            b'"' => self.string(input, at + 1, into),
            b'0'..=b'9' | b'-' => number::read(input.padded, input.text, at, into),
            b'{' => self.object(input, at, scan::deeper(depth, at)?, template, into),
            b'[' => self.list(input, at, scan::deeper(depth, at)?, template, into),
            first => {
                *into = if first == b'n' { Value::Null } else { Value::Bool(first == b't') };
                scan::word(input.padded, at)
            }
        }
    }

    #[inline(always)]
    fn string(&mut self, input: &Input<'_>, start: usize, into: &mut Value) -> End {
        let end = scan::plain_run(input.padded, start);
        if input.padded[end] != b'"' {
            return self.escaped_string(input, start, into);
        }
        *into = Value::str(&input.text[start..end]);
        Ok(end + 1)
    }

    #[inline(never)]
    fn escaped_string(&mut self, input: &Input<'_>, mut at: usize, into: &mut Value) -> End {
        let (padded, out) = (input.padded, &mut self.unescaped);
        out.clear();
        loop {
            let run_end = scan::plain_run(padded, at);
            out.extend_from_slice(&padded[at..run_end]);
            match padded[run_end] {
                b'\\' => at = unescape(padded, run_end, out)?,
                b'"' => {
                    *into = simdutf8::basic::from_utf8(out).map_or_else(|_| Value::BadText(out[..].into()), Value::str);
                    return Ok(run_end + 1);
                }
                _ => return Err(Problem::StringEnd.at(run_end)),
            }
        }
    }

    #[inline(always)]
    fn push_value(&mut self, input: &Input<'_>, at: usize, depth: usize, template: &mut TemplateId) -> End {
        let mut value = Value::Null;
        let end = self.value(input, at, depth, template, &mut value)?;
        self.values.push(value);
        Ok(end)
    }

    #[inline(never)]
    fn list(
        &mut self,
        input: &Input<'_>,
        mut at: usize,
        depth: usize,
        template: &mut TemplateId,
        into: &mut Value,
    ) -> End {
        let base = self.values.len();
        loop {
            match scan::item(input.padded, at, self.values.len() == base)? {
                Next::Value { at: start, .. } => at = self.push_value(input, start, depth, template)?,
                Next::Closed(end) => {
                    *into = Value::List(List::take(&mut self.values[base..]));
                    self.values.truncate(base);
                    return Ok(end);
                }
            }
        }
    }

    #[inline(never)]
    fn object(
        &mut self,
        input: &Input<'_>,
        mut at: usize,
        depth: usize,
        template: &mut TemplateId,
        into: &mut Value,
    ) -> End {
        let (base, id) = (self.values.len(), *template);
        let mut matched = 0;
        while let Some(member) = self.templates.all.get(id).and_then(|template| template.members.get(matched))
            && let Some(start) = member.lead.follow(input.padded, at)
        {
            let (tried, mut inner) = (member.inner, member.inner);
            at = self.push_value(input, start, depth, &mut inner)?;
            if inner != tried {
                self.templates.all[id].members[matched].inner = inner;
            }
            matched += 1;
        }
        if let Some(Template { layout, members }) = self.templates.all.get(id)
            && members.len() == matched
            && let Next::Closed(end) = scan::member(input.padded, at, matched == 0)?
        {
            *into = Value::Map(Map::new(layout.clone(), self.values.drain(base..)));
            return Ok(end);
        }
        self.unexpected_object(input, at, depth, template, base, into)
    }

    /// Finishes an object from where it left its template. Its values so far are on the stack from `base`.
    #[inline(never)]
    fn unexpected_object(
        &mut self,
        input: &Input<'_>,
        mut at: usize,
        depth: usize,
        template: &mut TemplateId,
        base: usize,
        into: &mut Value,
    ) -> End {
        let (names_base, matched) = (self.names.len(), self.values.len() - base);
        if let Some(tried) = self.templates.all.get(*template) {
            self.names.extend_from_slice(&tried.layout.keys()[..matched]);
            self.members.extend_from_slice(&tried.members[..matched]);
        }
        let mut inner = NO_TEMPLATE;
        let end = loop {
            let position = self.values.len() - base;
            match scan::member(input.padded, at, position == 0)? {
                Next::Closed(end) => break end,
                Next::Value { name: (name_start, _), at: start } => {
                    let (mut name, lead) = (Value::Null, Lead::new(input.padded, at, start));
                    self.string(input, name_start, &mut name)?;
                    let tried = self.templates.all.get(*template).and_then(|tried| tried.members.get(position));
                    inner = tried.map_or(inner, |member| member.inner);
                    at = self.push_value(input, start, depth, &mut inner)?;
                    self.names.push(name);
                    self.members.push(Member { lead, inner });
                }
            }
        };
        let values = self.values.drain(base..);
        *into = Value::Map(match self.templates.learn(&self.names[names_base..], &self.members[names_base..]) {
            Some(id) => {
                *template = id;
                Map::new(self.templates.all[id].layout.clone(), values)
            }
            None => self.names.drain(names_base..).zip(values).collect(),
        });
        self.names.truncate(names_base);
        self.members.truncate(names_base);
        Ok(end)
    }
}

/// Appends what the escape at `at` stands for. Half a surrogate pair is valid JSON but no character: it is appended
/// as if it were one, which makes the string text that is not UTF-8.
fn unescape(padded: &[u8], at: usize, out: &mut Vec<u8>) -> End {
    let (mut code, mut end) = scan::escape(padded, at)?;
    if (0xD800..0xDC00).contains(&code)
        && padded[end] == b'\\'
        && let (low @ 0xDC00..0xE000, pair_end) = scan::escape(padded, end)?
    {
        (code, end) = (0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00), pair_end);
    }
    match char::from_u32(code) {
        Some(character) if character.is_ascii() => out.push(code as u8),
        Some(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        None => out.extend_from_slice(&[0xED, 0x80 | ((code >> 6) as u8 & 0x3F), 0x80 | (code as u8 & 0x3F)]),
    }
    Ok(end)
}
