use std::{
    fs::{self, File},
    path::PathBuf,
    process::ExitStatus,
    sync::{LazyLock, Mutex},
    thread,
    time::Duration,
};

use millrace_localkafka::{Signal, Tethered, free_port};
use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
    header::HeaderMap,
};
use serde_json::Value;
use tempfile::TempDir;

use super::{PATIENCE, Ran, eventually, millrace, such_that};

const LOG_LINES_ON_FAILURE: usize = 60;

static HTTP: LazyLock<Client> = LazyLock::new(|| {
    #[expect(deprecated, reason = "as in the binary")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
    builder.pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap()
});

/// A `millrace serve` process with a port and a data folder of its own. A failing test prints the end of its log.
pub struct Node {
    /// `HOST:PORT`, as for `--join` and in `worker_id`.
    pub address: String,
    /// What the next start uses.
    pub flags: Vec<String>,
    process: Option<Mutex<Tethered>>,
    folder: TempDir,
}

#[derive(Debug)]
pub struct Answer {
    /// 0 if nothing answered.
    pub status: u16,
    /// Parsed if it is JSON, and otherwise as text.
    pub body: Value,
    pub headers: Box<HeaderMap>,
}

impl Answer {
    pub fn to(request: RequestBuilder) -> Self {
        let read = |answer: reqwest::blocking::Response| {
            let (status, headers, text) =
                (answer.status().as_u16(), Box::new(answer.headers().clone()), answer.text()?);
            Ok(Self { status, headers, body: serde_json::from_str(&text).unwrap_or_else(|_| text.into()) })
        };
        let silence = |error| Self { status: 0, body: format!("{error:?}").into(), headers: Box::default() };
        request.send().and_then(read).unwrap_or_else(silence)
    }

    /// The body, if the status is this one.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:#}", self.body);
        self.body
    }

    /// The message of an error body with this status.
    #[track_caller]
    pub fn refusal(self, status: u16) -> String {
        let body = self.expect(status);
        assert_eq!(body["error_code"], status, "{body:#}");
        body["message"].as_str().unwrap().to_owned()
    }
}

impl Node {
    /// Starts the process, with one thread unless `flags` say otherwise, and waits for nothing.
    pub fn launch(flags: &[&str]) -> Self {
        let mut node = Self {
            address: format!("127.0.0.1:{}", free_port()),
            flags: flags.iter().map(|flag| flag.to_string()).collect(),
            process: None,
            folder: TempDir::with_prefix("millrace-node-").unwrap(),
        };
        node.relaunch();
        node
    }

    /// Kills the process if it runs, and starts another on the same port and data.
    pub fn relaunch(&mut self) {
        self.kill();
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut serve = millrace();
        serve.arg("serve").args(&self.flags).stdout(log.try_clone().unwrap()).stderr(log);
        // Variables, so that a test's flags beat them.
        serve.env("MILLRACE_LISTEN", &self.address).env("MILLRACE_DATA_DIR", self.data_dir());
        self.process = Some(Tethered::spawn(serve.env("MILLRACE_THREADS", "1")).unwrap().into());
    }

    pub fn restart(&mut self) {
        self.relaunch();
        self.await_healthy();
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn process(&mut self) -> &mut Tethered {
        self.process.as_mut().expect("the node was killed").get_mut().unwrap()
    }

    /// How the process ended, if it did so without `kill`.
    fn ending(&self) -> Option<ExitStatus> {
        self.process.as_ref()?.lock().unwrap().exit_status()
    }

    /// SIGTERM, and the wait for the process to end.
    pub fn terminate(&mut self) -> ExitStatus {
        self.process().signal(Signal::SIGTERM);
        self.await_exit()
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        self.process().wait(PATIENCE).expect("the node did not end")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Of every start so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap_or_default()).into_owned()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A request with no token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        HTTP.request(method, format!("{}{path}", self.url()))
    }

    /// Shows the node's `--token`, if it has one. A null body is none.
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Answer {
        let mut request = self.request(method, path);
        if let Some(token) = self.flags.iter().skip_while(|flag| *flag != "--token").nth(1) {
            request = request.bearer_auth(token);
        }
        Answer::to(if body.is_null() { request } else { request.json(body) })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call(Method::GET, path, &Value::Null)
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.call(Method::POST, path, body)
    }

    pub fn put(&self, path: &str, body: &Value) -> Answer {
        self.call(Method::PUT, path, body)
    }

    pub fn delete(&self, path: &str) -> Answer {
        self.call(Method::DELETE, path, &Value::Null)
    }

    /// Runs a subcommand of the thin client against this node.
    pub fn cli(&self, arguments: &[&str]) -> Ran {
        Ran::of(millrace().args(arguments).env("MILLRACE_URL", self.url()))
    }

    /// The body of `path`, once it is a 200 that passes `test`.
    #[track_caller]
    pub fn await_body(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        let attempt = || {
            assert_eq!(self.ending(), None, "the node at {} has ended", self.address);
            such_that(self.get(path), |answer| answer.status == 200 && test(&answer.body))
        };
        eventually(path, attempt).body
    }

    #[track_caller]
    pub fn await_healthy(&self) {
        self.await_body("/health", |_| true);
    }

    /// The topology's status, once it has this state.
    #[track_caller]
    pub fn await_state(&self, topology: &str, state: &str) -> Value {
        self.await_body(&format!("/topologies/{topology}/status"), |status| status["state"] == state)
    }

    /// Posts a topology, and waits until it runs.
    #[track_caller]
    pub fn deploy(&self, topology: &Value) {
        self.post("/topologies", topology).expect(201);
        self.await_state(topology["name"].as_str().unwrap(), "RUNNING");
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if thread::panicking() {
            let status = self.request(Method::GET, "/topologies?expand=status").timeout(Duration::from_secs(5));
            eprintln!("--- the topologies of {} ---\n{}", self.address, Answer::to(status).body);
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..].join("\n");
            eprintln!("--- the log of {} (ended: {:?}) ---\n{tail}", self.address, self.ending());
        }
    }
}
