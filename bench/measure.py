"""Times the real programs on folders of models, and prints Markdown tables."""

import argparse
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import models
import pacs
import proofs
import reading
import report
import shapes
import solve
import tables
import texts
from programs import (
    Listener,
    Words,
    ask_daemon,
    listening,
    megabytes,
    python_queries,
    run,
    summary,
)

Record = dict[str, Any]

# Each measurement takes as many queries as fit in about so many seconds.
SECONDS = 1.5
# Beyond these sizes, in MB a query, only loopback and the command line are measured, or nothing.
EVERY_WAY_MB = 32
CIRCUIT_MB = 250
# Beyond this, a model gets two queries on loopback, and nothing else.
TWO_QUERIES_MB = 500
# The models that are also compiled with --approximate.
APPROXIMATE = ("cifar-minionn", "resnet18")
# A larger model is sent so many images over the WAN in one run, to see how full it keeps the link.
FILLING_IMAGES = 8
# What the runner of SPU calls each model.
SPU_SHAPES = {"mnist-a": "mlp", "mnist-c": "cnn_swap", "cifar-minionn": "cifar", "resnet18": "resnet18"}


class Bench:
    """One compiled model. Every private answer is checked against the reference."""

    def __init__(self, programs: Path, model: models.Model, scratch: Path) -> None:
        self.programs, self.model, self.scratch = programs, model, scratch
        self.file, self.credentials = scratch / "model.onn", scratch / "lab.credentials"
        os.environ.update(ONN_CACHE_DIR=str(scratch / "cache"), ONN_STATE_DIR=str(scratch / "state"))
        server = programs / "onn-server"
        self.compiled = run([server, "compile", model.onnx, "-o", self.file, *model.compile_options()])
        reference = run([server, "evaluate", self.file, "--json", "--image", *model.images]).records()
        self.classes = [record["class"] for record in reference]
        run([server, "invite", "lab", "--budget", "1000000", "-o", self.credentials])

    def compilation(self) -> Record:
        agreed = sum(ours == theirs for ours, theirs in zip(self.classes, self.model.float_classes(), strict=True))
        return {
            "seconds": self.compiled.seconds,
            "memory": self.compiled.megabytes,
            "agreed": agreed,
            "images": len(self.classes),
        }

    def fits_circuit(self) -> bool:
        size = re.search(
            r"circuit: ([\d.]+) (\w)B a query", run([self.programs / "onn-server", "inspect", self.file]).output
        )
        return size is not None and (size[2] == "k" or (size[2] == "M" and float(size[1]) <= CIRCUIT_MB))

    @contextmanager
    def server(self, options: Words, tls: str) -> Iterator[Listener]:
        with listening(
            [self.programs / "onn-server", "--model", self.file, "--listen", "127.0.0.1:0", "--tls", tls, *options]
        ) as server:
            yield server

    def checked(self, records: list[Record]) -> list[Record]:
        if [record["class"] for record in records] != self.classes[: len(records)]:
            raise RuntimeError(f"{self.model.name}: a private answer differs from the reference")
        return records

    def client(self, target: Words, images: int, *options: str) -> tuple[list[Record], Record]:
        done = run([self.programs / "onn-client", *target, "--json", *options, "--image", *self.model.images[:images]])
        return self.checked(done.records()), {"seconds": done.seconds, "memory": done.megabytes}

    def queries(self, seconds_each: float) -> int:
        return min(max(int(SECONDS / seconds_each), 3), 200, len(self.classes))

    def one_at_a_time(self, target: Words, seconds_each: float) -> Record:
        """The queries of one session after its first."""
        records, whole = self.client(target, self.queries(seconds_each) + 1, "--batch", "1")
        return summary(records[1:]) | {"memory": whole["memory"]}

    def on_loopback(self, options: Words) -> Record:
        with self.server(options, "optional") as server:
            target = ["--server", server.address]
            shutil.rmtree(self.scratch / "cache", ignore_errors=True)
            (cold, later), whole = self.client(target, 2, "--batch", "1")
            is_huge = megabytes(later) > TWO_QUERIES_MB
            second = summary([later]) | {"memory": whole["memory"]}
            result: Record = {
                "cold": summary([cold]),
                "later": second if is_huge else self.one_at_a_time(target, later["seconds"]),
                "server_memory": server.megabytes(),
            }
            if megabytes(later) > EVERY_WAY_MB and "layered" in options and not is_huge:
                return result | {"daemon": self.daemon(target, 3), "filling": self.filling(server)}
            if megabytes(later) > EVERY_WAY_MB:
                return result
            count = self.queries(result["later"]["seconds"])
            result["new_process"] = {
                "seconds": statistics.median(self.client(target, 1)[1]["seconds"] for _ in range(min(count, 15)))
            }
            result["batch"] = {"seconds": self.client(target, count)[1]["seconds"] / count}
            library = run([self.programs / "examples" / "classify", *target, *self.model.images[: count + 1]])
            result["library"] = summary(self.checked(library.records())[1:])
            calls, result["python"] = python_queries(server.address, "each-image", self.model.images[: count + 1])
            self.checked(calls)
            if self.model.name == pacs.MODEL and "layered" in options:
                sent = self.programs, target, self.model.images
                result["pacs"] = [pacs.measure(*sent, scans, self.scratch) for scans in pacs.COUNTS]
            return result | {"daemon": self.daemon(target, min(count, 10))}

    def daemon(self, target: Words, count: int) -> Record:
        with listening([self.programs / "onn-client", "daemon", *target, "--listen", "127.0.0.1:0"]) as daemon:
            return summary(self.checked([ask_daemon(daemon, image) for image in self.model.images[:count]]))

    def filling(self, server: Listener) -> Record:
        """A whole process on the WAN, and the megabits a second that it sends and receives."""
        with listening([self.programs / "onn-link", "wan", "--to", server.address]) as proxy:
            records, whole = self.client(["--server", proxy.address], FILLING_IMAGES)
        rates = {
            way: sum(record[f"bytes_{way}"] for record in records) * 8e-6 / whole["seconds"]
            for way in ("sent", "received")
        }
        return rates | {"seconds": whole["seconds"] / FILLING_IMAGES, "memory": whole["memory"]}

    def approximate(self, exact: Record) -> Record:
        """Later queries of the model compiled with --approximate. Its answers may differ from the reference's."""
        server, file = self.programs / "onn-server", self.scratch / "approximate.onn"
        run([server, "compile", self.model.onnx, "-o", file, "--approximate", *self.model.compile_options()])
        with listening([server, "--model", file, "--listen", "127.0.0.1:0", "--tls", "optional"]) as listener:
            images = self.model.images[: self.queries(exact["seconds"]) + 1]
            target = ["--server", listener.address, "--json", "--batch", "1"]
            return summary(run([self.programs / "onn-client", *target, "--image", *images]).records()[1:])

    def over_links(self, options: Words, later: Record) -> Record:
        with self.server(options, "required") as server:
            result: Record = {
                "tls": self.one_at_a_time(
                    ["--credentials", self.credentials, "--server", server.address], later["seconds"]
                )
            }
            for link, megabits, delay in (("lan", 1000, 0.001), ("wan", 100, 0.1)):
                with listening([self.programs / "onn-link", link, "--to", server.address]) as proxy:
                    target: Words = ["--credentials", self.credentials, "--server", proxy.address]
                    seconds = later["seconds"] + later["round_trips"] * delay + later["megabytes"] * 8 / megabits
                    result[link] = self.one_at_a_time(target, seconds)
                    if link == "wan" and self.model.name == "mnist-b":
                        result["wan_processes"] = self.wan_showcase(target, options)
            return result

    def wan_showcase(self, target: Words, options: Words) -> Record:
        """The cases for which other systems publish figures on this link."""
        if "circuit" in options:
            return {"daemon": self.daemon(target, 3)}
        return {
            f"{images} in a new process": {"seconds": self.client(target, images)[1]["seconds"]}
            for images in (1, 10, 100)
        }

    def protocols(self) -> Record:
        ways = {"layered": ["--protocol", "layered"]}
        if self.fits_circuit():
            ways["circuit"] = ["--protocol", "circuit"]
        if self.model.name == "mnist-a":
            ways["circuit, public weights"] = ["--protocol", "circuit", "--public-weights"]
        results = {}
        for name, options in ways.items():
            results[name] = self.on_loopback(options)
            if results[name]["later"]["megabytes"] <= EVERY_WAY_MB:
                results[name] |= self.over_links(options, results[name]["later"])
        return results


