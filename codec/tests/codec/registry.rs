//! The client against a registry that wants a login, fails or hangs, and the local registry's own rules.

use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use millrace_codec::{Codecs, Decoder, RegistrySettings, Side};
use millrace_expr::Reads;
use millrace_localregistry::router;
use reqwest::Method;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use crate::sinks::order;
use crate::support::*;

const HANG: u16 = 1;

/// What stands in front of the registry.
#[derive(Default)]
struct Gate {
    /// The status that it answers in the registry's place, if not 0.
    status: AtomicU16,
    calls: AtomicUsize,
}

fn gated() -> (Setup, Arc<Gate>, Vec<u8>) {
    let gate = Arc::new(Gate::default());
    let shared = Arc::clone(&gate);
    let setup = Setup::serving(router(None).unwrap().layer(from_fn(move |request: Request, next: Next| {
        let gate = Arc::clone(&shared);
        async move {
            gate.calls.fetch_add(1, SeqCst);
            while gate.status.load(SeqCst) == HANG {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
            match gate.status.load(SeqCst) {
                0 => next.run(request).await,
                status => StatusCode::from_u16(status).unwrap().into_response(),
            }
        }
    })));
    let record = [setup.register("orders-value", "AVRO", order(1), json!([])), vec![2]].concat();
    (setup, gate, record)
}

fn read_with(settings: RegistrySettings, record: &[u8]) -> Result<millrace_expr::Value, millrace_codec::CodecError> {
    decode(&mut Decoder::new(&format(json!("avro")), &Reads::All, TOPIC, Side::Value, &Codecs::new(settings)?), record)
}

#[test]
fn an_outage_is_never_a_bad_record_and_ends_by_itself() {
    for (status, reason) in
        [(503, "answers 503"), (404, "check its URL"), (200, "cannot be read"), (HANG, "has not answered")]
    {
        let (setup, gate, record) = gated();
        gate.status.store(status, SeqCst);
        assert_outage(setup.read("avro", &record), reason);
        gate.status.store(0, SeqCst);
        assert_eq!(eventually(|| setup.read("avro", &record)), value(r#"{"id":1}"#));
    }
}

#[test]
fn a_schema_is_fetched_once_and_outlives_the_registry() {
    let (setup, gate, record) = gated();
    let mut encoder = setup.encoder(TOPIC, json!("avro"));
    assert_outage(
        decode(
            &mut Decoder::new(&format(json!("avro")), &Reads::All, TOPIC, Side::Value, &setup.codecs.cached_only()),
            &record,
        ),
        "",
    );
    setup.read("avro", &record).unwrap();
    let calls = gate.calls.load(SeqCst);
    setup.read("avro", &record).unwrap();
    assert_eq!(gate.calls.load(SeqCst), calls);

    encode(&mut encoder, &value(r#"{"id":1}"#)).unwrap();
    gate.status.store(503, SeqCst);
    assert_eq!(encode(&mut encoder, &setup.read("json", br#"{"id":1}"#).unwrap()).as_ref(), Ok(&record));
    assert!(setup.read("avro", &record).is_ok());
}

#[test]
fn a_second_url_stands_in_for_the_first() {
    let ((failing, gate, record), (working, ..)) = (gated(), gated());
    gate.status.store(502, SeqCst);
    let url = format!("{}, {}/", failing.registry.url(), working.registry.url());
    assert!(read_with(RegistrySettings { url, ..Default::default() }, &record).is_ok());
}

#[test]
fn logins_are_sent_and_never_shown() {
    let setup = Setup::serving(router(None).unwrap().layer(from_fn(async |request: Request, next: Next| {
        let headers = request.headers();
        let header = move |name| headers.get(name).map(|value| value.as_bytes());
        let allowed = match header("authorization") {
            Some(b"Basic YW5uOnBAc3M=") => true,
            Some(b"Bearer t0ken") => header("target-sr-cluster") == Some(b"lsrc-1"),
            _ => request.method() == Method::POST,
        };
        if allowed { next.run(request).await } else { StatusCode::UNAUTHORIZED.into_response() }
    })));
    let record = [setup.register("orders-value", "AVRO", order(1), json!([])), vec![2]].concat();
    let plain = RegistrySettings { url: setup.registry.url(), ..Default::default() };
    let in_url =
        |login: &str| RegistrySettings { url: plain.url.replace("://", &format!("://{login}@")), ..plain.clone() };
    let headers = vec![("target-sr-cluster".into(), "lsrc-1".into())];

    assert!(
        read_with(RegistrySettings { basic_auth: Some(("ann".into(), "p@ss".into())), ..plain.clone() }, &record)
            .is_ok()
    );
    assert!(read_with(in_url("ann:p%40ss"), &record).is_ok());
    assert!(
        read_with(RegistrySettings { bearer_token: Some("t0ken".into()), headers, ..plain.clone() }, &record).is_ok()
    );
    let refused = read_with(in_url("ann:wrong"), &record);
    assert!(!format!("{refused:?} {:?}", in_url("ann:wrong")).contains("wrong"));
    assert_outage(refused, "refused the login");
    assert_outage(read_with(RegistrySettings { url: "localhost:1".into(), ..plain }, &record), "must look like");
    assert_outage(
        decode(&mut Decoder::new(&format(json!("avro")), &Reads::All, TOPIC, Side::Key, &Codecs::default()), &record),
        "--schema-registry",
    );
}

#[test]
fn a_schema_with_rules_is_refused() {
    let answer = json!({ "schema": "\"int\"", "ruleSet": { "domainRules": [{ "name": "pii", "type": "ENCRYPT" }] } });
    let setup = Setup::serving(axum::Router::new().fallback(async move || axum::Json(answer)));
    assert_bad(setup.read("avro", &[0, 0, 0, 0, 1, 2]), r#"the rule "pii" of type "ENCRYPT""#);
}

#[test]
fn the_local_registry_keeps_its_schemas_and_its_rules() {
    let folder = tempfile::tempdir().unwrap();
    let start = || Setup::serving(router(Some(folder.path().join("registry.json"))).unwrap());
    let first = start().register("a", "AVRO", order(1), json!([]));

    let setup = start();
    assert_eq!(setup.register("b", "AVRO", json!(format!("{:#}", order(1))), json!([])), first);
    let post = |path: &str, schema: &str| setup.call(Method::POST, path, &json!({ "schema": schema }));
    let stricter = order(2).to_string().replace(r#","default":"-""#, "");
    assert_eq!(post("/subjects/a/versions", &stricter).0, 409);
    assert_eq!(post("/compatibility/subjects/a/versions/latest", &stricter).1["is_compatible"], false);
    assert_eq!(post("/subjects/a/versions", "{").1["error_code"], 42201);
    assert_eq!(post("/subjects/a", &stricter).1["error_code"], 40403);
    setup.call(Method::PUT, "/config/a", &json!({ "compatibility": "NONE" }));
    assert_eq!(post("/subjects/a/versions", &stricter).1["id"], 2);
    assert_eq!(setup.get("/subjects/a/versions"), json!([1, 2]));
    assert_eq!(setup.get("/subjects/a/versions/3")["error_code"], 40402);

    assert_eq!(setup.call(Method::DELETE, "/subjects/a", &json!(null)).1, json!([1, 2]));
    assert_eq!(setup.get("/subjects/a/versions")["error_code"], 40401);
    assert_eq!(setup.codecs.subjects().unwrap(), ["b"]);
    assert_eq!(start().get("/schemas/ids/2")["schema"], stricter);
}

/// Answers every request with one schema, to clients that show its own certificate.
fn serve_tls(certificate: &Path, key: &Path) -> u16 {
    let certificate = CertificateDer::from_pem_file(certificate).unwrap();
    let mut trusted = rustls::RootCertStore::empty();
    trusted.add(certificate.clone()).unwrap();
    let clients =
        rustls::server::WebPkiClientVerifier::builder_with_provider(trusted.into(), provider().into()).build().unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_client_cert_verifier(clients);
    let config =
        Arc::new(config.with_single_cert(vec![certificate], PrivateKeyDer::from_pem_file(key).unwrap()).unwrap());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream =
                rustls::StreamOwned::new(rustls::ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            if stream.read(&mut [0; 4_096]).is_ok() {
                let body = json!({ "schema": "\"int\"" }).to_string();
                let _ = write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        }
    });
    port
}

#[test]
fn tls_checks_both_ends() {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=registry -keyout key -out cert \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    assert!(Command::new("openssl").args(request.split(' ')).current_dir(&folder).output().unwrap().status.success());
    let (certificate, key) = (folder.path().join("cert"), folder.path().join("key"));
    let url = format!("https://127.0.0.1:{}", serve_tls(&certificate, &key));
    let (certificate_file, key_file) = (Some(certificate), Some(key));
    let mutual =
        RegistrySettings { url, ca_file: certificate_file.clone(), certificate_file, key_file, ..Default::default() };

    let read = |settings: &RegistrySettings| read_with(settings.clone(), &[0, 0, 0, 0, 1, 2]);
    assert_eq!(eventually(|| read(&mutual)), 1.into());
    assert_outage(read(&RegistrySettings { ca_file: None, ..mutual.clone() }), "https://127.0.0.1");
    assert_outage(
        read(&RegistrySettings { certificate_file: None, key_file: None, ..mutual.clone() }),
        "https://127.0.0.1",
    );
    assert_outage(read(&RegistrySettings { key_file: None, ..mutual }), "a certificate with its private key");
}

#[test]
fn references_past_the_limit_are_refused_by_name() {
    use millrace_codec::{Reference, schema::resolve_references};
    let link = |version: i32| vec![Reference { name: format!("n{version}"), subject: "chain".into(), version }];
    let chain = |length| {
        let next =
            |it: &Reference| Ok((String::new(), if it.version < length { link(it.version + 1) } else { link(1) }));
        resolve_references(&link(1), |why| why, next).map(|imports| imports.len())
    };
    assert_eq!(chain(1_000), Ok(1_000));
    assert!(chain(1_001).unwrap_err().contains("more than the limit of 1000 schemas"));
}
