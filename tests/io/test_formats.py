"""Real files of each format, against scanpy's and anndata's own readers."""

import gzip
import shutil

import anndata
import loompy
import numpy as np
import pandas as pd
import pytest
import scanpy
from scipy import io, sparse

import cellstory as cs

pytestmark = pytest.mark.filterwarnings("ignore")  # the other readers' advice on old files


def assert_same(ours, theirs):
    assert ours.obs_names.tolist() == theirs.obs_names.tolist()
    assert ours.var_names.tolist() == theirs.var_names.tolist()
    if theirs.X is not None:
        assert (sparse.csr_array(ours.X) != sparse.csr_array(theirs.X)).nnz == 0


def ten_x(path):
    return scanpy.read_10x_mtx(path, make_unique=False)


def short_header(path):
    return anndata.AnnData(pd.read_csv(path, sep=r"\s+").T)


def cord_blood(path):
    cells = anndata.io.read_csv(path).T
    cells.var_names = cells.var_names.str.removeprefix("MOUSE_")
    return cells


def loom(path):
    with loompy.connect(path, "r", validate=False) as file:
        names = (pd.DataFrame(index=one) for one in (file.ca["Cell_id"], file.ra["Gene"]))
        return anndata.AnnData(file[:, :].T, *names)


READERS = {
    "10x_h5/v2_chr21.h5": scanpy.read_10x_h5,
    "10x_h5/v2_multiple_genomes.h5": lambda path: scanpy.read_10x_h5(path, genome="hg19_chr21"),
    "10x_h5/v3_chr21.h5": scanpy.read_10x_h5,
    "10x_h5/v3_pbmc_antibody_capture.h5": scanpy.read_10x_h5,
    "10x_mtx_v2": lambda path: ten_x(path / "hg19_chr21"),
    "10x_mtx_v2/hg19_chr21": ten_x,
    "10x_mtx_v2_seurat": ten_x,
    "10x_mtx_v3": ten_x,
    "10x_mtx_v3_seurat": ten_x,
    "h5ad/anndata_v0.5.0.h5ad": anndata.read_h5ad,
    "h5ad/anndata_v0.7.0.h5ad": anndata.read_h5ad,
    "h5ad/anndata_v0.7.8.h5ad": anndata.read_h5ad,
    "h5ad/anndata_v0.11.4.h5ad": anndata.read_h5ad,
    "h5ad/desc_pbmc_processed.h5ad": anndata.read_h5ad,
    "loom/sympathetic.loom": loom,
    "text/GSE100866_stub.csv.gz": cord_blood,
    "text/Lung2_rm.batch_dge.txt.gz": lambda path: anndata.io.read_text(path, "\t").T,
    "text/pbmc_raw_short_header.txt": short_header,
    "text/write_table_quoted_short_header.txt.gz": short_header,
}


@pytest.mark.parametrize("name", READERS)
def test_each_file_reads_as_its_own_reader_does(data, name):
    path = data / "formats" / name
    assert_same(cs.read(path), READERS[name](path))


def test_zarr(data, tmp_path):
    cells = ten_x(data / "formats/10x_mtx_v3")
    cells.write_zarr(tmp_path / "cells.zarr")
    assert_same(cs.read(tmp_path / "cells.zarr"), cells)


def test_a_file_is_read_by_its_content_where_its_name_misleads(data, tmp_path):
    cells = ten_x(data / "formats/10x_mtx_v3")
    cells.write_h5ad(tmp_path / "cells.h5")
    assert_same(cs.read(tmp_path / "cells.h5"), cells)
    table = data / "formats/text/pbmc_raw_short_header.txt"
    shutil.copy(table, tmp_path / "unpacked.txt.gz")
    (tmp_path / "packed.txt").write_bytes(gzip.compress(table.read_bytes()))
    assert_same(cs.read(tmp_path / "unpacked.txt.gz"), cs.read(tmp_path / "packed.txt"))


def test_a_matrix_of_cells_by_genes_with_headed_lists(data, tmp_path):
    cells = ten_x(data / "formats/10x_mtx_v3")
    io.mmwrite(tmp_path / "GSM1_counts.mtx", cells.X)
    cells.obs_names.to_series(name="x").to_csv(tmp_path / "GSM1_barcodes.txt", index=False)
    cells.var_names.to_series(name="gene").to_csv(tmp_path / "GSM1_genes.txt", index=False)
    assert_same(cs.read(tmp_path), cells)


