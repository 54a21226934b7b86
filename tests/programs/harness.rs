//! Starting the programs, each test in a folder and on a port of its own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use onn_model::{Filter, Input, Model, Shape, scan};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tempfile::TempDir;

pub const PROTOCOLS: [&str; 2] = ["circuit", "layered"];

pub const DIGIT_INPUT: Input = Input {
    shape: Shape::new(1, 28, 28),
    short_side: None,
    filter: Filter::Bilinear,
};

/// The working folder of both programs. It starts with `digit.png` and `chest.dcm`, and holds their cache.
pub struct Site(TempDir);

/// A running server, which stops when dropped.
pub struct Server {
    process: Child,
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
        let site = Self(TempDir::new().unwrap());
        site.import("samples/digit.png", "digit.png");
        site.import("samples/chest.dcm", "chest.dcm");
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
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
        let input = &model.plan().input;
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

    /// Runs `onn-server` to its end.
    pub fn owner(&self, arguments: &str) -> Run {
        Run::of(self.command(env!("CARGO_BIN_EXE_tested-server"), arguments))
    }

    pub fn serve(&self, arguments: &str) -> Server {
        let mut command = self.command(
            env!("CARGO_BIN_EXE_tested-server"),
            &format!("--listen 127.0.0.1:0 {arguments}"),
        );
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut server = Server {
            process,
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
        panic!("the server did not start with {arguments}");
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env("ONN_CACHE_DIR", self.path("cache"))
            .env("ONN_STATE_DIR", self.path("state"));
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Run {
    pub fn of(mut command: Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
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

    /// The records of a successful run, without the fields that only the client has.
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
            ] {
                record.as_object_mut().unwrap().remove(field);
            }
        }
        records
    }
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
