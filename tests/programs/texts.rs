//! Texts through both programs, the library and the daemon.

use std::fs;

use onn_client::{Client, Fitting};
use onn_encoding::text::Padding;
use onn_model::{Model, Reveal, Text};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::clinic::field;
use crate::harness::{PROTOCOLS, Run, Server, Site};
use crate::lab::Daemon;

const WORD_PIECE: &str = include_str!("../../encoding/tokenizer/tests/tokenizers/word-piece.json");
const UNIGRAM: &str = include_str!("../../encoding/tokenizer/tests/tokenizers/unigram.json");

/// The text of each token of `UNIGRAM`. The first ends a text.
const PIECES: [&str; 12] = [
    "</s>",
    "<unk>",
    " ",
    " no",
    " lung",
    "s",
    "<",
    "/",
    ">",
    "\n",
    "\u{1b}[2J\u{9b}",
    "=1",
];
const LONG: &str = "no acute findings, lungs clear";
const LONG_CUT: [u32; 8] = [2, 4, 5, 6, 7, 11, 8, 3];

/// A site with `notes.onn`, which takes 8 tokens, and `lab` invited.
struct Ward {
    site: Site,
    model: Model,
}

impl Ward {
    fn classifying() -> Self {
        Self::new(WORD_PIECE, 17, Some(3), 1)
    }

    /// The first model whose continuation of "no lungs" by four tokens `is_wanted`.
    fn generating(is_wanted: impl Fn(&[u32]) -> bool) -> Self {
        let suits = |&seed: &u64| is_wanted(&continued(&model(UNIGRAM, 12, None, seed), 4));
        Self::new(UNIGRAM, 12, None, (0..1000).find(suits).unwrap())
    }

    fn new(tokenizer: &str, vocabulary: usize, classes: Option<usize>, seed: u64) -> Self {
        let site = Site::new();
        let model = model(tokenizer, vocabulary, classes, seed);
        let model = model.with_tokenizer(tokenizer.to_owned().into()).unwrap();
        model.save(&site.path("notes.onn")).unwrap();
        site.invite("lab", 1000);
        Self { site, model }
    }

    fn serve(&self, options: &str) -> Server {
        self.site.serve(&format!("--model notes.onn {options}"))
    }

    fn ask(&self, server: &Server, texts: &[&str], options: &str) -> Run {
        let options = format!("--credentials lab.credentials {options}");
        let mut command = self.site.client_command(&server.address, &options);
        command.args(texts.iter().flat_map(|text| ["--text", text]));
        Run::of(command)
    }

    fn daemon(&self, server: &Server, options: &str) -> Daemon {
        let options = format!("--credentials lab.credentials {options}");
        Daemon::start(&self.site, &server.address, &options)
    }

    fn scores(&self, ids: &[u32]) -> Value {
        json!(self.model.plan().output.logits(&sums(&self.model, ids)))
    }
}

fn model(tokenizer: &str, vocabulary: usize, classes: Option<usize>, seed: u64) -> Model {
    let text = Text {
        tokens: 8,
        vocabulary,
        pad_id: 0,
        padding: classes.map_or(Padding::Left, |_| Padding::Right),
        tokenizer_digest: blake3::hash(tokenizer.as_bytes()).into(),
    };
    onn_model::random::model_of_text(&mut StdRng::seed_from_u64(seed), text, classes)
}

fn sums(model: &Model, ids: &[u32]) -> Vec<i32> {
    model.evaluate(&model.plan().text().unwrap().encode(ids))
}

/// So many tokens after "no lungs".
fn continued(model: &Model, count: usize) -> Vec<u32> {
    let mut ids = vec![3, 4, 5];
    for _ in 0..count {
        let answer = model
            .plan()
            .output
            .answer(&sums(model, &ids), Reveal::Label);
        ids.push(answer.classes[0] as u32);
    }
    ids.split_off(3)
}

fn spelled(tokens: &[u32]) -> String {
    tokens.iter().map(|&id| PIECES[id as usize]).collect()
}

#[test]
fn typed_texts_files_and_rows_get_the_references_answers() {
    for protocol in PROTOCOLS {
        let ward = Ward::classifying();
        ward.site.write("in/a.TXT", "\u{feff}Lungs clear\r\n");
        ward.site
            .write("in/b.csv", "case,text\nc1,\"no,\nclear\"\n");
        let server = ward.serve(&format!("--protocol {protocol} --reveal scores"));
        let answers =
            (ward.ask(&server, &["no", "[SEP]"], "--input in --id case --json")).answers();
        let ids = [
            &[2, 4, 3][..],
            &[2, 13, 15, 14, 3],
            &[2, 8, 7, 9, 3],
            &[2, 4, 11, 9, 3],
        ];
        assert_eq!(field(&answers, "scores"), ids.map(|ids| ward.scores(ids)));
        assert_eq!(
            field(&answers[..3], "file"),
            ["text 1", "text 2", "in/a.TXT"]
        );
        assert_eq!(answers[3]["id"], "c1");
        let clear = ward
            .site
            .owner("evaluate notes.onn --input in --id case --json");
        assert_eq!(clear.answers(), answers[2..]);
    }
}

