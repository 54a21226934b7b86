//! The `onn-link` program.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::ExitCode;
use std::thread;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use onn_link::{Link, MEGABITS_PER_BYTE};

/// Carries TCP connections over a simulated network link.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The kind of link
    link: Kind,
    /// The address to accept connections on
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    listen: String,
    /// The address to carry them to
    #[arg(long, value_name = "HOST:PORT", required_unless_present = "check")]
    to: Option<String>,
    /// Measure the link's round trip and rate with a plain transfer on loopback, and exit
    #[arg(long, conflicts_with_all = ["listen", "to"])]
    check: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// 1 Gbit/s, and a round trip of 1 ms
    Lan,
    /// 100 Mbit/s, and a round trip of 100 ms
    Wan,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> io::Result<()> {
    let link = match arguments.link {
        Kind::Lan => Link::LAN,
        Kind::Wan => Link::WAN,
    };
    let listener = TcpListener::bind(&arguments.listen)?;
    let Some(target) = &arguments.to else {
        return check(link, listener);
    };
    writeln!(io::stdout(), "listening on {}", listener.local_addr()?)?;
    link.serve(&listener, target)
}

/// Times single bytes to an echo and back, and then two seconds' worth of data one way.
fn check(link: Link, listener: TcpListener) -> io::Result<()> {
    const PINGS: usize = 11;
    /// What a rate of 1 Mbit/s carries in two seconds.
    const BYTES_PER_MEGABIT_OF_RATE: f64 = 250_000.0;
    let far = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let target = far.local_addr()?.to_string();
    thread::spawn(move || link.serve(&listener, &target));
    let mut near = TcpStream::connect(address)?;
    let mut far = far.accept()?.0;
    let mut times = Vec::new();
    for _ in 0..PINGS {
        let started = Instant::now();
        let mut byte = [0];
        near.write_all(&byte)?;
        far.read_exact(&mut byte)?;
        far.write_all(&byte)?;
        near.read_exact(&mut byte)?;
        times.push(started.elapsed());
    }
    times.sort();
    let bytes = (link.megabits * BYTES_PER_MEGABIT_OF_RATE) as u64;
    let started = Instant::now();
    thread::spawn(move || {
        io::copy(&mut io::repeat(0).take(bytes), &mut near)
            .and_then(|_| near.shutdown(Shutdown::Write))
    });
    let received = io::copy(&mut far, &mut io::sink())?;
    let sending_time = started.elapsed() - link.round_trip / 2;
    let megabits = received as f64 * MEGABITS_PER_BYTE / sending_time.as_secs_f64();
    writeln!(
        io::stdout(),
        "round trip {:.2?}, rate {megabits:.1} Mbit/s",
        times[PINGS / 2]
    )
}
