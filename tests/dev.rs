//! `millrace dev`, and the commands that the README and the tutorial tell a newcomer to type.

use std::{
    env,
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
};

use millrace_localkafka::{Signal, Tethered, free_port};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{PATIENCE, Ran, World, assert_mentions, eventually, millrace, such_that};

const BINARY: &str = env!("CARGO_BIN_EXE_millrace");

struct Dev {
    /// The API's, Kafka's and the registry's.
    ports: [u16; 3],
    folder: TempDir,
}

impl Dev {
    fn new() -> Self {
        Self { ports: [free_port(), free_port(), free_port()], folder: tempfile::tempdir().unwrap() }
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports[0])
    }

    fn command(&self) -> Command {
        let [_, kafka, registry] = self.ports.map(|port| port.to_string());
        let mut dev = millrace();
        dev.args(["dev", "--listen", &self.address(), "--kafka-port", &kafka, "--registry-port", &registry]);
        dev.current_dir(&self.folder);
        dev
    }

    /// The process, and what it printed up to its last line of advice.
    fn start(&self, command: &mut Command) -> (Tethered, String) {
        let path = self.folder.path().join("printed");
        let printed = File::create(&path).unwrap();
        let mut process = Tethered::spawn(command.stdout(printed.try_clone().unwrap()).stderr(printed)).unwrap();
        let text = eventually("the greeting", || {
            let (ended, text) = (process.exit_status(), fs::read_to_string(&path).unwrap());
            assert_eq!(ended, None, "{text}");
            such_that(text, |text| text.contains("Ctrl-C"))
        });
        (process, text)
    }

    /// Runs a script as a reader would, but against this instance's port.
    fn shell(&self, script: &str) -> Ran {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-euo", "pipefail", "-c", &script.replace("127.0.0.1:8083", &self.address())]);
        shell.env("PATH", path).env("MILLRACE_URL", format!("http://{}", self.address())).env("no_proxy", "127.0.0.1");
        Ran::of(shell.current_dir(&self.folder))
    }

    /// Runs each `sh` block of a page. A `text` block that follows is its output, in which `…` stands for anything.
    fn follow(&self, page: &str) -> usize {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(page)).unwrap();
        let blocks: Vec<_> =
            text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
        let mut followed = 0;
        for (index, (language, script)) in blocks.iter().enumerate() {
            // The build, which has been done, and the PATH to it, which is set.
            if *language != "sh" || script.starts_with("make ") || script.starts_with("export PATH") {
                continue;
            }
            let shown = blocks.get(index + 1).filter(|(language, _)| *language == "text").map_or("", |block| block.1);
            let fits = |ran: &Ran| ran.code == Some(0) && has_in_order(&ran.stdout, shown.split(['…', '\n']));
            if script.contains("millrace produce") || script.contains("millrace apply") {
                let ran = self.shell(script);
                assert!(fits(&ran), "{page}: {script}\nexpected {shown}\n{ran:#?}");
            } else {
                eventually(&format!("{script} to print {shown}"), || such_that(self.shell(script), fits));
            }
            followed += 1;
        }
        followed
    }

    fn listening(&self) -> [bool; 3] {
        self.ports.map(|port| TcpStream::connect(("127.0.0.1", port)).is_ok())
    }
}

fn has_in_order<'a>(text: &str, mut parts: impl Iterator<Item = &'a str>) -> bool {
    parts.try_fold(text, |rest, part| Some(rest.split_once(part.trim())?.1)).is_some()
}

#[test]
fn the_demo_and_the_manual_work_and_nothing_outlives_dev() {
    let dev = Dev::new();
    let (mut process, greeting) = dev.start(&mut dev.command());
    assert_eq!(dev.listening(), [true; 3]);
    let answers: Vec<Value> = (greeting.lines().filter(|line| line.starts_with("  curl ")))
        .map(|line| serde_json::from_str(&dev.shell(line).expect(0)).unwrap())
        .collect();
    assert_eq!(answers[0]["state"], "RUNNING");
    assert_eq!(answers[1]["value"]["name"], "Ada");
    assert!(answers[2..].iter().all(|page| page["items"][0]["value"]["cents"].as_u64() > Some(0)), "{answers:#?}");
    for format in ["avro", "protobuf"] {
        let read = format!("curl -s '127.0.0.1:8083/topics/demo-orders-{format}/records?limit=1&valueFormat={format}'");
        eventually(&format!("an order in {format}"), || {
            let page: Value = serde_json::from_str(&dev.shell(&read).expect(0)).unwrap();
            such_that(page["items"][0].clone(), |order| {
                order["value"]["id"] == order["key"] && order["value"]["priceCents"].as_u64() > Some(0)
            })
        });
    }
    assert!(dev.follow("README.md") >= 2);
    assert!(dev.follow("docs/tutorial.md") >= 6);

    process.signal(Signal::SIGINT);
    assert!(process.wait(PATIENCE).unwrap().success());
    assert_eq!(dev.listening(), [false; 3]);

    let (mut process, _) = dev.start(&mut dev.command());
    assert_mentions(dev.shell("millrace list").expect(0), &["demo", "visits"]);
    process.signal(Signal::SIGKILL);
    eventually("the broker and the node to follow", || such_that(dev.listening(), |ports| ports == &[false; 3]));
}

#[test]
fn three_workers_run_on_an_existing_broker_without_java() {
    let (world, dev) = (World::new(), Dev::new());
    let mut command = dev.command();
    command.args(["--bootstrap-servers", &world.brokers, "--prefix", &world.prefix, "--workers", "3", "--no-demo"]);
    let (process, greeting) = dev.start(command.env("PATH", ""));
    assert_eq!(greeting.matches("(pid ").count(), 3);
    eventually("three members", || {
        such_that(dev.shell("millrace cluster"), |ran| ran.stdout.matches(" UP ").count() == 3)
    });
    assert!(process.terminate(PATIENCE).unwrap().success());
}

#[test]
fn what_dev_lacks_is_named() {
    let dev = Dev::new();
    let bare = Ran::of(dev.command().env("PATH", "").env("XDG_CACHE_HOME", dev.folder.path()));
    assert_mentions(&bare.stderr, &["Java 17", "Maven", "--bootstrap-servers"]);
    bare.expect(1);
    for (port, flag) in dev.ports.into_iter().zip(["--listen", "--kafka-port", "--registry-port"]) {
        let _taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
        assert_mentions(Ran::of(&mut dev.command()).stderr, &[&port.to_string(), flag]);
    }
}
