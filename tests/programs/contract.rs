//! The gRPC contract, as a faulty client would use it.

use onn_proto::{Body, Frame, InferenceClient, MAX_PAYLOAD, Opening, VERSION};
use tokio_stream::StreamExt;
use tonic::transport::Endpoint;
use tonic::{Code, Status};

use crate::harness::{Server, Site};

/// The status that ends a session of these `frames`.
fn refusal(server: &Server, frames: Vec<(u64, Body)>) -> Status {
    let frames = frames.into_iter().map(|(sequence, body)| Frame {
        sequence,
        round: 1,
        body: Some(body),
    });
    let session = async {
        let channel = Endpoint::try_from(format!("http://{}", server.address))
            .unwrap()
            .connect()
            .await
            .unwrap();
        let outgoing = tokio_stream::iter(frames).chain(tokio_stream::pending());
        let mut incoming = InferenceClient::new(channel)
            .session(outgoing)
            .await?
            .into_inner();
        while incoming.message().await?.is_some() {}
        Ok(())
    };
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(session)
        .unwrap_err()
}

#[test]
fn faulty_sessions_are_refused_and_the_server_goes_on() {
    let site = Site::new();
    let server = site.serve("--model digits --protocol layered");
    let opening = |version| {
        Body::Opening(Opening {
            version,
            ..Opening::default()
        })
    };
    let payload = |length| Body::Payload(vec![0xFF; length].into());
    for (frames, code, words) in [
        (
            vec![(0, opening(VERSION + 1))],
            Code::FailedPrecondition,
            "upgrade",
        ),
        (vec![(0, opening(1))], Code::FailedPrecondition, "upgrade"),
        (vec![(0, payload(1))], Code::InvalidArgument, "opening"),
        (
            vec![(0, opening(VERSION)), (1, opening(VERSION))],
            Code::InvalidArgument,
            "repeated",
        ),
        (
            vec![(0, opening(VERSION)), (2, payload(1))],
            Code::InvalidArgument,
            "in place of",
        ),
        (
            vec![(0, opening(VERSION)), (1, payload(3))],
            Code::InvalidArgument,
            "",
        ),
        (
            vec![(0, opening(VERSION)), (1, payload(MAX_PAYLOAD + 1))],
            Code::OutOfRange,
            "1 MiB",
        ),
        (
            vec![(0, opening(VERSION)), (1, payload(2 * MAX_PAYLOAD))],
            Code::OutOfRange,
            "too large",
        ),
    ] {
        let status = refusal(&server, frames);
        assert!(
            status.code() == code && status.message().contains(words),
            "{status:?}"
        );
    }
    assert_eq!(
        site.client(&server, "--json --image digit.png").answers()[0]["class"],
        7
    );
}
