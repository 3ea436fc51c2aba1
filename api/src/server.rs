//! The listening socket, with TLS if the settings name a certificate.

use std::{io, net::SocketAddr, path::Path, sync::Arc};

use axum::{
    Extension, Router,
    extract::ConnectInfo,
    serve::{Listener, ListenerExt},
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use millrace_config::Settings;
use millrace_node::Node;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tls_listener::{TlsListener, rustls::TlsAcceptor};
use tokio::net::TcpListener;
use tower_layer::Layer;

use crate::limits::HEADER_TIMEOUT;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    #[error("cannot serve TLS: {0}")]
    Tls(String),
}

/// A bound port. It is taken before the node starts, so that a node never joins a cluster that cannot call it back.
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Server {
    /// Binds `settings.listen`, and puts the real port there in place of port 0.
    pub async fn bind(settings: &mut Settings) -> Result<Self, ServerError> {
        let files = settings.tls_cert.as_deref().zip(settings.tls_key.as_deref());
        let tls = files.map(|(cert, key)| acceptor(cert, key)).transpose().map_err(ServerError::Tls)?;
        let asked = settings.listen;
        let listener = TcpListener::bind(asked).await.map_err(|error| ServerError::Listen(asked, error))?;
        settings.listen = listener.local_addr().map_err(|error| ServerError::Listen(asked, error))?;
        Ok(Self { listener, tls })
    }

    /// Serves until the future is dropped.
    pub async fn serve(self, node: Node, settings: Settings) -> io::Result<()> {
        let router = crate::router(node, &settings);
        // Raft's messages are small, and must not wait for a fuller packet.
        match self.tls {
            None => accept(self.listener.tap_io(|tcp| drop(tcp.set_nodelay(true))), router).await,
            Some(tls) => {
                let listener = TlsListener::new(tls, self.listener);
                accept(listener.tap_io(|tls| drop(tls.get_ref().0.set_nodelay(true))), router).await
            }
        }
    }
}

/// `axum::serve` would wait for ever on a client that never finishes its headers.
async fn accept(mut listener: impl Listener<Addr = SocketAddr>, router: Router) -> io::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    loop {
        let (stream, peer) = listener.accept().await;
        let service = TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(router.clone()));
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    }
}

fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor, String> {
    let chain = CertificateDer::pem_file_iter(cert)
        .and_then(Iterator::collect)
        .map_err(|error| format!("--tls-cert {} is not a PEM certificate: {error}", cert.display()))?;
    // The parser's own error may quote the file.
    let secret = PrivateKeyDer::from_pem_file(key)
        .map_err(|_| format!("--tls-key {} is not a readable, unencrypted PEM private key", key.display()))?;
    let provider = CryptoProvider::get_default().expect("the binary installs one at its start").clone();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret));
    let config = config.map_err(|error| format!("{} and {} do not fit: {error}", cert.display(), key.display()))?;
    Ok(Arc::new(config).into())
}
