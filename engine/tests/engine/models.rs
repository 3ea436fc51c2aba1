//! Operators against brute-force models of their rules, on disorderly input, with restarts and with no cache.

use std::collections::{BTreeMap, BTreeSet};

use millrace_engine::DriverSetup;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

use crate::support::{Run, around, ending_in_it, restart_all, setup, sorted};

#[derive(Clone, Copy)]
struct Input {
    key: &'static str,
    value: i64,
    time: i64,
    /// The greatest timestamp so far, this one included.
    clock: i64,
}

/// `order` puts both outputs in an order that can be compared.
fn check(topology: Json, order: fn(Vec<Json>) -> Vec<Json>, model: impl Fn(&[Input]) -> Vec<Json>) {
    let mut compared = 0;
    for seed in 0..25 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut run = Run::on(&topology, 1, DriverSetup { cache_bytes: [0, 1 << 20][seed as usize % 2], ..setup() });
        let (mut inputs, mut now, mut clock) = (Vec::new(), 0, 0);
        for _ in 0..50 {
            now += [0, 1, 2, 3, 5, 8, 40][rng.random_range(0..7)];
            let time = (now - [0, 0, 0, 2, 7, 15, 35][rng.random_range(0..7)]).max(0);
            clock = time.max(clock);
            let input =
                Input { key: ["a", "b", "c"][rng.random_range(0..3)], value: rng.random_range(0..12), time, clock };
            run.send("in", input.key, input.value, time);
            inputs.push(input);
            if rng.random_bool(0.15) {
                restart_all(&mut run.0.driver);
            }
        }
        let (output, expected) = (order(run.output()), order(model(&inputs)));
        for index in 0..output.len().max(expected.len()) {
            assert_eq!(output.get(index), expected.get(index), "record {index}, seed {seed}, of {topology}");
        }
        compared += output.len();
    }
    assert!(compared > 50);
}

fn as_written(output: Vec<Json>) -> Vec<Json> {
    output
}

#[test]
fn deduplicate() {
    check(around(json!({"op": "deduplicate", "within": 10, "by": "value % 4"}), json!({})), as_written, |inputs| {
        let mut passed = Vec::<Input>::new();
        for input in inputs {
            let last = passed
                .iter()
                .rfind(|last| last.value % 4 == input.value % 4)
                .filter(|last| input.clock < last.clock + 10);
            if last.is_none_or(|last| (last.time - input.time).abs() >= 10) {
                passed.push(*input);
            }
        }
        passed.iter().map(|input| json!([input.key, input.value, input.time])).collect()
    });
}

#[test]
fn time_to_live() {
    for is_count in [false, true] {
        let node = json!({"op": if is_count { "count" } else { "toTable" }, "ttl": 12});
        check(around(node, json!({})), as_written, |inputs| {
            let (mut rows, mut output) = (BTreeMap::<&str, (i64, i64)>::new(), Vec::new());
            for input in inputs {
                let expire = |rows: &mut BTreeMap<&str, (i64, i64)>, output: &mut Vec<Json>| {
                    let due: BTreeSet<_> = rows
                        .extract_if(.., |_, row| row.0 + 12 <= input.clock)
                        .map(|(key, row)| (row.0 + 12, key))
                        .collect();
                    output.extend(due.into_iter().map(|(time, key)| json!([key, null, time])));
                };
                expire(&mut rows, &mut output);
                let row = rows.entry(input.key).or_insert((input.time, 0));
                *row = (row.0.max(input.time), row.1 + 1);
                output.push(if is_count {
                    json!([input.key, row.1, row.0])
                } else {
                    json!([input.key, input.value, input.time])
                });
                expire(&mut rows, &mut output);
            }
            output
        });
    }
}

/// Sums a key's values. A record sets the timer `value` ms ahead, or cancels it; the timer gives and clears the sum.
#[derive(Default)]
struct Summing {
    sums: BTreeMap<&'static str, i64>,
    timers: BTreeMap<&'static str, i64>,
    waiting: Vec<Input>,
    output: Vec<Json>,
}

impl Summing {
    fn on_record(&mut self, input: Input) {
        *self.sums.entry(input.key).or_default() += input.value;
        self.output.push(json!([input.key, self.sums[input.key], input.time]));
        self.timers.remove(input.key);
        self.timers.extend((input.value > 0).then_some((input.key, input.time + input.value)));
    }

