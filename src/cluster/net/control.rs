//! The control RPCs that joinsh adds to Ballista's.
//!
//! Some calls stay open after their response, and the state that they represent is released when either peer
//! disconnects, crashes or stops responding. This is how the scheduler tracks live workers, and how a worker detects
//! the end of a statement.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{self, Poll};

use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use bytes::{Buf, BufMut};
use futures::future::{BoxFuture, Ready, ready};
use futures::stream::{self, BoxStream, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tonic::body::Body;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::codegen::http;
use tonic::metadata::MetadataValue;
use tonic::server::{NamedService, ServerStreamingService};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status, Streaming};

use super::keys::make_permanent_error;
use super::shuffle::Message;
use super::{
    MAX_MESSAGE_BYTES, TlsKeys, configure_endpoint, connect_with_timeout, is_certificate_error, make_connection_error,
};
use crate::runtime::{Error, ErrorKind, Result};

/// The wire format of plans and rows may change in any release, so every machine must run the same version.
const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_HEADER: &str = "joinsh-version";

/// The identity and listen address of a worker.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkerInfo {
    pub id: String,
    pub address: SocketAddr,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SchedulerRequest {
    /// Registers a worker for as long as the call stays open.
    Register(WorkerInfo),
    /// Requests the registered workers.
    ListWorkers,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerRequest {
    /// Creates a lease with this id, which lasts while the call stays open. The response has the worker's memory limit.
    AcquireLease(String),
    /// Makes the worker poll the scheduler for a task now, instead of at its next polling interval.
    PollForTask,
    /// Delivers a message from the client to the lease with this id.
    Deliver(String, Message),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ControlResponse {
    pub workers: Vec<WorkerInfo>,
    pub memory_limit: usize,
}

pub struct ControlStream(BoxStream<'static, Result<ControlResponse, Status>>);

impl ControlStream {
    pub fn immediate(control_response: ControlResponse) -> Self {
        Self::open_until(control_response, ready(()))
    }

    /// Sends `control_response`, and keeps the call open until `lifetime` completes. If the caller disconnects first,
    /// `lifetime` is dropped.
    pub fn open_until(control_response: ControlResponse, lifetime: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(stream::iter([Ok(control_response)]).chain(stream::once(lifetime).filter_map(|()| ready(None))).boxed())
    }
}

impl WorkerInfo {
    pub fn describe(&self) -> String {
        format!("the worker at {}", self.address)
    }
}

/// A connection to a scheduler or a worker.
#[derive(Clone)]
pub struct Connection {
    /// The peer's description in error messages, such as `the scheduler at 10.0.0.1:50050`.
    pub peer: String,
    channel: Channel,
    /// Needed for the error message if a reconnection fails on a certificate mismatch.
    keys: TlsKeys,
}

/// A call whose response has arrived, and whose stream may still be open.
pub struct OpenCall {
    peer: String,
    stream: Streaming<ControlResponse>,
}

impl Connection {
    pub async fn connect_to_scheduler(address: &str, keys: &TlsKeys) -> Result<Self> {
        Self::connect(format!("the scheduler at {address}"), address, keys).await
    }

    pub async fn connect_to_worker(worker: &WorkerInfo, keys: &TlsKeys) -> Result<Self> {
        Self::connect(worker.describe(), &worker.address.to_string(), keys).await
    }

    async fn connect(peer: String, address: &str, keys: &TlsKeys) -> Result<Self> {
        let endpoint = Endpoint::from_shared(format!("https://{address}"))
            .map_err(|cause| make_connection_error(&peer, &cause))?;
        let channel = connect_with_timeout(&peer, keys, configure_endpoint(endpoint, keys)?.connect()).await?;
        Ok(Self { peer, channel, keys: keys.clone() })
    }

    /// Creates a client for Ballista's scheduler RPCs on this connection.
    pub fn create_ballista_client(&self) -> SchedulerGrpcClient<Channel> {
        SchedulerGrpcClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub async fn send_request(
        &self,
        payload: impl Serialize + Send + Sync + 'static,
    ) -> Result<(ControlResponse, OpenCall)> {
        let mut grpc = tonic::client::Grpc::new(self.channel.clone());
        grpc.ready().await.map_err(|cause| make_connection_error(&self.peer, &cause))?;
        let mut request = Request::new(payload);
        request.metadata_mut().insert(VERSION_HEADER, MetadataValue::from_static(VERSION));
        let path = http::uri::PathAndQuery::from_static("/joinsh.Control/Call");
        let response = grpc.server_streaming(request, path, PostcardCodec(PhantomData)).await;
        let mut stream: Streaming<ControlResponse> =
            response.map_err(|status| self.convert_status(&status))?.into_inner();
        let control_response = stream.message().await.map_err(|status| self.convert_status(&status))?;
        Ok((
            control_response.ok_or_else(|| make_disconnect_error(&self.peer))?,
            OpenCall { peer: self.peer.clone(), stream },
        ))
    }

    pub fn convert_status(&self, status: &Status) -> Error {
        match (status.code(), std::error::Error::source(status)) {
            (Code::FailedPrecondition, _) => {
                make_permanent_error(format!("{} rejected the request: {}", self.peer, status.message()))
            }
            (_, Some(cause)) if is_certificate_error(cause) => self.keys.make_mismatch_error(&self.peer),
            (_, Some(cause)) => make_connection_error(&self.peer, cause),
            (_, None) => Error::new(ErrorKind::Cluster, format!("lost {}: {}", self.peer, status.message())),
        }
    }
}

impl OpenCall {
    /// Waits until the peer ends the call, and returns the cause as an error.
    pub async fn wait_until_closed(&mut self) -> Error {
        match self.stream.message().await {
            Err(status) => make_connection_error(&self.peer, &status),
            Ok(_) => make_disconnect_error(&self.peer),
        }
    }
}

pub fn make_disconnect_error(peer: &str) -> Error {
    Error::new(ErrorKind::Cluster, format!("lost {peer}: it closed the connection"))
}

/// Handles a request, given the caller's address. Any error but [`ErrorKind::Cluster`] is a permanent rejection.
type Handler<C> = dyn Fn(C, Option<SocketAddr>) -> Result<ControlStream> + Send + Sync;

/// The gRPC service for requests of type `C`.
pub struct ControlService<C>(Arc<Handler<C>>);

impl<C> ControlService<C> {
    pub fn new(handler: impl Fn(C, Option<SocketAddr>) -> Result<ControlStream> + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }
}

impl<C> Clone for ControlService<C> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<C> NamedService for ControlService<C> {
    const NAME: &'static str = "joinsh.Control";
}

impl<C> ServerStreamingService<C> for ControlService<C> {
    type Response = ControlResponse;
    type ResponseStream = BoxStream<'static, Result<ControlResponse, Status>>;
    type Future = Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<C>) -> Self::Future {
        let caller_address = request.remote_addr();
        ready(
            self.0(request.into_inner(), caller_address).map(|control_stream| Response::new(control_stream.0)).map_err(
                |error| {
                    let code =
                        if error.kind() == ErrorKind::Cluster { Code::Unavailable } else { Code::FailedPrecondition };
                    Status::new(code, error.to_string())
                },
            ),
        )
    }
}

impl<C: DeserializeOwned + Send + 'static> tonic::codegen::Service<http::Request<Body>> for ControlService<C> {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut task::Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let peer_version = request.headers().get(VERSION_HEADER).and_then(|version| version.to_str().ok());
        if peer_version != Some(VERSION) {
            let peer_version = peer_version.unwrap_or("unknown");
            let reason =
                format!("its version is {VERSION} and yours is {peer_version}; run the same joinsh on every machine");
            return Box::pin(ready(Ok(Status::failed_precondition(reason).into_http())));
        }
        let service = self.clone();
        Box::pin(async move {
            let mut grpc =
                tonic::server::Grpc::new(PostcardCodec(PhantomData)).max_decoding_message_size(MAX_MESSAGE_BYTES);
            Ok(grpc.server_streaming(service, request).await)
        })
    }
}

/// A gRPC codec that encodes `W` and decodes `R` with postcard instead of Protocol Buffers.
struct PostcardCodec<W, R>(PhantomData<fn(W) -> R>);

impl<W: Serialize + Send + 'static, R: DeserializeOwned + Send + 'static> Codec for PostcardCodec<W, R> {
    type Encode = W;
    type Decode = R;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self(PhantomData)
    }

    fn decoder(&mut self) -> Self {
        Self(PhantomData)
    }
}

impl<W: Serialize, R> Encoder for PostcardCodec<W, R> {
    type Item = W;
    type Error = Status;

    fn encode(&mut self, item: W, buffer: &mut EncodeBuf) -> Result<(), Status> {
        postcard::to_io(&item, buffer.writer()).map(drop).map_err(|cause| Status::internal(cause.to_string()))
    }
}

impl<W, R: DeserializeOwned> Decoder for PostcardCodec<W, R> {
    type Item = R;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<R>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        postcard::from_bytes(&bytes).map(Some).map_err(|cause| Status::invalid_argument(cause.to_string()))
    }
}
