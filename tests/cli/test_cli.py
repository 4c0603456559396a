import errno
import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import anndata
import nbformat
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cellstory as cs
from cellstory import report
from cellstory.cli import main
from cellstory.cli.annotated import _QuietFile


def command(setup):
    """The command line in a process of its own, after a line of Python."""
    return [sys.executable, "-c", f"{setup}; from cellstory.cli import main; main()"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return end.value.code, printed.out + printed.err

    return call


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A folder with a time course, labelled blood cells, and a model of all types but one."""
    folder = tmp_path_factory.mktemp("inputs")
    embryos = cs.datasets.mouse_embryo_qpcr()
    embryos.obs["once"] = "E3"
    embryos.write_h5ad(folder / "embryos.h5ad")
    blood = cs.datasets.pbmc()
    blood.write_h5ad(folder / "blood.h5ad")
    blood.to_df().to_csv(folder / "blood.csv")
    known = blood[blood.obs["cell_type"] != "CD19+ B"]
    cs.train(known, label="cell_type").save(folder / "blood.cellstory")
    (folder / "cut.h5ad").write_bytes((folder / "blood.h5ad").read_bytes()[:5000])
    (folder / "seurat.rds").write_bytes(gzip.compress(b"X\n"))
    return folder


def results(path):
    return report.results(nbformat.read(path, as_version=4))


def test_help_loads_no_heavy_library():
    code = "import sys, cellstory.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "typer" in loaded.stdout.split()
    assert not {"numpy", "polars", "papermill", "nbformat"} & set(loaded.stdout.split())


def test_a_report_from_text_files_under_awkward_names_equals_the_python_calls(run):
    cells = cs.datasets.simulate(leaves=2, times=3, cells=60, genes=100)
    names = ["<b>zygote</b>", "{morula}", "=late, 'blastocyst'"]
    files = {}
    for name, value in zip(names, sorted(set(cells.obs["time"])), strict=True):
        files[f"{{part}} {value}.csv"] = name
        cells[cells.obs["time"] == value].to_df().T.to_csv(f"{{part}} {value}.csv")
    cells.obs[["sample"]].rename(columns={"sample": 'an "embryo"'}).to_csv("cells.csv")
    status, printed = run(
        *("report", *files, "--metadata", "cells.csv", "--sample", 'an "embryo"', "--k", "2-3"),
        *(word for name in names for word in ("--at", name, "--order", name)),
        *("--genes", "rows", "--seed", 4, "--out", "new/{out}.html"),
    )
    assert status == 0, printed

    joined = cs.read(files, "cells.csv", genes="rows")
    found = cs.discover(joined, time="time", sample='an "embryo"', order=names, k=[2, 3], seed=4)
    tree = cs.trace(joined, time="time", sample='an "embryo"', order=names, seed=4)
    assert tree.summary in printed
    table = pl.read_csv("new/{out}_cells.csv", glob=False)
    assert table["story"].to_list() == found.lettered_like(tree).best.labels.to_list()
    assert table["state"].str.strip_prefix("'").equals(tree.labels)
    assert table["time"][-1] == f"'{names[2]}"
    page = Path("new/{out}.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;zygote" in page
    assert "<b>zygote" not in page


@pytest.mark.parametrize(
    ("k", "value"),
    [("3", [3]), ("2-4", [2, 3, 4]), ("silhouette", "silhouette"), ("2=2, 4=3", {"2": 2, "4": 3})],
)
def test_k_reaches_the_notebook(run, inputs, monkeypatch, k, value):
    given = {}
    monkeypatch.setattr("cellstory.cli.reports.publish", lambda _, __, values: given.update(values))
    assert run("report", inputs / "embryos.h5ad", "--time", "stage", "--k", k)[0] == 0
    assert given["k"] == value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report embryos.h5ad --time day", "no column 'day'"),
        ("report embryos.h5ad --time stage --sample embrio", "Did you mean 'embryo'?"),
        ("report cut.h5ad", "Cannot read cut.h5ad"),
        ("report embryos.h5ad --time stage --audit embrio", "Did you mean 'embryo'?"),
        ("report embryos.h5ad --time once", "only one time point"),
        ("report embryos.h5ad --time stage --k many", "--k takes"),
        ("report embryos.h5ad --time stage --out report.pdf", "must end in .html"),
        ("report embryos.h5ad --time stage --out cut.h5ad/x.html", "not a folder"),
        ("report embryos.h5ad blood.h5ad --at E3", "Give one for each"),
        ("report cut.h5ad --audit batch", "Cannot read cut.h5ad"),
        ("report embryos.h5ad --time stage --columns embrio", "Did you mean 'embryo'?"),
        ("report embryos.h5ad --time stage --markers absent.csv", "no file absent.csv"),
        ("report absent.csv", "no file absent.csv"),
        ("report seurat.rds", "export from Seurat"),
        ("train blood.h5ad --label type", "no column 'type'"),
        ("train blood.h5ad --label cell_type --out blood.h5ad", "would overwrite the input"),
        ("train blood.h5ad --label cell_type --expand m --refine m", "not both"),
        ("predict blood.h5ad --model cut.h5ad", "cut.h5ad"),
        (
            "predict blood.h5ad --model blood.cellstory --out blood.h5ad",
            "would overwrite the input",
        ),
        ("predict blood.h5ad --model blood.cellstory --out calls.xlsx", "end in .csv or .h5ad"),
        ("predict blood.h5ad --model blood.cellstory --layer spliced", "spliced"),
        ("predict blood.h5ad --model blood.cellstory --report r.html --truth type", "no column"),
        ("predict blood.h5ad --model cut.h5ad --report r.html", "cut.h5ad"),
        ("run absent", "no notebook 'absent'"),
        ("run reports -p sed=1", "parameter 'sed'"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, inputs, monkeypatch, line, message):
    monkeypatch.chdir(inputs)
    before = {path: path.stat().st_mtime_ns for path in inputs.iterdir()}
    status, printed = run(*line.split())
    assert status == 1
    assert printed.startswith("Error: ")
    assert printed.count("\n") == 1
    assert message in printed
    assert {path: path.stat().st_mtime_ns for path in inputs.iterdir()} == before


def test_the_table_beside_a_report_never_replaces_the_metadata(run, inputs):
    Path("embryo_cells.csv").write_text("cell,day\n")
    line = "--metadata embryo_cells.csv --out embryo.html"
    status, printed = run("report", inputs / "embryos.h5ad", *line.split())
    assert (status, Path("embryo_cells.csv").read_text()) == (1, "cell,day\n")
    assert "would overwrite the input" in printed


def test_train_expand_and_predict_equal_the_python_calls(run, inputs):
    blood, old = inputs / "blood.h5ad", inputs / "blood.cellstory"
    assert run("train", blood, "--label", "cell_type", "--expand", old, "--out", "wider")[0] == 0
    assert set(cs.load("wider").types) - set(cs.load(old).types) == {"CD19+ B"}
    assert run("train", blood, "--label", "cell_type", "--seed", 2)[0] == 0
    assert run("predict", blood, "--model", "model.cellstory")[0] == 0
    cells = cs.datasets.pbmc()
    calls = cs.train(cells, label="cell_type", seed=2).predict(cells)
    assert_frame_equal(pl.read_csv("calls.csv"), calls.cells, check_dtypes=False, abs_tol=1e-4)


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
@pytest.mark.parametrize("ending", ["h5ad", "zarr", "csv"])
def test_predict_writes_a_copy_of_the_cells_with_their_calls(run, inputs, ending):
    cells, model = cs.datasets.pbmc(), inputs / "blood.cellstory"
    write = {"h5ad": cells.write_h5ad, "zarr": cells.write_zarr, "csv": cells.to_df().to_csv}
    write[ending](f"in.{ending}")
    assert run("predict", f"in.{ending}", "--model", model, "--out", "out.h5ad")[0] == 0
    written = anndata.read_h5ad("out.h5ad")
    assert written.obs["cellstory_label"].tolist() == cs.load(model).predict(cells).labels.to_list()
    assert len(written.uns["cellstory_label_colors"]) == written.obs["cellstory_label"].nunique()
    assert np.array_equal(written.X.toarray(), cells.X.toarray())


def test_predict_reports_on_the_users_cells(run, inputs):
    cs.datasets.pbmc()[:150].to_df().to_csv("pbmc")
    status, printed = run(
        "predict",
        "pbmc",
        "--model",
        inputs / "blood.cellstory",
        "--report",
        "r.html",
        "--threshold",
        0.2,
    )
    assert status == 0, printed
    assert results("r.ipynb")["cells"] == 150  # not the 700 of the data set that has its name
    calls = pl.read_csv("calls.csv")
    assert_frame_equal(pl.read_csv("r_cells.csv"), calls)
    assert (calls["label"] == "unknown").equals(calls["novelty"] > 0.2)


@pytest.mark.parametrize(
    ("file", "out", "room"),
    [
        ("blood.h5ad", "calls.csv", 0.001),
        ("blood.h5ad", "calls.h5ad", 1.001),  # for the copy, but not for the new columns
        ("blood.csv", "calls.h5ad", 0.05),
    ],
)
def test_a_full_disk_leaves_the_earlier_output(inputs, tmp_path, file, out, room):
    size = int(room * (inputs / file).stat().st_size)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    (tmp_path / out).write_text("earlier")
    model = inputs / "blood.cellstory"
    ended = subprocess.run(
        [*command(limit), "predict", inputs / file, "--model", model, "--out", out],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"Error: {os.strerror(errno.EFBIG)}")
    assert ended.stderr.count("\n") == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {out: "earlier"}


def test_hdf5_reads_back_what_a_full_disk_did_not_take(tmp_path):
    with _QuietFile(tmp_path / "file", "w+") as raw:
        raw.write(b"abcd")
        raw.failure = OSError(errno.ENOSPC, "full")
        raw.seek(3)
        raw.write(b"XYZ")
        raw.seek(1)
        raw.readinto(buffer := bytearray(b"???????"))
    assert buffer == b"bcXYZ\0\0"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_no_file_and_no_kernel(tmp_path, number):
    code = "import time\nopen('started', 'w').close()\ntime.sleep(300)"
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), tmp_path / "slow.ipynb"
    )
    # A process in the background inherits that Ctrl-C is ignored.
    catch = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = subprocess.Popen(
        [*command(catch), "run", "slow.ipynb"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
    )
    while not (tmp_path / "started").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(number)
    # The kernel shares the pipe, which therefore closes only when it has gone too.
    _, printed = process.communicate(timeout=120)
    assert process.returncode in (128 + number, -number)
    assert "Traceback" not in printed
    assert {path.name for path in tmp_path.iterdir()} == {"slow.ipynb", "started"}


def test_copied_notebooks_run_with_a_file_of_parameters_into_an_index(run):
    assert run("notebooks", "mine")[0] == 0
    Path("p.yaml").write_text(json.dumps({"time": "dya", "cell_types": {"truth": "typo"}}))
    status, printed = run("run", "mine/reports", "-f", "p.yaml", "-p", "time=day", "--out", "out")
    assert status == 1
    assert "Error in cell_types: There is no column 'typo'" in printed
    assert "Error in time_course: There is no column 'day'" in printed
    assert Path("out/index.html").read_text(encoding="utf-8").count("did not run") == 2


def test_atlas_writes_three_models(run, data):
    lung, blood = data / "types" / "tm_droplet_immune.h5ad", data / "types" / "pbmc3k.h5ad"
    status, printed = run("atlas", "--atlas", lung, "--blood", blood, "--first", 100, "--added", 20)
    assert status == 0, printed
    first, wider, human = (cs.load(f"atlas/{name}.cellstory") for name in ("v1m", "v2m", "v1h"))
    assert set(first.types) == set(human.types) < set(wider.types)


def test_the_report_of_the_human_embryos_is_under_8_megabytes(run, data):
    embryos = data / "time" / "petropoulos2016.h5ad"
    status, _ = run("report", embryos, "--time", "time", "--sample", "embryo", "--out", "r.html")
    assert status == 0
    assert Path("r.html").stat().st_size < 8e6
