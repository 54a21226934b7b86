//! The hospital's side in tests: DCMTK's programs, an Orthanc, and a link that stops in mid-message.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use crate::harness::{Run, Site, wait_until};

/// `arguments` start with the program, and are separated by spaces.
pub fn tool_command(site: &Site, arguments: &str) -> Command {
    let mut words = arguments.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    // Debian's DCMTK otherwise waits 40 ms for each acknowledgement.
    command
        .args(words)
        .current_dir(site.path(""))
        .env("TCP_NODELAY", "1");
    command
}

/// What it prints may be in any character set.
pub fn tool(site: &Site, arguments: &str) -> Run {
    let output = tool_command(site, arguments).output().expect(arguments);
    Run {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// Writes `NUMBER.dcm`: the drawn chest as scan `2.25.NUMBER`, in a study `2.25.NUMBER.1` of its own.
pub fn make_scan(site: &Site, number: u32, modality: &str) -> String {
    let name = format!("{number}.dcm");
    site.import("samples/chest.dcm", &name);
    identify(site, &name, number);
    set_tag(site, &name, "Modality", modality);
    // Equal pictures would share one answer.
    set_tag(site, &name, "WindowCenter", (2000 + number).to_string());
    name
}

pub fn identify(site: &Site, file: &str, number: u32) {
    let uids = format!(
        "-i SOPInstanceUID=2.25.{number} -i StudyInstanceUID=2.25.{number}.1 -i SeriesInstanceUID=2.25.{number}.2"
    );
    tool(
        site,
        &format!("dcmodify -nb {uids} -i PatientID=P{number} {file}"),
    )
    .succeeds();
}

pub fn set_tag(site: &Site, file: &str, tag: &str, value: impl AsRef<[u8]>) {
    let assignment = [tag.as_bytes(), b"=", value.as_ref()].concat();
    let mut command = tool_command(site, "dcmodify -nb -i");
    command.arg(OsStr::from_bytes(&assignment)).arg(file);
    Run::of(command).succeeds();
}

/// The scan whose patient [`Orthanc`] refuses.
pub const REFUSED_SCAN: u32 = 13;

/// A running Orthanc, whose AE title is `PACS`.
pub struct Orthanc<'a> {
    site: &'a Site,
    process: Child,
    /// That of its DICOM port.
    pub address: String,
    url: String,
}

impl<'a> Orthanc<'a> {
    pub fn start(site: &'a Site) -> Self {
        // It cannot choose its ports itself.
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [dicom, http] = listeners.map(|listener| listener.local_addr().unwrap());
        let settings = json!({
            "DicomAet": "PACS",
            "DicomPort": dicom.port(),
            "DicomCheckCalledAet": true,
            "HttpPort": http.port(),
            "RemoteAccessAllowed": false,
            "StorageDirectory": "orthanc",
            "LuaScripts": ["filter.lua"],
        });
        // Only an error makes it tell the sender. What a filter declines, it drops with a success.
        let filter = format!("return assert(scan.PatientID ~= 'P{REFUSED_SCAN}')");
        site.write(
            "filter.lua",
            format!("function ReceivedInstanceFilter(scan) {filter} end"),
        );
        site.write("orthanc.json", settings.to_string());
        let mut command = tool_command(site, "/usr/sbin/Orthanc orthanc.json");
        let orthanc = Self {
            site,
            process: command.stderr(Stdio::null()).spawn().unwrap(),
            address: dicom.to_string(),
            url: format!("http://{http}"),
        };
        wait_until(|| orthanc.curl("/system", "").code == Some(0));
        orthanc
    }

    /// Takes in `file`, and sends it on to the daemon at `address`.
    pub fn forward(&self, file: &str, address: &str) {
        let (host, port) = address.split_once(':').unwrap();
        let daemon = json!({"AET": "ONN", "Host": host, "Port": port});
        self.curl("/modalities/onn", &format!("-X PUT -d {daemon}"))
            .succeeds();
        self.curl("/modalities/onn/echo", "-d {}").succeeds();
        let stored = self.json("/instances", &format!("--data-binary @{file}"));
        let id = stored["ID"].as_str().unwrap();
        self.curl("/modalities/onn/store", &format!("-d {id}"))
            .succeeds();
    }

    /// Saves the reports in the study of scan `number`, and gives their files.
    pub fn reports(&self, number: u32) -> Vec<String> {
        let query = json!({
            "Level": "Instance",
            "Query": {"StudyInstanceUID": format!("2.25.{number}.1"), "Modality": "SR"},
        });
        let found = self.json("/tools/find", &format!("-d {query}"));
        let save = |id: &Value| {
            let id = id.as_str().unwrap();
            self.curl(&format!("/instances/{id}/file"), &format!("-o {id}"))
                .succeeds();
            id.into()
        };
        found.as_array().unwrap().iter().map(save).collect()
    }

    /// The one report in that study, once it has come.
    pub fn await_report(&self, number: u32) -> String {
        wait_until(|| !self.reports(number).is_empty());
        let [report] = self.reports(number).try_into().unwrap();
        report
    }

    pub fn json(&self, path: &str, options: &str) -> Value {
        self.curl(path, options).succeeds().stdout.parse().unwrap()
    }

    fn curl(&self, path: &str, options: &str) -> Run {
        tool(
            self.site,
            &format!("curl -sS --fail --noproxy * {options} {}{path}", self.url),
        )
    }
}

impl Drop for Orthanc<'_> {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Where a link stops: after so many PDUs from one of its ends.
pub enum Cut {
    Caller(usize),
    Called(usize),
}

/// A link to `target` for one association. It gives its address, and tells when it holds a PDU back.
pub fn link(target: &str, cut: Cut) -> (String, Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let called = TcpStream::connect(target).unwrap();
    let (holds, held) = mpsc::channel();
    thread::spawn(move || {
        let (caller, _) = listener.accept()?;
        let (mut from, mut to, count) = match cut {
            Cut::Caller(count) => (&caller, &called, count),
            Cut::Called(count) => (&called, &caller, count),
        };
        thread::scope(|scope| {
            scope.spawn(move || {
                _ = io::copy(&mut to, &mut from);
                from.shutdown(Shutdown::Both)
            });
            for _ in 0..count {
                to.write_all(&read_pdu(from)?)?;
            }
            read_pdu(from).map(|_| _ = holds.send(()))
        })
    });
    (address, held)
}

fn read_pdu(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    let mut pdu = vec![0; 6];
    socket.read_exact(&mut pdu)?;
    let length = u32::from_be_bytes(*pdu.last_chunk().unwrap());
    socket.take(length.into()).read_to_end(&mut pdu)?;
    Ok(pdu)
}