    fn run_through(&mut self, through: i64) {
        loop {
            let record = (0..self.waiting.len()).min_by_key(|&index| self.waiting[index].time);
            let timer = self.timers.iter().map(|(key, time)| (*time, *key)).min().filter(|(time, _)| *time <= through);
            match (record.filter(|&index| self.waiting[index].time <= timer.map_or(through, |(time, _)| time)), timer) {
                (Some(index), _) => {
                    let input = self.waiting.remove(index);
                    self.on_record(input);
                }
                (None, Some((time, key))) => {
                    self.timers.remove(key);
                    self.output.push(json!([key, [self.sums.remove(key)], time]));
                }
                (None, None) => return,
            }
        }
    }
}

#[test]
fn process() {
    for grace in [None, Some(0), Some(9)] {
        let mut node = json!({"op": "process", "onTimer": "{'state': null, 'emit': {{#state}}}", "onRecord":
            "{'state': (#state ?: 0) + value, 'emit': {(#state ?: 0) + value}, 'timer': value > 0 ? #timestamp + value : null}"});
        node.as_object_mut().unwrap().extend(grace.map(|grace| ("grace".into(), grace.into())));
        check(around(node, json!({})), as_written, |inputs| {
            let mut model = Summing::default();
            for &input in inputs {
                if let Some(grace) = grace {
                    model.waiting.extend(Some(input).filter(|input| input.time >= input.clock - grace));
                    model.run_through(input.clock - grace - 1);
                } else {
                    model.run_through(input.clock);
                    model.on_record(input);
                    model.run_through(input.clock);
                }
            }
            model.output
        });
    }
}

fn declared(window: Json) -> Json {
    around(
        json!({"op": "aggregate", "window": window, "emit": "final", "fields": {
        "n": {"fn": "count"}, "odd": {"fn": "count", "where": "value % 2 == 1"}, "kinds": {"fn": "distinct"},
        "sum": {"fn": "sum"}, "min": {"fn": "min"}, "max": {"fn": "max", "of": "value > 9 ? value : null"}, "avg": {"fn": "avg"},
        "first": {"fn": "first"}, "last": {"fn": "last"}, "p75": {"fn": "percentile", "p": 75},
        "top": {"fn": "topK", "k": 2, "by": "value / 3"}, "tied": {"fn": "topK", "k": 1, "by": "value / 3", "ties": true}}}),
        json!({}),
    )
}

/// The final result of a window that took `members`, which are in order of arrival.
fn declared_result(members: &[Input], start: i64, end: i64) -> Json {
    let mut values: Vec<_> = members.iter().map(|member| member.value).collect();
    values.sort_unstable();
    let mut ranked = values.clone();
    ranked.sort_by_key(|value| (-(value / 3), value.to_string()));
    let (count, sum, last) =
        (values.len(), values.iter().sum::<i64>(), members.iter().max_by_key(|member| member.time).unwrap());
    let value = json!({
        "n": count, "odd": values.iter().filter(|value| *value % 2 == 1).count(), "kinds": BTreeSet::from_iter(&values).len(),
        "sum": sum, "min": values[0], "max": values.last().filter(|value| **value > 9), "avg": sum as f64 / count as f64,
        "first": members.iter().min_by_key(|member| member.time).unwrap().value, "last": last.value,
        "p75": values[(count * 3).div_ceil(4) - 1] as f64,
        "top": ranked[..count.min(2)], "tied": ranked.iter().filter(|value| *value / 3 == ranked[0] / 3).collect::<Vec<_>>()});
    json!([{"key": last.key, "window": {"start": start, "end": end}}, value, last.time])
}

/// The results of the windows that start at `starts` and close `lifetime` later, over the times in `[start, start + span)`.
fn closed_windows(
    inputs: &[Input],
    starts: impl Fn(&str) -> BTreeSet<i64>,
    size: i64,
    span: i64,
    lifetime: i64,
) -> Vec<Json> {
    let mut results = Vec::new();
    for key in ["a", "b", "c"] {
        for start in starts(key).into_iter().filter(|start| start + lifetime <= inputs[inputs.len() - 1].clock) {
            let takes = |input: &&Input| {
                input.key == key && (start..start + span).contains(&input.time) && input.clock < start + lifetime
            };
            let members: Vec<_> = inputs.iter().filter(takes).copied().collect();
            results.extend((!members.is_empty()).then(|| declared_result(&members, start, start + size)));
        }
    }
    results
}

