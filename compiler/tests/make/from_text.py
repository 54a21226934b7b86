"""Trains small models on made-up notes, and exports them with their tokenizer.

Needs torch, transformers, tokenizers, onnx, onnxscript, onnxruntime and pillow.
"""

import csv
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers as hf
from drawings import EXPORTS
from from_attention import shorten_names
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import Tensor, nn

TOKENS, WIDTH, HEADS = 24, 16, 2
CALIBRATION, TEST, TRAINING = 100, 200, 4000
SPECIAL = ["[UNK]", "[PAD]", "[CLS]", "[SEP]"]
PAD = SPECIAL.index("[PAD]")
GRADES = ["no", "mild", "severe"]
# Each finding has one site, which a language model can learn.
SITES = {"fracture": "rib", "edema": "lung", "mass": "liver", "effusion": "pleura"}
WORDS = [*SPECIAL, *GRADES, *SITES, *SITES.values(), "of", "the", "is", "seen", "."]

Inputs = dict[str, Tensor]


def note(rng: random.Random, most: int) -> tuple[str, int]:
    """A note of up to so many sentences, and its worst grade."""
    grades = rng.choices(range(len(GRADES)), [6, 2, 1], k=rng.randint(1, most))
    sentences = []
    for grade in grades:
        finding = rng.choices(list(SITES), [8, 4, 2, 1])[0]
        ending = rng.choices([f"of the {SITES[finding]} .", "is seen .", "."], [6, 2, 1])
        sentences.append(f"{GRADES[grade]} {finding} {ending[0]}")
    words = " ".join(sentences).split()
    return " ".join(words[: len(words) - rng.randrange(2)]), max(grades)


def tokenizer() -> Tokenizer:
    made = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    made.pre_tokenizer = pre_tokenizers.Whitespace()
    made.add_special_tokens(SPECIAL)
    frame = [("[CLS]", SPECIAL.index("[CLS]"))]
    made.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=frame)
    return made


def encoded(texts: list[str], side: str) -> Inputs:
    padded = tokenizer()
    padded.enable_padding(direction=side, pad_id=PAD, length=TOKENS)
    encodings = padded.encode_batch(texts)
    mask = torch.tensor([one.attention_mask for one in encodings])
    return {
        "input_ids": torch.tensor([one.ids for one in encodings]),
        "attention_mask": mask,
        "token_type_ids": torch.zeros_like(mask),
        "position_ids": (mask.cumsum(1) - 1).clamp(min=0),
    }


class Logits(nn.Module):
    """A model with positional inputs and one output."""

    def __init__(self, model: nn.Module, names: list[str], **options: Any) -> None:
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, *values: Tensor) -> Tensor:
        logits: Tensor = self.model(**dict(zip(self.names, values)), **self.options).logits
        return logits


class MeanPooled(nn.Module):
    """As sentence-transformers pools an encoder."""

    names = ("input_ids", "attention_mask")

    def __init__(self) -> None:
        super().__init__()
        self.encoder = hf.BertModel(hf.BertConfig(**sizes()), add_pooling_layer=False)
        self.head = nn.Linear(WIDTH, len(GRADES))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder(ids, mask).last_hidden_state
        weights = mask.unsqueeze(-1).expand(states.size()).float()
        logits: Tensor = self.head((states * weights).sum(1) / weights.sum(1).clamp(min=1e-9))
        return logits


class Convolutional(nn.Module):
    """It finds the padding by its token, and takes each channel's maximum over the rest."""

    names = ("input_ids",)

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(WORDS), 8, padding_idx=PAD)
        self.convolution = nn.Conv1d(8, WIDTH, 3, padding=1)
        self.head = nn.Linear(WIDTH, len(GRADES))

    def forward(self, ids: Tensor) -> Tensor:
        features = self.convolution(self.embedding(ids).transpose(1, 2)).relu()
        features = features.masked_fill((ids == PAD).unsqueeze(1), -torch.inf)
        logits: Tensor = self.head(features.amax(2))
        return logits


def sizes(**more: Any) -> dict[str, Any]:
    return {
        "vocab_size": len(WORDS),
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": HEADS,
        "intermediate_size": 2 * WIDTH,
        "max_position_embeddings": TOKENS + 2,
        "num_labels": len(GRADES),
        "pad_token_id": PAD,
        "bos_token_id": None,
        "eos_token_id": None,
        "initializer_range": 0.1,
    } | more


