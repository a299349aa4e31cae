"""Each parser as a function of bytes, with inputs to start from. Only `InputError` may escape."""

import json
import shutil
from pathlib import Path

import numpy as np

from noisyor import NoisyOR, load
from noisyor.cli.results import describe_results
from noisyor.mbest import uai
from noisyor.pipeline.config.overrides import parse_assignments, read_yaml, resolve, to_yaml
from noisyor.pipeline.run.folder import RunFolder
from noisyor.pipeline.run.staleness import documents_of, first_stale
from noisyor.pipeline.tracking.tracker import is_published
from noisyor.preprocessing.examples import read_examples
from noisyor.preprocessing.graph.user_network import UserNetwork
from noisyor.preprocessing.kept_columns import COLUMNS, read_columns
from noisyor.preprocessing.reading.pieces import plan_pieces
from noisyor.preprocessing.reading.rows import read_rows, with_kept_names
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.tables import settle_table
from noisyor.preprocessing.shards import Shards
from noisyor.progress import SILENT
from noisyor.topics.grouping import group_rows
from noisyor.topics.listing import topic_records
from noisyor.topics.model import untrained
from noisyor.training.checkpoints import load_checkpoint
from tests.preprocessing.reading import samples

FIXTURES = Path(__file__).parents[1] / "fixtures"
ODD_VALUES = [None, "", "x", [], {}, [[]], [None], {"a": 1}, -1, 0, 1, 2**64, 0.5, 1e308, True]


class Target:
    seeds = ()

    def __init__(self, folder):
        self.folder = folder

    def written(self, name, content):
        (self.folder / name).write_bytes(content)
        return self.folder / name


class Uai(Target):
    seeds = (b"MARKOV\n2\n2 3\n2\n1 0\n2 0 1 # a\n2 .5 1e-3\n6 1 2 3 4 5 0\n|1 1 2",)

    def __call__(self, data):
        model, _, evidence = data.partition(b"|")
        uai.read_evidence(self.written("e", evidence), uai.read_model(self.written("m", model)))


class Edges(Target):
    seeds = (
        b"parent,child,weight,frozen\nflu,fever,2.5,yes\nflu,cough,1,\n,flu,0.1,no\ncold,flu,1,\n",
        b'Parent;Child;probability;note\r\nflu;fever;0,5;"a\nb"\r\n;fever;1;\r\n',
    )

    def __call__(self, data):
        untrained(UserNetwork.read(str(self.written("edges.csv", data))), SILENT)


class Settings(Target):
    seeds = (
        to_yaml(resolve({})).encode(),
        b"preset: paper\nseeds: 0-3\ngraph: {topics: '4,2', seed_words: [[a, b]]}\nseed: !!int 1",
        b"text:\n  stop_words: [no, on]\n  language: de\ndata: &a {split: 50}\ntrain.floor: 1e-5",
        b"graph.topics=[4,2]",
    )

    def __call__(self, data):
        is_flag = b"=" in data[:40]
        changes = (
            parse_assignments(data.decode(errors="replace").splitlines())
            if is_flag
            else read_yaml(self.written("a.yaml", data))
        )
        if isinstance(source := changes.get("text.extra_stop_words"), str):
            # Else the fuzzer would read any file or address that it can spell.
            changes["text.extra_stop_words"] = f"{self.folder}/{source.replace('/', '_')}"
        to_yaml(resolve(changes))


class Reader(Target):
    """The first byte chooses the file's name and the settings."""

    choices = ()

    def __call__(self, data):
        name, options = self.choices[sum(data[:1]) % len(self.choices)]
        path = str(self.written(name, data[1:]))
        settings = settle_table(DataSettings(path, **options), SILENT)
        for piece in plan_pieces(path, settings):
            for _ in read_rows(with_kept_names(piece)):
                pass


class Csv(Reader):
    choices = (
        ("a.csv", {}),
        ("a.tsv", {}),
        ("a.csv", {"text_column": "text", "keep": ("id",), "split": 5}),
        ("a.csv", {"text_column": "2"}),
        ("a.csv", {"header": 2, "quote": "'"}),
    )
    seeds = (
        b'\0id,text\n1,"bears eat, ""fish""\nmostly"\n2,wolves hunt elk\n3,leeks grow tall\n',
        b"\1\xef\xbb\xbfA title\n\nid\tbody\r\n1\tbears eat fish\r\n2\twolves hunt elk\r\n",
        b'\2id;text\nWho?;Why?\n"{""ImportId"":1}";"{""ImportId"":2}"\n1;bears eat a b c d\n',
        b"\0fever,cough\n1,0\nyes,no\n0,1\n",
        b"\3" + b"".join(b"%d,bears eat fish,2020-01-0%d\n" % (n, n) for n in range(9)),
    )


