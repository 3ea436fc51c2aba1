//! `process`: one state and one timer for each key, both set by expressions.

use millrace_expr::{NULL, Value, Var};
use millrace_statestore::{Order, Space, State};
use millrace_topology::Expression;

use super::{Built, Workshop, line};
use crate::fault::Outcome;
use crate::flow::{Context, Hold, Operator, Urgency};
use crate::formula::Formula;
use crate::receipt::Spot;
use crate::record::Record;
use crate::stored::{KeyBuffer, Row, Spelling, Timed, tag};
use crate::time::{Clock, Due, Timers, WaitingRoom};
use crate::{DropReason, Event};

pub(super) fn build(
    shop: &mut Workshop,
    on_record: &Expression,
    on_timer: Option<&Expression>,
    grace: Option<i64>,
) -> Built {
    let handlers = Handlers {
        on_record: shop.formula(on_record)?,
        on_timer: shop.optional(on_timer)?,
        clock: shop.optional_clock(),
        grace,
        states: shop.space(tag::ROWS, Order::Any)?,
        timers: shop.timers()?,
        waiting: shop.waiting_room(0)?,
    };
    line::before(shop, Process { handlers, key: KeyBuffer::default() })
}

struct Process {
    handlers: Handlers,
    key: KeyBuffer,
}

struct Handlers {
    on_record: Formula,
    on_timer: Option<Formula>,
    clock: Option<Clock>,
    grace: Option<i64>,
    states: Space<Row>,
    timers: Timers<Spelling>,
    waiting: WaitingRoom,
}

impl Process {
    /// Runs the records and timers that are due, by time, records first.
    fn run_due(&mut self, urgency: Urgency, cx: &mut Context) -> Outcome {
        let handlers = &self.handlers;
        let Some(now) = handlers.clock.map(|clock| clock.now(cx.state)) else { return Ok(()) };
        let through = handlers.grace.map_or(now, |grace| now.saturating_sub(grace).saturating_sub(1));
        cx.fire_due(urgency, |cx| {
            let next_timer = handlers.timers.agenda.earliest(cx.state)?.unwrap_or(i64::MAX);
            if let Some(due) = handlers.waiting.queue.pop(cx.state, through.min(next_timer))? {
                let record = due.value.as_record();
                cx.release_from(Spot::Waiting(0), &record, |cx| {
                    handlers.run(&handlers.on_record, &record, self.key.encode(record.key)?, None, cx)
                })?;
                return Ok(true);
            }
            let Some(due) = handlers.timers.pop(cx.state, through)? else { return Ok(false) };
            handlers.fire(&due, cx).map(|()| true)
        })
    }
}

impl Handlers {
    fn fire(&self, due: &Due<Spelling>, cx: &mut Context) -> Outcome {
        let Some(on_timer) = &self.on_timer else { return Ok(()) };
        let key = due.value.key(&due.key)?;
        let record = due.value.record(&key, &NULL, due.time);
        cx.release(&record, |cx| self.run(on_timer, &record, &due.key, Some(due.time), cx))
    }

    /// `fired_at` is the time of the timer that is running, if one is.
    fn run(&self, formula: &Formula, record: &Record, key: &[u8], fired_at: Option<i64>, cx: &mut Context) -> Outcome {
        let state = cx.state.get(self.states, key)?.map_or(&NULL, Row::value);
        let answer = formula.eval_with(record, Var::State, state)?;
        if answer.is_null() {
            return Ok(());
        }
        let members =
            answer.as_map().ok_or_else(|| formula.wrong_kind(&answer, "null or a map of state, emit and timer"))?;
        let mut emitted: &[Value] = &[];
        for (name, value) in members.iter() {
            match name.as_str() {
                Some("state") => {
                    let state = record.with_value(value);
                    cx.state.put(self.states, key, (!value.is_null()).then(|| Row::of(&state)))?;
                    cx.trace(&state, || Event::State);
                }
                Some("timer") => {
                    let time = (!value.is_null()).then(|| self.timer_time(formula, value, fired_at)).transpose()?;
                    self.timers.set(cx.state, key, time.map(|time| Timed { time, value: Spelling::of(record) }))?;
                }
                Some("emit") if value.is_null() => {}
                Some("emit") => {
                    emitted = value.as_items().ok_or_else(|| formula.wrong_kind(value, "a list as 'emit'"))?
                }
                _ => return Err(formula.refuse(format!("'{name}' is not one of state, emit and timer"))),
            }
        }
        emitted.iter().try_for_each(|value| cx.forward(&record.with_value(value)))
    }

    fn timer_time(&self, formula: &Formula, value: &Value, fired_at: Option<i64>) -> Outcome<i64> {
        match (value.as_int(), fired_at) {
            _ if self.on_timer.is_none() => Err(formula.refuse("sets a timer, but the node has no onTimer")),
            (None, _) => Err(formula.wrong_kind(value, "epoch milliseconds or null as 'timer'")),
            (Some(time), _) if time < 0 => Err(formula.refuse(format!("the timer {time} is before 1970"))),
            (Some(time), Some(fired_at)) if time <= fired_at => {
                Err(formula
                    .refuse(format!("the new timer {time} must be later than the one that is running, {fired_at}")))
            }
            (Some(time), _) => Ok(time),
        }
    }
}

impl Operator for Process {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.key.is_null() {
            return cx.discard(DropReason::NullKey, record);
        }
        let now = self.handlers.clock.map_or(record.timestamp, |clock| clock.observe(cx.state, record.timestamp));
        match self.handlers.grace {
            Some(grace) if record.timestamp < now.saturating_sub(grace) => return cx.late(0, record),
            Some(_) => drop(self.handlers.waiting.admit(cx.state, record)?),
            None => {
                self.run_due(Urgency::Now, cx)?;
                let (handlers, key) = (&self.handlers, self.key.encode(record.key)?);
                if handlers.clock.is_some_and(|clock| clock.trails_records()) {
                    cx.fire_due(Urgency::Now, |cx| match handlers.timers.take(cx.state, key, record.timestamp)? {
                        Some(due) => handlers.fire(&due, cx).map(|()| true),
                        None => Ok(false),
                    })?;
                }
                handlers.run(&handlers.on_record, record, key, None, cx)?;
            }
        }
        self.catch_up(cx)
    }

    fn redo(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        self.handlers.run(&self.handlers.on_record, record, self.key.encode(record.key)?, None, cx)
    }

    fn catch_up(&mut self, cx: &mut Context) -> Outcome {
        self.run_due(Urgency::MayWait, cx)
    }

    fn hold(&self, state: &mut State, time: i64) -> Outcome<Hold> {
        let Handlers { timers, waiting, grace, .. } = &self.handlers;
        let is_empty = timers.agenda.is_empty(state)? && waiting.queue.is_empty(state)?;
        Ok(Hold::new(time.saturating_sub(grace.unwrap_or(0)), !is_empty))
    }
}
