import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bagmix.io.text import numbered_lines, read_text


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"a\nna\xefve\n", "utf-8", "line 2 is not UTF-8.*`encoding="),
        (b"word\n" * 100_000 + b"\xff", "utf-8", "line 100001 is not"),
        (b"a\r\nb\r\n\x81", "cp1252", "line 3 is not CP1252"),
        (b"a\n\xc3", "utf-8", "line 2 is not"),
        ("\ufeffé".encode(), "cp1252", "line 1 has the mark of UTF-8"),
        (b"a\nb\nc\0\n", "utf-8", "line 3 has a NUL"),
        (b"a", "hex", "'hex' is no text encoding"),
    ],
    ids=range(7),
)
def test_what_is_not_text_is_refused_by_its_line(tmp_path, content, encoding, message):
    (tmp_path / "t.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"t.txt: {message}"):
        read_text(tmp_path / "t.txt", encoding)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text("aé猫,")), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_lines_do_not_depend_on_where_blocks_end(tmp_path_factory, lines, end, encoding):
    path = tmp_path_factory.mktemp("text") / "t.txt"
    path.write_bytes("".join(line + end for line in lines).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bagmix.io.text._BLOCK_BYTES", 5)
        assert list(numbered_lines(path, encoding)) == list(enumerate(lines, 1))
