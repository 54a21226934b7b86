//! Which user of this machine is at the other end of a TCP connection.

use tokio::net::TcpStream;

/// Whose socket is at the far end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalUser {
    /// This process's user, unless that is root.
    Own,
    /// Root, which in a container may only be forwarding for someone else.
    Root,
    /// Anyone else, and whoever cannot be told: on another machine, in another container, or off Linux.
    Other,
}

impl LocalUser {
    /// Asks the kernel.
    #[cfg(target_os = "linux")]
    pub fn at_far_end(stream: &TcpStream) -> Self {
        match linux::far_user(stream) {
            Some(linux::ROOT) => Self::Root,
            Some(user) if user == rustix::process::geteuid().as_raw() => Self::Own,
            _ => Self::Other,
        }
    }

    /// Only Linux says.
    #[cfg(not(target_os = "linux"))]
    pub fn at_far_end(_: &TcpStream) -> Self {
        Self::Other
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
    use netlink_packet_sock_diag::SockDiagMessage;
    use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP, TCP_LISTEN};
    use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
    use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_SOCK_DIAG};
    use tokio::net::TcpStream;

    pub(super) const ROOT: u32 = 0;
    /// `INET_DIAG_NOCOOKIE`: the socket is named by its addresses alone.
    const ANY_COOKIE: [u8; 8] = [0xFF; 8];

    /// Asks the kernel for the socket whose own address is the far one of `stream`. See sock_diag(7).
    pub(super) fn far_user(stream: &TcpStream) -> Option<u32> {
        let near = stream.local_addr().ok()?;
        let far = stream.peer_addr().ok()?;
        let far_address = far.ip().to_canonical();
        let request = InetRequest {
            family: if far_address.is_ipv4() {
                AF_INET
            } else {
                AF_INET6
            },
            protocol: IPPROTO_TCP,
            extensions: ExtensionFlags::empty(),
            states: StateFlags::all(),
            socket_id: SocketId {
                source_address: far_address,
                source_port: far.port(),
                destination_address: near.ip().to_canonical(),
                destination_port: near.port(),
                interface_id: 0,
                cookie: ANY_COOKIE,
            },
        };
        let SockDiagMessage::InetResponse(found) = ask_kernel(request)? else {
            return None;
        };
        // A socket that its program has closed has no inode, and shows as root's. Where no connection
        // matches, the kernel offers whatever listens on that port.
        let is_the_caller = found.header.inode != 0 && found.header.state != TCP_LISTEN;
        is_the_caller.then_some(found.header.uid)
    }

    fn ask_kernel(request: InetRequest) -> Option<SockDiagMessage> {
        let mut header = NetlinkHeader::default();
        header.flags = NLM_F_REQUEST;
        let mut message = NetlinkMessage::new(header, SockDiagMessage::InetRequest(request).into());
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);

        let socket = Socket::new(NETLINK_SOCK_DIAG).ok()?;
        socket.connect(&SocketAddr::new(0, 0)).ok()?;
        socket.send(&bytes, 0).ok()?;
        let (reply, _) = socket.recv_from_full().ok()?;
        match NetlinkMessage::deserialize(&reply).ok()?.payload {
            NetlinkPayload::InnerMessage(reply) => Some(reply),
            _ => None,
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[test]
    fn a_caller_is_known_only_while_it_holds_its_socket() {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build();
        runtime.unwrap().block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let caller = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            let (stream, _) = listener.accept().await.unwrap();
            let is_root = rustix::process::geteuid().is_root();
            let expected = if is_root {
                LocalUser::Root
            } else {
                LocalUser::Own
            };
            assert_eq!(LocalUser::at_far_end(&stream), expected);
            drop(caller);
            assert_eq!(LocalUser::at_far_end(&stream), LocalUser::Other);
        });
    }
}
