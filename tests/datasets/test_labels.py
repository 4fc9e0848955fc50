import pytest

from bagmix.datasets.dataset import Dataset
from bagmix.datasets.labels import listed_files, with_label_file
from bagmix.datasets.reading import Reading
from bagmix.datasets.tables import bags_in_table, texts_in_table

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
        files = listed_files(root, list(root.rglob("*.*")), Reading(table))
        labels, groups = files.labels.tolist(), None if files.groups is None else files.groups.tolist()
        return [file.relative_to(root).as_posix() for file in files], labels, groups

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
        CLEAN.replace(",", " "),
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
        ("", "no rows"),
        ("a/1.png,x,p", "needs a header"),
        (CLEAN.encode("utf-16"), "UTF-8.*`encoding"),
    ],
)
def test_faults_are_named(read, text, cause):
    with pytest.raises(ValueError, match=f"labels.csv: .*{cause}"):
        read(text)


def test_accents_match_however_they_are_stored(read, tmp_path):
    (tmp_path / "data" / "caf\u00e9.png").touch()
    files, _, _ = read("cafe\u0301,x\ncaf\u00e9.png,x\n")
    assert len(files) == 1


@pytest.mark.parametrize(
    "text",
    [
        "a/1.png 0\nb/猫, x.png living room\n",
        "path label\n a/1   0 \n\nb/猫, x.png  living room",
        'a/1.png 0\n"b/猫, x.png" "living room"\n',
    ],
)
def test_a_space_between_path_and_label(read, text):
    assert read(text) == (["a/1.png", "b/猫, x.png"], ["0", "living room"], None)


@pytest.fixture
def of_documents(tmp_path):
    def read(text, count=3):
        (tmp_path / "labels").write_text(text)
        return with_label_file(Dataset([""] * count), Reading(tmp_path / "labels")).labels.tolist()

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "x\nx\ny\n",
        "Label\nx\nx\ny\n",
        '"class"\n"x"\n"x"\n"y"\n',
        "0,x\n1,x\n2,y\n",
        "3\ty\n1\tx\n2\tx\n",
        "1 x\n2 x\n3 y\n",
        "sep=;\nNr;Thema\n1;x\n2;x\n3;y\n",
        "doc7.txt;x\ndoc2.txt;x\ndoc9.txt;y\n",
        "index,label\n2,y\n0,x\n1,x\n",
        "id label\n10 x\n20 x\n30 y\n",
        ",category\n2,y\n0,x\n1,x\n",
        "My labels\n\nlabel,year\nx,1990\nx,1991\ny,1992\n",
        "path,label,confidence\nc.dat:3,y,0.5\nc.dat:1,x,0.5\nc.dat:2,x,0.5\n",
    ],
)
def test_the_labels_of_a_corpus(of_documents, text):
    assert of_documents(text) == ["x", "x", "y"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "labels",
    [["target", "other", "target"], ["Lee, A", "Lee, A", "Wu, B"], ["1 star", "2 stars", "1 star"], ["class a"] * 3],
)
def test_labels_that_only_look_like_a_table(of_documents, labels):
    assert of_documents("\n".join(labels)) == labels


def test_doubtful_labels_of_a_corpus_are_named(of_documents):
    with pytest.raises(ValueError, match=r"4 labels, but there are 3 examples; if line 1 is a header"):
        of_documents("Thema\nx\nx\ny\n")
    with pytest.raises(ValueError, match="2 labels, but there are 3"):
        of_documents("id,label\n1,x\n2,y\n")
    with pytest.raises(ValueError, match="4 labels, but there are 3"):
        of_documents("0,x\n1,x\n2,y\n3,y\n")
    with pytest.raises(ValueError, match="quotation mark"):
        of_documents('0,x\n1,"x\n2,y\n')
    with pytest.raises(ValueError, match="no label for '2', and '7' on line 2"):
        of_documents("1,x\n7,x\n3,y\n")


