import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from rdt_recoc import RDTClassifier, RDTRegressor, Source, evaluate_file, fit_file, load, predict_file
from rdt_recoc.data.columns import NumberColumns
from rdt_recoc.data.schema import Conventions, Schema
from rdt_recoc.io.reading import read_chunks, read_training
from rdt_recoc.prediction.output import write_predictions
from rdt_recoc.settings import OutputOptions
from rl_core import InputError

X, LABELS = [[1.5, -2], [0.25, 3], [4, 0.5]], ["007", "NA", "1.0"]
CLEAN = "label,a,b\n007,1.5,-2\nNA,0.25,3\n1.0,4,0.5\n"


def numbers_and_labels(source):
    rows = read_training(source).rows
    return rows.table.numbers.tolist(), list(rows.labels)


def names_in(source):
    return list(map(str, read_training(source).rows.table.columns))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("\n", "\r\n"),
        "label;a;b\n007;1,5;-2\nNA;0,25;3\n1.0;4;0,5\n",
        "My measurements,,\n\n" + CLEAN.replace("\nNA", "\n,,\nNA") + "\n\n",
        '"a","b","Class"\n"1.5","-2","007"\n"0.25","3","NA"\n"4","5e-1","1.0"',
        ",label,a,b\n0,007,1.5,-2\n1,NA,0.25,3\n2,1.0,4,0.5\n",
        CLEAN.replace("\n", ",\n"),
        gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    ],
)
def test_tables_as_people_save_them(write, content):
    assert (numbers_and_labels(write(content)), names_in(write(content))) == ((X, LABELS), ["a", "b"])


def test_columns_can_be_ignored(write):
    assert names_in(write("label,a,note\nx,1,fine\ny,2,\n", ignore=["Note"])) == ["a"]


@pytest.mark.parametrize(
    "content",
    [
        'x\tred "ox\ny\tblue\nx\tox\n',
        '"x"\t"red ""ox"\n"y"\t"blue"\n"x"\t"ox"\n',
        'My notes\t\n\t\nx\tred "ox\ny\tblue\nx\tox\n',
        'x\tred "ox\t\ny\tblue\t\nx\tox\t\n',
        'My notes\t\ntext\tlabel\nred "ox\tx\nblue\ty\nox\tx\n',
    ],
)
def test_labelled_text_as_people_save_it(write, content):
    rows = read_training(write(content, "t.tsv")).rows
    assert (rows.labels, rows.table.strings) == (["x", "y", "x"], [['red "ox', "blue", "ox"]])


def test_tables_without_a_header(write):
    source = write("1,2,x\n3,4,y\n")
    assert (read_training(source).conventions.label, names_in(source)) == (3, ["1", "2"])
    assert numbers_and_labels(write(CLEAN.partition("\n")[2], label="1")) == (X, LABELS)


