//! The demo: a topology, its customers, and orders that keep coming.

use std::time::Duration;

use anyhow::Result;
use millrace_codec::{Codecs, Encoder, Format, Side};
use millrace_config::Settings;
use millrace_worker::{Kafka, NewTopicSpec};
use rand::{RngExt, seq::IndexedRandom};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::{
    remote::client::{Client, Refusal},
    serve::{codecs, kafka_settings},
};

const PARTITIONS: u32 = 2;
const DAY_MS: u32 = 86_400_000;
const CUSTOMERS: [(&str, &str); 8] = [
    ("Ada", "GB"),
    ("Bjarne", "DK"),
    ("Edsger", "NL"),
    ("Grace", "US"),
    ("Guido", "NL"),
    ("Konrad", "DE"),
    ("Leslie", "US"),
    ("Yukihiro", "JP"),
];
const PRODUCTS: [(&str, u32); 5] = [("flour", 249), ("oats", 189), ("rye", 319), ("semolina", 275), ("spelt", 449)];

/// The orders again, in the registry's formats.
const COPIES: [(&str, &str, &str); 2] = [
    ("demo-orders-avro", "avro", include_str!("order.avsc")),
    ("demo-orders-protobuf", "protobuf", include_str!("order.proto")),
];

pub struct Demo {
    copies: [(&'static str, Encoder); 2],
    producer: ThreadedProducer<DefaultProducerContext>,
}

impl Demo {
    pub fn deploy(settings: &Settings, client: &Client) -> Result<Self> {
        let kafka = Kafka::new(kafka_settings(settings))?;
        let topic =
            |name: &str, setting| NewTopicSpec { name: name.into(), partitions: PARTITIONS, config: vec![setting] };
        kafka.ensure_topics(&[
            topic("demo-orders", ("retention.ms", (7 * DAY_MS).to_string())),
            topic(COPIES[0].0, ("retention.ms", DAY_MS.to_string())),
            topic(COPIES[1].0, ("retention.ms", DAY_MS.to_string())),
            topic("demo-revenue", ("retention.ms", DAY_MS.to_string())),
            topic("demo-customers", ("cleanup.policy", "compact".into())),
        ])?;
        let demo = Self {
            copies: copy_encoders(&codecs(settings)?),
            producer: kafka.client_config().set("partitioner", "murmur2_random").create()?,
        };
        for (index, (name, country)) in CUSTOMERS.iter().enumerate() {
            demo.send("demo-customers", &format!("c{}", index + 1), &json!({"name": name, "country": country}));
        }
        demo.producer.flush(Duration::from_secs(30))?;

        let topology: Value = serde_json::from_str(include_str!("demo.json"))?;
        match client.send(client.request(Method::POST, &["topologies"]).json(&topology)) {
            // It is left from an earlier run, perhaps with the user's edits.
            Err(Refusal { status: Some(StatusCode::CONFLICT), .. }) | Ok(_) => Ok(demo),
            Err(refusal) => Err(refusal.into()),
        }
    }

    pub fn place_order(&mut self) {
        let mut random = rand::rng();
        let (product, price) = PRODUCTS.choose(&mut random).expect("there are products");
        let id = format!("o{:08x}", random.random::<u32>());
        let order = json!({
            "id": id,
            "customerId": format!("c{}", random.random_range(1..=CUSTOMERS.len())),
            "product": product,
            "quantity": random.random_range(1..=12),
            "priceCents": price,
        });
        self.send("demo-orders", &id, &order);
        for (topic, encoder) in &mut self.copies {
            // A registry that is away, or will not take the schema, costs only the copies.
            let mut bytes = Vec::new();
            if encoder.encode(&(&order).into(), &mut bytes).is_ok() {
                let _ = self.producer.send(BaseRecord::to(topic).key(&id).payload(&bytes));
            }
        }
    }

    /// While the broker is away the queue fills, and made-up orders can be let go.
    fn send(&self, topic: &str, key: &str, value: &Value) {
        let _ = self.producer.send(BaseRecord::to(topic).key(key).payload(&value.to_string()));
    }
}

fn copy_encoders(codecs: &Codecs) -> [(&'static str, Encoder); 2] {
    COPIES.map(|(topic, name, schema)| {
        let format = Format::parse(&json!({"type": name, "schema": schema})).expect("it is a format");
        (topic, Encoder::new(&format, topic, Side::Value, codecs))
    })
}

/// Commands to try, for the node at `url`.
pub fn tour(url: &str, needs_token: bool) -> String {
    let curl = if needs_token { "curl -s -H \"Authorization: Bearer $MILLRACE_TOKEN\"" } else { "curl -s" };
    format!(
        "The demo joins orders to customers, and sums them for each country and minute. Try:\n\n  \
         {curl} {url}/topologies/demo/status\n  \
         {curl} {url}/topologies/demo/stores/customers/c1\n  \
         {curl} '{url}/topologies/demo/stores/revenue?limit=5'\n  \
         {curl} '{url}/topics/demo-revenue/records?limit=3'\n"
    )
}
