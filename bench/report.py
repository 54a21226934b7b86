"""The measurements as Markdown tables and as a chart."""

import math
from html import escape
from typing import Any

Record = dict[str, Any]


def figure(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(record: Record | None) -> str:
    if record is None:
        return ""
    seconds = record["seconds"]
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def with_overhead(record: Record) -> str:
    """A time from Python, with what the package adds to the Rust library's."""
    return f"{duration(record)} (+{100 * record['overhead']:.1f}%)"


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows]]
    return "\n".join([f"## {title}", "", *lines, ""]) if rows else ""


def against_spu(results: dict[str, Record]) -> list[tuple[str, Record, Record]]:
    return [
        (name, model["protocols"]["layered"]["later"], model["spu"])
        for name, model in results.items()
        if "spu" in model
    ]


def tables(results: dict[str, Record]) -> str:
    runs = [([name, protocol], run) for name, model in results.items() for protocol, run in model["protocols"].items()]
    peers = [
        [
            name,
            duration(ours),
            duration(spu),
            f"{spu['seconds'] / ours['seconds']:.0f}×",
            figure(ours["megabytes"]),
            figure(spu["megabytes"]),
        ]
        for name, ours, spu in against_spu(results)
    ]
    queries = [
        [
            *names,
            duration(run["later"]),
            figure(run["later"]["megabytes"]),
            f"{run['later']['round_trips']:.0f}",
            duration(run["cold"]),
            figure(run["cold"]["megabytes"]),
            f"{run['server_memory']:.0f} / {run['later']['memory']:.0f}",
        ]
        for names, run in runs
    ]
    ways = ["new_process", "batch", "library", "daemon", "tls", "lan", "wan"]
    interfaces = [
        [*names, *(duration(run[way]) for way in ways), with_overhead(run["python"])]
        for names, run in runs
        if "wan" in run
    ]
    stored = [
        [names[0], f"{sent['scans']:,}", duration(sent["stored"]), duration(sent), f"{sent['memory']:.0f}"]
        for names, run in runs
        for sent in run.get("pacs", [])
    ]
    distant = [
        [*names, case, duration(record)] for names, run in runs for case, record in run.get("wan_processes", {}).items()
    ]
    large = [
        [
            names[0],
            duration(run["daemon"]),
            duration(fill),
            *(f"{fill[key]:.0f}" for key in ("sent", "received", "memory")),
        ]
        for names, run in runs
        if (fill := run.get("filling"))
    ]
    approximate = [
        [name, *(cell for run in pair for cell in (duration(run), figure(run["megabytes"])))]
        for name, model in results.items()
        if "approximate" in model
        for pair in [(model["protocols"]["layered"]["later"], model["approximate"])]
    ]
    compiles = [
        [name, duration(done), f"{done['memory']:.0f}", f"{done['agreed']} of {done['images']}"]
        for name, done in ((name, model["compile"]) for name, model in results.items())
    ]
    named = ["Model", "Protocol"]
    parts = [
        table("Against SPU", ["Model", "`layered`", "SPU", "Faster", "MB", "SPU's MB"], peers),
        table(
            "A query on loopback",
            [*named, "Time", "MB", "Round trips", "First, cold", "Its MB", "Peak MB, server / client"],
            queries,
        ),
        table(
            "Interfaces and links",
            [*named, "New process", "In a batch", "Library", "Daemon", "TLS", "LAN", "WAN", "Python"],
            interfaces,
        ),
        table("By C-STORE", ["Model", "Scans", "Stored, each", "Answered, each", "Daemon's peak MB"], stored),
        table("On the WAN", [*named, "Images", "Time"], distant),
        table(
            "Large models",
            ["Model", "Daemon, on loopback", "WAN, an image", "Mbit/s up", "Mbit/s down", "Client's peak MB"],
            large,
        ),
        table("Approximate models", ["Model", "Exact", "MB", "Approximate", "MB"], approximate),
        table("Compiling", ["Model", "Time", "Peak MB", "Same class as onnxruntime"], compiles),
    ]
    return "\n".join(part for part in parts if part)