@pytest.mark.parametrize(
    ("content", "names", "label"),
    [
        ("B,other,A\n-2,x,1.5\n3,y,0.25\n0.5,z,4\n", "ab", "label"),
        ("1.5,-2\n0.25,3\n4,0.5\n", "ab", "label"),
        ("1.5,7,-2\n0.25,8,3\n4,9,0.5\n", (1, 3), 2),
        (CLEAN, (None, None), None),
    ],
)
def test_columns_are_matched_for_prediction(write, schema_of, content, names, label):
    [chunk] = read_chunks(write(content), schema_of(*names, label=label))
    assert chunk.table.numbers.tolist() == X


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.replace("-2", "high"), "t.csv", "line 2: column b holds 'high'"),
        (CLEAN.replace("-2", "inf"), "t.csv", "line 2: column b holds 'inf'"),
        ('label,a\nx,1\ny,"1,234"\n', "t.csv", "line 3: column a holds '1,234'.*--decimal"),
        (CLEAN + CLEAN, "t.csv", "line 5: the header is here again"),
        (CLEAN + "x,1\n", "t.csv", "line 5: the row has 2 cells, not 3"),
        (CLEAN + 'x,"1,2\n', "t.csv", "line 5: malformed CSV"),
        (CLEAN + '"007,NA",1,2\n', "t.csv", "line 5: '007,NA' lists several classes"),
        (CLEAN + "Total,5.75,1.5\n", "t.csv", "line 5: the last row looks like a total"),
        ("ripe apples\tfruit\nsteel saw\ttool\n", "t.tsv", "texts seem to come before the labels"),
        ("label,a,A\nx,1,2\n", "t.csv", "line 1: two columns are named 'a'"),
        ("a,b\n1,2\n", "t.csv", "give its name or number with --label"),
        ("label,a\n", "t.csv", "no rows"),
        ("", "t.csv", "no rows"),
        ("1 1:2\n# note\n1,2 1:3\n", "t.svm", "line 3: the row has several labels"),
        ("1 1:2\n2 1:x\n", "t.svm", "line 2: not a row like"),
        ("1 1:2\n2 999999999:1\n", "t.svm", "line 2: .*over the limit"),
        ("1 1:2\n2.5 1:1\n", "t.svm", "line 2: .*use --regression"),
        ("a\tsome words\nb\tmore words\nc\tagain\nno tab\n", "t.tsv", "line 4: the row has 1 cells, not 2"),
        ("not a zip", "t.npz", "is not an .npz file"),
    ],
)
def test_mistakes_are_reported_with_their_place(write, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        fit_file(RDTClassifier(), write(content, name))


@pytest.mark.parametrize(
    ("content", "base"), [("+1 qid:4 1:5 3:2 # a\n2 2:7\n", 1), ("1 0:5 2:2\n\n2.0 1:7\n", 0)]
)
def test_svmlight_remembers_its_base_and_width(write, content, base):
    read = read_training(write(content, "any.txt"))
    rows = read.rows
    assert (rows.table.numbers.toarray().tolist(), rows.labels.tolist()) == ([[5, 0, 2], [0, 7, 0]], [1, 2])
    for other, expected in ((f"1 {base + 1}:4\n", [0, 4, 0]), (f"1 {base}:1 90:4\n", [1, 0, 0])):
        [chunk] = read_chunks(
            write(other, "other.svm"), Schema(NumberColumns(3), read.conventions), "classes"
        )
        assert chunk.table.numbers.toarray().tolist() == [expected]


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (Schema(NumberColumns(3)), "say --index-base"),
        (Schema(NumberColumns(3), Conventions(index_base=1)), "line 2: it has the index 0"),
    ],
)
def test_a_doubtful_base_is_not_guessed(write, schema, cause):
    with pytest.raises(InputError, match=cause):
        list(read_chunks(write("1 1:1\n1 0:1\n", "t.svm"), schema, "classes"))


def test_a_text_model_carries_its_featuriser(write, tmp_path):
    lines = [
        "label\ttext",
        'fruit\tripe "apples',
        "fruit\tpears and apples",
        "=tool\ta steel hammer",
        "=tool\tsaw, hammer",
    ]
    fit_file(RDTClassifier(random_state=0), write("\n".join(lines), "t.tsv")).save(tmp_path / "model")
    model, out = load(tmp_path / "model"), io.StringIO()
    assert model.predict(["APPLES", "my hammer"]).tolist() == ["fruit", "=tool"]
    assert model.predict_one("pears") == "fruit"
    assert list(predict_file(model, write("steel saw\nripe pears\n", "bare.txt"))) == ["=tool", "fruit"]
    write_predictions(model, write("?\tsteel saw\n", "one.tsv"), out, OutputOptions(top_k=2))
    assert out.getvalue() == "label_1,label_2\n'=tool,fruit\n"


def test_an_accent_is_one_label_however_it_is_written(write):
    model = fit_file(RDTClassifier(random_state=0), write("label,a\n\xe9,1\ne\u0301,1.1\nx,5\nx,5.1\n"))
    assert model.classes_.tolist() == ["x", "\xe9"]
    assert evaluate_file(model, write("label,a\ne\u0301,1\n"))["accuracy"] == 1


def test_a_label_of_two_lines_cannot_shift_the_output(write):
    model = fit_file(RDTClassifier(), source := write('label,a\n"x\ny",1\nz,2\n'))
    with pytest.raises(InputError, match="line break"):
        write_predictions(model, source, io.StringIO(), OutputOptions())


def test_a_table_without_rows_gives_a_header_alone(write):
    write_predictions(
        fit_file(RDTClassifier(random_state=0), write(CLEAN)),
        write("a,b\n"),
        out := io.StringIO(),
        OutputOptions(scores=True),
    )
    assert out.getvalue() == "label,score\n"


