//! Tables through the client's command line and its library.

use std::fs;
use std::process::Stdio;

use onn_client::row::Value::{Number, Text};
use onn_client::row::{Entry, Kind, Unfit};
use onn_client::{Client, Error, Input, NoAnswer, Reply, sample, scan};
use serde_json::{Value, json};

use crate::clinic::{Clinic, HEADER, cells, field, line, row_of, table, table_with_scans};
use crate::harness::{PROTOCOLS, Run, wait_until};

#[test]
fn each_row_is_answered_in_order_with_its_place_and_its_id() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    site.write("in/a.csv", format!("Ward 3\n\n{}", table(0..20)));
    site.write(
        "in/b.csv",
        table(20..23).replace(',', ";").replace('.', ","),
    );
    site.import("samples/digit.png", "in/logo.png");
    for protocol in PROTOCOLS {
        let server = clinic.serve_under(protocol, "--max-batch 7");
        let run = site.invited("lab", &server, "--json --id patient --input in");
        let records = run.succeeds().records();
        assert_eq!(field(&records, "scores"), clinic.scores(0..23));
        let place =
            |record: &Value| json!(["table", "row", "line", "id"].map(|name| &record[name]));
        assert_eq!(place(&records[1]), json!(["in/a.csv", 2, 5, "patient-1"]));
        assert_eq!(place(&records[20]), json!(["in/b.csv", 1, 2, "patient-20"]));
    }
}

#[test]
fn a_workbook_is_answered_like_its_text() {
    let exact = || Kind::Exact { is_whole: false };
    let row = row_of([("mass", exact()), ("smoker", exact())]);
    let clinic = Clinic::reading(vec![Input::Row(row.clone())]);
    (clinic.site).import("encoding/tests/tables/patients.xlsx", "patients.xlsx");
    let server = clinic.serve("");
    let run = (clinic.site).invited("lab", &server, "--json --input patients.xlsx");
    let second = row.encode(&[Entry::Number(1070.5), Entry::Missing]);
    assert_eq!(
        run.succeeds().records()[1]["scores"],
        clinic.scores_of(&second)
    );
}

#[test]
fn a_row_that_the_model_cannot_take_is_named_and_is_sent_like_any_other() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    let faulty = "old,130,1.5,male\nodd,50,1.5,other\n";
    site.write("bad.csv", format!("{}{faulty}{}", table(0..1), line(3)));
    let server = clinic.serve("");
    let run = site.invited("lab", &server, "--json --id patient --input bad.csv");
    assert_eq!(run.code, Some(1));
    assert_eq!(field(&run.records(), "scores"), clinic.scores([0, 3]));
    for words in [
        r#"bad.csv, row 2 (line 3, id old): column "age": "130" is outside"#,
        r#"bad.csv, row 3 (line 4, id odd): column "sex": "other" is not one"#,
    ] {
        assert!(run.stderr.contains(words), "{run:?}");
    }
    assert_eq!(site.used("lab"), 4);
}

