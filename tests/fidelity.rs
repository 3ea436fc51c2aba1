//! Validation, the preview and a deployment agree, on every expression field of every operator, in every format.
//!
//! For each format, all recipes of the editor's corpus run as one topology. Each expression is made to fail at a
//! timestamp of its own, and one record is sent with each such timestamp. The corpus's `failures` are a second
//! topology, and run as they are: an `initializer` sees no timestamp, and a custom function fails in its own way.

use std::collections::{BTreeMap, BTreeSet};

use millrace_localregistry::LocalRegistry;
use millrace_topology::Topology;
use serde_json::{Value, json};

use crate::functions::support::example;
use crate::harness::{Node, World, assert_mentions, eventually, such_that};

type ByRecipe = BTreeMap<String, Vec<Value>>;

const TOPICS: [&str; 4] = ["orders", "returns", "usual", "stock"];
const ROOTS: [&str; 5] = ["#root.value", "value", "#aggValue", "#leftValue", "#rightValue"];
/// The start and the end of every windowed key. Their bytes are ASCII, so the keys can be compared as text.
const WINDOW: [i64; 2] = [0x4142, 0x5152];

/// How a format holds an order, and how an expression reads the quantity of `@` if that is all that it holds.
#[derive(Clone)]
struct Dialect {
    format: Value,
    write: fn(&Value, i64) -> Value,
    quantity: Option<&'static str>,
    /// The `windowed` format of the customers' keys, if they are not plain strings.
    windowed: Option<Value>,
}

fn structured(format: Value) -> Dialect {
    Dialect { format, write: |order, _| order.clone(), quantity: None, windowed: None }
}

fn primitive(name: &str, write: fn(&Value, i64) -> Value, quantity: &'static str) -> Dialect {
    Dialect { format: name.into(), write, quantity: Some(quantity), windowed: None }
}

#[test]
fn in_json_formats() {
    let wrapped = |order: &Value, _| {
        let fields = json!([{"field": "item", "type": "string"}, {"field": "quantity", "type": "int32"}]);
        json!({"schema": {"type": "struct", "fields": fields}, "payload": order})
    };
    let change = |order: &Value, _| json!({"op": "c", "after": order});
    agree([
        structured(json!("json")),
        Dialect { write: wrapped, ..structured(json!("connectJson")) },
        Dialect { write: change, ..structured(json!({"type": "debezium", "inner": "json"})) },
    ]);
}

#[test]
fn in_registry_formats() {
    let fields = json!([{"name": "item", "type": "string"}, {"name": "quantity", "type": "int"}]);
    let properties = json!({"item": {"type": "string"}, "quantity": {"type": "integer"}});
    agree([
        structured(json!({"type": "avro", "schema": {"type": "record", "name": "Order", "fields": fields}})),
        structured(
            json!({"type": "protobuf", "schema": "syntax = \"proto3\"; message Order { string item = 1; int32 quantity = 2; }"}),
        ),
        structured(
            json!({"type": "jsonSchema", "schema": {"type": "object", "properties": properties, "required": ["item", "quantity"]}}),
        ),
    ]);
}

#[test]
fn in_number_formats() {
    let whole = ["short", "int", "long"].map(|name| primitive(name, |_, n| n.into(), "@"));
    let fractional = ["float", "double"].map(|name| primitive(name, |_, n| (n as f64).into(), "@?.longValue()"));
    agree(whole.into_iter().chain(fractional));
}

#[test]
fn in_other_formats() {
    agree([
        primitive("string", |_, n| "x".repeat(n as usize).into(), "@?.length()"),
        primitive("bytes", |_, n| "eHh4".repeat(n as usize).into(), "#utf8(@)?.replace('xxx', 'x')?.length()"),
        primitive("uuid", |_, n| format!("00000000-0000-0000-0000-{n:012x}").into(), "@?.getLeastSignificantBits()"),
        primitive("boolean", |_, n| (n % 2 == 0).into(), "(@ == true ? 4 : 1)"),
        primitive("void", |_, _| Value::Null, "(@ == null ? 4 : 1)"),
    ]);
}

#[test]
fn with_windowed_keys() {
    let keyed = |format| Dialect { windowed: Some(format), ..structured(json!("json")) };
    agree([keyed(json!({"type": "windowed", "inner": "string"})), keyed(json!({"type": "windowed", "session": true}))]);
}