#[test]
fn declared_aggregates_over_hopping_windows() {
    for (size, advance, grace) in [(10, 10, 3), (30, 5, 0), (23, 7, 6)] {
        check(
            declared(json!({"type": "hopping", "size": size, "advance": advance, "grace": grace})),
            sorted,
            |inputs| closed_windows(inputs, |_| (0..2_000).step_by(advance).collect(), size, size, size + grace),
        );
    }
}

#[test]
fn an_open_sliding_window_holds_every_record_in_its_span() {
    check(declared(json!({"type": "sliding", "size": 12, "grace": 4})), sorted, |inputs| {
        let starts = |key: &str| {
            let taken = inputs.iter().filter(|input| input.key == key && input.time + 12 + 4 >= input.clock);
            let open = |input: &Input| {
                [(input.time - 12).max(0), input.time + 1].map(|start| (start + 12 + 4 >= input.clock).then_some(start))
            };
            taken.flat_map(open).flatten().collect()
        };
        closed_windows(inputs, starts, 12, 13, 12 + 4 + 1)
    });
}

#[test]
fn declared_aggregates_over_sessions() {
    check(declared(json!({"type": "session", "gap": 6, "grace": 10})), sorted, |inputs| {
        let bounds = |members: &[usize]| {
            let times = members.iter().map(|&index| inputs[index].time);
            (times.clone().min().unwrap(), times.max().unwrap())
        };
        let mut sessions = Vec::<Vec<usize>>::new();
        for (index, input) in inputs.iter().enumerate() {
            let is_near = |members: &mut Vec<usize>| {
                let (start, end) = bounds(members);
                inputs[members[0]].key == input.key
                    && end + 16 >= input.clock
                    && (start - 6..=end + 6).contains(&input.time)
            };
            let mut merged: Vec<_> = sessions.extract_if(.., is_near).flatten().chain([index]).collect();
            merged.sort_unstable();
            sessions.extend((bounds(&merged).1 + 16 >= input.clock).then_some(merged));
        }
        let closed = sessions.iter().filter(|members| bounds(members).1 + 16 < inputs[inputs.len() - 1].clock);
        let result = |members: &Vec<usize>| {
            declared_result(
                &members.iter().map(|&index| inputs[index]).collect::<Vec<_>>(),
                bounds(members).0,
                bounds(members).1,
            )
        };
        closed.map(result).collect()
    });
}

#[test]
fn declared_aggregates_of_a_table() {
    let topology = json!({"name": "groups", "nodes": [
        {"id": "in", "op": "table", "topic": "in"},
        {"id": "groups", "op": "groupBy", "from": "in", "key": "value % 2"},
        {"id": "it", "op": "aggregate", "from": "groups", "fields": {"n": {"fn": "count"}, "sum": {"fn": "sum"}, "avg": {"fn": "avg"}}},
        {"id": "out", "op": "to", "from": "it", "topic": "out"}]});
    let without_times = |output: Vec<Json>| output.iter().map(|row| json!([row[0], row[1]])).collect();
    check(topology, without_times, |inputs| {
        let (mut rows, mut output) = (BTreeMap::new(), Vec::new());
        for input in inputs {
            let left = rows.insert(input.key, input.value).map(|old| old % 2).filter(|group| *group != input.value % 2);
            for group in left.into_iter().chain([input.value % 2]) {
                let members: Vec<_> = rows.values().filter(|value| *value % 2 == group).copied().collect();
                let (count, sum) = (members.len(), members.iter().sum::<i64>());
                output.push(json!([
                    group,
                    (count > 0).then(|| json!({"n": count, "sum": sum, "avg": sum as f64 / count as f64}))
                ]));
            }
        }
        output
    });
}

#[test]
fn late_records_come_out_as_they_went_in() {
    let mut topology =
        around(json!({"op": "count", "window": {"type": "hopping", "size": 10, "advance": 5, "grace": 2}}), json!({}));
    topology["nodes"][2]["from"] = "it.late".into();
    check(topology, as_written, |inputs| {
        let late = inputs.iter().filter(|input| input.time / 5 * 5 + 12 <= input.clock);
        late.map(|input| json!([input.key, input.value, input.time])).collect()
    });
}