#[test]
fn a_long_text_is_sent_and_refused_until_it_may_be_cut_whatever_the_journal_holds() {
    let ward = Ward::classifying();
    let server = ward.serve("--reveal scores");
    for _ in 0..2 {
        let run = ward.ask(&server, &[LONG, "", "no"], "--json --resume j");
        assert_eq!((run.code, run.records().len()), (Some(1), 1));
        assert!(
            run.stderr
                .contains("text 1: the text has 10 tokens and the model has room for 8")
        );
        assert!(run.stderr.contains("text 2: the text is empty"));
        assert_eq!(ward.site.used("lab"), 3);
    }
    let cut = |format: &str| {
        ward.ask(
            &server,
            &[LONG, "no"],
            &format!("--truncate --resume j {format}"),
        )
    };
    let answers = cut("--json").answers();
    assert_eq!(answers[0]["scores"], ward.scores(&LONG_CUT));
    assert_eq!(field(&answers, "truncated"), [json!(true), Value::Null]);
    assert_eq!(cut("").stdout.matches("(truncated)").count(), 1);
    let table = cut("--csv").stdout;
    assert!(
        table.starts_with("file,row,line,id,class,label,truncated,") && table.contains(",true,")
    );
    assert_eq!(ward.site.used("lab"), 5);
    assert!(
        ward.ask(&server, &[LONG], "--json --resume j")
            .records()
            .is_empty()
    );
    assert!(
        !fs::read_to_string(ward.site.path("j"))
            .unwrap()
            .contains("acute")
    );
}

#[test]
fn a_tokenizer_that_picks_out_a_word_changes_nothing_that_is_sent() {
    let mut tokenizer: Value = WORD_PIECE.parse().unwrap();
    let step =
        json!({"type": "Replace", "pattern": {"String": "lung"}, "content": "lung".repeat(16)});
    tokenizer["normalizer"] = json!({"type": "Sequence", "normalizers": vec![step; 12]});
    let ward = Ward::new(&tokenizer.to_string(), 17, Some(3), 1);
    let server = ward.serve("");
    let run = ward.ask(&server, &["lung", "no"], "--csv");
    assert!(
        run.stderr
            .contains("text 1: the model's tokenizer fails on the text"),
        "{run:?}"
    );
    assert!(!run.stderr.contains("text 2"), "{run:?}");
    assert_eq!(ward.site.used("lab"), 2);
}

#[test]
fn the_tokenizer_is_cached_checked_and_kept_from_strangers() {
    let ward = Ward::classifying();
    let server = ward.serve("--tls required");
    let digest = blake3::hash(WORD_PIECE.as_bytes());
    let entry = ward.site.path(&format!("cache/tokenizers-v1/{digest}"));
    let first = ward.ask(&server, &["no"], "--json").answers();
    fs::write(&entry, WORD_PIECE.replace("\"no\"", "\"on\"")).unwrap();
    assert_eq!(ward.ask(&server, &["no"], "--json").answers(), first);
    assert_eq!(fs::read_to_string(entry).unwrap(), WORD_PIECE);
    let stranger = crate::probe::Probe::anonymous(&server).tokenizer(digest.into());
    assert_eq!(stranger.unwrap_err().code(), tonic::Code::Unauthenticated);
}

#[test]
fn what_does_not_suit_a_model_is_refused_before_any_query() {
    let ward = Ward::classifying();
    let server = ward.serve("--model digits");
    (ward.ask(&server, &["no"], "--generate 2")).fails_with("only a next-token model");
    (ward.ask(&server, &["no"], "--model digits")).fails_with("was given texts");
    ward.site.write("a.txt", "no");
    let errors = |options| ward.ask(&server, &[], options).stderr;
    assert!(errors("--input digit.png").contains("for scans, pass --model digits"));
    assert!(errors("--input a.txt --model digits").contains("for texts, pass --model notes"));
    assert_eq!(ward.site.used("lab"), 0);
    (model(WORD_PIECE, 17, Some(3), 1).save(&ward.site.path("bare.onn"))).unwrap();
    (ward.site.owner("--model bare.onn --listen 127.0.0.1:0")).fails_with("tokenizer");
}

#[test]
fn generating_sends_every_query_and_drops_what_follows_the_end() {
    let ward = Ward::generating(|tokens| tokens[0] > 1 && tokens[1] == 0);
    let expected = &continued(&ward.model, 2);
    for (protocol, used) in PROTOCOLS.into_iter().zip([8, 16]) {
        let server = ward.serve(&format!("--protocol {protocol}"));
        // The second would fit, but not with its new tokens.
        let run = ward.ask(
            &server,
            &["no lungs", "no no no no no no"],
            "--generate 4 --json",
        );
        assert!(run.stderr.contains("room for 5"), "{run:?}");
        let answer = &run.records()[0];
        assert_eq!(answer["tokens"], json!(expected));
        assert_eq!(answer["continuation"], spelled(&expected[..1]));
        assert_eq!(ward.site.used("lab"), used);
    }
}