fn agree(dialects: impl IntoIterator<Item = Dialect>) {
    let registry = LocalRegistry::serve(millrace_localregistry::router(None).unwrap(), 0).unwrap();
    let world = World::new();
    let node =
        world.node(&["--schema-registry", &registry.url(), "--functions", &example("mask-email").to_string_lossy()]);
    let corpus: Value = serde_json::from_str(include_str!("../editor/tests/corpus.json")).unwrap();
    for (index, dialect) in dialects.into_iter().enumerate() {
        Trial::new(&world, &node, format!("-{index}"), dialect.clone()).of_recipes(&corpus).check();
        Trial::new(&world, &node, format!("-{index}f"), dialect).of_failures(&corpus).check();
    }
}

struct Trial<'a> {
    world: &'a World,
    node: &'a Node,
    dialect: Dialect,
    suffix: String,
    nodes: Vec<Value>,
    input: Vec<Value>,
    /// The node and field of each expression.
    poisoned: BTreeSet<(String, String)>,
    /// What the failures of a node must say.
    messages: BTreeMap<String, String>,
    /// The recipes whose updates may come in any order.
    unordered: BTreeSet<String>,
}

impl<'a> Trial<'a> {
    fn new(world: &'a World, node: &'a Node, suffix: String, dialect: Dialect) -> Self {
        let (nodes, input, poisoned, messages, unordered) = Default::default();
        Trial { world, node, dialect, suffix, nodes, input, poisoned, messages, unordered }
    }

    fn of_recipes(mut self, corpus: &Value) -> Self {
        self.input = corpus["input"].as_array().unwrap().clone();
        corpus["recipes"].as_array().unwrap().iter().for_each(|recipe| self.add(recipe));
        self.fill_topics(&TOPICS, &["sold-tea", "sold-jam"])
    }

    /// A failure undoes its record in the whole task, so each row reads a copy of the orders in a topic of its own.
    fn of_failures(mut self, corpus: &Value) -> Self {
        let rows = corpus["failures"].as_array().unwrap();
        for mut row in rows.iter().cloned() {
            let topic = row["id"].clone();
            let sources = row["nodes"].as_array_mut().unwrap().iter_mut().filter_map(|node| node.get_mut("topic"));
            sources.for_each(|read| *read = topic.clone());
            for order in corpus["input"].as_array().unwrap().iter().filter(|record| record["topic"] == "orders") {
                self.input.push(order.clone());
                self.input.last_mut().unwrap()["topic"] = topic.clone();
            }
            self.add(&row);
        }
        self.fill_topics(&rows.iter().map(|row| row["id"].as_str().unwrap()).collect::<Vec<_>>(), &[])
    }

    fn fill_topics(self, inputs: &[&str], more_outputs: &[&str]) -> Self {
        for topic in [inputs, more_outputs, &["out", "dead"]].concat() {
            self.world.topic_with(&format!("{topic}{}", self.suffix), 1, &[("retention.ms", "-1")]);
        }
        inputs.iter().for_each(|topic| self.produce(topic));
        self
    }

    fn topic(&self, name: &str) -> String {
        self.world.name(&format!("{name}{}", self.suffix))
    }

    /// The stock is looked up by an item's name, so its keys are always strings.
    fn key_format(&self, topic: &str) -> Value {
        self.dialect.windowed.clone().filter(|_| topic != "stock").unwrap_or(json!("string"))
    }

    /// A key of the preview as its topic should hold it. Only the `to` recipe keeps the bytes of windowed keys.
    fn key_text(&self, record: &Value) -> String {
        let (key, [start, end]) = (&record["key"], WINDOW.map(i64::to_be_bytes));
        match &self.dialect.windowed {
            Some(format) if record["topic"].as_str().unwrap().starts_with("sold-") => {
                let end = if format["session"] == true { &end[..] } else { &[] };
                String::from_utf8([key["key"].as_str().unwrap().as_bytes(), end, &start].concat()).unwrap()
            }
            Some(_) => key.to_string(),
            None => key.as_str().map_or_else(|| key.to_string(), Into::into),
        }
    }