BAGS = "molecule,x\nb,0.5\nZoe\u0308,1.5\nb,2.5\n01,3.5\n"


def joined(tmp_path, labels, table=BAGS, **options):
    (tmp_path / "t.csv").write_text(table, "utf-8")
    (tmp_path / "labels.csv").write_text(labels, "utf-8")
    key = {} if "text_column" in options else {"bag_column": "molecule"}
    reading = Reading(tmp_path / "labels.csv", **key, **options)
    return with_label_file((bags_in_table if key else texts_in_table)(tmp_path / "t.csv", reading), reading)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("molecule,label\n01,+ve\nZo\xeb,y\nb,x\n", {}),
        ("01,+ve\nZo\xeb,y\nb,x\n", {}),
        ("01 +ve\nZo\xeb y\nb x\n", {}),
        ("Stoff;Wirkung\n01;+ve\nZo\xeb;y\nb;x\n", {}),
        (",compound,class\n0,01,+ve\n1,Zo\xeb,y\n2,b,x\n", {}),
        ("n,active,what\n01,+ve,1\nZo\xeb,y,2\nb,x,3\n", {"label_column": "active", "id_column": "n"}),
        ("path,label,confidence\nt.csv:01,'+ve,1\nt.csv:Zo\xeb,y,1\nt.csv:b,x,1\n", {}),
        ("x\ny\n+ve\n", {}),
    ],
)
def test_labels_are_joined_to_bags_by_name(tmp_path, text, options):
    assert joined(tmp_path, text, **options).labels.tolist() == ["x", "y", "+ve"]


def test_a_class_may_have_a_headings_name(tmp_path):
    assert joined(tmp_path, "01,target\nZo\xeb,other\nb,target\n").labels.tolist() == ["target", "other", "target"]


def test_keys_that_do_not_match_and_labels_in_two_places_are_refused(tmp_path):
    with pytest.raises(ValueError, match="no label for '01', and '1' on line 2"):
        joined(tmp_path, "molecule,label\n1,z\nZo\xeb,y\nb,x\n")
    with pytest.raises(ValueError, match="both in the table and in"):
        joined(tmp_path, "a,x\n", "molecule,label,x\na,y,0.5\n", label_column="label")


def test_texts_are_joined_by_the_id_that_both_tables_have(tmp_path):
    dataset = joined(tmp_path, "id,label\n1,x\n2,y\n", "id,text\n2,two\n1,one\n", text_column="text")
    assert list(zip(dataset, dataset.labels, strict=True)) == [("two", "y"), ("one", "x")]


@pytest.mark.parametrize(
    "header", ["index,label,group\n", "index\tlabel\tgroup\n", '"label" "group"\n', "id,label,lesion_id\n", ""]
)
def test_groups_of_documents(tmp_path, header):
    delimiter = next((each for each in "\t " if each in header), ",")
    rows = [[str(n + 1), "xy"[n // 4], "pP"[n % 2] + str(n // 2)] for n in range(8)]
    (tmp_path / "labels").write_text(header + "\n".join(map(delimiter.join, rows)))
    dataset = with_label_file(Dataset([""] * 8), Reading(tmp_path / "labels"))
    assert ("".join(dataset.labels), "".join(dataset.groups)) == ("xxxxyyyy", "p0p0p1p1p2p2p3p3")


def test_neither_a_synonym_of_the_label_nor_a_column_across_labels_is_the_group(tmp_path):
    (tmp_path / "labels").write_text("label,code,sex,why\n" + "x,0,f,a\nx,0,m,b\ny,1,f,\ny,1,m,\n" * 2)
    assert with_label_file(Dataset([""] * 8), Reading(tmp_path / "labels")).groups is None


def test_an_id_may_lack_any_suffix(read, tmp_path):
    names = ["5.txt", "6.txt.gz", "7.csv", "8.1.txt.xz"]
    for name in names:
        (tmp_path / "data" / name).touch()
    assert read("5,x\n6,x\n7,y\n8.1,y\n")[0] == names
