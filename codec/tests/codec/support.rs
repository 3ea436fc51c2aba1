//! What the tests share.

use axum::Router;
use millrace_codec::{
    CodecError, Codecs, Decoder, Encoded, Encoder, Format, Headers, NoHeaders, RegistrySettings, Side,
};
use millrace_expr::{Reads, Value, json};
use millrace_localregistry::LocalRegistry;
use rand::prelude::*;
use serde_json::Value as Json;

pub const TOPIC: &str = "orders";

/// A registry of a test's own, and codecs that use it.
pub struct Setup {
    pub registry: LocalRegistry,
    pub codecs: Codecs,
}

impl Setup {
    pub fn new() -> Setup {
        Setup::serving(millrace_localregistry::router(None).unwrap())
    }

    pub fn serving(router: Router) -> Setup {
        let registry = LocalRegistry::serve(router, 0).unwrap();
        let codecs = Codecs::new(RegistrySettings { url: registry.url(), ..Default::default() }).unwrap();
        Setup { registry, codecs }
    }

    pub fn call(&self, method: reqwest::Method, path: &str, body: &Json) -> (u16, Json) {
        let _ = provider().install_default();
        let client = reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        let response = client.request(method, self.registry.url() + path).json(body).send().unwrap();
        (response.status().as_u16(), response.json().unwrap())
    }

    pub fn get(&self, path: &str) -> Json {
        self.call(reqwest::Method::GET, path, &Json::Null).1
    }

    /// Registers a schema given as JSON or as text, and gives the prefix of its records.
    pub fn register(&self, subject: &str, schema_type: &str, schema: Json, references: Json) -> Vec<u8> {
        let schema = schema.as_str().map_or(schema.to_string(), str::to_owned);
        let body = serde_json::json!({ "schemaType": schema_type, "schema": schema, "references": references });
        let (status, answer) = self.call(reqwest::Method::POST, &format!("/subjects/{subject}/versions"), &body);
        assert_eq!(status, 200, "{answer}");
        [&[0][..], &(answer["id"].as_u64().unwrap() as u32).to_be_bytes()].concat()
    }

    pub fn encoder(&self, topic: &str, format_json: Json) -> Encoder {
        Encoder::new(&format(format_json), topic, Side::Value, &self.codecs)
    }

    pub fn decoder(&self, format_json: Json, reads: &Reads) -> Decoder {
        Decoder::new(&format(format_json), reads, TOPIC, Side::Value, &self.codecs)
    }

    pub fn read(&self, format_name: &str, bytes: &[u8]) -> Result<Value, CodecError> {
        decode(&mut self.decoder(format_name.into(), &Reads::All), bytes)
    }
}

#[expect(deprecated, reason = "it is the provider that the product uses")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub struct OneHeader<'a>(pub &'a str, pub &'a [u8]);

impl Headers for OneHeader<'_> {
    fn last(&self, name: &str) -> Option<&[u8]> {
        (name == self.0).then_some(self.1)
    }
}

pub fn format(json: Json) -> Format {
    Format::parse(&json).unwrap()
}

pub fn encode(encoder: &mut Encoder, value: &Value) -> Result<Vec<u8>, CodecError> {
    let mut bytes = vec![7];
    match encoder.encode(value, &mut bytes) {
        Ok(encoded) => assert_eq!(encoded, Encoded::Bytes),
        Err(error) => {
            assert_eq!(bytes, [7], "a failure leaves no bytes");
            return Err(error);
        }
    }
    Ok(bytes.split_off(1))
}

pub fn decode(decoder: &mut Decoder, bytes: &[u8]) -> Result<Value, CodecError> {
    decoder.decode(Some(bytes), &NoHeaders)
}

#[track_caller]
pub fn assert_bad<T: std::fmt::Debug>(outcome: Result<T, CodecError>, part: &str) {
    assert!(matches!(&outcome, Err(CodecError::BadRecord(cause)) if cause.contains(part)), "{part}: {outcome:?}");
}

#[track_caller]
pub fn assert_outage<T: std::fmt::Debug>(outcome: Result<T, CodecError>, part: &str) {
    assert!(matches!(&outcome, Err(CodecError::Outage(reason)) if reason.contains(part)), "{part}: {outcome:?}");
}

#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, CodecError>) -> T {
    let began = std::time::Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(began.elapsed().as_secs() < 90, "{error}"),
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

/// Three decoders of one format, which must agree on every record however little they build.
pub struct Readers {
    whole: Decoder,
    passing: Decoder,
    nothing: Decoder,
}

impl Readers {
    pub fn new(setup: &Setup, name: &str) -> Readers {
        let passing = Decoder::passing(&format(name.into()), &Reads::fields(["f0"]), TOPIC, Side::Value, &setup.codecs);
        Readers {
            whole: setup.decoder(name.into(), &Reads::All),
            passing,
            nothing: setup.decoder(name.into(), &Reads::Nothing),
        }
    }

    pub fn read(&mut self, bytes: &[u8]) -> Option<Value> {
        let [whole, passing, nothing] = [&mut self.whole, &mut self.passing, &mut self.nothing].map(|decoder| {
            eventually(|| match decode(decoder, bytes) {
                Err(CodecError::BadRecord(_)) => Ok(None),
                read => read.map(Some),
            })
        });
        let first = |value: &Option<Value>| value.as_ref()?.as_map()?.get("f0").cloned().filter(|it| !it.is_null());
        assert_eq!(first(&passing), first(&whole), "{bytes:?}");
        assert_eq!((&passing, nothing.is_some()), (&whole, whole.is_some()), "{bytes:?}");
        whole
    }
}

/// How many random cases a test tries. Set `FUZZ_ROUNDS` for a long run.
pub fn rounds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

pub fn value(text: &str) -> Value {
    json::parse(text.as_bytes()).unwrap()
}

pub fn shown(value: &Value) -> String {
    json::to_string(value).unwrap()
}

/// A number of any size, small ones as likely as large ones.
pub fn random_integer(rng: &mut StdRng) -> i64 {
    rng.random::<i64>() >> rng.random_range(0..64)
}

pub fn random_text(rng: &mut StdRng) -> String {
    let len = *[0, 1, 2, 3, 30, 200].choose(rng).unwrap();
    (0..len).map(|_| *['a', 'b', '\0', '\x01', '\x02', 'é', '😀', '"'].choose(rng).unwrap()).collect()
}

/// Changes, adds or removes a few bytes, or cuts the end off.
pub fn damaged(bytes: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.random_range(1..3) {
        let at = rng.random_range(0..=bytes.len());
        let byte = *[0, 1, 2, 0x7F, 0x80, 0xFF, rng.random(), rng.random()].choose(rng).unwrap();
        match rng.random_range(0..6) {
            0..3 if at < bytes.len() => bytes[at] = byte,
            3 if at < bytes.len() => drop(bytes.remove(at)),
            4 => bytes.truncate(at),
            _ => bytes.insert(at, byte),
        }
    }
    bytes
}
