//! What stands on the lab's side in tests: a running daemon, its callers, and a load balancer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;

use crate::harness::{Site, signal};

/// Far longer than anything takes. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Daemon {
    process: Child,
    pub address: String,
    /// Its standard output and standard error.
    lines: Mutex<Receiver<String>>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Daemon {
    pub fn start(site: &Site, server: &str, arguments: &str) -> Self {
        let arguments = format!("daemon --listen 127.0.0.1:0 {arguments}");
        Self::of(site.client_command(server, &arguments))
    }

    pub fn of(mut command: Command) -> Self {
        let (output, input) = io::pipe().unwrap();
        command.stdout(input.try_clone().unwrap()).stderr(input);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let mut daemon = Self {
            process: command.stdin(Stdio::null()).spawn().unwrap(),
            address: String::new(),
            lines: lines.into(),
        };
        let banner = daemon.line_with("listening on ");
        daemon.address = banner.rsplit('/').next().unwrap().into();
        daemon
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The next line that holds `words`.
    #[track_caller]
    pub fn line_with(&self, words: &str) -> String {
        let mut passed = Vec::new();
        while let Ok(line) = self.lines.lock().unwrap().recv_timeout(PATIENCE) {
            if line.contains(words) {
                return line;
            }
            passed.push(line);
        }
        panic!("no {words:?} in {passed:?}");
    }

    /// The next answer of a watched folder, with `--json`.
    pub fn record(&self) -> Value {
        let line = self.line_with("{\"image\"");
        // A line of standard error may have begun before it.
        serde_json::from_str(&line[line.find("{\"image\"").unwrap()..]).unwrap()
    }

    /// `head` is the request's first line and its headers.
    pub fn request(&self, head: &str, body: &[u8]) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = head.replace('\n', "\r\n") + "\r\nConnection: close\r\n\r\n";
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        // A refusal can end in a reset, once it has been read.
        let mut bytes = Vec::new();
        _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    pub fn get(&self, path: &str) -> Response {
        self.request(&format!("GET {path} HTTP/1.1\nHost: {}", self.address), &[])
    }

    /// Posts files of the site as `curl -F image=@FILE` does.
    pub fn classify(&self, site: &Site, files: &[&str]) -> Response {
        self.post(site, files, &format!("Host: {}", self.address))
    }

    pub fn post(&self, site: &Site, files: &[&str], headers: &str) -> Response {
        self.post_form(site, files, &[], &format!("/classify HTTP/1.1\n{headers}"))
    }

    /// Posts files with further `fields`. Under HTTP/1.0, a reply that is streamed is not cut into chunks.
    pub fn upload(&self, site: &Site, files: &[&str], fields: &[(&str, &str)]) -> Response {
        self.post_form(site, files, fields, "/classify HTTP/1.0\nHost: localhost")
    }

    /// `head` starts with the path.
    pub fn post_form(
        &self,
        site: &Site,
        files: &[&str],
        fields: &[(&str, &str)],
        head: &str,
    ) -> Response {
        let mut body = Vec::new();
        for (name, value) in fields {
            let field = format!("Content-Disposition: form-data; name=\"{name}\"");
            body.extend(format!("--edge\r\n{field}\r\n\r\n{value}\r\n").bytes());
        }
        for file in files {
            let field =
                format!("Content-Disposition: form-data; name=\"image\"; filename=\"{file}\"");
            body.extend(format!("--edge\r\n{field}\r\n\r\n").bytes());
            body.extend(fs::read(site.path(file)).unwrap());
            body.extend(b"\r\n");
        }
        body.extend(b"--edge--\r\n");
        let head = format!(
            "POST {head}\nContent-Type: multipart/form-data; boundary=edge\nContent-Length: {}",
            body.len()
        );
        self.request(&head, &body)
    }

    /// A `field` within another is written as `dicom/waiting`.
    #[track_caller]
    pub fn await_status(&self, field: &str, value: impl Into<Value>) {
        let value = value.into();
        let started = Instant::now();
        while let status = self.get("/status").json()
            && status.pointer(&format!("/{field}")) != Some(&value)
        {
            assert!(started.elapsed() < PATIENCE, "{status}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Sends SIGTERM, and expects exit status 0.
    pub fn stop(mut self) {
        signal(self.process.id(), "TERM");
        assert_eq!(self.process.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        Vec::from_iter(self.body.lines().map(|line| line.parse().unwrap()))
    }
}

/// What a balancer does with one connection.
pub struct Route {
    pub to: String,
    /// The bytes from the server after which `then` runs.
    pub after: u64,
    pub then: Box<dyn FnOnce() + Send>,
}

impl Route {
    pub fn to(address: &str) -> Self {
        Self {
            to: address.into(),
            after: u64::MAX,
            then: Box::new(|| {}),
        }
    }

    /// Holds back what follows the first `bytes` from the server, until `then` returns.
    pub fn after(self, bytes: u64, then: impl FnOnce() + Send + 'static) -> Self {
        Self {
            after: bytes,
            then: Box::new(then),
            ..self
        }
    }
}

/// A TCP balancer that gives each connection the next route, and closes its port after the last.
pub fn balance(routes: impl IntoIterator<Item = Route, IntoIter: Send + 'static>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let routes = routes.into_iter();
    thread::spawn(move || {
        for (route, lab) in routes.zip(listener.incoming()) {
            thread::spawn(move || carry(&lab?, route));
        }
    });
    address.to_string()
}

fn carry(mut lab: &TcpStream, route: Route) -> io::Result<()> {
    let owner = &TcpStream::connect(&route.to)?;
    lab.set_nodelay(true).and(owner.set_nodelay(true))?;
    thread::scope(|scope| {
        scope.spawn(move || {
            _ = io::copy(&mut { lab }, &mut { owner });
            owner.shutdown(Shutdown::Both)
        });
        if io::copy(&mut owner.take(route.after), &mut lab).is_ok() {
            (route.then)();
            _ = io::copy(&mut { owner }, &mut lab);
        }
        lab.shutdown(Shutdown::Both)
    })
}

/// The queries that the site's only invited client has been charged for.
pub fn queries_used(site: &Site) -> u64 {
    let clients = site.owner("clients --json").succeeds().records();
    clients[0]["used"].as_u64().unwrap()
}

/// Copies the sample digits into `folder`, as `0.png` and so on.
pub fn import_digits(site: &Site, folder: &str, digits: std::ops::Range<u32>) {
    for digit in digits {
        let name = format!("{digit}.png");
        site.import(
            &format!("samples/digits/{name}"),
            &format!("{folder}/{name}"),
        );
    }
}