class Json(Reader):
    choices = (
        ("a.jsonl", {}),
        ("a.json", {}),
        ("a.jsonl", {"text_column": "data.text", "keep": ("id",)}),
    )
    seeds = (
        b'\0{"id": 1, "text": "bears eat \\u00e9 fish"}\n{"id": null, "text": ["a", "b"]}\n',
        b'\1{"status": "ok", "rows": [{"body": "bears eat fish"}, {"body": "wolves hunt"}]}',
        b'\1[\n "bears eat fish",\n "wolves hunt elk"\n]',
        b'\1{"text": {"0": "bears eat fish", "1": "elk"}, "n": {"0": 1.5e3, "1": NaN}}',
        b'\2{"id": [1], "data": {"text": "bears eat fish", "x": {"y": true}}}\n',
    )


class Tagged(Reader):
    choices = (
        ("a.ris", {}),
        ("a.txt", {"text_column": "AB", "keep": ("PY",)}),
        ("a.txt", {}),
    )
    seeds = (
        b"\0TY  - JOUR\nTI  - Bears\nAB  - bears eat fish\n  mostly\nER  - \n",
        b"\1FN Web\nVR 1.0\nPT J\nAU A\n   B\nAB bears eat fish\nPY 2020\nER\n\nEF\n",
        b"\2PMID- 1\nAB  - bears eat fish\n\nPMID- 2\n",
        b"\2%0 Book\n%X bears eat fish\n",
        b"\22 0:1 7:3\n0\n1 2:2\n",
        b"\2%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 1\n2 3 2.5\n",
        b"\22\n3\n2\n1 1 1\n2 3 2\n",
    )


def _seeds(*contents):
    """Each for the choice of its own place."""
    encoded = (each.encode() if isinstance(each, str) else each for each in contents)
    return tuple(bytes([at]) + each for at, each in enumerate(encoded))


_REPLY = (
    "Hi Bob,\nLeeks grow.[cid:a]\n\nOn 12 Jan 2024, Bob <\nb@c.org> wrote:\n> Elk?\nor\n>From me\n"
    "\nYes. -- Dr Ann Lee\n\nBest,\nAnn\nPS\n\nThis e-mail is confidential.\n"
    "-----Original Message-----\nFrom: Bob\nSent: 1/12\nSubject: Fw: Elk\n\nElk\n-- \nBob"
)


def _mail_of_parts():
    mail = samples.message("Café", "Иван <a@b.org>", cte="base64")
    mail.add_alternative("<p>Elk<br><blockquote type=cite>&amp;</blockquote>", subtype="html")
    mail.add_attachment(bytes(60), "image", "png")
    for number, part in enumerate(mail.walk()):
        if part.is_multipart():
            part.set_boundary(f"part{number}")  # Else it is random.
    return mail


class Mail(Reader):
    choices = (("a.mbox", {}), ("a.txt", {}), ("a.eml", {"encoding": "cp1252"}), ("a.emlx", {}))
    seeds = _seeds(
        samples.mbox([samples.message(_REPLY), _mail_of_parts()]),
        samples.mbox([samples.message("<p>Elk<style>a</style><td>b", subtype="html")]),
        bytes(_mail_of_parts()),
        b"99\n" + bytes(samples.message(_REPLY)),
    )


class Chat(Reader):
    choices = (("_chat.txt", {}), ("a.txt", {}), ("result.json", {"format": "telegram"}))
    seeds = _seeds(
        samples.chat(
            ["Elk\nand kale <This message was edited>", "<Media omitted>", "a.jpg (attached)"]
        ),
        "[1/2/24, 9:05:00 PM] A: \u200eb\n\u200e[21:05, 1/3/24] ~A: a.pdf \u200eomitted\n",
        json.dumps({"chats": {"list": [samples.telegram(["Elk", ["a", {"text": "b"}]])]}}),
    )


class Subtitles(Reader):
    choices = (("a.vtt", {}), ("a.srt", {}), ("a.txt", {}))
    seeds = _seeds(
        samples.vtt(["<v Ann>Elk &amp; kale", "Bob: a<00:01.000><c> b</c>", "[B]: c"]) + "NOTE a",
        "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}ANN: Elk\n\n2\n",
        "0:00:01.000,0:00:02.000\nElk\n\n",
    )