#[test]
fn an_outer_join_of_streams_beyond_its_grace() {
    let (before, after, grace) = (3, 8, 4);
    let topology = json!({"name": "pairs", "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "sides", "op": "split", "from": "in", "branches": [{"name": "left", "predicate": "value % 2 == 0"}, {"name": "right"}]},
        {"id": "it", "op": "join", "from": ["sides.left", "sides.right"], "type": "outer", "joiner": "{#leftValue, #rightValue}",
         "window": {"before": before, "after": after, "grace": grace}},
        {"id": "out", "op": "to", "from": "it", "topic": "out"}]});
    check(topology, sorted, |inputs| {
        let is_left = |input: &Input| input.value % 2 == 0;
        let closes_after = |input: &Input| input.time + grace + if is_left(input) { after } else { before };
        let (mut matched, mut output) = (BTreeSet::new(), Vec::new());
        for (index, input) in inputs.iter().enumerate() {
            for (earlier, other) in inputs[..index].iter().enumerate() {
                let (left, right) = if is_left(input) { (input, other) } else { (other, input) };
                let remains = other.time + before + after + grace >= input.clock;
                if other.key == input.key
                    && is_left(other) != is_left(input)
                    && remains
                    && (left.time - before..=left.time + after).contains(&right.time)
                {
                    output.push(json!([input.key, [left.value, right.value], input.time.max(other.time)]));
                    matched.extend([index].into_iter().chain((closes_after(other) >= input.clock).then_some(earlier)));
                }
            }
        }
        let alone = inputs
            .iter()
            .enumerate()
            .filter(|(index, input)| !matched.contains(index) && closes_after(input) < inputs[inputs.len() - 1].clock);
        output.extend(alone.map(|(_, input)| {
            json!([
                input.key,
                if is_left(input) { json!([input.value, null]) } else { json!([null, input.value]) },
                input.time
            ])
        }));
        output
    });
}

#[test]
fn a_hot_key_keeps_its_partners_in_order() {
    let mut run = Run::new(&json!({"name": "hot", "nodes": [
        {"id": "left", "op": "stream", "topic": "left"},
        {"id": "right", "op": "stream", "topic": "right"},
        {"id": "it", "op": "join", "from": ["left", "right"], "joiner": "#leftValue", "window": {"before": 0, "after": 99, "grace": 99}},
        {"id": "out", "op": "to", "from": "it", "topic": "out"}]}));
    (0..300).for_each(|index| _ = run.send("left", "k", index, 101 - index % 3));
    restart_all(&mut run.0.driver);
    let expected: Vec<_> = [2, 1, 0].into_iter().flat_map(|first| (first..300).step_by(3)).map(Json::from).collect();
    assert_eq!(run.send("right", "k", 0, 110).values(), expected);
}

#[test]
fn calendar_days_have_23_24_or_25_hours() {
    let window = json!({"type": "calendar", "unit": "day", "zone": "Europe/Berlin", "grace": 0});
    for (first_midnight, hours) in [("2026-03-27T23:00:00Z", [24, 23, 24]), ("2026-10-23T22:00:00Z", [24, 25, 24])] {
        let mut run = Run::new(&around(json!({"op": "count", "window": window, "emit": "final"}), json!({})));
        let start = millrace_expr::time::parse_instant(first_midnight).unwrap();
        (0..75).for_each(|hour| _ = run.send("in", "a", 1, start + hour * 3_600_000));
        assert_eq!(run.values(), hours);
    }
}

#[test]
fn calendar_windows_across_a_change_of_clocks() {
    const HOUR_MS: i64 = 3_600_000;
    // 2025-03-20T00:00:00Z. Berlin is an hour ahead of it, and two from 01:00 on 30 March.
    const START_MS: i64 = 1_742_428_800_000;
    let local_day = |hour: i64| (hour + 1 + i64::from(hour > 10 * 24)) / 24;
    let midnight = |day: i64| day * 24 - 1 - i64::from(day > 10);
    let window = json!({"type": "calendar", "unit": "day", "zone": "Europe/Berlin", "grace": "5h"});
    let nodes = json!([
        {"id": "in", "op": "stream", "topic": "in", "timestamp": format!("{START_MS}L + #timestamp * {HOUR_MS}")},
        {"id": "it", "op": "count", "from": "in", "window": window},
    ]);
    check(ending_in_it(nodes, json!({})), as_written, |inputs| {
        let (mut days, millis) = (BTreeMap::new(), |hour: i64| START_MS + hour * HOUR_MS);
        let update = |input: &Input| {
            let day = local_day(input.time);
            let (count, latest) = days.entry((input.key, day)).or_insert((0, 0));
            (*count, *latest) = (*count + 1, input.time.max(*latest));
            let window = json!({"start": millis(midnight(day)), "end": millis(midnight(day + 1))});
            json!([{"key": input.key, "window": window}, *count, millis(*latest)])
        };
        inputs.iter().filter(|input| midnight(local_day(input.time) + 1) + 5 > input.clock).map(update).collect()
    });
}
