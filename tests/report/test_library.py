import pytest

from cellstory import InputError
from cellstory.report import library
from cellstory.report.parameters import resolve


@pytest.mark.parametrize("name", library.shipped())
def test_a_shipped_notebook_has_a_title_parameters_and_no_outputs(name):
    notebook = library.read(library.shipped()[name])
    assert notebook.cells[0].source.startswith("# ")
    assert library.defaults(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)


def test_notebooks_are_found_by_name_group_file_or_folder(notebook, tmp_path):
    assert list(library.find("time_course")) == ["reports/time_course"]
    assert list(library.find("reports")) == ["reports/cell_types", "reports/time_course"]
    mine = notebook(tmp_path / "group" / "mine.ipynb", "")
    assert library.find(mine) == {"mine": mine}
    assert library.find(tmp_path) == {"group/mine": mine}
    with pytest.raises(InputError, match="would share one report"):
        library.find(mine, notebook(tmp_path / "mine.ipynb", ""))
    with pytest.raises(InputError, match=r"no notebook 'time_curse'.*reports/time_course"):
        library.find("time_curse")


@pytest.mark.parametrize("content", ["", "[]", "{}", "a,b\n1,2", '{"nbformat": 4}'])
def test_a_file_that_is_no_notebook_is_refused_by_name(tmp_path, content):
    (tmp_path / "x.ipynb").write_text(content)
    with pytest.raises(InputError, match=r"x\.ipynb is not a Jupyter notebook"):
        library.read(tmp_path / "x.ipynb")


def test_copies_are_exact_and_a_changed_one_is_never_replaced(tmp_path):
    copies = library.copy(tmp_path)
    assert [path.read_bytes() for path in copies] == [
        path.read_bytes() for path in library.shipped().values()
    ]
    assert library.copy(tmp_path) == copies
    copies[-1].write_text("my work")
    with pytest.raises(InputError, match="nothing was copied"):
        library.copy(tmp_path)
    assert copies[-1].read_text() == "my work"


@pytest.fixture
def two(notebook, tmp_path):
    return {
        "g/one": notebook(tmp_path / "one.ipynb", "time = 'day'\nseed: int = 0\nk = [2]"),
        "g/two": notebook(tmp_path / "two.ipynb", "%time\nseed = 0\nsample = 'embryo'"),
    }


def test_options_beat_sections_which_beat_the_rest_of_the_file(two, tmp_path):
    file = tmp_path / "p.yaml"
    file.write_text("two: {seed: 2}\nseed: 1\ng: {time: hour}\nk: {E3: 2}\ntime_course: {seed: 9}")
    assert resolve(two, file, []) == {
        "g/one": {"seed": 1, "time": "hour", "k": {"E3": 2}},
        "g/two": {"seed": 2},
    }
    assert resolve(two, file, ["seed=3", "time=2020", "k=[2, 3]", "sample=None"]) == {
        "g/one": {"seed": 3, "time": "2020", "k": [2, 3]},
        "g/two": {"seed": 3, "sample": None},
    }


def test_an_option_that_looks_like_code_stays_text(two):
    assert resolve(two, None, ["k=print('a=b')"])["g/one"] == {"k": "print('a=b')"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sed: 1", [], "parameter 'sed'. They have: time, seed, k, sample"),
        ("two: {time: day}", [], "g/two has no parameter 'time'"),
        ("", ["seed"], "name=value"),
        ("- 1", [], "name: value"),
        ("a: [", [], "not valid YAML"),
        ("seed: !!python/name:print", [], "not valid YAML"),
    ],
)
def test_bad_parameters_are_refused(two, tmp_path, text, options, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve(two, tmp_path / "p.yaml", options)
