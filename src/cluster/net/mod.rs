//! The network layer. Every connection is gRPC over mutual TLS.
//!
//! Both ends send HTTP/2 keepalive pings, so a crashed or unresponsive peer is detected within [`PING_INTERVAL`] plus
//! [`NETWORK_TIMEOUT`], however long a task runs.

pub mod control;
mod keys;
pub mod shuffle;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::OnceLock;
use std::time::Duration;

pub use keys::TlsKeys;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};

use crate::runtime::{Context, Error, ErrorKind, Result};

const PING_INTERVAL: Duration = Duration::from_secs(5);

/// The timeout for a keepalive ping, a connection attempt or a TLS handshake.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(10);

/// A task lists every file block that it reads, so it is large when few workers share a huge file.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// The HTTP/2 flow-control window: the maximum unacknowledged bytes on a shuffle connection.
const FLOW_CONTROL_WINDOW_BYTES: u32 = 4 << 20;

/// Runs `future` to completion on the shared Tokio runtime.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(Runtime::new).as_ref();
    runtime.map_err(|cause| Error::io("cannot start the network threads", cause))?.block_on(future)
}

/// Like [`block_on`], but fails as soon as `context` is cancelled.
pub fn block_on_cancellable<T>(context: &Context, future: impl Future<Output = Result<T>>) -> Result<T> {
    let cancelled = async {
        loop {
            tokio::time::sleep(Duration::from_millis(20)).await;
            context.check_cancelled()?;
        }
    };
    context.check_cancelled()?;
    block_on(async {
        tokio::select! {
            result = future => result,
            result = cancelled => result,
        }
    })
}

/// Installs handlers for SIGINT and SIGTERM. Either signal then completes the future instead of ending the process.
pub fn listen_for_shutdown() -> Result<impl Future<Output = ()>> {
    let install_handler = |kind| signal(kind).map_err(|cause| Error::io("cannot listen for signals", &cause));
    let (mut interrupt, mut terminate) =
        (install_handler(SignalKind::interrupt())?, install_handler(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Binds `address`. Returns the incoming connections and the bound address, in which port 0 is resolved.
pub fn bind_listener(address: &str) -> Result<(TcpIncoming, SocketAddr)> {
    let bind = || {
        let socket_address = address.to_socket_addrs()?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
        let incoming = TcpIncoming::bind(socket_address)?.with_nodelay(Some(true));
        incoming.local_addr().map(|bound_address| (incoming, bound_address))
    };
    bind().map_err(|cause| Error::io(format_args!("cannot listen on {address}"), &cause))
}

/// Builds a gRPC server that accepts only clients that present the certificate in `keys`.
pub fn build_server(keys: &TlsKeys) -> Result<Server> {
    let server = Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(NETWORK_TIMEOUT))
        .tls_config(keys.to_server_config().timeout(NETWORK_TIMEOUT));
    server.map_err(|cause| keys.make_invalid_error(&format_root_cause(&cause)))
}

fn configure_endpoint(endpoint: Endpoint, keys: &TlsKeys) -> Result<Endpoint> {
    let endpoint = endpoint
        .connect_timeout(NETWORK_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(NETWORK_TIMEOUT)
        .keep_alive_while_idle(true)
        .tls_config(keys.to_client_config());
    endpoint.map_err(|cause| keys.make_invalid_error(&format_root_cause(&cause)))
}

/// Awaits `connect` for at most [`NETWORK_TIMEOUT`]. `peer` describes the remote end in error messages.
async fn connect_with_timeout<T, E: std::error::Error>(
    peer: &str,
    keys: &TlsKeys,
    connect: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let cause = match tokio::time::timeout(NETWORK_TIMEOUT, connect).await {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(cause)) if is_certificate_error(&cause) => return Err(keys.make_mismatch_error(peer)),
        Ok(Err(cause)) => format_root_cause(&cause),
        Err(_) => format!("no response within {} seconds", NETWORK_TIMEOUT.as_secs()),
    };
    Err(Error::new(ErrorKind::Cluster, format!("cannot reach {peer}: {cause}")))
}

/// Creates the error for a broken connection to `peer`.
pub fn make_connection_error(peer: &str, cause: &dyn std::error::Error) -> Error {
    Error::new(ErrorKind::Cluster, format!("lost {peer}: {}", format_root_cause(cause)))
}

/// Matches on the message, because the transport libraries expose TLS errors only as text.
fn is_certificate_error(error: &dyn std::error::Error) -> bool {
    format_root_cause(error).contains("certificate")
}

/// Returns the message of the innermost source of `error`. The outer errors only name protocol layers.
fn format_root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
