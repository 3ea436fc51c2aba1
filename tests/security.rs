//! Who may call a node, and how a node logs in to Kafka.

use std::{
    fs,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener},
    path::Path,
    process::Command,
    thread,
    time::UNIX_EPOCH,
};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use millrace_localkafka::{LocalKafka, Options, free_port, install};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Node, PATIENCE, Ran, World, assert_mentions, count_by_user, eventually, such_that};

const WEBSOCKET: [(&str, &str); 4] = [
    ("Connection", "Upgrade"),
    ("Upgrade", "websocket"),
    ("Sec-WebSocket-Version", "13"),
    ("Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="),
];

fn with_headers(node: &Node, method: Method, path: &str, headers: &[(&str, &str)]) -> Answer {
    Answer::to(headers.iter().fold(node.request(method, path), |request, (name, value)| request.header(*name, *value)))
}

/// `cert.pem`, self-signed for 127.0.0.1, with `key.pem`, and the two together as `both.pem`.
fn certificate() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=millrace \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -keyout key.pem -out cert.pem";
    Ran::of(Command::new("openssl").args(request.split(' ')).current_dir(&folder)).expect(0);
    let both = ["key.pem", "cert.pem"].map(|name| fs::read(folder.path().join(name)).unwrap()).concat();
    fs::write(folder.path().join("both.pem"), both).unwrap();
    folder
}

fn path_in(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).display().to_string()
}

#[test]
fn a_node_refuses_to_leave_loopback_without_a_token() {
    let mut node = World::new().launch(&["--listen", &format!("0.0.0.0:{}", free_port())]);
    assert_eq!(node.await_exit().code(), Some(1));
    assert_mentions(node.log(), &["without a token", "MILLRACE_TOKEN"]);
    assert!(!node.data_dir().exists());
}

#[test]
fn a_page_of_another_site_gets_403() {
    let node = World::new().node(&["--allowed-hosts", "proxy.example", "--token", "hunter"]);
    let token = [("Authorization", "Bearer hunter")];
    let get = |headers: &[(&str, &str)]| with_headers(&node, Method::GET, "/topologies", &[headers, &token].concat());
    let port = node.address.rsplit_once(':').unwrap().1;
    let by_name = format!("localhost:{port}");

    get(&[("Origin", &node.url())]).expect(200);
    get(&[("Host", &by_name), ("Origin", &format!("http://{by_name}"))]).expect(200);
    get(&[("Host", "[::1]:9999")]).expect(200);
    get(&[("Origin", "https://proxy.example")]).expect(200);
    get(&[("Host", "proxy.example")]).expect(200);
    for origin in ["https://other.example", "null", "http://127.0.0.1:1", "http://localhost.other.example", ""] {
        assert_mentions(get(&[("Origin", origin)]).refusal(403), &["another site"]);
    }
    for host in ["other.example", "127.0.0.1.other.example", "localhost.other.example"] {
        let host = format!("{host}:{port}");
        assert_mentions(
            get(&[("Host", &host), ("Origin", &format!("http://{host}"))]).refusal(403),
            &["--allowed-hosts"],
        );
    }
    let foreign = [("Origin", "https://other.example")];
    for path in ["/topologies", "/editor/preview", "/internal/peer", "/nowhere"] {
        with_headers(&node, Method::POST, path, &foreign).refusal(403);
    }
    with_headers(&node, Method::GET, "/editor/ws", &[&WEBSOCKET[..], &foreign].concat()).refusal(403);
    with_headers(&node, Method::GET, "/editor/ws", &[&WEBSOCKET[..], &token, &[("Origin", &node.url())]].concat())
        .expect(101);
}