#[test]
fn a_file_that_does_not_suit_the_model_costs_nothing_and_is_explained() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    site.write("tables/all.csv", table(0..2));
    site.write("short.csv", table(0..2).replace("marker", "mark"));
    site.import("samples/digit.png", "scans/digit.png");
    let server = clinic.serve("--model digits");
    let run = |arguments: &str| site.invited("lab", &server, &format!("--json {arguments}"));
    run("--input short.csv").fails_with(r#"no column "marker""#);
    run("--input tables --id name").fails_with(r#"no column "name""#);
    run("--input digit.png --preview seen.png").fails_with("risk reads tables");
    for (arguments, reads, other) in [
        (
            "--input digit.png",
            "risk reads tables (3 columns)",
            "digits",
        ),
        (
            "--input chest.dcm",
            "risk reads tables (3 columns)",
            "digits",
        ),
        ("--input scans", "risk reads tables (3 columns)", "digits"),
        (
            "--model digits --input short.csv",
            "digits reads scans",
            "risk",
        ),
        (
            "--model digits --input tables",
            "digits reads scans",
            "risk",
        ),
    ] {
        let run = run(arguments);
        let is_explained =
            run.stderr.contains(reads) && run.stderr.ends_with(&format!("pass --model {other}\n"));
        assert!(run.code == Some(1) && is_explained, "{run:?}");
    }
    assert_eq!(site.used("lab"), 0);
}

#[test]
fn an_id_stays_text_in_a_spreadsheet_and_on_a_terminal() {
    let clinic = Clinic::new();
    let rows = "=1+1,50,1.5,male\n007,50,1.5,male\n\u{1b}[2J,50,1.5,\u{1b}[2J\n";
    clinic.site.write("t.csv", format!("{HEADER}{rows}"));
    let server = clinic.serve("");
    let run = |format| {
        let arguments = format!("--format {format} --id patient --input t.csv");
        let run = clinic.site.invited("lab", &server, &arguments);
        assert!(!format!("{}{}", run.stdout, run.stderr).contains('\u{1b}'));
        run.stdout
    };
    assert!(run("text").starts_with("t.csv, row 1 (line 2, id =1+1): class"));
    let csv = run("csv");
    let starts = [
        r#"table,row,line,id,class,label,"score class 0""#,
        r#""t.csv",1,2,"'=1+1","#,
        r#""t.csv",2,3,"'007","#,
        r#""t.csv",3,4,"\u{1b}[2J",,,"#,
    ];
    assert_eq!(csv.lines().count(), starts.len());
    for (line, start) in csv.lines().zip(starts) {
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn a_row_is_answered_with_the_scan_that_it_names() {
    let clinic = Clinic::with_scans();
    let site = &clinic.site;
    site.import("samples/digits/2.png", "in/scans/2.png");
    let patients = [(0, "scans/2.png"), (1, "absent.png"), (2, "../digit.png")];
    site.write("in/t.csv", table_with_scans(&patients));
    let server = clinic.serve("");
    let run = site.invited("lab", &server, "--json --column scan --input in");
    let expected = [(0, "in/scans/2.png"), (2, "digit.png")];
    assert_eq!(
        field(&run.records(), "scores"),
        expected.map(|(patient, scan)| clinic.scores_with_scan(patient, scan))
    );
    run.fails_with("row 2 (line 3), in/absent.png");

    let preview = |file| {
        site.invited(
            "lab",
            &server,
            &format!("--preview seen.png --input {file}"),
        )
    };
    preview("in/t.csv").fails_with("not a table");
    preview("digit.png").succeeds();
    assert!(site.path("seen.png").exists());
}

#[test]
fn the_rows_of_one_file_go_on_two_sessions_if_they_are_large() {
    let codes = Kind::Category((0..20_000).map(|code| code.to_string()).collect());
    let row = row_of([("code", codes)]);
    let clinic = Clinic::reading(vec![Input::Row(row.clone())]);
    let lines = String::from_iter((0..600).map(|code| format!("{code}\n")));
    clinic.site.write("t.csv", format!("code\n{lines}"));
    let server = clinic.serve("");
    let run = clinic.site.invited("lab", &server, "--json --input t.csv");
    let scores = |code| clinic.scores_of(&row.encode(&[Entry::Category(code)]));
    let expected = Vec::from_iter((0..600).map(scores));
    assert_eq!(field(&run.succeeds().records(), "scores"), expected);
    wait_until(|| server.log().matches("a session ended").count() == 2);
}

#[test]
fn asking_does_not_wait_for_the_output_to_be_read() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    // With these ids, the answers fill the pipe and the spool's memory.
    site.write(
        "t.csv",
        table(0..600).replace("patient-", &"p".repeat(12_000)),
    );
    let server = clinic.serve("--max-batch 50");
    let arguments = "--credentials lab.credentials --json --id patient --input t.csv";
    let mut command = site.client_command(&server.address, arguments);
    let client = command.stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| site.used("lab") == 600);
    let records = Run::from(client.wait_with_output().unwrap())
        .succeeds()
        .records();
    assert_eq!(field(&records, "scores"), clinic.scores(0..600));
}

#[test]
fn a_resumed_table_pays_only_for_rows_that_are_new_or_changed() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    site.owner("budget lab 3").succeeds();
    let server = clinic.serve("");
    let resume = || {
        site.invited(
            "lab",
            &server,
            "--resume journal --json --id patient --input t.csv",
        )
    };
    let misfit = "patient-old,130,1.5,male\n";
    site.write(
        "t.csv",
        format!("{HEADER}{misfit}{}{}{}", line(0), line(1), line(2)),
    );
    assert!(resume().stderr.contains("stopped at 2 of 4"));

    site.owner("budget lab 100").succeeds();
    let edited = line(4).replace("patient-4", "patient-0");
    site.write(
        "t.csv",
        format!("{HEADER}{}{}{misfit}{edited}", line(2), line(1)),
    );
    let run = resume();
    assert_eq!(field(&run.records(), "scores"), clinic.scores([2, 1, 4]));
    assert_eq!(
        json!(field(&run.records(), "resumed")),
        json!([null, true, null])
    );
    assert!(
        run.stderr
            .contains("row 3 (line 4, id patient-old): column")
    );
    assert_eq!(site.used("lab"), 5);
}