def time_spu(runner: Path, shape: str) -> Record:
    """SPU at its fastest setting. A shape that takes minutes gets one query after the first."""
    queries = {"resnet18": "2", "bert_block": "2", "cifar": "4"}.get(shape, "12")
    result = run([runner, shape, "time", queries]).records()[-1]
    link = result["mean_link"]
    return {
        "seconds": result["later"]["wall_min_med_max"][1],
        "megabytes": link["client_sent_MB"] + link["client_recv_MB"],
    }


def measure(programs: Path, folder: Path, scratch: Path, spu: Path | None) -> Record:
    bench = Bench(programs, models.load(folder, scratch), scratch / folder.name)
    result = {"compile": bench.compilation(), "protocols": bench.protocols()}
    if folder.name in APPROXIMATE:
        result["approximate"] = bench.approximate(result["protocols"]["layered"]["later"])
    if spu and folder.name in SPU_SHAPES:
        result["spu"] = time_spu(spu, SPU_SHAPES[folder.name])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="folders of models, or single models")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--shapes", action="store_true", help="add untrained models of unusual shapes")
    parser.add_argument(
        "--spu", type=Path, metavar="RUNNER", help="a program that times SPU, to run beside each model that it has"
    )
    parser.add_argument(
        "--concrete", type=Path, metavar="RUNNER", help=f"a program that times Concrete-ML on {tables.LONG_MODEL}"
    )
    parser.add_argument("--forests", action="store_true", help="add two untrained forests, one ten times the other")
    parser.add_argument("--proofs", action="store_true", help="time proofs in place of queries, and add VGG-16")
    parser.add_argument(
        "--ezkl", type=Path, metavar="RUNNER", help=f"a program that times EZKL's proof for {proofs.EZKL_MODEL}"
    )
    parser.add_argument("--solve", action="store_true", help="only count the queries that give a linear model away")
    parser.add_argument("--reading", action="store_true", help="only time the reading of large scans and long tables")
    parser.add_argument("--sampling", action="store_true", help="only time verifiable sampling")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the comparison with SPU")
    arguments = parser.parse_args()
    if arguments.sampling:
        os.chdir(Path(__file__).parents[1])
        os.execvp("cargo", ["cargo", "bench", "--package", "onn-proof"])
    results: dict[str, Record] = {}
    on_rows: dict[str, Record] = {}
    on_text: dict[str, Record] = {}
    proved: dict[str, Record] = {}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if arguments.solve:
            rows = [[deviation, f"{count:,.0f}"] for deviation, count in solve.measure(arguments.programs, scratch).items()]
            print(report.table("Solving a linear model", ["`--noise`", "Queries"], rows))
            return
        if arguments.reading:
            print(report.table_of_reading(reading.measure(arguments.programs, scratch)))
            return
        if arguments.shapes:
            shapes.write(scratch / "shapes")
        if arguments.proofs:
            shapes.vgg_16().save(scratch / "shapes" / "vgg-16")
        if arguments.forests:
            tables.write_forests(scratch / "shapes")
        for folder in models.find([*arguments.folders, scratch / "shapes"]):
            print(f"measuring {folder.name}", file=sys.stderr)
            (scratch / folder.name).mkdir()
            if arguments.proofs:
                proved[folder.name] = proofs.measure(arguments.programs, folder, scratch / folder.name, arguments.ezkl)
            elif texts.is_text_model(folder):
                on_text[folder.name] = texts.measure(arguments.programs, folder, scratch / folder.name)
                if arguments.spu and folder.name == texts.SPU_MODEL:
                    block = time_spu(arguments.spu, "bert_block")
                    on_text[folder.name]["spu"] = {key: texts.SPU_BLOCKS * value for key, value in block.items()}
            elif tables.is_table_model(folder):
                on_rows[folder.name] = tables.measure(arguments.programs, folder, scratch / folder.name)
                if arguments.concrete and folder.name == tables.LONG_MODEL:
                    on_rows[folder.name]["concrete"] = run([arguments.concrete]).records()[-1]
            else:
                results[folder.name] = measure(arguments.programs, folder, scratch, arguments.spu)
            if arguments.json:
                arguments.json.write_text(json.dumps(results | on_rows | on_text | proved, indent=1))
    if not results | on_rows | on_text | proved:
        parser.error("no model was found: name a folder of models, or use --shapes")
    print(report.tables(results), report.tables_on_rows(on_rows), report.tables_on_text(on_text), sep="\n")
    print(report.tables_of_proofs(proved))
    if arguments.chart:
        arguments.chart.write_text(report.chart(results))


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"error: {error}")
