//! The soak run: 32 invited clients at once make 10,000 queries by `layered` over mutual TLS.
//!
//! `cargo bench -p onn-tests --bench soak -- MODEL.onn IMAGES [QUERIES]`, with absolute paths, on
//! Linux. It fails unless every answer equals the reference, every query was charged, and the
//! server's memory stays flat and under 1 GB.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "programs/harness.rs"]
mod harness;

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use harness::{Server, Site};
use onn_client::scan;

const CLIENTS: usize = 32;
/// Each client runs this many times, so that sessions come and go.
const RUNS: usize = 4;
const MEMORY_LIMIT_MB: u64 = 1000;

fn main() {
    let arguments: Vec<_> = env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let [model, images, rest @ ..] = &arguments[..] else {
        return eprintln!(
            "usage: cargo bench -p onn-tests --bench soak -- MODEL.onn IMAGES [QUERIES]"
        );
    };
    let queries = rest.first().map_or(10_000, |count| count.parse().unwrap());
    let site = Site::new();
    site.write("model.onn", fs::read(model).unwrap());
    let scans = scan::find(&[images.into()]);
    for (query, scan) in scans.iter().cycle().take(queries).enumerate() {
        let client = query % CLIENTS;
        let run = query / CLIENTS % RUNS;
        site.write(
            &format!("scans/{client}/{run}/{query}"),
            fs::read(scan).unwrap(),
        );
    }
    (0..CLIENTS).for_each(|client| site.invite(&client.to_string(), queries as u64));
    let server = site.serve("--model model.onn --protocol layered --reveal scores");

    let start = Instant::now();
    let mut resident = Vec::new();
    let answered: usize = thread::scope(|scope| {
        let site = &site;
        let server = &server;
        let start = |client| scope.spawn(move || run_client(site, server, client));
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        while !clients.iter().all(|client| client.is_finished()) {
            resident.push(megabytes(server, "VmRSS:"));
            thread::sleep(Duration::from_millis(100));
        }
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .sum()
    });

    let quarters = resident.chunks(resident.len().div_ceil(4));
    let quarters: Vec<_> = quarters
        .map(|samples| *samples.iter().max().unwrap())
        .collect();
    let peak = megabytes(&server, "VmHWM:");
    println!(
        "{answered} answers equal to the reference, in {:.0?}",
        start.elapsed()
    );
    println!("server memory: peak {peak} MB; highest in each quarter of the run {quarters:?}");
    assert_eq!(answered, queries);
    assert!(peak < MEMORY_LIMIT_MB);
    let (early, late) = quarters.split_at(2);
    assert!(
        late.iter().max().unwrap() * 4 <= early.iter().max().unwrap() * 5,
        "memory grows"
    );
}

fn run_client(site: &Site, server: &Server, client: usize) -> usize {
    let name = client.to_string();
    let run = |run| {
        let scans = format!("--json --image scans/{client}/{run}");
        let answers = site.invited(&name, server, &scans).answers();
        assert_eq!(
            answers,
            site.owner(&format!("evaluate model.onn {scans}")).answers()
        );
        answers.len()
    };
    let answered = (0..RUNS).map(run).sum();
    assert_eq!(site.used(&name), answered as u64);
    answered
}

fn megabytes(server: &Server, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    kibibytes
        .trim_end_matches("kB")
        .trim()
        .parse::<u64>()
        .unwrap()
        * 1024
        / 1_000_000
}
