//! Times each route on a topology of 30 nodes with 100 cached samples for each of its three sources, from the
//! request's JSON text to the answer's. It fails if any route's 99th percentile is 20 ms or more.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_codec::Codecs;
use millrace_editor::{Cancel, Editor, Request, Session, TopicReader, TopicRecord};
use millrace_engine::Message;
use millrace_expr::Functions;
use serde_json::{Value as Json, json, to_vec};

/// As in the `millrace` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const REQUESTS: usize = 500;
const TARGET: Duration = Duration::from_millis(20);

type Route<'a> = &'a dyn Fn(&Request) -> serde_json::Result<Vec<u8>>;

struct Shop;

impl TopicReader for Shop {
    fn names(&self) -> Result<Vec<String>, String> {
        Ok(["orders", "payments", "customers"].map(Into::into).into())
    }

    fn newest(&self, topic: &str, _: usize) -> Result<Vec<TopicRecord>, String> {
        let record = |n: i64| {
            let (key, value) = match topic {
                "customers" => {
                    (format!("c{n}"), json!({"name": format!("Customer {n}"), "region": format!("r{}", n % 5)}))
                }
                "payments" => (format!("o{n}"), json!({"amount": n as f64 * 2.5, "method": "card"})),
                _ => (
                    format!("o{n}"),
                    json!({"customer": format!("c{}", n % 40), "item": format!("item-{}", n % 12), "quantity": n % 7 + 1,
                           "price": 4.5 + n as f64, "status": if n % 10 == 0 { "CANCELLED" } else { "PAID" },
                           "tags": ["new", "web"], "address": {"city": "Oslo", "zip": "0150"}}),
                ),
            };
            let (key, value) = (Some(key.into()), Some(value.to_string().into()));
            let message = Message { key, value, timestamp: n * 5_000, ..Default::default() };
            TopicRecord { topic: topic.into(), partition: 0, offset: n, message }
        };
        Ok((0..100).rev().map(record).collect())
    }
}

fn topology() -> Json {
    let minute = json!({"type": "tumbling", "size": "1m", "grace": "5s"});
    let nodes = json!([
        {"id": "orders", "op": "stream", "topic": "orders"},
        {"id": "payments", "op": "stream", "topic": "payments"},
        {"id": "customers", "op": "table", "topic": "customers"},
        {"id": "live", "op": "filter", "from": "orders", "predicate": "value.get('status') != 'CANCELLED'"},
        {"id": "priced", "op": "mapValues", "from": "live", "value": "value.with('total', value.quantity * value.price)"},
        {"id": "paid", "op": "join", "from": ["priced", "payments"], "window": {"before": "1m", "after": "1m", "grace": 0},
         "joiner": "#leftValue.with('method', #rightValue.method)"},
        {"id": "by-customer", "op": "selectKey", "from": "paid", "key": "value.customer"},
        {"id": "named", "op": "join", "from": ["by-customer", "customers"], "joiner": "#leftValue.with('region', #rightValue.region)"},
        {"id": "named-out", "op": "to", "from": "named", "topic": "named"},
        {"id": "size", "op": "split", "from": "named", "branches": [{"name": "big", "predicate": "value.total > 100"}, {"name": "small"}]},
        {"id": "alert", "op": "mapValues", "from": "size.big", "value": "key + ' spent ' + value.total"},
        {"id": "alerts", "op": "to", "from": "alert", "topic": "alerts", "valueFormat": "string"},
        {"id": "small-out", "op": "to", "from": "size.small", "topic": "small"},
        {"id": "by-region", "op": "groupBy", "from": "named", "key": "value.region"},
        {"id": "revenue", "op": "aggregate", "from": "by-region", "window": minute, "initializer": "{'n': 0, 'sum': 0.0}",
         "adder": "{'n': #aggValue.n + 1, 'sum': #aggValue.sum + value.total}"},
        {"id": "updates", "op": "toStream", "from": "revenue"},
        {"id": "means", "op": "map", "from": "updates", "key": "key.key()", "value": "{'mean': value.sum / value.n, 'end': key.window().end()}"},
        {"id": "means-out", "op": "to", "from": "means", "topic": "means"},
        {"id": "by-item", "op": "groupBy", "from": "priced", "key": "value.item"},
        {"id": "stats", "op": "aggregate", "from": "by-item", "window": minute, "emit": "final",
         "fields": {"units": {"fn": "sum", "of": "value.quantity"}, "most": {"fn": "max", "of": "value.total"}}},
        {"id": "stats-out", "op": "to", "from": "stats", "topic": "stats"},
        {"id": "tags", "op": "flatMapValues", "from": "live", "values": "value.tags"},
        {"id": "by-tag", "op": "groupBy", "from": "tags", "key": "value"},
        {"id": "tagged", "op": "count", "from": "by-tag"},
        {"id": "regions", "op": "groupBy", "from": "customers", "key": "value.region"},
        {"id": "people", "op": "count", "from": "regions"},
        {"id": "people-out", "op": "to", "from": "people", "topic": "people"},
        {"id": "once", "op": "deduplicate", "from": "payments", "within": "1m"},
        {"id": "cards", "op": "filter", "from": "once", "predicate": "value.method == 'card'"},
        {"id": "cards-out", "op": "to", "from": "cards", "topic": "cards"},
    ]);
    assert_eq!(nodes.as_array().map(Vec::len), Some(30));
    json!({"name": "shop", "nodes": nodes})
}

/// Unlike the clock, it leaves out the time that a busy machine gives to others.
fn processor_time() -> Duration {
    nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap().into()
}

fn main() -> ExitCode {
    let editor = Editor::new(Codecs::default(), Some(Arc::new(Shop)));
    let session = Session { editor: &editor, functions: &Functions::default(), cancel: &Cancel::default() };
    let body = json!({"topology": topology(), "node": "revenue", "field": "adder", "offset": 52}).to_string();
    let parse = || serde_json::from_str::<Request>(&body).unwrap();
    let checked = session.validate(&parse()).unwrap();
    assert!(checked.diagnostics.is_empty() && checked.notes.is_empty(), "{checked:#?}");

    let routes: [(&str, Route<'_>); 5] = [
        ("validate", &|request| to_vec(&session.validate(request).unwrap())),
        ("preview", &|request| to_vec(&session.preview(request).unwrap())),
        ("complete", &|request| to_vec(&session.complete(request).unwrap())),
        ("tokens", &|request| to_vec(&session.tokens(request).unwrap())),
        ("hover", &|request| to_vec(&session.hover(request).unwrap())),
    ];
    let mut met = true;
    for (name, route) in routes {
        let (mut waited, mut worked, mut bytes) = (Vec::new(), Vec::new(), 0);
        for _ in 0..REQUESTS {
            let (began, worked_before) = (Instant::now(), processor_time());
            bytes = route(&parse()).unwrap().len();
            waited.push(began.elapsed());
            worked.push(processor_time() - worked_before);
        }
        let [(p50, p99), (cpu_p50, cpu_p99)] = [waited, worked].map(|mut times| {
            times.sort();
            (times[REQUESTS / 2], times[REQUESTS * 99 / 100])
        });
        println!(
            "{name:<9} p50 {p50:>8.2?}  p99 {p99:>8.2?}  CPU p50 {cpu_p50:>8.2?}  p99 {cpu_p99:>8.2?}  {bytes:>8} bytes"
        );
        met &= p99 < TARGET;
    }
    ExitCode::from(u8::from(!met))
}
