//! One client's session, on a thread of its own.

use std::{io, thread};

use onn_inference::ServerSession;
use onn_proto::Body;
use tonic::Status;

use crate::Entry;
use crate::channel::{Ending, GrpcChannel};

pub(crate) fn spawn(entry: Entry, channel: GrpcChannel) -> io::Result<()> {
    thread::Builder::new()
        .name("onn-session".into())
        .spawn(move || run(&entry, channel))?;
    Ok(())
}

fn run(entry: &Entry, mut channel: GrpcChannel) {
    let model = &entry.info.name;
    let outcome = serve(entry, &mut channel);
    let status = match (channel.take_ending(), outcome) {
        (Some(Ending::BadFrame(status)), _) => status,
        (None, Err(error)) => Status::invalid_argument(error.to_string()),
        (Some(Ending::ClientLeft), Err(_)) => {
            return tracing::info!(model, "a client left in mid-query");
        }
        (_, Ok(())) => return,
    };
    tracing::warn!(model, reason = status.message(), "ended a session");
    channel.refuse(status);
}

fn serve(entry: &Entry, channel: &mut GrpcChannel) -> anyhow::Result<()> {
    channel.send_body(Body::Model(entry.info.clone()))?;
    let mut session = ServerSession::accept(entry.service.clone(), channel)?;
    while let Some(request) = session.next_request()? {
        session.serve(request)?;
    }
    Ok(())
}