def test_models_and_files_of_different_origins_meet(blobs, write, tmp_path):
    X, y, X_test, y_test = blobs(4, 30, features=3)
    frame = pd.DataFrame(X_test, columns=list("abc")).assign(label=y_test)
    np.savez(tmp_path / "rows.npz", X=X_test, y=y_test)
    table = write(frame[["c", "label", "a", "b"]].to_csv(index=False))
    from_python = RDTClassifier(random_state=0).fit(pd.DataFrame(X, columns=list("abc")), y)
    from_table = fit_file(RDTClassifier(random_state=0), write(frame.to_csv(index=False), "train.csv"))
    expected = from_python.score(frame[list("abc")], y_test)
    assert (
        evaluate_file(from_python, table)["accuracy"]
        == evaluate_file(from_python, tmp_path / "rows.npz")["accuracy"]
        == expected
    )
    assert evaluate_file(from_table, tmp_path / "rows.npz")["accuracy"] > 0.9
    assert from_table.predict(frame[list("cba")]).tolist() == list(predict_file(from_table, table))


def test_regression_from_a_file(write):
    x = np.linspace(0, 1, 100)
    source = write(pd.DataFrame({"x": x, "target": 3 * x + 0.5}).to_csv(index=False))
    assert evaluate_file(fit_file(RDTRegressor(random_state=0), source), source)["rmse"] < 0.05


def test_a_typographic_minus_does_not_hide_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,kind\n\u22121,\u22122,x\n3,4,y\n", "utf-8")
    source = Source(tmp_path / "a.csv")
    assert (numbers_and_labels(source)[0], names_in(source)) == ([[-1, -2], [3, 4]], ["a", "b"])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_rows_stream_in_order(tmp_path, order, save):
    X = np.arange(30_000, dtype=">i4").reshape(5000, 2, 3).copy(order)
    save(tmp_path / "a.npz", X=X, y=np.arange(5000).astype("S"))
    rows = read_training(Source(tmp_path / "a.npz")).rows
    assert (rows.table.numbers.tolist(), rows.labels[4999]) == (X.reshape(5000, 6).tolist(), "4999")


def test_a_refused_refit_keeps_the_old_files_columns(write):
    model = fit_file(RDTClassifier(random_state=0), source := write(CLEAN))
    before = list(predict_file(model, source))
    with pytest.raises(InputError, match="over 2 GB"):
        fit_file(model.set_params(depth=24, width=8), write("label,u\nx,1\ny,2\n", "other.csv"))
    assert list(predict_file(model, source)) == before


def test_a_lone_row_with_an_id_and_a_label_is_not_a_header(write, schema_of):
    [chunk] = read_chunks(write("r7,1.5,-2,cat\n", id="1"), schema_of(2, 3, label=4))
    assert (chunk.table.numbers.tolist(), chunk.ids) == ([[1.5, -2]], ["r7"])


def test_json_lines_give_ids_and_labels_exactly(write):
    source = write('row,label,a\n-wt,-LRB-,1\n=1+1,"two\nlines",9\n', id="row")
    model = fit_file(RDTClassifier(random_state=0), source)

    def answers(**options):
        write_predictions(model, source, out := io.StringIO(), OutputOptions(as_json=True, **options))
        return [json.loads(line) for line in out.getvalue().splitlines()]

    assert answers() == [{"id": "-wt", "label": "-LRB-"}, {"id": "=1+1", "label": "two\nlines"}]
    best, second = sorted(model.predict_proba([[1]])[0], reverse=True)
    assert answers(scores=True)[0] == {"id": "-wt", "label": "-LRB-", "score": pytest.approx(best)}
    ranked = {"id": "-wt", "labels": ["-LRB-", "two\nlines"], "scores": pytest.approx([best, second])}
    assert answers(top_k=5, scores=True)[0] == ranked


def test_a_tsv_cell_may_start_with_a_quote_or_be_very_long(write):
    content = f'note\tlabel\ta\n"5 inch\tx\t1\n{"n" * 131_073}\ty\t2\nsaid "no"\tx\t3\n'
    rows = read_training(write(content, "t.tsv")).rows
    assert (rows.table.numbers.tolist(), rows.labels) == ([[1], [2], [3]], ["x", "y", "x"])
    assert rows.table.strings == [['"5 inch', "n" * 131_073, 'said "no"']]


def test_another_encoding_is_named_and_not_guessed(write):
    content = "label,a\nx,1\nкот,2\n"
    with pytest.raises(InputError, match=r"line 3.*--encoding"):
        read_training(write(content.encode("koi8-r")))
    path = write(content.encode("koi8-r")).path
    assert read_training(Source(path, encoding="koi8-r")).rows.labels == ["x", "кот"]
