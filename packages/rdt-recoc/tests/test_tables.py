"""Tables as people have them: exactly one answer for each record, or an error with its line."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from rdt_recoc import RDTClassifier, RDTRegressor, Source, evaluate_file, fit_file, load, predict_file
from rdt_recoc.io.reading import read_chunks, read_training
from rl_core import InputError

NAN = pytest.approx(np.nan, nan_ok=True)
KITCHEN = (
    ["the oven is cold", "my oven smokes", "the tap drips", "a tap is stuck"],
    ["oven", "oven", "tap", "tap"],
)


def fitted(source, kind=RDTClassifier):
    return fit_file(kind(random_state=0), source)


def roles(source):
    read = read_training(source)
    return read.conventions.label, {str(c): c.role for c in read.rows.table.columns} | read.left_out


@pytest.fixture(scope="module")
def kitchen():
    return RDTClassifier(random_state=0).fit(*KITCHEN)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_what_the_csv_module_writes_is_read_cell_for_cell_and_line_for_line(write, delimiter):
    pieces = ["word", "two words", delimiter + "x", '"', '""', "a\nb", "é", "'", "#", "\\"]
    draw = np.random.default_rng(0)
    for size in (5, 40, 7000):
        notes = ["n" + "".join(draw.choice(pieces, draw.integers(4))) for _ in range(size)]
        # In TSV, a cell with both a tab and a line break cannot be told from a stray quote.
        notes = [note.replace("\n", "") if "\t" in note else note for note in notes]
        rows = [(note, n / 4, f"c{n % 3}") for n, note in enumerate(notes)]
        csv.writer(out := io.StringIO(), delimiter=delimiter).writerows([("note", "x", "label"), *rows])
        read = read_training(write(out.getvalue(), text="note")).rows
        assert list(zip(read.table.strings[0], read.table.numbers[:, 0], read.labels, strict=True)) == rows
        assert read.lines == np.cumsum([2] + [1 + note.count("\n") for note in notes[:-1]]).tolist()


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ('id,text\n7,"the tap\nis stuck"\n8,"a cold, cold oven"\n', "new.csv", ["tap", "oven"]),
        ('id,text\n7,"the tap\nis stuck"\n8,cold oven\n', "new", ["tap", "oven"]),
        ("tap drips\n\ncold oven\n", "new.txt", ["tap", None, "oven"]),
        ('"tap, tap\noven, oven, oven"\n', "new.txt", ["tap", "oven"]),
        ("text\tjob\ntap drips\tJ-1\ncold oven\tJ-2\n", "new.tsv", ["tap", "oven"]),
        ("the tap drips\tJ-1\ncold oven\tJ-2\n", "new.tsv", ["tap", "oven"]),
        ("oven\tthe tap\tdrips\ntap\tcold oven\nx\tan oven\n", "new.tsv", ["tap", "oven", "oven"]),
        ("Text\ntap, it drips\n\ncold oven\n", "new.csv", ["tap", None, "oven"]),
        ("__label__oven tap drips\n", "new.txt", ["tap"]),
    ],
)
def test_a_text_model_answers_each_record_from_its_text(write, kitchen, content, name, expected):
    answers = list(predict_file(kitchen, write(content, name)))
    assert [answer if wanted else None for answer, wanted in zip(answers, expected, strict=True)] == expected


def test_a_text_model_takes_a_frame_or_a_series(kitchen):
    frame = pd.DataFrame({"job": [1, 2], "text": ["tap drips", "cold oven"]})
    for X in (frame, frame[["text"]], frame["text"], frame["text"].to_numpy()):
        assert kitchen.predict(X).tolist() == ["tap", "oven"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b,c\n1,2,3\n,,\n\n4,5,6\n", [[1, 2, 3], [NAN] * 3, [4, 5, 6]]),
        ("0.5,,\n1,2,4\n4,5,7\n", [[0.5, NAN, NAN], [1, 2, 4], [4, 5, 7]]),
        (",,\n1,2,4\n", [[NAN] * 3, [1, 2, 4]]),
        ("Stock,,\nc,b,a\nNA,?,-\n", [[NAN] * 3]),
        ('a,b,c\n"$1,200.50",(3),12%\nTRUE,1 000,\u22122\n', [[1200.5, -3, 12], [1, 1000, -2]]),
        ("sep=;\na;b;c\n1.200,5;3;1,25\n", [[1200.5, 3, 1.25]]),
    ],
)
def test_no_row_is_dropped_or_added(write, schema_of, content, expected):
    [chunk] = read_chunks(write(content), schema_of(*"abc"))
    assert chunk.table.numbers.tolist() == expected


def test_a_header_of_numerals_is_asked_about_and_then_known(write):
    content = "0,1,2\n" + "5,1,7\n6,9,8\n" * 3
    with pytest.raises(InputError, match=r"line 1: .*--header or --no-header"):
        fitted(write(content, label="2"))
    assert fitted(write(content, label="3", header=False)).n_rows_ == 7
    model = fitted(write(content, label="2", header=True))
    assert list(predict_file(model, write(content))) == ["7", "8"] * 3


def test_a_header_of_years_is_no_row(write):
    assert roles(write("kind,2021,2022\nfir,1,2\noak,4,6\n")) == (
        "kind",
        {"2021": "number", "2022": "number"},
    )
    with pytest.raises(InputError, match=r"line 1: .*--header"):
        read_training(write("tree,2021,2022\nfir,1,2\noak,4,6\n"))


@pytest.mark.parametrize("footer", ["Total,9,\n", "Sum,9,3\n"])
def test_a_total_is_not_learned(write, footer):
    with pytest.raises(InputError, match="line 4: the last row looks like a total"):
        fitted(write("shop,sold,target\nnorth,4,1\nsouth,5,2\n" + footer), RDTRegressor)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("n\tfault\tnote\n1\toven\tit is cold\n2\ttap\tit drips\n", {"label": "fault", "id": "n"}),
        ("topic\tbody\noven\tit is cold\ntap\tit drips\n", {}),
        ("text,label\nit is cold,oven\nit drips,tap\n", {}),
        ("text,fault\nit is cold,oven\nit drips,tap\n", {}),
        ("__label__oven it is cold\n\nit drips __label__tap\n", {}),
    ],
)
def test_labelled_texts_in_any_layout(write, content, options):
    model = fitted(write(content, "rows.txt", **options))
    assert model.classes_.tolist() == model.predict(["cold", "drips"]).tolist() == ["oven", "tap"]


def test_a_class_may_be_called_text(write):
    rows = read_training(
        write("text\tsend a note to Ann\ncall\tring Bob\ntext\twrite to Bob\n", "a.tsv")
    ).rows
    assert rows.labels == ["text", "call", "text"]


def test_an_unknown_header_over_texts_is_not_a_class(write):
    rows = "oven{0}it is cold\ntap{0}it drips\n" * 5
    assert roles(write("desk,said\n" + rows.format(","), label="1"))[0] == "desk"
    with pytest.raises(InputError, match=r"line 1: .*--header"):
        read_training(write("desk\tsaid\n" + rows.format("\t"), "a.tsv"))


@pytest.mark.parametrize("repeats", [1, 10])
def test_a_label_in_doubt_is_asked_for(write, repeats):
    content = "product,aisle\n" + "green tea,12\nblack tea,12\nrye bread,30\nwhite bread,30\n" * repeats
    with pytest.raises(InputError, match=r"with --label; the columns are product, aisle"):
        fitted(write(content))
    assert fitted(write(content, label="aisle")).predict(["mint tea"]).tolist() == ["12"]


@pytest.mark.parametrize("names", ["age,town,x,y", "town,age,x,bought"])
def test_a_lone_category_is_not_taken_for_the_label_beside_a_likelier_one(write, names):
    frame = pd.DataFrame({"age": [31, 45, 27] * 4, "town": ["Ayr", "Ely"] * 6, "x": 2.5, "y": 1.5})
    frame["bought"] = [0, 1, 1] * 4
    with pytest.raises(InputError, match="with --label"):
        read_training(write(frame[names.split(",")].to_csv(index=False)))


def test_each_column_gets_its_role(write):
    lines = ["PartId,made,zip,colour,weight,note,ref,spare,label"] + [
        f"{7 * n},2024-03-{1 + n % 28:02} 10:30:00,{75000 + n % 3},{['red', 'blue', ''][n % 3]},"
        f"{n % 5 or ''},part number {n},X-{n},,{n % 2}"
        for n in range(30)
    ]
    expected = {"made": "date", "zip": "category", "colour": "category", "weight": "number", "note": "text"}
    left_out = {"PartId": "id", "ref": "id", "spare": "empty"}
    assert roles(write("\n".join(lines), category="zip")) == ("label", expected | left_out)


def test_a_serial_number_is_not_learned_from_a_sorted_file(write, blobs):
    X, y, X_test, y_test = blobs(3, 60, features=2, noise=0.1)

    def table(X, y, name, first, **options):
        frame = pd.DataFrame({name: first + np.arange(len(y)), "u": X[:, 0], "v": X[:, 1], "label": y})
        return write(frame.to_csv(index=False), **options)

    model = fitted(table(X, y, "plant_id", 1))
    assert evaluate_file(model, table(X_test, y_test, "plant_id", 9000))["accuracy"] > 0.98
    with pytest.raises(InputError, match="--id plant or --number plant"):
        fitted(table(X, y, "plant", 1))
    assert roles(table(X, y, "plant", 1, number="plant"))[1]["plant"] == "number"


def test_dates_are_read_in_the_order_that_they_show(write):
    model = fitted(
        write("day,label\n" + "".join(f"{d}/{m}/2023,m{m}\n" for d in range(1, 29) for m in (2, 9)))
    )
    assert list(predict_file(model, write("day\n2/9/2023\n9/2/2023\n2023-09-05\n"))) == ["m9", "m2", "m9"]
    with pytest.raises(InputError, match="line 3: column day holds 'soon'"):
        list(predict_file(model, write("day\n2/9/2023\nsoon\n")))
    with pytest.raises(InputError, match="the day or the month could come first"):
        fitted(write("day,label\n1/2/2023,x\n3/4/2023,y\n"))


@pytest.mark.parametrize(
    "content",
    ["__label__a __label__b hot oven\n", "a\thot oven\na,b\tcold tap\nc\ta tap\n", "1,2 1:1\n3 1:2\n"],
)
def test_several_labels_are_not_one_class(write, content):
    with pytest.raises(InputError, match=r"line \d: .*several .*a row has one class"):
        fitted(write(content, "rows.txt"))


def test_rows_without_a_label_are_counted_and_left_out(write):
    source = write("a,label\n1,x\n2,\n9,y\n,\n")
    model = fitted(source)
    assert (model.n_rows_, evaluate_file(model, source)["rows_without_label"]) == (2, 2)
    assert len(list(predict_file(model, source))) == 4


@pytest.mark.parametrize(("trained", "tested"), [("{}.0", "{}"), ("{}", "{}.00")])
def test_a_whole_label_is_the_same_with_decimals(write, trained, tested):
    def table(form):
        return write("a,label\n" + "".join(f"{n},{form.format(n)}\n" for n in (0, 5)))

    assert evaluate_file(fitted(table(trained)), table(tested))["accuracy"] == 1


def test_svmlight_labels_past_a_floats_precision_stay_apart(write):
    source = write(f"{2**60} 1:1\n{2**60 + 1} 2:1\n", "rows.svm")
    model = fitted(source)
    assert list(predict_file(model, source)) == [str(2**60), str(2**60 + 1)]
    assert evaluate_file(model, source)["accuracy"] == 1


def test_a_base_that_empty_columns_hide_is_asked_for(tmp_path):
    X, path = np.array([[0, 1, 0, 2], [0, 3, 0, 1]]), str(tmp_path / "rows.svm")
    dump_svmlight_file(X, [0, 1], path)
    with pytest.raises(InputError, match="say --index-base 0 or 1"):
        fitted(path)
    assert fitted(Source(path, index_base=0)).predict(X).tolist() == [0, 1]
    dump_svmlight_file(X, [0, 1], path, comment="with its base")
    assert fitted(path).n_features_in_ == 4


def test_one_long_label_does_not_widen_all_the_others(write, tmp_path):
    source = write("a,label\n" + "1,x\n" * 5000 + f"9,{'y' * 20_000}\n")
    fitted(source).save(tmp_path / "model")
    model = load(tmp_path / "model")
    answers = model.predict(np.ones((1000, 1)))
    assert (answers.nbytes, evaluate_file(model, source)["accuracy"]) == (8000, 1)


def test_numbers_near_the_limit_of_a_float_get_a_clear_error(write):
    with pytest.raises(InputError, match=r"line 3: .*too large"):
        fitted(write("a,label\n1,x\n1e308,y\n-1e308,x\n"))
    with pytest.raises(InputError, match=r"line 3: .*too large"):
        list(predict_file(fitted(write("a,label\n1,x\n2,y\n")), write("a\n1\n1e308\n")))


def test_a_lone_column_of_true_and_false_is_the_label(write):
    assert roles(write("a,b,passed\n1,2,True\n4,3,False\n"))[0] == "passed"


def test_a_regressions_label_is_written_as_its_other_numbers_are(write):
    source = write("size;target\n" + "".join(f"{n % 7};{n % 7},5\n" for n in range(70)))
    assert evaluate_file(fitted(source, RDTRegressor), source)["rmse"] < 0.2
