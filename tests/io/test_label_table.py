import pytest

from bagmix.io.label_table import read_label_table

CLEAN = "path,label,group\na/1.png,01,p\na/2.png,1,p\nb/3.png,NA,q\n"


@pytest.fixture
def read(tmp_path):
    root = tmp_path / "data"
    for name in ("a/1.png", "a/2.png", "b/3.png", "b/3.txt", "b/4.png", "b/4.jpg", "b/猫, x.png"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()

    def read(text):
        table = tmp_path / "labels.csv"
        table.write_bytes(text if isinstance(text, bytes) else text.replace("ROOT", str(root)).encode())
        files, labels, groups = read_label_table(table, root)
        return [str(file.relative_to(root)) for file in files], labels, groups

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n,,\n"),
        "My pictures, 2020\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace(".png", ""),
        CLEAN.replace("path,label,group", "File Name,CLASS,Patient_ID"),
        CLEAN.replace("\na/", "\nROOT/a/"),
        CLEAN.replace("\na/", "\ndata/a/").replace("\nb/", "\ndata/b/"),
        CLEAN + CLEAN,
        "id,patient,category,image,notes\n7,p,01,a/1.png,\n8,p,1,a/2.png,x\n9,q,NA,b/3.png\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == (["a/1.png", "a/2.png", "b/3.png"], ["01", "1", "NA"], ["p", "p", "q"])


@pytest.mark.parametrize("text", ['a/1.png,x\n"b/猫, x.png",y\n', "a/1.png;x\nb/猫, x.png;y"])
def test_two_columns_need_no_header(read, text):
    assert read(text) == (["a/1.png", "b/猫, x.png"], ["x", "y"], None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "a/9.png,x,p", "line 5: there is no file 'a/9.png'"),
        (CLEAN + "a/../a/1.png,x,p", "line 5: .* two labels, 'x' here and '01' on line 2"),
        (CLEAN + "a/1,01,z", "line 5: .* two groups"),
        (CLEAN + "b/4,x,p", "line 5: .*4.jpg or .*4.png"),
        (CLEAN + ",x,p", "line 5: has no path"),
        (CLEAN + "b/4.png,,p", "line 5: has no label"),
        (CLEAN + "b/4.png,x", "line 5: has no group"),
        (CLEAN + "b/4.png,x,y,p", "line 5: has 4 cells"),
        ('path,label\na/1.png,"x\na/2.png,y\n', "quotation mark"),
        ("path,class,category\na/1.png,x,y", "'class' and 'category'"),
        ("Bild,Klasse\na/1.png,x", "line 1: .* name the columns"),
        ("path,label\n", "lists no files"),
        ("", "needs a header"),
        ("a/1.png,x,p", "needs a header"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_faults_are_named(read, text, cause):
    with pytest.raises(ValueError, match=f"labels.csv: .*{cause}"):
        read(text)


def test_accents_match_however_they_are_stored(read, tmp_path):
    (tmp_path / "data" / "caf\u00e9.png").touch()
    files, _, _ = read("cafe\u0301,x\ncaf\u00e9.png,x\n")
    assert len(files) == 1
