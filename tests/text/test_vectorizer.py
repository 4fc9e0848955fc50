"""From texts as people write them to counts."""

import pickle
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone

import bagmix
from bagmix import TextVectorizer

words_in = TextVectorizer(language=None).build_analyzer()
ENGLISH = "The fire and the bill are of interest to a system that we don't have in 1999"
GERMAN = "Der Krieg und die Steuer sind nicht das Recht von einem Staat, der sich auf uns verlässt"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("हिन्दी भाषा தமிழ் বাংলা كَتَبَ", "हिन्दी भाषा தமிழ் বাংলা كَتَبَ"),
        ("Cafe\u0301 İstanbul'da co\u00adoperate \ufb01nal Straße", "café istanbul cooperate final straße"),
        ("Don't we\u2019ve I'm Obama's O'Brien l'homme dell'arte 'quoted'", "don't we obama o'brien homme arte quoted"),
        ("机器学习 猫 Debian系统 パッケージを設定 책", "机器 器学 学习 猫 debian 系统 パッケージ を 設定 책"),
        ("<a href='x'>cats</a> &amp;amp; <br/>dogs &lt;b&gt; <style>p{top:0}</style><!-- note -->", "cats dogs"),
        ("see https://t.co/abc www.example.org @united #delays", "see delays"),
        ("when one<two and three>four", "when one two and three four"),
        ("use <script> here, &lt;style&gt; there <!-- and <script>if(a<b)go()</script> on", "use here there and on"),
        ("cut&notes, at&timestamp caf&eacute; it&#39;s &#x41;ll &amp", "cut notes at timestamp café it all"),
        pytest.param("&#" + "1" * 5000 + "x; cats", "1" * 5000 + "x cats", id="no such character"),
        ("don\u00b4t don`t don\u2018t Windows\u2122", "don't don't don't windows"),
        pytest.param("cats" + "\u0301\u200d\u0316" * 99, "cats", id="a heap of marks"),
    ],
)
def test_words(text, expected):
    assert words_in(text) == unicodedata.normalize("NFKC", expected).split()


@given(st.text(max_size=40))
def test_the_form_of_a_text_changes_no_word(text):
    assert words_in(unicodedata.normalize("NFD", text)) == words_in(unicodedata.normalize("NFC", text))


@pytest.mark.parametrize(
    ("texts", "options", "expected"),
    [
        ([ENGLISH], {}, "bill fire interest system"),
        ([GERMAN], {}, "krieg recht staat steuer verlässt"),
        (["war die hat 42"], {}, "42 die hat war"),
        (["die Steuer the tax"], {"language": "German"}, "steuer tax the"),
        (["I don't like Cats"], {"stop_words": ["DON\u2019T", "cats"]}, "like"),
        (["the cats"], {"stop_words": "none"}, "cats the"),
        (["cats purr", "cats nap"], {"max_df": np.float32(0.5)}, "nap purr"),
    ],
)
def test_the_stop_list_fits_the_texts(texts, options, expected):
    assert TextVectorizer(**options).fit(texts).get_feature_names_out().tolist() == expected.split()


def test_a_file_of_stop_words_may_have_comments(tmp_path):
    (tmp_path / "stop").write_text("# about the fire\ndon't | bill\nthe and\n")
    kept = bagmix.recipe("lda", features="text", stop_words=tmp_path / "stop")[0].fit([ENGLISH]).vocabulary_
    assert {"fire", "bill", "that"} <= kept.keys() and not {"don't", "don", "the", "and"} & kept.keys()


@pytest.mark.parametrize(
    "options", [{}, {"ngram_range": (1, 2), "binary": True}, {"passage_words": 5, "max_features": 3}]
)
def test_each_text_has_one_row_through_frames_copies_and_files(options, tmp_path):
    texts = [ENGLISH * 3, "", "fire fire tax"]
    counts = (vectorizer := TextVectorizer(**options)).fit_transform(pd.DataFrame({"text": texts})).toarray()
    assert counts[:, vectorizer.vocabulary_["fire"]].tolist() == ([1, 0, 1] if "binary" in options else [3, 0, 2])
    bagmix.save(vectorizer, tmp_path / "m")
    for other in (
        bagmix.load(tmp_path / "m"),
        pickle.loads(pickle.dumps(vectorizer)),
        clone(vectorizer).fit(iter(texts)),
    ):
        assert_array_equal(other.transform(np.array(texts)).toarray(), counts)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["tax", None], {}, "text 1 is None"),
        ("tax", {}, "in a list"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), {}, "one column"),
        (["the and of it"], {}, "no words"),
        (["tax", "war"], {"min_df": 2}, "too few texts"),
        (["tax"], {"language": "elvish"}, "must be one of"),
    ],
)
def test_refusals(texts, options, message):
    with pytest.raises(ValueError, match=message):
        TextVectorizer(**options).fit(texts)
