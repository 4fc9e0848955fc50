"""Texts on the command line: in folders, in tables, and as counts."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bagmix
from bagmix.workflows.recipes.table import METHODS

LATIN = "--encoding", "latin-1"
WORDS = {"pets": "cat dog fur vet paw café", "money": "tax bank loan rate cash debt"}
_RNG = np.random.default_rng(0)
POSTS = pd.DataFrame(
    {"label": label, "text": f'The "{" ".join(_RNG.choice(words.split(), 12))}", and\n<b>so</b>; once{number}{label}'}
    for label, words in WORDS.items()
    for number in range(8)
)


@pytest.fixture
def cli(cli):
    for number, (label, text) in POSTS.iterrows():
        Path("posts", label).mkdir(parents=True, exist_ok=True)
        Path("posts", label, str(number) + ".txt" * (number % 2)).write_text(text, "utf-8")
    Path("posts/README").write_text("About these posts")
    POSTS.to_csv("posts.csv", index=False)
    return cli


def vocabulary(model):
    return set(bagmix.load(model)[0].vocabulary_)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.takes_corpus])
def test_every_method_of_counts_takes_a_folder(cli, method):
    printed = cli(
        "train", "posts", "-o", "m", "--method", method, *["--topics", 2] * ("topics" in METHODS[method].options)
    )
    if METHODS[method].classifies:
        assert [row["label"] for row in cli("predict", "m", "posts/pets", "posts/money/8").rows] == ["pets"] * 8 + [
            "money"
        ]
    if method != "bow-vec":
        assert any(
            set(line.split(": ")[1].split()[:4]) < set(WORDS["pets"].split()) for line in printed.out.splitlines()
        )
        assert set(np.ravel(bagmix.load("m")[1].top_words(3))) < vocabulary("m")
        cli("topics", "m", "posts", "-o", "page.html")
        page = Path("page.html").read_text("utf-8")
        assert "café " in page and "coherence" in page and "&lt;b&gt;so" in page and "<b>so" not in page


def test_the_limits_on_words(cli):
    def kept(*options):
        cli("train", "posts.csv", "--text-column", "text", "--method", "lda", "--topics", 2, "-o", "m", *options)
        return vocabulary("m")

    usual = set(" ".join(WORDS.values()).split())
    Path("stop.txt").write_text("Cat\ndog\n")
    assert kept() == kept("--max-df", 1) == kept("--stop-words", "none") == usual
    assert kept("--stop-words", "none", "--max-df", 16) == usual | {"the", "and", "so"}
    assert kept("--stop-words", "stop.txt") == usual - {"cat", "dog"}
    assert len(kept("--min-df", 1)) == len(kept("--min-df", 0.01)) == len(usual) + 16


@pytest.mark.parametrize(
    ("name", "saving", "options"),
    [
        ("t.csv", {}, ["text", "label"]),
        ("t.csv", {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}, ["Text", "LABEL"]),
        ("t.tsv.gz", {"sep": "\t", "index": False}, [1, 0]),
        ("t.csv", {"header": False, "index": False}, [1, 0]),
        ("t.csv", {"encoding": "utf-16"}, ["text", "label", "--encoding", "utf-16"]),
    ],
)
def test_a_table_gives_the_folders_model(cli, name, saving, options):
    POSTS.to_csv(name, **saving)
    columns = ["--text-column", options[0], "--label-column", *options[1:]]
    by_table = cli("train", name, "-o", "m", "--method", "flat", *columns)
    assert by_table.out == cli("train", "posts", "-o", "other", "--method", "flat").out
    rows = cli("predict", "m", name, *columns).rows
    assert [row["label"] for row in rows] == POSTS.label.tolist() and rows[0]["path"] == f"{name}:1"


def test_a_model_remembers_its_column(cli):
    cli("train", "posts.csv", "--text-column", "text", "--method", "lda", "--topics", 2, "-o", "m")
    cli("encode", "m", "posts.csv", "-o", "v.npy")
    assert np.load("v.npy").argmax(axis=1).tolist() in ([0] * 8 + [1] * 8, [1] * 8 + [0] * 8)


def test_quotation_marks_in_a_plain_tsv_are_characters(cli):
    Path("t.tsv").write_text('pets\t"cat dog\nmoney\ttax "bank" loan\npets\tfur\n')
    cli("train", "posts", "-o", "m", "--method", "flat")
    assert [row["label"] for row in cli("predict", "m", "t.tsv", "--text-column", 1).rows] == ["pets", "money", "pets"]


@pytest.mark.filterwarnings("ignore:.*taken for a header")
@pytest.mark.parametrize(
    ("content", "columns", "expected"),
    [
        ('review\none\n""\nthree\n', ["review", None], ["one", "", "three"]),
        ('a\t"open\nb\tsecond\nc\t5"\n', ["1", "0"], ['"open', "second", '5"']),
        ('a,"News | BBC"\nb,"More | CNN"\n', ["1", "0"], ["News | BBC", "More | CNN"]),
        ("Category,Description\n" + "a,one\nb,two\n" * 3, ["1", "0"], ["one", "two"] * 3),
    ],
)
def test_no_row_is_lost_or_made_up(tmp_path, content, columns, expected):
    (path := tmp_path / "t.csv").write_text(content)
    assert bagmix.load_dataset(path, text_column=columns[0], label_column=columns[1]).items == expected


def test_bytes_of_another_encoding(cli):
    for number in 0, 2:
        Path(f"posts/pets/{number}").write_bytes("a naïve cat".encode("cp1252"))
    assert re.search("pets.0: line 1.*--encoding", cli.refusal("train", "posts", "-o", "m", "--method", "flat"))
    cli("train", "posts", "-o", "m", "--method", "flat", "--encoding", "cp1252")
    assert "naïve" in vocabulary("m")
    Path("posts/pets/0").write_bytes(("кошка " * 20).encode("cp1251"))
    assert "--encoding" in cli.refusal("train", "posts", "-o", "m")
    assert "Left out 2" in cli("train", "posts", "-o", "m", "--method", "flat", "--skip-unreadable").err


def test_counts_from_scipy_keep_their_vocabulary(cli):
    sparse.save_npz("counts.npz", sparse.coo_array(bagmix.read_corpus("corpus.dat")))
    Path("words.txt").write_text("\n".join("abcdefgh"))
    options = ["--labels", "labels.txt", "--vocabulary", "words.txt", "--topics", 1, "-o", "m"]
    printed = cli("train", "counts.npz", *options).out
    assert [sorted(own[0]) for own in bagmix.load("m")[-1].top_words(4)] == [list("abcd"), list("efgh")]
    assert printed.startswith("a, topic 1: ") and printed == cli("train", "corpus.dat", *options).out
    assert [row["label"] for row in cli("predict", "m", "counts.npz").rows] == list("aaaaaabbbbbb")
    sparse.save_npz("counts.npz", -sparse.eye_array(8, format="csr"))
    assert "counts.npz" in (refusal := cli.refusal("predict", "m", "counts.npz")) and "negative" in refusal


def test_captions_do_not_make_pictures_text(cli):
    for picture in Path("pictures").glob("*/*.png"):
        picture.with_suffix(".txt").write_text("a caption")
    assert "best on 12" in cli("train", "pictures", "-o", "m", "--components", 2).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train posts.csv -o n", "needs --text-column"),
        ("train posts.csv --text-column text -o n", "--label-column"),
        ("train posts.csv --text-column body -o n", "no header has 'body'; it begins ['label', 'text']"),
        ("train posts.csv --text-column 2 --method lda -o n", "no column 2"),
        ("train posts.csv --text-column text --bag-column label -o n", "not both"),
        ("train posts --text-column text -o n", "are for a table"),
        ("train posts --label-column label -o n", "needs --labels, --text-column"),
        ("train posts --method agmm -o n", "text needs a method of counts"),
        ("train posts/pets -o n", "--method lda"),
        ("train posts --stop-words klingon -o n", "english, none or a file"),
        ("train posts --min-df 2.5 -o n", "--min-df must be a share"),
        ("train posts --min-df 15 --max-df 1 --stop-words english -o n", "lower --min-df"),
        ("train posts --min-df 9 -o n", "both --min-df 9 and --max-df 0.5"),
        ("train pictures --min-df 2 -o n", "--min-df is for text"),
        ("train pictures --features text -o n", "takes texts, and not pictures"),
        ("predict m pictures/a/0.png", "takes text"),
        ("predict m posts.csv", "needs --text-column"),
        ("predict m posts.csv --bag-column label", "takes texts, and not tables of bags"),
        ("predict m paper.pdf", "convert it"),
        ("evaluate posts --test pictures", "takes texts, and not pictures"),
    ],
)
def test_the_wrong_thing_is_refused(cli, command, message):
    cli("train", "posts", "-o", "m", "--method", "flat")
    Path("paper.pdf").write_text("%PDF-1.4")
    assert message in cli.refusal(*command.split())


def test_newsgroups_from_files_to_topics_and_labels(cli, data):
    with tarfile.open(data / "20news.tar.xz", "r|xz") as archive:
        for member in archive:
            if member.isfile() and Path(member.name).parent.name in ("sci.space", "rec.sport.hockey", "sci.med"):
                (path := Path(member.name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    lines = cli("train", "20news/train", "--method", "lda", "--topics", 6, "-o", "m", *LATIN).out.splitlines()
    assert any({"space", "nasa"} < set(line.split()) for line in lines) and len(lines) == 6
    scores = cli("evaluate", "20news/train", "--test", "20news/test", "--topics", 4, "--json", *LATIN)
    assert json.loads(scores.out)["accuracy"] > 0.95
