"""From texts to topics that a reader can use."""

import numpy as np
import pandas as pd
import pytest
from cli.harness import cli

import bagmix
from bagmix.plots.topic_sets import TopicSet

__all__ = ["cli"]
SUBJECTS = [[f"{subject}{letter}" for letter in "abcdefghij"] for subject in ("war", "tax", "health", "farm", "navy")]


def passage(rng, subject, length=60):
    return " ".join(rng.choice(SUBJECTS[subject], length))


def subjects_found(model):
    tops = ({word[:-1] for word in words} for words in model[-1].top_words(5))
    return {subjects.pop() for subjects in tops if len(subjects) == 1}


def test_long_texts_that_all_have_every_subject_give_the_subjects():
    rng = np.random.default_rng(0)
    texts = [" ".join(passage(rng, subject, 600) for subject in range(5)) for _ in range(12)]
    model = bagmix.recipe("lda", features="text", topics=5)
    assert model.fit_transform(iter(texts)).shape == (12, 5) and len(subjects_found(model)) == 5


def test_one_huge_text_does_not_outweigh_the_rest():
    rng = np.random.default_rng(0)
    texts = [passage(rng, 0, 300_000), *(passage(rng, 1 + number % 4) for number in range(200))]
    assert len(subjects_found(bagmix.recipe("lda", features="text", topics=5).fit(texts))) == 5


def test_three_texts_are_enough_and_a_copy_is_not_a_second_typical_text():
    texts = ["cats chase mice", "cats chase mice", "dogs chase cats"]
    vectorizer, lda = bagmix.recipe("lda", features="text", topics=2).fit(texts)
    assert all(sorted(pair) == [0, 2] for pair in TopicSet.of(lda, vectorizer.transform(texts)).typical.tolist())


def test_seeded_topics_and_each_text_s_main_one(cli, tmp_path):
    rng, ids = np.random.default_rng(0), [f"k{number * 7 % 101}" for number in range(100)]
    texts = ["unheard", *(passage(rng, number % 5) for number in range(1, 100))]
    pd.DataFrame({"key": ids, "text": texts}).to_csv(table := tmp_path / "t.csv", index=False)
    (seeds := tmp_path / "seeds.txt").write_text("# mine\nfleet: Navya, navyb, submarine\ntaxa taxb\n")
    reading, model = ("--text-column", "text", "--id-column", "key"), tmp_path / "m"
    trained = cli("train", table, *reading, "--method", "lda", "--topics", 5, "--seed-words", seeds, "-o", model)
    assert "submarine" in trained.err and "dropped 0% of the text" in trained.err
    assert trained.out.startswith("Topic 1 (fleet): navy")
    rows = cli("predict", model, table).rows
    assert [row["id"] for row in rows] == ids and rows[0]["topic"] == rows[0]["share"] == ""
    assert {row["topic"] for row in rows[4::5]} == {"fleet"} and {row["topic"] for row in rows[1::5]} == {"taxa"}
    assert rows[2]["words"].startswith("health") and float(rows[2]["share"]) > 0.9


@pytest.mark.parametrize(
    ("seeds", "message"), [({"sea": ["whale"]}, "no seed of the topic 'sea'"), ([["a"], ["b"], ["c"]], "names 3")]
)
def test_seeds_that_cannot_serve(seeds, message):
    with pytest.raises(ValueError, match=message):
        bagmix.recipe("lda", features="text", topics=2, seed_words=seeds).fit(["cats chase mice", "dogs bark"])


def test_no_airline_s_handle_is_a_word(data):
    tweets = pd.read_csv(data / "texts" / "airline-tweets.csv.xz")["text"]
    tops = np.ravel(bagmix.recipe("lda", features="text", topics=15).fit(tweets)[-1].top_words())
    assert "bag" in tops and not {"usairways", "americanair", "southwestair", "http", "amp", "don"} & set(tops)