class Packed(Reader):
    """A zip's checksums would stop nearly every change, so the first is packed afterwards."""

    choices = (("a.docx", {}), ("b.docx", {}), ("a.zip", {}))
    seeds = _seeds(
        samples.word_xml("<w:p><w:pPr/><w:r><w:t>Elk</w:t><w:tab/></w:r><w:del/></w:p>"),
        samples.docx(["Elk"]),
        samples.zipped({"a/b=1/c.csv": "text\nElk", "d.jpg": "", "e.csv": "text\nKale"}, 0),
    )

    def __call__(self, data):
        if not sum(data[:1]) % len(self.choices):
            data = b"\0" + samples.zipped({"word/document.xml": data[1:]})
        super().__call__(data)


class Groups(Target):
    seeds = (
        b"Jan-24\nFeb-24\n24-Mar\nunknown",
        b"Q1 2023\n2023-Q2\n3Q23\nH1 2024\n2024-W05",
        b"25/03/24 9:05 PM\n2024-03-01T09:00+01:00\n5 March 2024\n20240305\n1970-01-01",
        b"1.200\n950\n$1,150.50\n1e9\n1.10",
    )

    def __call__(self, data):
        group_rows(data.decode(errors="replace").split("\n"))


def _places(tree):
    """Each container in a JSON tree, with one of its first keys."""
    keys = list(tree)[:60] if isinstance(tree, dict) else range(min(len(tree), 2))
    for key in keys:
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from _places(tree[key])


def damaged(content, name, data):
    """Bytes would seldom stay JSON, so most edits are to its tree."""
    how, where, value = data[0] % 8, data[1] * 256 + data[2], data[3]
    if how == 0:
        return content[: where % (len(content) + 1)]
    if how == 1 or not name.endswith(".json"):
        at = where % (len(content) + 1)
        return content[:at] + data[3:] + content[at + len(data[3:]) :]
    tree = json.loads(content)
    places = list(_places(tree))
    holder, key = places[where % len(places)]
    if how == 2:
        del holder[key]
    elif how == 3:
        holder[key] = data[3:].decode(errors="replace")
    else:
        holder[key] = ODD_VALUES[value % len(ODD_VALUES)]
    return json.dumps(tree).encode()


class Folder(Target):
    """The first byte chooses a file of the folders, and the rest say how it is damaged."""

    seeds = tuple(bytes([file, how, 0, 7 * how, file]) for file in range(24) for how in (0, 2, 4))

    def __init__(self, folder):
        self.copies = self.make(folder)
        self.files = [
            (copy, path)
            for copy in self.copies
            for path in sorted(copy.rglob("*"))
            if path.is_file() and path.suffix != ".html" and path.name != ".lock"
        ]

    def __call__(self, data):
        data = data.ljust(5, b"\0")
        copy, path = self.files[data[0] % len(self.files)]
        whole = path.read_bytes()
        path.write_bytes(damaged(whole, path.name, data[1:]))
        try:
            self.use(copy)
        finally:
            path.write_bytes(whole)


class Model(Folder):
    def make(self, folder):
        names = ["format-1/model", "format-1/table-model", "format-2/model"]
        return [shutil.copytree(FIXTURES / name, folder / name) for name in names]

    def use(self, copy):
        model: NoisyOR = load(copy)
        topic_records(model._model)
        model._model.shares.sum()
        model.binarize([[]] if model._model.is_table else ["Bears and New York's wolves"])


class Run(Folder):
    def make(self, folder):
        names = ["format-1/finished", "format-2/finished"]
        return [shutil.copytree(FIXTURES / name, folder / name) for name in names]

    def use(self, copy):
        folder = RunFolder(copy)
        folder.check_usable()
        config = folder.read_config()
        first_stale(folder, config, documents_of(folder))
        load_checkpoint(folder.checkpoints, folder.graph, 128)
        read_examples(folder.examples)
        is_published(folder)
        if folder.is_done("evaluate"):
            folder.has_measures(config)
            describe_results(str(copy))
        list(Shards.open(folder.shards).train)
        if COLUMNS.is_complete(folder.columns):
            read_columns(folder.columns, np.arange(5))


TARGETS = {
    target.__name__.lower(): target
    for target in (
        Uai,
        Edges,
        Settings,
        Csv,
        Json,
        Tagged,
        Mail,
        Chat,
        Subtitles,
        Packed,
        Groups,
        Model,
        Run,
    )
}
