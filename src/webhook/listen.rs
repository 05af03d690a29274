//! Opens a port, for IPv4 and IPv6.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use rustix::net::sockopt::set_ipv6_v6only;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};

/// How many new connections the kernel holds while a port is full.
const BACKLOG: u32 = 4096;

/// Where to listen.
#[derive(Clone, Copy, strum::Display)]
pub enum ListenAddress {
    #[strum(to_string = "{0}")]
    One(SocketAddr),
    /// This port on every address of both families, or of IPv4 alone where IPv6 is off.
    #[strum(to_string = ":{0}")]
    All(u16),
}

impl FromStr for ListenAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let all = text.strip_prefix(':').and_then(|port| port.parse().ok()).map(Self::All);
        all.or_else(|| text.parse().ok().map(Self::One))
            .ok_or("write an address such as 127.0.0.1:8443 or [::1]:8443, or :8443 for all addresses")
    }
}

impl ListenAddress {
    /// Starts to listen.
    pub fn bind(self) -> io::Result<TcpListener> {
        match self {
            Self::One(address) => bind(address),
            Self::All(port) => match bind((Ipv6Addr::UNSPECIFIED, port).into()) {
                Err(error) if error.kind() != io::ErrorKind::AddrInUse => bind((Ipv4Addr::UNSPECIFIED, port).into()),
                outcome => outcome,
            },
        }
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv6() { TcpSocket::new_v6()? } else { TcpSocket::new_v4()? };
    if address.is_ipv6() {
        set_ipv6_v6only(&socket, false)?;
    }
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the soft limit on open files, which is often 1,024 or less, as far as the server can use.
pub fn raise_file_limit() -> io::Result<()> {
    const ENOUGH: u64 = 8192;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(ENOUGH).min(maximum.unwrap_or(u64::MAX)));
    Ok(setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
}
