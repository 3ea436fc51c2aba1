//! What holds for every expression, tried on seeded random ones. `CASES` and `SEED` make a longer run.

use std::sync::Arc;

use millrace_expr::{
    Bindings, Encoding, Layout, Map, Origin, Reads, Rest, Scope, Shape, Shapes, Tracer, Value, Var, check, compared,
    compile, complete, hover, parse, tokens,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{functions, parse_json, setting};
use crate::generator::{Generator, KEY, RECORD};

struct Record {
    key: Value,
    value: Value,
    shapes: Shapes,
}

impl Record {
    fn new() -> Record {
        let (key, value) = (parse_json(KEY), parse_json(RECORD));
        Record {
            shapes: Shapes::default().with(Var::Key, Shape::of(&key)).with(Var::Value, Shape::of(&value)),
            key,
            value,
        }
    }

    /// Everything that an editor or a deployment does with a text, with the cursor at `offset`.
    fn exercise(&self, text: &str, offset: usize) {
        let (scope, functions) = (Scope::RECORD, functions());
        let is_span = |span: millrace_expr::Span| text.get(span.start..span.end).is_some();
        let checked = check(&parse(text), &scope, &self.shapes, &functions);
        for diagnostic in &checked.diagnostics {
            assert!(
                is_span(diagnostic.span) && diagnostic.fix.iter().all(|fix| is_span(fix.span)),
                "{text}: {diagnostic:?}"
            );
        }
        let tokens = tokens(text, &scope);
        assert!(
            tokens.iter().all(|token| is_span(token.span)) && tokens.is_sorted_by(|a, b| a.span.end <= b.span.start),
            "{text}"
        );
        assert!(
            complete(text, offset, &scope, &self.shapes, &functions).iter().all(|item| is_span(item.span)),
            "{text}"
        );
        assert!(
            hover(text, offset, &scope, &self.shapes, &functions).is_none_or(|found| is_span(found.span)),
            "{text}"
        );
        assert!(compared(text, offset).is_none_or(|found| is_span(found.subject)), "{text}");
        match compile(text, &scope, &functions).map(|program| program.eval(&Bindings::new(&self.key, &self.value))) {
            Ok(Err(failure)) => assert!(is_span(failure.span()), "{text}: {failure:?}"),
            Ok(Ok(_)) => {}
            Err(errors) => assert!(!errors.is_empty() && checked.has_errors(), "{text}"),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_handled_without_a_panic(text in prop_oneof![".*", r#"[-+*/%^<>=!?:.,#$@&|(){}\[\]'" T0-9a-fx]{0,40}"#], offset in 0..50usize) {
        Record::new().exercise(&text, offset);
    }
}

/// A mutation fuzzer: it splices, cuts and repeats pieces of working expressions, and plants extreme numbers.
#[test]
fn mutated_expressions_are_handled_without_a_panic() {
    const EXTREMES: [&str; 12] = [
        "0",
        "-1",
        "2147483648",
        "T(Long).MAX_VALUE",
        "T(Long).MIN_VALUE",
        "(0.0/0)",
        "1e308",
        "null",
        "''",
        "'😀é'",
        "{}",
        "#decimal('1e-900')",
    ];
    let cases = [
        include_str!("cases/conformance.jsonl"),
        include_str!("cases/extensions.jsonl"),
        include_str!("cases/generated.jsonl"),
    ];
    let expression = |line| parse_json(line).as_map().unwrap().get("expression").unwrap().to_string();
    let page = millrace_expr::reference_page();
    let examples = page.lines().filter_map(|row| Some(row.rsplit_once("` → ")?.0.rsplit_once("| `")?.1.to_owned()));
    let corpus: Vec<String> =
        cases.iter().flat_map(|file| file.lines().take(500)).map(expression).chain(examples).collect();
    let (record, mut random) = (Record::new(), StdRng::seed_from_u64(setting("SEED", 1)));
    for _ in 0..setting("CASES", 3_000) {
        let mut text = corpus.choose(&mut random).unwrap().clone();
        for _ in 0..random.random_range(1..4) {
            let donor = corpus.choose(&mut random).unwrap();
            let mut piece = |of: &str| {
                let start = of.floor_char_boundary(random.random_range(0..=of.len()));
                start..of.floor_char_boundary(start + random.random_range(0..8))
            };
            let (target, source) = (piece(&text), piece(donor));
            let literals: Vec<_> = tokens(&text, &Scope::RECORD)
                .into_iter()
                .filter(|token| matches!(token.kind, "number" | "string"))
                .collect();
            match (random.random_range(0..6), literals.choose(&mut random)) {
                (0..3, Some(literal)) => {
                    text.replace_range(literal.span.start..literal.span.end, EXTREMES.choose(&mut random).unwrap())
                }
                (3, _) => text.truncate(target.end),
                (4, _) => text.insert_str(target.start, &text[target.clone()].repeat(3)),
                _ => text.replace_range(target, &donor[source]),
            }
        }
        let offset = random.random_range(0..=text.len());
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| record.exercise(&text, offset)))
            .unwrap_or_else(|_| panic!("at {offset} in {text}"));
    }
}

fn covers(shape: &Shape, value: &Value) -> bool {
    shape.is_unknown()
        || shape.alternatives().iter().any(|shape| match (shape, value) {
            (Shape::List(item), Value::List(items)) | (Shape::Set(item), Value::Set(items)) => {
                items.iter().all(|each| covers(item, each))
            }
            (Shape::Map(shape), Value::Map(map)) => map.iter().all(|(key, member)| match key.as_str() {
                Some(name) => covers(&shape.get(name), member),
                None => matches!(&shape.rest, Rest::Any(other) if covers(other, member)),
            }),
            _ => shape.kind() == Some(value.kind()),
        })
}

struct Whole(Map);

impl Encoding for Whole {
    fn decode(&self, _: &[u8]) -> Map {
        self.0.clone()
    }
}

/// The record as a decoder may give it for `reads`: cut down, or with the rest still to be decoded.
fn decoded_for(reads: &Reads, whole: &Map) -> [Value; 2] {
    let names: Vec<&str> = match reads {
        Reads::Fields(names) => names.iter().map(|name| name.as_str()).collect(),
        _ => vec![],
    };
    let (layout, values) =
        (Layout::open(names.iter().copied()), || names.iter().map(|name| Value::from(whole.get(name))));
    let cut = if *reads == Reads::All { whole.clone() } else { Map::new(layout.clone(), values()) };
    [cut.into(), Map::projected(layout, values(), Origin::new(b"", Arc::new(Whole(whole.clone())))).into()]
}

#[test]
fn the_checker_the_optimizer_and_the_reads_agree_with_plain_evaluation() {
    let (record, functions, mut generator) = (Record::new(), functions(), Generator::new(setting("SEED", 7)));
    for _ in 0..setting("CASES", 3_000) {
        let text = generator.expression();
        let Ok(program) = compile(&text, &Scope::RECORD, &functions) else { continue };
        let plain = Tracer::new(&text, &Scope::RECORD, &functions).unwrap();
        let expected = plain.eval(&Bindings::new(&record.key, &record.value), |_, _| {}).ok();
        for value in decoded_for(&program.reads(Var::Value), record.value.as_map().unwrap()) {
            assert_eq!(program.eval(&Bindings::new(&record.key, &value)).ok(), expected, "{text}");
        }
        assert_eq!(parse(&text).reads(Var::Value), program.reads(Var::Value), "{text}");
        let Some(result) = expected else { continue };
        for shapes in [&record.shapes, &Shapes::default()] {
            let checked = check(&parse(&text), &Scope::RECORD, shapes, &functions);
            // A method that its target's type lacks is refused even in a branch that this record does not take.
            let refusal =
                checked.diagnostics.iter().find(|found| found.is_error() && !found.message.contains(" has no "));
            assert_eq!(refusal, None, "{text}");
            // `getOrDefault` is trusted not to meet a member that is null.
            assert!(
                text.contains("getOrDefault") || covers(&checked.shape, &result),
                "{text} gave {result:?}, not {:?}",
                checked.shape
            );
        }
    }
}

#[test]
fn reads_are_no_wider_than_needed() {
    let reads = |text| compile(text, &Scope::RECORD, &functions()).unwrap().reads(Var::Value);
    assert_eq!(reads("value == null or key == 'a'"), Reads::Nothing);
    assert_eq!(reads("value?.a.x + value['b'] + {1}.![#root.value.get('c')]"), Reads::fields(["a", "b", "c"]));
    for whole in ["value", "#root", "value.size()", "value.get(key)", "value.containsKey('a')", "#double(value)"] {
        assert_eq!(reads(whole), Reads::All, "{whole}");
    }
}

#[test]
fn one_expression_finds_its_field_in_maps_of_changing_layouts() {
    let mut random = StdRng::seed_from_u64(setting("SEED", 1));
    let program = compile("value.get('b')", &Scope::RECORD, &functions()).unwrap();
    let orders = [&["a", "b"][..], &["b", "a"], &["a", "c", "b"], &["a", "c"], &[]];
    let kept = orders.map(|names| Layout::open(names.iter().copied()));
    for _ in 0..2_000 {
        // A fresh layout often lies where a dropped one did.
        let fresh = Layout::open(orders.choose(&mut random).unwrap().iter().copied());
        let layout = if random.random() { fresh } else { kept.choose(&mut random).unwrap().clone() };
        let expected = layout.slot("b").map_or(Value::Null, |_| Value::str("b"));
        let map = Value::Map(Map::new(layout.clone(), layout.keys().iter().cloned()));
        assert_eq!(program.eval(&Bindings::new(&Value::Null, &map)), Ok(expected));
    }
}
