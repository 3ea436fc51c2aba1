use std::{ffi::OsStr, fs, time::Duration};

use clap::{Args, Command};
use millrace_config::{NodeRole, Settings, SettingsArgs, TokenRole};

fn load(file: &str, flags: &[&str]) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("millrace.toml");
    fs::write(&path, file).unwrap();
    Settings::from_flags([&["--config", path.to_str().unwrap()], flags].concat()).map_err(|error| error.to_string())
}

#[test]
fn defaults_are_a_cluster_of_one_on_loopback() {
    let settings = load("", &[]).unwrap();
    assert_eq!(settings.advertised(), "127.0.0.1:8083");
    assert_eq!(settings.memory.as_u64(), 512 << 20);
    assert_eq!(settings.roles, [NodeRole::Coordinator, NodeRole::Worker]);
    assert!(!settings.recover && settings.join.is_empty() && settings.tokens.is_empty());
}

#[test]
fn flags_beat_the_file_and_the_file_beats_defaults() {
    let file = "\u{feff}prefix = 'filed'\r\n\r\nthreads = 3\r\nbootstrap_servers = ['a:1', 'b:2']\r\nrecover = true\r\n\
                worker-timeout = '1500ms'\r\n[kafka]\r\nsecurity.protocol = 'SSL'\r\n'linger.ms' = 7\r\nacks = 1\r\n";
    let settings = load(file, &["--prefix", "flagged", "--memory", "1GiB", "-X", "acks=all"]).unwrap();
    assert_eq!((settings.prefix.as_str(), settings.thread_count(), settings.recover), ("flagged", 3, true));
    assert_eq!((settings.bootstrap_servers.as_str(), settings.memory.as_u64()), ("a:1,b:2", 1 << 30));
    assert_eq!(settings.worker_timeout, Duration::from_millis(1500));
    let kafka = format!("{:?}", settings.kafka_overrides());
    assert_eq!(kafka, r#"{"acks": "all", "linger.ms": "7", "security.protocol": "SSL"}"#);
}

#[test]
fn mistakes_are_located_and_explained() {
    for (file, expected) in [
        ("\n  treads = 2", ":2:3: unknown setting `treads`; the closest is `threads`"),
        ("memory = '512'", ":1:10: bad value for `memory`: write a size of at least 32.0 MiB"),
        ("roles = ['wroker']", "choose from coordinator, worker"),
        ("worker-timeout = '3 sex'", "like 500ms, 10s or 5m; the closest is `3 seconds`"),
        ("token = '${MILLRACE_TOKEN}'", "${file:PATH} or ${env:NAME}"),
        ("[secrets]\npii = '${fiel:/run/pii}'", ":2:7: a reference is written"),
        ("[secrets]\npii = ''", "the secret `pii` is empty"),
        ("[secrets]\npii = 'x'\ntoken = 'y'", ":3:1: `token` is a setting"),
        ("allowed-hosts = 'proxy.example'", "--allowed-hosts needs a token"),
        ("token = 'x'\nallowed-hosts = 'https://proxy.example'", "takes names such as"),
        ("[tokens.ci]\nrole = 'admin'", ":1:9: this entry needs a `token`"),
        ("token = '${env:MILLRACE_NO_SUCH_VARIABLE}'", "MILLRACE_NO_SUCH_VARIABLE is not set"),
        ("token = ''", "not empty"),
        ("roles = 'worker'", "needs --join"),
        ("listen = '0.0.0.0:8083'", "refusing to listen on 0.0.0.0:8083 without a token"),
    ] {
        let error = load(file, &[]).unwrap_err();
        assert!(error.contains(expected), "{file}: {error}");
    }
}

#[test]
fn secrets_come_from_files_and_are_never_shown() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    fs::write(&secret, "hunter2\r\n").unwrap();
    let file = format!(
        "token = '${{file:{}}}'\n[tokens.grafana]\ntoken = 'hunter3'\n[kafka]\nsasl.password = 'hunter4'",
        secret.path().display()
    );
    let settings = load(&file, &[]).unwrap();
    let tokens: Vec<_> = settings.tokens.iter().map(|t| (t.name.as_str(), t.role, t.secret.expose())).collect();
    assert_eq!(tokens, [("grafana", TokenRole::Reader, "hunter3"), ("admin", TokenRole::Admin, "hunter2")]);
    assert!(!format!("{settings:?}").contains("hunter"));
    assert!(!load("token = \"hunter2", &[]).unwrap_err().contains("hunter"));
}

#[test]
fn away_from_a_node_only_what_topologies_need_is_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "listen = '0.0.0.0:8083'\ntoken = '${file:/nowhere}'\n[secrets]\npii = 'key'").unwrap();
    let settings = Settings::offline(["--config", file.path().to_str().unwrap()]).unwrap();
    assert_eq!(settings.secrets["pii"].expose(), "key");
}

#[test]
fn the_reference_page_lists_every_flag() {
    const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p millrace-config -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
    let page = fs::read_to_string(path).unwrap();
    let mut wanted = format!("{}{MARK}\n", page.split_once(MARK).unwrap().0);
    wanted += "| Flag | Variable | Default | Meaning |\n| --- | --- | --- | --- |\n";
    let code = |text: Option<&OsStr>| text.map(|text| format!("`{}`", text.display())).unwrap_or_default();
    for flag in SettingsArgs::augment_args(Command::new("serve")).get_arguments() {
        let (variable, default) = (code(flag.get_env()), code(flag.get_default_values().first().map(AsRef::as_ref)));
        wanted +=
            &format!("| `--{}` | {variable} | {default} | {} |\n", flag.get_long().unwrap(), flag.get_help().unwrap());
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, wanted).unwrap();
    } else {
        assert!(page == wanted, "docs/settings.md is stale; run this test with UPDATE_DOCS=1");
    }
}