@pytest.mark.parametrize(
    "barcodes",
    [
        '"x"\n"a-1"\n"b-1"\n',
        "1\ta-1\n2\tb-1\n",
        "a-1\r\nb-1\r\n\r\n",
        "sep=,\ncell,day,\na-1,3,\nb-1,3,\n",
        "Zelle\na-1\nb-1\n",
        '"x"\n"1" "a-1"\n"2" "b-1"\n',
    ],
)
def test_lists_as_r_and_editors_save_them(tmp_path, barcodes):
    io.mmwrite(tmp_path / "matrix.mtx", sparse.csr_array(np.eye(3, 2)))
    (tmp_path / "barcodes.tsv").write_text(barcodes)
    (tmp_path / "genes.tsv").write_text('"ACTB"\n"SOX2"\n"CD4"\n')
    cells = cs.read(tmp_path)
    assert cells.obs_names.tolist() == ["a-1", "b-1"]
    assert cells.var_names.tolist() == ["ACTB", "SOX2", "CD4"]


def test_lists_keep_odd_names(tmp_path):
    io.mmwrite(tmp_path / "matrix.mtx", sparse.csr_array(np.eye(3, 2)))
    (tmp_path / "barcodes.tsv").write_text("1001\tday3\n1002\tday5\n")
    (tmp_path / "genes.tsv").write_text('\tGFP\ng2\tPP2A-B"\ng3\tCD4\n')
    cells = cs.read(tmp_path)
    assert cells.obs_names.tolist() == ["1001", "1002"]
    assert cells.var_names.tolist() == ["GFP", 'PP2A-B"', "CD4"]


def test_a_10x_folder_as_geo_names_it(data, tmp_path):
    folder = data / "formats/10x_mtx_v3"
    for path in folder.iterdir():
        (tmp_path / f"GSM1_{path.stem}").write_bytes(gzip.decompress(path.read_bytes()))
    assert_same(cs.read(tmp_path), ten_x(folder))
    shutil.copy(tmp_path / "GSM1_matrix.mtx", tmp_path / "GSM2_matrix.mtx")
    with pytest.raises(cs.InputError, match="several matrices"):
        cs.read(tmp_path)
    assert_same(cs.read(tmp_path / "GSM1_matrix.mtx"), ten_x(folder))


@pytest.mark.parametrize(
    "name",
    [
        "10x_h5/v3_chr21.h5",
        "h5ad/anndata_v0.7.8.h5ad",
        "loom/sympathetic.loom",
        "text/write_table_quoted_short_header.txt.gz",
        "text/pbmc_raw_short_header.txt",
    ],
)
@pytest.mark.parametrize("damage", ["truncated", "empty", "noise"])
def test_a_damaged_file_is_refused_by_name(data, tmp_path, name, damage):
    whole = (data / "formats" / name).read_bytes()
    noise = np.random.default_rng(0).bytes(5000)
    path = tmp_path / name.partition("/")[2]
    path.write_bytes({"truncated": whole[: len(whole) // 2], "empty": b"", "noise": noise}[damage])
    with pytest.raises(cs.InputError, match=f"Cannot read .*{path.name}"):
        cs.read(path)


def test_a_truncated_10x_matrix_is_refused(data, tmp_path):
    for path in (data / "formats/10x_mtx_v2_seurat").iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(cs.InputError, match="cut short"):
        cs.read(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("cells.rds", "export from Seurat.*write10xCounts"), ("cells.xlsx", "as CSV")],
)
def test_other_programs_files_say_how_to_export(tmp_path, name, message):
    (tmp_path / name).write_bytes(gzip.compress(b"X\n"))
    with pytest.raises(cs.InputError, match=message):
        cs.read(tmp_path / name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(cs.InputError, match=r"no file .*cells\.h5ad"):
        cs.read(tmp_path / "cells.h5ad")


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_auto_leaves_only_a_large_matrix_on_disk(kind, tmp_path, monkeypatch):
    cells, path = cs.datasets.pbmc(), tmp_path / f"cells.{kind}"
    getattr(cells, f"write_{kind}")(path)
    assert sparse.issparse(cs.read(path, backed="auto").X)
    monkeypatch.setattr("cellstory.io.containers._MOST_LOADED", cells.X.data.nbytes)
    left = cs.read(path, backed="auto").X
    assert not sparse.issparse(left)
    assert (left[:] != cells.X).nnz == 0
