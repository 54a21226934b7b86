//! Starting the programs, each test in a folder and on a port of its own.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use onn_client::scan;
use onn_model::{Image, Model, Shape};
use onn_proto::Credentials;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

pub const PROTOCOLS: [&str; 2] = ["circuit", "layered"];

/// A quick server for invited clients only.
pub const CLOSED: &str = "--model digits --protocol layered --tls required";

pub static DIGIT_INPUT: Image = Image::new(Shape::new(1, 28, 28));

/// The working folder of both programs. It starts with `digit.png` and `chest.dcm`, and holds their cache.
pub struct Site(TempDir, Vec<(&'static str, String)>);

/// A running server, which stops when dropped.
pub struct Server {
    process: Child,
    log: NamedTempFile,
    pub address: String,
    /// What it printed before it listened.
    pub banner: String,
}

/// A finished program.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    pub fn new() -> Self {
        let site = Self(TempDir::new().unwrap(), Vec::new());
        site.import("samples/digit.png", "digit.png");
        site.import("samples/chest.dcm", "chest.dcm");
        site
    }

    /// Sets an environment variable for every program that is started from now on.
    pub fn set_variable(&mut self, name: &'static str, value: &str) {
        self.1.push((name, value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[cfg(unix)]
    pub fn set_mode(&self, name: &str, mode: u32) {
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
        fs::set_permissions(self.path(name), permissions).unwrap();
    }

    /// Copies a file of the repository.
    pub fn import(&self, source: &str, name: &str) {
        self.write(name, fs::read(in_repository(source)).unwrap());
    }

    /// Writes `random.onn`, and a folder `noise` of five images for it.
    pub fn random_model(&self, seed: u64) -> Model {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = onn_model::random::model(&mut rng);
        model.save(&self.path("random.onn")).unwrap();
        let input = model.plan().image().unwrap();
        for index in 0..5 {
            let pixels: Vec<u8> = (0..input.shape.size()).map(|_| rng.random()).collect();
            self.write(&format!("noise/{index}.png"), scan::preview(&pixels, input));
        }
        model
    }

    /// `arguments` are separated by spaces, here and below.
    pub fn client_command(&self, address: &str, arguments: &str) -> Command {
        self.command(
            env!("CARGO_BIN_EXE_tested-client"),
            &format!("--server {address} {arguments}"),
        )
    }

    pub fn client(&self, server: &Server, arguments: &str) -> Run {
        Run::of(self.client_command(&server.address, arguments))
    }

    /// Runs `onn-client` with no `--server`.
    pub fn bare_client(&self, arguments: &str) -> Run {
        Run::of(self.command(env!("CARGO_BIN_EXE_tested-client"), arguments))
    }

    /// Runs `onn-client` with `NAME.credentials`.
    pub fn invited(&self, name: &str, server: &Server, arguments: &str) -> Run {
        self.client(
            server,
            &format!("--credentials {name}.credentials {arguments}"),
        )
    }

    pub fn owner_command(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_tested-server"), arguments)
    }

    /// Runs `onn-server` to its end.
    pub fn owner(&self, arguments: &str) -> Run {
        Run::of(self.owner_command(arguments))
    }

    /// Writes `NAME.credentials`.
    pub fn invite(&self, name: &str, budget: u64) {
        self.owner(&format!("invite {name} --budget {budget}"))
            .succeeds();
    }

    pub fn credentials(&self, name: &str) -> Credentials {
        Credentials::load(self.path(&format!("{name}.credentials"))).unwrap()
    }

    /// The queries that a client has been charged.
    pub fn used(&self, name: &str) -> u64 {
        let clients = self.owner("clients --json").succeeds().records();
        let client = clients.iter().find(|client| client["name"] == name);
        client.unwrap()["used"].as_u64().unwrap()
    }

    pub fn serve(&self, arguments: &str) -> Server {
        self.serve_on("127.0.0.1:0", arguments)
    }

    pub fn serve_on(&self, address: &str, arguments: &str) -> Server {
        self.start(self.owner_command(&format!("--listen {address} {arguments}")))
    }

    /// Waits until the server of `command` listens.
    pub fn start(&self, mut command: Command) -> Server {
        let log = NamedTempFile::new().unwrap();
        command.stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut server = Server {
            process,
            log,
            address: String::new(),
            banner: String::new(),
        };
        for line in lines.map(Result::unwrap) {
            if let Some(address) = line.strip_prefix("listening on ") {
                server.address = address.into();
                return server;
            }
            server.banner += &(line + "\n");
        }
        panic!("the server did not start: {command:?}");
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env("ONN_CACHE_DIR", self.path("cache"))
            .env("ONN_STATE_DIR", self.path("state"))
            .envs(self.1.iter().cloned());
        command
    }
}

impl Server {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// `name` is such as `TERM`.
    pub fn signal(&self, name: &str) {
        signal(self.id(), name);
    }

    pub fn exit_code(mut self) -> Option<i32> {
        wait_until(|| self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The whole HTTP response from the port of `--metrics`.
    pub fn page(&self, path: &str) -> String {
        let (_, url) = self.banner.split_once("metrics on http://").unwrap();
        let mut socket = TcpStream::connect(url.split_once('/').unwrap().0).unwrap();
        write!(socket, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        response
    }

    pub fn metric(&self, name: &str) -> u64 {
        let page = self.page("/metrics");
        let value = page
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.expect(&page).parse().unwrap()
    }
}

impl Drop for Server {
    /// A `kill -9`. No test may leave a panic in the log.
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        let log = self.log();
        if thread::panicking() {
            eprint!("{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    pub fn of(mut command: Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:?}");
        self
    }

    /// Exit status 1, and one line that holds `words`.
    #[track_caller]
    pub fn fails_with(self, words: &str) {
        let is_clear = self.stderr.lines().count() == 1 && self.stderr.contains(words);
        assert!(self.code == Some(1) && is_clear, "{self:?}");
    }

    pub fn records(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The records of a successful run, without the fields that depend on who answered, and when.
    #[track_caller]
    pub fn answers(self) -> Vec<Value> {
        let mut records = self.succeeds().records();
        assert!(!records.is_empty());
        for record in &mut records {
            for field in [
                "protocol",
                "seconds",
                "bytes_sent",
                "bytes_received",
                "round_trips",
                "model",
                "revision",
                "time",
            ] {
                record.as_object_mut().unwrap().remove(field);
            }
        }
        records
    }
}

/// `name` is such as `TERM`.
pub fn signal(process: u32, name: &str) {
    let kill = format!("kill -{name} {process}");
    let status = Command::new("sh").args(["-c", &kill]).status().unwrap();
    assert!(status.success());
}

/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
