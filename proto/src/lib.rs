//! The gRPC contract of `onn` (see `onn.proto`), and the transport settings that both sides share.

mod credentials;
mod local_user;
mod socket;
mod table;

use bytes::Bytes;
use tonic::Status;

pub use credentials::{ALPN, Credentials, CredentialsError, crypto_provider};
pub use generated::frame::Body;
pub use generated::inference_client::InferenceClient;
pub use generated::inference_server::{Inference, InferenceServer};
pub use generated::{
    Column, Frame, HintChunk, HintRequest, ModelInfo, ModelList, ModelsRequest, Opening, Purpose,
    Table,
};
pub use local_user::LocalUser;
pub use socket::{CountedSocket, Counter};

#[allow(
    missing_docs,
    clippy::large_enum_variant,
    clippy::missing_errors_doc,
    reason = "generated code"
)]
mod generated {
    tonic::include_proto!("onn.v1");
}

/// The contract as an encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/onn.bin"));

/// The version of the payloads. Any change to a protocol's messages raises it.
pub const VERSION: u32 = 6;

/// Where a server listens, and a client looks, unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7450";

/// Bytes in a payload or a chunk of a hint.
pub const MAX_PAYLOAD: usize = 1 << 20;

/// Bytes in a gRPC message: a payload and the fields around it.
pub const MAX_GRPC_MESSAGE: usize = MAX_PAYLOAD + 64;

/// The HTTP/2 window. It fills 600 Mbit/s at 100 ms, and bounds what a peer can make us buffer.
pub const WINDOW_BYTES: u32 = 8 << 20;

/// The largest HTTP/2 frame.
pub const HTTP2_FRAME_BYTES: u32 = 1 << 18;

/// One side's count of the frames of a session.
#[derive(Debug, Default)]
pub struct Framer {
    sent: u64,
    received: u64,
    round: u64,
    /// What this side adds to the round of the frames that it has read.
    lead: u64,
}

impl Framer {
    /// The client's side, whose frames begin round trips.
    pub fn client() -> Self {
        Self {
            lead: 1,
            ..Self::default()
        }
    }

    /// The server's side, whose frames complete them.
    pub fn server() -> Self {
        Self::default()
    }

    /// Numbers an outgoing frame.
    pub fn wrap(&mut self, body: Body) -> Frame {
        let sequence = self.sent;
        self.sent += 1;
        Frame {
            sequence,
            round: self.round.saturating_add(self.lead),
            body: Some(body),
        }
    }

    /// Checks that an incoming frame is the next one.
    ///
    /// # Errors
    ///
    /// If it is out of order, or empty.
    pub fn open(&mut self, frame: Frame) -> Result<Body, Status> {
        if frame.sequence != self.received {
            return Err(Status::invalid_argument(format!(
                "frame {} arrived in place of frame {}",
                frame.sequence, self.received
            )));
        }
        self.received += 1;
        self.round = self.round.max(frame.round);
        frame
            .body
            .ok_or_else(|| Status::invalid_argument("a frame is empty"))
    }

    /// As [`Framer::open`], for any frame after the greeting.
    ///
    /// # Errors
    ///
    /// As [`Framer::open`], or if it is another greeting or is over [`MAX_PAYLOAD`].
    pub fn open_payload(&mut self, frame: Frame) -> Result<Bytes, Status> {
        match self.open(frame)? {
            Body::Payload(payload) if payload.len() <= MAX_PAYLOAD => Ok(payload),
            Body::Payload(_) => Err(Status::out_of_range("a payload is over 1 MiB")),
            _ => Err(Status::invalid_argument("a greeting is repeated")),
        }
    }

    /// The longest chain of frames so far in which each waited for the one before, in round trips.
    pub fn round_trips(&self) -> u64 {
        self.round
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payload() -> Body {
        Body::Payload(Bytes::from_static(b"message"))
    }

    #[test]
    fn pipelined_frames_share_a_round_trip() {
        let mut client = Framer::client();
        let mut server = Framer::server();
        for round_trips in 1..4 {
            for request in [client.wrap(payload()), client.wrap(payload())] {
                server.open(request).unwrap();
                client.open(server.wrap(payload())).unwrap();
            }
            assert_eq!(client.round_trips(), round_trips);
        }
    }

    #[test]
    fn frames_out_of_order_are_refused() {
        let mut client = Framer::client();
        let mut server = Framer::server();
        let first = client.wrap(payload());
        let second = client.wrap(payload());
        assert!(server.open(second).is_err());
        assert!(server.open(first.clone()).is_ok());
        assert!(server.open(first).is_err());
    }
}