def tables_on_rows(results: dict[str, Record]) -> str:
    runs = {name: model["layered"] for name, model in results.items()}
    peers = [
        [
            name,
            duration(ours),
            duration(peer),
            f"{peer['seconds'] / ours['seconds']:,.0f}×",
            figure(ours["megabytes"]),
            figure(peer["MB"]),
        ]
        for name, model in results.items()
        for ours, peer in [(model["layered"]["batch"], model.get("concrete"))]
        if peer
    ]
    alone = [
        [
            name,
            duration(run["later"]),
            figure(run["later"]["megabytes"]),
            f"{run['later']['round_trips']:.1f}",
            figure(run["hint"]),
            duration(run["new_process"]),
            figure(run["new_process"]["megabytes"]),
            duration(run["daemon"]),
            with_overhead(run["python_row"]),
        ]
        for name, run in runs.items()
    ]
    batches = [
        [
            name,
            f"{batch['rows']:,}",
            duration(batch),
            figure(batch["megabytes"]),
            f"{run['server_memory']:.0f} / {batch['memory']:.0f}",
            duration(run["python_frame"]) if batch is run["batch"] else "",
        ]
        for name, run in runs.items()
        for batch in [run["batch"], *run.get("long", [])]
    ]
    circuits = [
        [name, duration(run), figure(run["megabytes"])] for name, model in results.items() if (run := model["circuit"])
    ]
    answers = [
        [
            name,
            duration(done),
            f"{done['rows']:,} + {done['edges']:,}",
            f"{done['agreed'] or ''}",
            f"{done['largest_error']:.1g}",
            f"{model['random_leaves']['largest_error']:.1g}" if "random_leaves" in model else "",
        ]
        for name, model in results.items()
        for done in [model["agreement"]]
    ]
    parts = [
        table("Against Concrete-ML", ["Model", "`layered`", "Concrete-ML", "Faster", "MB", "Its MB"], peers),
        table(
            "One row",
            ["Model", "Time", "MB", "Round trips", "Hint, MB", "New process", "Its MB", "Daemon", "Python"],
            alone,
        ),
        table("A table", ["Model", "Rows", "Time a row", "MB a row", "Peak MB, server / client", "Python"], batches),
        table("Rows under `circuit`", ["Model", "Time a row", "MB a row"], circuits),
        table(
            "Compiling for rows",
            ["Model", "Time", "Test rows + at thresholds", "Same class", "Largest error", "With random leaves"],
            answers,
        ),
    ]
    return "\n".join(part for part in parts if part)


def tables_on_text(results: dict[str, Record]) -> str:
    peers = [
        [name, duration(ours), duration(spu), f"{spu['seconds'] / ours['seconds']:.0f}×", *sizes]
        for name, model in results.items()
        for ours, spu in [(model["later"], model.get("spu"))]
        if spu
        for sizes in [(figure(ours["megabytes"]), figure(spu["megabytes"]))]
    ]
    queries = [
        [
            name,
            duration(model["later"]),
            figure(model["later"]["megabytes"]),
            f"{model['later']['round_trips']:,.0f}",
            figure(model["hint"]),
            duration(model["cold"]),
            f"{model['memory']['server']:,.0f} / {model['memory']['client']:,.0f}",
            duration(model["daemon"]),
            with_overhead(model["python"]),
        ]
        for name, model in results.items()
    ]
    compiles = [
        [name, duration(done), f"{done['memory']:,.0f}", f"{model['agreed']} of {model['texts']}"]
        for name, model in results.items()
        for done in [model["compile"]]
    ]
    names = dict.fromkeys(part for model in results.values() for part in model["parts"])
    by_part = [[part, *(figure(model["parts"].get(part, 0)) for model in results.values())] for part in names]
    parts = [
        table("Text against SPU", ["Model", "`layered`", "SPU", "Faster", "MB", "SPU's MB"], peers),
        table(
            "A text",
            ["Model", "Time", "MB", "Round trips", "Hint, MB", "First, cold", "Peak MB, server / client", "Daemon", "Python"],
            queries,
        ),
        table("Compiling for text", ["Model", "Time", "Peak MB", "Same answer as onnxruntime"], compiles),
        table("MB by operator", ["Part", *results], by_part),
    ]
    return "\n".join(part for part in parts if part)


