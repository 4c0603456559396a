import pytest

from cellstory import report
from cellstory.report import library


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    """Runs a shipped notebook through papermill, and returns the results that it records."""
    folder = tmp_path_factory.mktemp("notebooks")

    def results(name, **parameters):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setenv("CELLSTORY_DATA", str(data / "downloads"))
            notebook = report.execute(library.shipped()[name], parameters)
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        assert any("image/png" in output.get("data", ()) for output in outputs)
        assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
        return report.results(notebook)

    return results