    /// Adds the recipe's nodes under ids of their own, with a sink that marks its records.
    fn add(&mut self, recipe: &Value) {
        let name = recipe["id"].as_str().unwrap();
        let mut nodes = recipe["nodes"].as_array().unwrap().clone();
        let parsed = Topology::parse(&json!({"name": name, "nodes": nodes})).unwrap();
        for (node, parsed) in nodes.iter_mut().zip(&parsed.nodes) {
            for expression in parsed.op.expressions() {
                let (id, field) = (format!("{name}_{}", parsed.id), &expression.field);
                let text = self.translate(&expression.text, field);
                let written = node.pointer_mut(&format!("/{field}")).unwrap();
                *written = match field == "initializer" || recipe.get("message").is_some() {
                    true => text.into(),
                    false => {
                        format!("1 % (#timestamp - {}) < 0 ? null : ({text})", self.poison(recipe, &id, field)).into()
                    }
                };
            }
        }
        if let Some((field, message)) = recipe["field"].as_str().zip(recipe["message"].as_str()) {
            self.poisoned.insert((format!("{name}_fails"), field.into()));
            self.messages.insert(format!("{name}_fails"), message.into());
        }
        let last = nodes.last().unwrap().clone();
        if last["op"] != "to" {
            let headers = format!("#headers.with('recipe', '{name}')");
            nodes.push(json!({"id": "out", "op": "to", "from": last["id"], "topic": "out", "headers": headers}));
            if self.dialect.windowed.is_some() {
                nodes.last_mut().unwrap()["keyFormat"] = "json".into();
            }
        }
        let own = |id: &Value| Value::from(format!("{name}_{}", id.as_str().unwrap()));
        for mut node in nodes {
            node["id"] = own(&node["id"]);
            match node["from"].clone() {
                Value::Null => {
                    node["valueFormat"] = self.dialect.format.clone();
                    node["keyFormat"] = self.key_format(node["topic"].as_str().unwrap());
                }
                Value::Array(ids) => node["from"] = ids.iter().map(own).collect(),
                id => node["from"] = own(&id),
            }
            if let Some(topic) = node["topic"].as_str() {
                node["topic"] = self.topic(topic).into();
            }
            if let Some(adders) = node["adders"].as_object() {
                node["adders"] =
                    adders.iter().map(|(input, adder)| (format!("{name}_{input}"), adder.clone())).collect();
            }
            self.nodes.push(node);
        }
        self.unordered.extend((recipe["finalRowsOnly"] == true).then(|| name.into()));
    }

    /// The timestamp at which an expression is to fail. A record is added that has it.
    fn poison(&mut self, recipe: &Value, id: &str, field: &str) -> i64 {
        let (topic, field) = match field.split_once('/') {
            Some(("adders", input)) => (input, format!("adders/{}_{input}", recipe["id"].as_str().unwrap())),
            _ => (recipe["failsIn"].as_str().unwrap_or("orders"), field.into()),
        };
        let time = recipe["failsAt"][&field].as_i64().unwrap_or_else(|| {
            let time = self.input.last().unwrap()["timestamp"].as_i64().unwrap() + 1_001;
            self.input.push(
                json!({"topic": topic, "key": "ann", "value": {"item": "tea", "quantity": 4}, "timestamp": time}),
            );
            time
        });
        self.poisoned.insert((id.into(), field));
        time
    }

    /// In a format that holds only the quantity, the item is tea when that is even.
    fn translate(&self, text: &str, field: &str) -> String {
        let mut text = if field == "topicExpression" { format!("{text} + '{}'", self.topic("")) } else { text.into() };
        if field == "headers" && self.dialect.windowed.is_some() {
            text = text.replace(": key}", ": key.key()}");
        }
        for (root, read) in ROOTS.into_iter().flat_map(|root| Some((root, self.dialect.quantity?))) {
            let quantity = read.replace('@', root);
            text = text.replace(&format!("{root}.get('item')"), &format!("({quantity} % 2 == 0 ? 'tea' : 'jam')"));
            text = text
                .replace(&format!("{root}.get('quantity')"), &quantity)
                .replace(&format!("{root}?.get('quantity')"), &quantity);
        }
        text
    }

    fn produce(&self, topic: &str) {
        let key_format = self.key_format(topic);
        let record = |record: &Value| {
            let windowed = json!({"key": record["key"], "window": {"start": WINDOW[0], "end": WINDOW[1]}});
            let key = if key_format == "string" { &record["key"] } else { &windowed };
            let value = (self.dialect.write)(&record["value"], record["value"]["quantity"].as_i64().unwrap());
            json!({"key": key, "value": value, "timestamp": record["timestamp"]})
        };
        let records: Vec<_> = self.input.iter().filter(|record| record["topic"] == topic).map(record).collect();
        let is_plain_json = self.dialect.quantity.is_none() && self.dialect.format.get("schema").is_none();
        let format = if is_plain_json { &json!("json") } else { &self.dialect.format };
        let path = format!("/topics/{}/records", self.topic(topic));
        self.node.post(&path, &json!({"records": records, "keyFormat": key_format, "valueFormat": format})).expect(200);
    }

