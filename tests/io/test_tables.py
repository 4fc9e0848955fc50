import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bagmix.io.tables import open_table
from bagmix.utils import unpacking

FRAME = pd.DataFrame({"name": ["01", "b", "c"], "x": [1.5, None, 2.125], "n": [1, 2, 7]})
SAVERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.csv.bz2": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_cells(tmp_path, name):
    SAVERS[name](FRAME, tmp_path / name)
    table = open_table(tmp_path / name)
    table.read([0])
    assert table.headings == list(FRAME) and table.texts(0).tolist() == ["01", "b", "c"]
    assert_array_equal([table.numbers(1), table.numbers(2)], FRAME[["x", "n"]].T)
    assert table.line_of(2) == {"t.jsonl": 3, "t.parquet": 3, "t.xlsx": 6}.get(name, 4)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_a_packed_format_is_limited_and_damage_is_named(tmp_path, name, monkeypatch):
    SAVERS[name](pd.DataFrame({"x": np.zeros(5000)}), tmp_path / name)
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED", 1000)
    monkeypatch.setattr(unpacking, "MAX_RATIO", 3)
    with pytest.raises(ValueError, match="unpacks to more than"):
        open_table(tmp_path / name)
    (tmp_path / name).write_text("a,b\n")
    with pytest.raises(ValueError, match=f"{name}: cannot be read as"):
        open_table(tmp_path / name)


def test_rows_keep_their_lines(tmp_path):
    (tmp_path / "t.csv").write_text('Title\n\nname,x,y\n"a\nb",1,2\n\nname,x,y\nc,3,4\nd,5,6\n')
    table = open_table(tmp_path / "t.csv")
    table.read([0])
    assert [table.line_of(row) for row in range(len(table))] == [4, 8, 9]


def test_a_decimal_mark_that_shows_late_holds_for_all_rows(tmp_path):
    (tmp_path / "t.csv").write_text("a;x\n" + "a;2.150\n" * 500 + "a;0,5\n")
    table = open_table(tmp_path / "t.csv")
    table.read([0])
    assert table.numbers(1)[[0, -1]].tolist() == [2150, 0.5]