#[test]
fn every_route_asks_for_its_role_and_changes_are_logged_by_name() {
    let world = World::new();
    let settings = tempfile::NamedTempFile::new().unwrap();
    let tokens = "reader-token = 'hunter-reads'\n[tokens.deploy-bot]\nrole = 'admin'\ntoken = 'hunter-deploys'";
    fs::write(&settings, tokens).unwrap();
    let config = settings.path().to_str().unwrap();
    let node = world.node(&[
        "--token",
        "hunter-rules",
        "--config",
        config,
        "--log-format",
        "json",
        "--log",
        "warn",
        "--secret",
        "pii=hunter-hashes",
    ]);
    let status = |method: &Method, path: &str, token: &str| {
        Answer::to(node.request(method.clone(), path).bearer_auth(token).body("{}")).status
    };

    let open = ["/", "/health", "/health/live", "/openapi.json", "/schema/topology.json"];
    let document = node.get("/openapi.json").expect(200);
    for (route, operations) in
        document["paths"].as_object().unwrap().iter().filter(|(route, _)| !open.contains(&route.as_str()))
    {
        let path = route.replace(['{', '}'], "");
        for method in
            operations.as_object().unwrap().keys().map(|method| method.to_uppercase().parse::<Method>().unwrap())
        {
            let reads = method == Method::GET || route.starts_with("/editor/") || route.ends_with("/plan");
            assert_eq!(with_headers(&node, method.clone(), &path, &[]).status, 401, "{method} {route}");
            assert_eq!(status(&method, &path, "hunter"), 401, "{method} {route}");
            assert_eq!(status(&method, &path, "hunter-reads") == 403, !reads, "{method} {route}");
        }
    }
    let as_a_node = |token| status(&Method::POST, "/internal/peer", token);
    assert_eq!(["", "hunter-reads", "hunter-deploys"].map(as_a_node), [401, 403, 403]);
    assert_eq!(with_headers(&node, Method::GET, "/", &[]).expect(200)["role"], Value::Null);
    assert_eq!(node.get("/").expect(200)["role"], "admin");
    with_headers(&node, Method::GET, "/editor/ws", &WEBSOCKET).refusal(401);
    with_headers(&node, Method::GET, "/editor/ws?access_token=hunter-reads", &WEBSOCKET).expect(101);
    with_headers(&node, Method::GET, "/topologies?access_token=hunter-reads", &[]).refusal(401);

    let topology = count_by_user("audited", &world.topic("in", 1), &world.name("out"));
    Answer::to(node.request(Method::POST, "/topologies").bearer_auth("hunter-deploys").json(&topology)).expect(201);
    let log = node.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let change = lines.iter().find(|line| line["target"] == "audit" && line["status"] == 201).unwrap();
    assert_eq!(
        json!([change["who"], change["method"], change["created"]]),
        json!(["deploy-bot", "POST", "/topologies/audited"])
    );
    assert!(lines.iter().any(|line| line["target"] == "audit" && line["who"] == "reader" && line["status"] == 403));
    assert!(!log.contains("hunter"), "{log}");

    let preview = json!({"samples": [{"topic": "in", "value": "ann"}], "node": "hash", "topology": {"name": "t", "nodes": [
        {"id": "in", "op": "stream", "topic": "in"},
        {"id": "hash", "op": "mapValues", "from": "in", "value": "#hmacSha256(value, 'pii')"},
    ]}});
    let shows_real_digest = |token| {
        let answer = Answer::to(node.request(Method::POST, "/editor/preview").bearer_auth(token).json(&preview));
        answer.expect(200).to_string().contains("be62f3839a0c1753")
    };
    assert_eq!(["hunter-rules", "hunter-reads"].map(shows_real_digest), [true, false]);
    node.cli(&["list"]).expect(5);
    assert_mentions(node.cli(&["list", "--token", "hunter-reads"]).expect(0), &["audited"]);
}

#[test]
fn nodes_and_clients_speak_tls() {
    let (world, keys) = (World::new(), certificate());
    let (cert, key) = (path_in(&keys, "cert.pem"), path_in(&keys, "key.pem"));
    let secure = ["--token", "hunter", "--tls-cert", &cert, "--tls-key", &key, "--tls-ca", &cert];
    let first = world.launch(&secure);
    let second = world.launch(&[&secure[..], &["--join", &first.address]].concat());

    let url = format!("https://{}", second.address);
    let ask = |more: &[&str]| second.cli(&[&["cluster", "--json", "--url", &url, "--token", "hunter"], more].concat());
    eventually("both members", || {
        such_that(ask(&["--tls-ca", &cert]), |ran| ran.stdout.matches("\"UP\"").count() == 2)
    });
    ask(&[]).expect(6);
    assert_eq!(second.get("/health").status, 0);
}

/// The URL of an identity provider that gives every caller an unsigned token for `millrace`, as Kafka's default takes.
fn token_endpoint() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
    let [header, claims] = [json!({"alg": "none"}), json!({"sub": "millrace", "iat": now - 5, "exp": now + 3600})]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let body = json!({"access_token": format!("{header}.{claims}.")}).to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n";
            let answered = stream.read(&mut [0; 4096]).and_then(|_| write!(stream, "{head}{body}"));
            let answered = answered.and_then(|()| stream.shutdown(Shutdown::Write));
            answered.and_then(|()| io::copy(&mut stream, &mut io::sink())).ok();
        }
    });
    url
}