#[test]
fn a_journal_holds_no_cell_and_its_keys_need_the_users_secret() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    site.write("t.csv", table(0..1));
    let server = clinic.serve("");
    let resume = |journal: &str, state: &str| {
        let arguments =
            format!("--resume {journal} --state-dir {state} --json --id patient --input t.csv");
        site.invited("lab", &server, &arguments)
    };
    let key = |journal: &str, state: &str| {
        resume(journal, state).succeeds();
        let text = fs::read_to_string(site.path(journal)).unwrap();
        assert!(text.starts_with("{\"onn_answers\":3}\n"));
        assert!(
            !text.contains("patient") && !text.contains("female"),
            "{text}"
        );
        text.lines().last().unwrap().parse::<Value>().unwrap()["scan"].take()
    };
    assert_eq!(key("first", "mine"), key("second", "mine"));
    assert_ne!(key("first", "mine"), key("third", "other"));
    resume("first", "other").fails_with("another secret");
    assert_eq!(site.used("lab"), 3);
}

#[test]
fn rows_that_the_servers_columns_make_equal_are_all_sent() {
    let clinic = Clinic::reading(vec![Input::Row(row_of([(
        "sex",
        Kind::categories(["female", "male"]),
    )]))]);
    let server = clinic.serve("");
    for patients in [2, 4] {
        clinic.site.write("t.csv", table(0..patients));
        (clinic
            .site
            .invited("lab", &server, "--resume journal --input t.csv"))
        .succeeds();
        assert_eq!(clinic.site.used("lab"), u64::from(patients));
    }
}

#[test]
fn the_list_of_models_shows_columns_and_cuts_a_long_one_short() {
    let clinic = Clinic::new();
    let hostile = |column| (format!("\u{202e}{column:0200}"), Kind::categories(["a"]));
    let wide = Clinic::reading(vec![Input::Row(row_of((0..1000).map(hostile)))]);
    fs::copy(wide.site.path("risk.onn"), clinic.site.path("wide.onn")).unwrap();
    let server = clinic.serve("--model wide.onn");
    let models = |arguments| clinic.site.invited("lab", &server, arguments).succeeds();
    let text = models("models").stdout;
    let columns = "  age: a whole number from 0 to 120\n  marker: a number, or missing\n  sex: one of \"female\", \"male\"\nwide: 1000 columns";
    assert!(
        text.starts_with("risk: 3 columns") && text.contains(columns),
        "{text}"
    );
    assert!(text.contains("cut short") && text.len() < 10_000 && !text.contains('\u{202e}'));

    let listed = models("models --json").records();
    let age = &listed[0]["table"]["columns"][0];
    assert_eq!(
        json!(["name", "type", "high", "optional"].map(|name| &age[name])),
        json!(["age", "integer", 120.0, false])
    );
    assert_eq!(listed[0]["table"]["columns"][2]["categories"][1], "male");
    assert_eq!(listed[1]["table"]["column_count"], 1000);
    let whole = models("models wide --json").records();
    assert_eq!(whole[0]["table"]["columns"].as_array().unwrap().len(), 1000);
}

#[test]
fn the_library_asks_about_rows_from_memory_and_from_a_file() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    site.write("t.csv", table(0..5));
    let server = clinic.serve("--max-batch 2");
    let client = Client::new(Some(&server.address), Some(&site.path("lab.credentials"))).unwrap();
    let mut session = client.with_hint_cache(None).open(None).unwrap();
    let scores = |reply: &Reply| json!(reply.open().unwrap().scores);

    let (age, marker, sex) = cells(7);
    let rows = [
        [Text(sex), Number(marker), Text("extra"), Number(age)],
        [Text("other"), Number(marker), Text("extra"), Number(age)],
    ];
    let replies = session
        .query_rows(&["SEX", "marker", "note", "age"], &rows)
        .unwrap();
    assert_eq!([scores(&replies[0])], clinic.scores([7])[..]);
    let column = "sex".into();
    let reason = Unfit::UnknownCategory;
    assert_eq!(replies[1].open(), Err(NoAnswer::Value { column, reason }));
    let lacking = session.query_rows(&["sex", "mark", "note", "age"], &rows);
    assert!(matches!(lacking, Err(Error::Column(name)) if name == "marker"));
    let ragged = session.query_rows(&["sex", "marker", "age"], &rows);
    assert!(matches!(ragged, Err(Error::RowLength(0))));

    // A program that was written for scans gets an error.
    let digit = scan::load(&site.path("digit.png"), session.model().input()).unwrap();
    assert!(matches!(
        session.query(&[digit]),
        Err(Error::NotForScans(_))
    ));
    assert_eq!(site.used("lab"), 2);

    let options = sample::Options::default();
    let asked = Vec::from_iter(session.query_file(site.path("t.csv"), &options));
    let answers = asked
        .iter()
        .map(|(_, reply)| scores(reply.as_ref().unwrap()));
    assert_eq!(Vec::from_iter(answers), clinic.scores(0..5));

    site.owner("budget lab 9").succeeds();
    let asked = Vec::from_iter(session.query_file(site.path("t.csv"), &options));
    let [_, (_, Ok(_)), (origin, Err(Error::BudgetSpent(_)))] = &asked[..] else {
        panic!("{asked:?}");
    };
    assert_eq!(origin.row, Some(3));
}