    fn check(&self) {
        let (format, name) = (&self.dialect.format, format!("fidelity{}", self.suffix));
        let config = json!({"onError": "deadLetter", "deadLetterTopic": self.topic("dead"), "maxIdle": 0});
        let topology = json!({"name": name, "config": config, "nodes": self.nodes});
        let ask = |route| {
            let answer = || self.node.post(route, &json!({"topology": topology})).expect(200);
            eventually("the samples", || such_that(answer(), |answer| answer.get("notes").is_none()))
        };
        let (validation, preview) = (ask("/editor/validate"), ask("/editor/preview"));
        assert_eq!(
            (&validation["valid"], &validation["diagnostics"]),
            (&json!(true), &preview["diagnostics"]),
            "{format}"
        );

        let text = |json: &Value| json.as_str().unwrap().to_owned();
        let said =
            validation["diagnostics"].as_array().unwrap().iter().filter(|said| said["code"] == "fails-on-sample");
        let warned: BTreeSet<_> = said.map(|said| (text(&said["node"]), text(&said["field"]))).collect();
        let nodes = preview["nodes"].as_object().unwrap();
        let failures = nodes
            .iter()
            .flat_map(|(id, node)| node["failures"].as_array().into_iter().flatten().map(move |failure| (id, failure)));
        assert_eq!(
            failures.clone().map(|(id, failure)| (id.clone(), text(&failure["field"]))).collect::<BTreeSet<_>>(),
            warned,
            "{format}"
        );
        // Null is all that `void` holds, and few operators take it.
        if format != "void" {
            assert_eq!(
                warned.symmetric_difference(&self.poisoned).collect::<Vec<_>>(),
                Vec::<&(String, String)>::new(),
                "{format}"
            );
        }

        let written =
            nodes.iter().filter(|(id, _)| id.ends_with("_out")).flat_map(|(_, sink)| sink["out"].as_array().unwrap());
        let shown = written.filter(|record| record["assumed"] != true).map(|record| {
            (
                text(&record["topic"]),
                self.key_text(record),
                record["value"].clone(),
                record["timestamp"].as_i64().unwrap(),
                record["headers"].clone(),
            )
        });
        let mut dead: Vec<_> = failures.map(|(id, failure)| (id.clone(), text(&failure["message"]))).collect();
        dead.sort();
        for (said, expected) in dead.iter().filter_map(|(id, said)| Some((said, self.messages.get(id)?))) {
            assert_mentions(said, &[expected]);
        }
        let previewed = (self.by_recipe(shown), dead);

        self.node.deploy(&topology);
        eventually(&format!("{format} to give what the preview showed"), || {
            let deployed = self.deployed();
            let differing = |ours: &BTreeMap<_, _>, theirs: &BTreeMap<_, _>| -> Vec<_> {
                ours.iter()
                    .filter(|(recipe, records)| theirs.get(*recipe) != Some(*records))
                    .map(|entry| format!("{entry:?}"))
                    .collect()
            };
            let difference = (differing(&previewed.0, &deployed.0), differing(&deployed.0, &previewed.0));
            if deployed == previewed {
                Ok(())
            } else {
                Err(format!("{difference:#?}\n{:?}\n{:?}", previewed.1, deployed.1))
            }
        });
        self.node.delete(&format!("/topologies/{name}"));
    }

    /// The records of each recipe, and the node and message of each dead letter.
    fn deployed(&self) -> (ByRecipe, Vec<(String, String)>) {
        let read = |name: &str| {
            let topic = self.topic(name);
            self.world.read(&topic).into_iter().map(move |record| {
                (topic.clone(), record.key.unwrap_or_default(), record.value, record.timestamp, json!(record.headers))
            })
        };
        let header = |headers: &Value, name: &str| headers[name].as_str().unwrap().to_owned();
        let mut dead: Vec<_> = read("dead")
            .map(|(.., headers)| (header(&headers, "millrace.node"), header(&headers, "__streams.errors.message")))
            .collect();
        dead.sort();
        (self.by_recipe(["out", "sold-tea", "sold-jam"].into_iter().flat_map(read)), dead)
    }

    fn by_recipe(
        &self,
        records: impl Iterator<Item = (String, String, Value, i64, Value)>,
    ) -> BTreeMap<String, Vec<Value>> {
        let mut recipes = BTreeMap::<_, Vec<Value>>::new();
        for (topic, key, value, timestamp, headers) in records {
            match headers["recipe"].as_str() {
                Some(recipe) if self.unordered.contains(recipe) => {
                    drop(recipes.insert(format!("{recipe} {key}"), vec![value]))
                }
                recipe => recipes
                    .entry(recipe.map_or(topic, Into::into))
                    .or_default()
                    .push(json!([key, value, timestamp, headers])),
            }
        }
        recipes
    }
}