def tables_of_proofs(results: dict[str, Record]) -> str:
    def cells(proof: Record) -> list[str]:
        memory = f"{proof['prove']['memory']:,.0f} / {proof['verify']['memory']:,.0f}"
        return [duration(proof["prove"]), duration(proof["verify"]), figure(proof["kilobytes"]), memory]

    peers = [
        [name, duration(ours), f"{ezkl['prove_s']:.3g} s", f"{ezkl['prove_s'] / ours['seconds']:.0f}×", *sizes]
        for name, model in results.items()
        for ours, ezkl in [(model.get("uncommitted", {}), model.get("ezkl"))]
        if ezkl
        for sizes in [(duration({"seconds": ezkl["verify_s"]}), figure(ezkl["proof_kB"]))]
    ]
    answers = [
        [name, duration(model["commit"]), *cells(model["answer"]), " / ".join(map(duration, model["python"].values()))]
        for name, model in results.items()
    ]
    accuracy = [[name, *cells(model["accuracy"])] for name, model in results.items() if "accuracy" in model]
    header = ["Prove", "Verify", "kB", "Peak MB, prover / verifier"]
    parts = [
        table("Against EZKL", ["Model", "Commit and prove", "EZKL's proof", "Faster", "Its verifier", "Its kB"], peers),
        table("A proof of one answer", ["Model", "Commit", *header, "Python, prove / verify"], answers),
        table("A proof of accuracy", ["Model", *header], accuracy),
    ]
    return "\n".join(part for part in parts if part)


def table_of_reading(results: list[Record]) -> str:
    rows = [[read["kind"], read["size"], duration(read), f"{read['memory']:.0f}"] for read in results]
    return table("Reading", ["File", "Size", "Time", "Peak MB"], sorted(rows, key=lambda row: row[0]))


def chart(results: dict[str, Record]) -> str:
    """Time per query beside SPU's, as dots on a logarithmic axis from 1 ms to 1000 s."""
    rows = against_spu(results)
    height = 70 + 40 * len(rows)

    def x(seconds: float) -> float:
        return round(150 + 90 * math.log10(seconds * 1000), 1)

    def text(left: float, top: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    parts = [
        f'<rect width="720" height="{height}" fill="#fff"/>',
        text(16, 22, "Time per query, both parties on one machine", "start"),
    ]
    for seconds in (10.0**power for power in range(-3, 4)):
        parts.append(f'<path d="M{x(seconds)} 34V{height - 28}" stroke="#ddd"/>')
        parts.append(text(x(seconds), height - 12, duration({"seconds": seconds}), colour="#666"))
    for index, (name, ours, spu) in enumerate(rows):
        y = 66 + 40 * index
        parts += [
            text(16, y + 4, name, "start"),
            f'<path d="M{x(ours["seconds"])} {y}H{x(spu["seconds"])}" stroke="#bbb" stroke-width="2"/>',
        ]
        for label, record, colour in (("onn", ours, "#0b7a6c"), ("SPU", spu, "#a85400")):
            parts.append(f'<circle cx="{x(record["seconds"])}" cy="{y}" r="5" fill="{colour}"/>')
            parts.append(text(x(record["seconds"]), y - 10, f"{label} {duration(record)}", colour=colour))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {height}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>", ""])