def trained(make: Callable[[], Any], side: str) -> Any:
    """A classifier learns the worst grade. A model that is padded on the left learns the next token."""
    torch.manual_seed(0)
    rng, model = random.Random(2), make()
    texts, grades = zip(*(note(rng, 3) for _ in range(TRAINING)))
    inputs = encoded(list(texts), side)
    optimiser = torch.optim.AdamW(model.parameters(), 0.004)
    for _ in range(400):
        batch = torch.randint(TRAINING, (32,))
        logits = model(*(inputs[name][batch] for name in model.names))
        if side == "left":
            is_read = inputs["attention_mask"][batch, :-1] == 1
            logits, truth = logits[:, :-1][is_read], inputs["input_ids"][batch, 1:][is_read]
        else:
            truth = torch.tensor(grades)[batch]
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, truth, label_smoothing=0.1).backward()
        optimiser.step()
    return model.eval()


def export(name: str, model: Any, side: str, texts: list[str], **options: Any) -> None:
    """Also writes onnxruntime's probabilities for each of the `texts`."""
    path, inputs = EXPORTS / f"{name}.onnx", encoded(texts, side)
    example = tuple(inputs[name][:1] for name in model.names)
    torch.onnx.export(
        model, example, path, input_names=model.names, output_names=["logits"], external_data=False, **options
    )
    graph = onnx.load(path)
    del graph.graph.value_info[:]
    for part in [graph.graph, *graph.graph.node, *graph.graph.input, *graph.graph.output]:
        del part.metadata_props[:]
    onnx.save(graph, path)
    shorten_names(path)

    session = onnxruntime.InferenceSession(path)
    rows = []
    for at in range(len(texts)):
        feed = {one.name: inputs[one.name][at : at + 1].numpy() for one in session.get_inputs()}
        logits = session.run(None, feed)[0]
        last = logits.reshape(-1, logits.shape[-1])[-1].astype(np.float64)
        rows.append(np.exp(last - np.logaddexp.reduce(last)))
    np.array(rows, "<f4").tofile(EXPORTS / f"{name}.f32")


def write_notes(name: str, texts: list[str]) -> None:
    with open(EXPORTS / name, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["text"], *([text] for text in texts)])


def main() -> None:
    torch.set_num_threads(1)
    rng = random.Random(1)
    # Calibration has only short notes, and the tests have long ones too.
    write_notes("notes-calibration.csv", [note(rng, 2)[0] for _ in range(CALIBRATION)])
    texts = [note(rng, 3)[0] for _ in range(TEST)]
    write_notes("notes-test.csv", texts)
    tokenizer().save(str(EXPORTS / "notes-tokenizer.json"), pretty=False)

    masked = ["input_ids", "attention_mask"]
    ranked = [*masked, "position_ids"]
    distilled = {"hidden_dim": 2 * WIDTH}
    families: list[tuple[str, str, Callable[[], Any]]] = [
        ("bert", "right", lambda: Logits(hf.BertForSequenceClassification(hf.BertConfig(**sizes())), [*masked, "token_type_ids"])),
        ("distilbert", "right", lambda: Logits(hf.DistilBertForSequenceClassification(hf.DistilBertConfig(**sizes(**distilled))), masked)),
        ("roberta", "right", lambda: Logits(hf.RobertaForSequenceClassification(hf.RobertaConfig(**sizes())), masked)),
        ("gpt2-classifier", "right", lambda: Logits(hf.GPT2ForSequenceClassification(hf.GPT2Config(**sizes())), masked, use_cache=False)),
        ("mean-pooled", "right", MeanPooled),
        ("text-cnn", "right", Convolutional),
        ("gpt2", "left", lambda: Logits(hf.GPT2LMHeadModel(hf.GPT2Config(**sizes())), ranked, use_cache=False)),
        ("llama", "left", lambda: Logits(hf.LlamaForCausalLM(hf.LlamaConfig(**sizes(num_key_value_heads=1))), ranked, use_cache=False)),
    ]  # fmt: skip
    for name, side, make in families:
        model = trained(make, side)
        export(f"{name}-dynamo", model, side, texts, dynamo=True, verbose=False)
        if name in ("bert", "gpt2"):
            export(f"{name}-opset-23", model, side, texts, dynamo=True, verbose=False, opset_version=23)
        if name in ("bert", "roberta", "gpt2-classifier", "gpt2"):
            open_axes = {name: {0: "batch", 1: "tokens"} for name in model.names}
            export(f"{name}-script", model, side, texts, dynamo=False, opset_version=17, dynamic_axes=open_axes)
        if name == "gpt2":
            model.names = masked
            export("gpt2-without-positions", model, side, texts[:1], dynamo=True, verbose=False)
            (EXPORTS / "gpt2-without-positions.f32").unlink()


if __name__ == "__main__":
    main()
