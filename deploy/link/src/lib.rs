//! A TCP proxy that stands in for a network link, for hosts without `netem`.
//!
//! It models the rate of each direction, which all connections share, the delay, and the round trip
//! of TCP's handshake. It does not model loss, slow start or packet headers.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// The most bytes that travel as one: 1.3 ms at 100 Mbit/s.
const CHUNK: usize = 16 << 10;

/// How far a sender may run ahead of the link before it is held back, like a router's queue.
const QUEUE: Duration = Duration::from_millis(20);

/// Chunks that may be under way or waiting for a slow reader, which bounds memory at 64 MiB.
const CHUNKS_IN_FLIGHT: usize = 4096;

/// Turns a count of bytes into the unit of a link's rate.
pub const MEGABITS_PER_BYTE: f64 = 8e-6;

/// A link, the same in both directions.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The rate, in megabits a second.
    pub megabits: f64,
    /// The round trip.
    pub round_trip: Duration,
}

impl Link {
    /// 1 Gbit/s, and 1 ms.
    pub const LAN: Self = Self {
        megabits: 1000.0,
        round_trip: Duration::from_millis(1),
    };
    /// 100 Mbit/s, and 100 ms.
    pub const WAN: Self = Self {
        megabits: 100.0,
        round_trip: Duration::from_millis(100),
    };

    /// Carries every connection to `listener` over this link to `target`.
    ///
    /// # Errors
    ///
    /// It returns only when accepting a connection fails.
    pub fn serve(self, listener: &TcpListener, target: &str) -> io::Result<()> {
        let [up, down] = [(); 2].map(|()| Arc::new(Direction::new(self, Instant::now())));
        loop {
            let (near, _) = listener.accept()?;
            let up = up.clone();
            let down = down.clone();
            let target = target.to_owned();
            thread::spawn(move || {
                thread::sleep(self.round_trip);
                match TcpStream::connect(&target) {
                    Ok(far) => thread::scope(|scope| {
                        scope.spawn(|| up.carry(&near, &far));
                        down.carry(&far, &near);
                    }),
                    Err(error) => {
                        _ = writeln!(io::stderr(), "cannot reach {target}: {error}");
                    }
                }
            });
        }
    }
}

struct Direction {
    link: Link,
    /// When all that has been accepted will have left.
    free_at: Mutex<Instant>,
}

impl Direction {
    fn new(link: Link, now: Instant) -> Self {
        Self {
            link,
            free_at: Mutex::new(now),
        }
    }

    /// When `bytes` that are handed over `now` will have left, and when they will have arrived.
    fn schedule(&self, bytes: usize, now: Instant) -> (Instant, Instant) {
        let mut free_at = self.free_at.lock().unwrap_or_else(PoisonError::into_inner);
        let seconds = bytes as f64 * MEGABITS_PER_BYTE / self.link.megabits;
        *free_at = now.max(*free_at) + Duration::from_secs_f64(seconds);
        (*free_at, *free_at + self.link.round_trip / 2)
    }

    /// Copies until `from` ends or `to` fails, and passes the end on.
    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) {
        _ = to.set_nodelay(true);
        let (queue, under_way) = mpsc::sync_channel::<(Instant, Vec<u8>)>(CHUNKS_IN_FLIGHT);
        thread::scope(|scope| {
            scope.spawn(move || {
                for (arrival, chunk) in under_way {
                    thread::sleep(arrival.saturating_duration_since(Instant::now()));
                    if to.write_all(&chunk).is_err() {
                        _ = from.shutdown(Shutdown::Both);
                        break;
                    }
                }
                _ = to.shutdown(Shutdown::Write);
            });
            let mut buffer = vec![0; CHUNK];
            loop {
                let length = from.read(&mut buffer).unwrap_or(0);
                let (departure, arrival) = self.schedule(length, Instant::now());
                if queue.send((arrival, buffer[..length].to_vec())).is_err() || length == 0 {
                    break;
                }
                thread::sleep(departure.saturating_duration_since(Instant::now() + QUEUE));
            }
            // This ends the writer, which the scope waits for.
            drop(queue);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_queue_at_the_rate_and_arrive_half_a_round_trip_later() {
        let start = Instant::now();
        let direction = Direction::new(Link::WAN, start);
        let at = |ms| start + Duration::from_millis(ms);
        assert_eq!(direction.schedule(125_000, start), (at(10), at(60)));
        assert_eq!(direction.schedule(250_000, at(5)), (at(30), at(80)));
        // An idle link saves nothing up.
        assert_eq!(direction.schedule(125_000, at(1000)), (at(1010), at(1060)));
    }

    #[test]
    fn data_and_the_end_of_a_stream_cross_in_both_directions() {
        let [echo, proxy] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let target = echo.local_addr().unwrap().to_string();
        let address = proxy.local_addr().unwrap();
        thread::spawn(move || Link::LAN.serve(&proxy, &target));
        thread::spawn(move || {
            echo.accept()
                .and_then(|(stream, _)| io::copy(&mut &stream, &mut &stream))
        });
        let mut stream = TcpStream::connect(address).unwrap();
        let mut echoed = Vec::new();
        let data: Vec<u8> = (0..1_000_000).map(|index| (index % 251) as u8).collect();
        stream.write_all(&data).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream.read_to_end(&mut echoed).unwrap();
        assert_eq!(echoed, data);
    }
}