/// Keep `GRANTS` the same as the table in docs/security.md.
#[test]
fn a_topology_runs_over_sasl_ssl_with_each_mechanism_under_the_documented_acls() {
    const GRANTS: [&str; 5] = [
        "TOPIC PREFIXED PREFIX- CREATE,DELETE,READ,WRITE,DESCRIBE_CONFIGS",
        "GROUP PREFIXED PREFIX- READ,DELETE",
        "TRANSACTIONAL_ID PREFIXED PREFIX- WRITE",
        "TOPIC LITERAL visits.PREFIX READ",
        "TOPIC LITERAL counts.PREFIX WRITE",
    ];
    let (keys, port) = (certificate(), free_port());
    let (cert, both) = (path_in(&keys, "cert.pem"), path_in(&keys, "both.pem"));
    let kafka = LocalKafka::start(Options {
        extra_listener: Some(format!("SASL_SSL://127.0.0.1:{port}")),
        format_args: vec!["--add-scram".into(), "SCRAM-SHA-512=[name=millrace,password=hunter2]".into()],
        settings: format!(
            "sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN,OAUTHBEARER
             listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_millrace=hunter3;
             listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=broker;
             listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
             listener.name.sasl_ssl.ssl.client.auth=required
             ssl.keystore.type=PEM
             ssl.keystore.location={both}
             ssl.truststore.type=PEM
             ssl.truststore.location={cert}
             authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
             super.users=User:ANONYMOUS"
        ),
        ..Options::default()
    })
    .unwrap();
    let world = World::on(&kafka);
    let (input, output, private) = (world.topic("visits", 2), world.topic("counts", 2), world.topic("private", 1));
    let mut grant = Command::new("java");
    grant.arg("-cp").arg(install().unwrap().join("*"));
    grant
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/support/Grant.java"))
        .args([&world.brokers, "millrace"]);
    Ran::of(grant.args(GRANTS.map(|grant| {
        grant.replace("PREFIX-", &format!("{}-", world.prefix)).replace(".PREFIX", &format!(".{}", world.prefix))
    })))
    .expect(0);

    let (config, password) = (path_in(&keys, "millrace.toml"), path_in(&keys, "password"));
    let settings = format!(
        "[kafka]
         security.protocol = 'SASL_SSL'
         sasl.mechanism = 'SCRAM-SHA-512'
         sasl.username = 'millrace'
         sasl.password = '${{file:{password}}}'
         ssl.ca.location = '{cert}'
         ssl.certificate.location = '{cert}'
         ssl.key.location = '{both}'"
    );
    fs::write(&config, settings).unwrap();
    fs::write(&password, "hunter1\n").unwrap();
    let brokers = format!("127.0.0.1:{port}");
    let mut node = Node::launch(&["--bootstrap-servers", &brokers, "--prefix", &world.prefix, "--config", &config]);
    let names_login = |health: &Answer| health.body.to_string().contains("authentication");
    let health = eventually("the refused login", || such_that(node.get("/health"), names_login)).expect(503);
    assert!(!health.to_string().contains("hunter"));

    fs::write(&password, "hunter2\n").unwrap();
    node.restart();
    node.deploy(&count_by_user("visits", &input, &output));
    world.produce(&input, [1, 2].map(|visit| (visit, json!({"user": "ada"}))));
    assert_eq!(world.await_records(&output, 2)[1].value, 2);
    assert_mentions(
        node.post("/topologies", &count_by_user("nosy", &private, &output)).refusal(400),
        &[&private, "uthoriz"],
    );

    let endpoint = format!("sasl.oauthbearer.token.endpoint.url={}", token_endpoint());
    let oauth = [
        "sasl.mechanism=OAUTHBEARER",
        "sasl.oauthbearer.method=oidc",
        &endpoint,
        "sasl.oauthbearer.client.id=millrace",
        "sasl.oauthbearer.client.secret=hunter4",
    ];
    let scram_flags = node.flags.clone();
    for (count, login) in [(3, &["sasl.mechanism=PLAIN", "sasl.password=hunter3"][..]), (4, &oauth)] {
        assert!(node.terminate().success());
        node.flags =
            scram_flags.iter().cloned().chain(login.iter().map(|setting| format!("--kafka={setting}"))).collect();
        node.restart();
        world.produce(&input, [(count, json!({"user": "ada"}))]);
        assert_eq!(world.await_records(&output, count)[count - 1].value, count);
        assert_eq!(node.get(&format!("/topics/{input}/records")).expect(200)["items"].as_array().unwrap().len(), count);
    }
    node.delete("/topologies/visits").expect(204);
    node.await_body("/topologies", |names| names == &json!([]));
    assert_eq!(world.internal_topics(), [format!("{}-control", world.prefix)]);
    assert!(!node.log().contains("hunter"));
}

#[test]
fn every_compression_codec_is_read() {
    let world = World::new();
    let (input, output) = (world.topic("visits", 1), world.name("counts"));
    let visit = json!({"user": "ada", "padding": "x".repeat(2_000)}).to_string();
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let producer: BaseProducer = world.client_config().set("compression.type", codec).create().unwrap();
        producer.send(BaseRecord::to(&input).key(codec).payload(&visit)).unwrap();
        producer.flush(PATIENCE).unwrap();
    }
    let node = world.node(&["--kafka", "compression.type=zstd"]);
    node.deploy(&count_by_user("visits", &input, &output));
    assert_eq!(world.await_records(&output, 4)[3].value, 4);
}
