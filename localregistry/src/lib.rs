//! A small Confluent-compatible Schema Registry, for trying things and for tests.
//!
//! It has subjects, versions, references, GUIDs and compatibility checks, and no logins, contexts or rules.

mod catalog;
mod error;
mod routes;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use axum::Router;
use tokio::runtime::Runtime;

use catalog::Catalog;

/// The registry's REST API. With a `file`, it starts from what is there and saves each change to it.
pub fn router(file: Option<PathBuf>) -> io::Result<Router> {
    Ok(routes::router(Catalog::load(file.as_deref())?, file))
}

/// A server on a thread of its own, which stops when this is dropped.
pub struct LocalRegistry {
    address: SocketAddr,
    runtime: Option<Runtime>,
}

impl LocalRegistry {
    /// Serves a [`router`] on loopback. Port 0 picks a free one.
    pub fn serve(router: Router, port: u16) -> io::Result<LocalRegistry> {
        let listener = TcpListener::bind(("127.0.0.1", port))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await });
        Ok(LocalRegistry { address, runtime: Some(runtime) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for LocalRegistry {
    fn drop(&mut self) {
        // Unlike a plain drop, this is allowed inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