#[test]
fn a_continuation_is_safe_to_print_and_is_resumed_only_at_its_own_length() {
    let ward = Ward::generating(|tokens| {
        tokens[0] == 10 && !tokens.contains(&0) && tokens[1] != tokens[2]
    });
    let expected = continued(&ward.model, 4);
    let server = ward.serve("--reveal top:2");
    let ask = |options: &str| {
        (ward.ask(&server, &["no lungs"], &format!("--resume j {options}"))).succeeds()
    };
    for options in [
        "--json",
        "--csv",
        "",
        "--generate 4 --json",
        "--generate 4 --csv",
        "--generate 4",
    ] {
        let output = ask(options).stdout;
        assert!(
            output.contains("[2J") && !output.contains(['\u{1b}', '\u{9b}']),
            "{output}"
        );
    }
    let one = &ask("--json").records()[0];
    assert_eq!(
        json!([one["class"], one["label"], one["top"][0]["label"]]),
        json!([10, PIECES[10], PIECES[10]])
    );
    let four = &ask("--generate 4 --json").records()[0];
    assert_eq!(
        json!([four["tokens"], four["continuation"]]),
        json!([expected, spelled(&expected)])
    );
    assert_eq!(ward.site.used("lab"), 5);

    ward.site
        .write("t.csv", "text,next\nno lungs,10\nno lungs,3\n");
    let report = ward
        .site
        .owner("evaluate notes.onn --input t.csv --target next");
    assert!(
        report
            .succeeds()
            .stdout
            .ends_with("accuracy: 50.00% (1 of 2)\n")
    );
    (ward.ask(&server, &["no"], "--generate 9")).fails_with("at most 8 tokens");
    ward.site.owner("budget lab 8").succeeds();
    (ward.ask(&server, &["no"], "--generate 4 --json")).fails_with("the budget has 3 left");
}

#[test]
fn the_library_and_the_daemon_generate_too() {
    let ward = Ward::generating(|tokens| !tokens.contains(&0) && tokens[1] != tokens[2]);
    let expected = continued(&ward.model, 4);
    let server = ward.serve("--protocol layered");
    let client = Client::new(
        Some(&server.address),
        Some(&ward.site.path("lab.credentials")),
    );
    let mut session = client.unwrap().with_hint_cache(None).open(None).unwrap();
    let fitting = Fitting {
        truncate: false,
        new_tokens: 4,
    };
    let (_, reply) = session
        .query_texts(&["no lungs"], fitting)
        .unwrap()
        .remove(0);
    drop(session);
    assert_eq!(reply.unwrap().continuation().unwrap().tokens, expected);

    let daemon = ward.daemon(&server, "--generate 2");
    let ask =
        |fields: &[_]| daemon.upload(&ward.site, &[], &[&[("text", "no lungs")], fields].concat());
    assert_eq!(ask(&[]).json()["tokens"], json!(expected[..2]));
    assert_eq!(
        ask(&[("generate", "4")]).json()["continuation"],
        spelled(&expected)
    );
    for count in ["0", "9", "many"] {
        assert_eq!(ask(&[("generate", count)]).status, 400);
    }
    assert_eq!(ward.site.used("lab"), 10);
}

#[test]
fn the_daemon_takes_texts_and_its_status_shows_no_misfit() {
    let ward = Ward::classifying();
    let site = &ward.site;
    site.write("long.txt", LONG);
    site.write("in/a.txt", "no");
    site.write("in/b.csv", "text\nclear\n");
    let server = ward.serve("--reveal scores");
    let daemon = ward.daemon(&server, "--watch in --settle 0.1 --json");
    let watched = || daemon.line_with("\"scores\"").parse::<Value>().unwrap()["scores"].clone();
    assert_eq!(
        [watched(), watched()],
        [[2, 4, 3], [2, 9, 3]].map(|ids| ward.scores(&ids))
    );

    let refused = daemon.upload(site, &["long.txt"], &[]);
    assert_eq!(
        (refused.status, &refused.json()["file"]),
        (200, &json!("long.txt"))
    );
    assert!(refused.body.contains("--truncate"));
    let fields = [("truncate", "true"), ("text", "no")];
    let lines = daemon
        .upload(site, &["long.txt", "in/b.csv"], &fields)
        .lines();
    let ids = [&[2, 4, 3][..], &LONG_CUT, &[2, 9, 3]];
    assert_eq!(field(&lines, "scores"), ids.map(|ids| ward.scores(ids)));
    assert_eq!(lines[1]["truncated"], true);
    assert_eq!(daemon.get("/status").json()["model"]["text"]["tokens"], 8);
    assert_eq!(site.used("lab"), 6);
}
