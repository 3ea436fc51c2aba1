//! Times the codecs on the yardstick's orders: `cargo bench -p millrace-codec`.
//!
//! Each figure is the best of many passes over 2,000 different records, in nanoseconds a record.

use std::hint::black_box;
use std::time::Instant;

use millrace_codec::{Codecs, Decoder, Encoder, Format, NoHeaders, RegistrySettings, Side, internal};
use millrace_expr::{Layout, Map, Reads, Value, json};
use millrace_localregistry::{LocalRegistry, router};
use rand::prelude::*;
use serde_json::{Value as Json, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WORDS: [&str; 8] = ["gift", "wrap", "leave", "at", "door", "fragile", "express", "second"];

fn order(rng: &mut StdRng, index: i64) -> Value {
    let note: Vec<&str> = (0..5).map(|_| WORDS[rng.random_range(0..WORDS.len())]).collect();
    Value::from(&json!({
        "orderId": format!("o-{index:09}"),
        "customerId": format!("c-{}", rng.random_range(0..200_000)),
        "item": format!("item-{}", rng.random_range(0..10_000)),
        "quantity": rng.random_range(1..6),
        "priceEur": f64::from(rng.random_range(8..208)) / 4.0,
        "country": "DE",
        "channel": (["web", "app", "store"][rng.random_range(0..3)]),
        "note": note.join(" "),
        "placedAt": 1_700_000_040_000 + index,
    }))
}

fn time<T>(label: &str, records: &[T], mut each: impl FnMut(&T)) {
    let pass = |_| {
        let began = Instant::now();
        records.iter().for_each(&mut each);
        began.elapsed()
    };
    let best = (0..200).map(pass).min().unwrap_or_default();
    println!("{label:<50}{:>6.0}", best.as_secs_f64() * 1e9 / records.len() as f64);
}

/// The format that holds `values`, with a schema proposed from them if it needs one.
fn format_for(name: &str, values: &[Value]) -> Format {
    match Format::parse(&json!(name)).expect("it is a format") {
        Format::Registry(schema_type, _) => {
            let schema = millrace_codec::propose_schema(schema_type, "Row", &millrace_expr::Shape::of(&values[0]));
            Format::parse(&json!({ "type": name, "schema": schema })).expect("it is a format")
        }
        format => format,
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let registry = LocalRegistry::serve(router(None)?, 0)?;
    let codecs = Codecs::new(RegistrySettings { url: registry.url(), ..Default::default() })?;
    let rng = &mut StdRng::seed_from_u64(1);
    let orders: Vec<Value> = (0..2_000).map(|index| order(rng, index)).collect();
    let layout = Layout::open(["customer", "product", "total"]);
    let enrich = |order: &Value| {
        let field = |name| order.as_map().and_then(|order| order.get(name)).cloned().unwrap_or_default();
        Value::from(Map::new(layout.clone(), ["customerId", "item", "priceEur"].map(field)))
    };
    let enriched: Vec<Value> = orders.iter().map(enrich).collect();
    let four = Reads::fields(["customerId", "item", "quantity", "priceEur"]);
    let read = |label: &str, format: &Format, reads: &Reads, records: &[Vec<u8>]| {
        let mut decoder = Decoder::new(format, reads, "orders", Side::Value, &codecs);
        time(label, records, |bytes| drop(black_box(decoder.decode(Some(bytes), &NoHeaders).expect("it is valid"))));
    };

    let mut out = Vec::new();
    for name in ["json", "avro", "protobuf", "jsonSchema", "connectJson"] {
        let format = format_for(name, &orders);
        let mut encoder = Encoder::new(&format, &format!("{name}-orders"), Side::Value, &codecs);
        let mut records = vec![Vec::new(); orders.len()];
        for (order, bytes) in orders.iter().zip(&mut records) {
            encoder.encode(order, bytes)?;
        }
        read(&format!("{name}: read 4 of 9 fields, {} bytes", records[0].len()), &format, &four, &records);
        read(&format!("{name}: read all"), &format, &Reads::All, &records);

        let topic = format!("{name}-enriched");
        let inline = format_for(name, &enriched);
        for (how, format) in
            [("", &inline), (", the subject's latest", &Format::parse(&json!(name)).expect("it is a format"))]
        {
            if how.is_empty() || format != &inline {
                let mut encoder = Encoder::new(format, &topic, Side::Value, &codecs);
                time(&format!("{name}: write 3 fields{how}"), &enriched, |value| {
                    out.clear();
                    encoder.encode(value, black_box(&mut out)).expect("it fits");
                });
            }
        }
    }

    let mut variant = |change: fn(&mut Vec<(String, Json)>, &mut StdRng)| -> Vec<Vec<u8>> {
        let text = |order: &Value| {
            let members: serde_json::Map<_, _> = serde_json::from_str(&json::to_string(order).ok()?).ok()?;
            let mut members = members.into_iter().collect();
            change(&mut members, rng);
            Some(Json::from_iter(members).to_string().into_bytes())
        };
        orders.iter().filter_map(text).collect()
    };
    let shuffled = variant(|members, rng| members.shuffle(rng));
    let nested =
        variant(|members, _| members[7].1 = json!({ "to": { "city": "Köln", "lines": ["a", "b"] }, "floor": 2 }));
    let escaped = variant(|members, _| members[7].1 = json!("say \"hello\"\nat the back\\side door"));
    read("json: read 4, each record in another order", &Format::JSON, &four, &shuffled);
    read("json: read 4, past nested objects", &Format::JSON, &four, &nested);
    read("json: read 4, past escapes", &Format::JSON, &four, &escaped);

    let (mut writer, mut reader) = (internal::Writer::new(), internal::Reader::new());
    time("internal: write 3 fields", &enriched, |value| {
        out.clear();
        writer.write(value, black_box(&mut out));
    });
    time("internal: read 3 fields", &enriched, |_| drop(black_box(reader.read(&mut &out[..]))));
    Ok(())
}
