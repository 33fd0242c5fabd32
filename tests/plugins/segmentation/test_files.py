"""Masks in files: each format, the command line, configs, bundles and the report."""

import json
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import heldout
from heldout_segmentation.pictures import pixels_of
from synthetic_masks import cases

COLUMNS = {"truth": "mask", "prediction": "pred"}


def write(path, mask, spacing=(1, 1, 1)):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, mask)
    elif path.suffix == ".png":
        Image.fromarray(mask).save(path)
    elif path.suffix == ".tif":
        pytest.importorskip("tifffile").imwrite(path, mask)
    else:
        nibabel = pytest.importorskip("nibabel")
        nibabel.save(nibabel.Nifti1Image(mask, np.diag([*spacing, 1.0])), path)
    return path


def study(folder, ending, table, spacing=(1, 1, 1)):
    paths = {
        column: [f"masks/{column}_{name}{ending}" for name in table["name"]]
        for column in COLUMNS.values()
    }
    for column, masks in (("mask", table["true"]), ("pred", table["predicted"])):
        for path, mask in zip(paths[column], masks, strict=True):
            write(folder / path, mask, spacing)
    design = {name: table[name] for name in ("patient", "site", "fold", "w")}
    pd.DataFrame(paths | design).to_csv(folder / "cases.csv", index=False)
    return folder / "cases.csv"


def of_arrays(table, **options):
    return heldout.evaluate(table, "segmentation", truth="true", prediction="predicted", **options)


def of_pair(truth, prediction, **options):
    return heldout.evaluate(task="segmentation", truth=[truth], prediction=[prediction], **options)


@pytest.mark.parametrize(
    ("ending", "shape"), [(".png", (24, 30)), (".npy", (9, 12, 14)), (".tif", (9, 12, 14))]
)
def test_files_give_what_arrays_do(tmp_path, ending, shape):
    table = cases(4, shape=shape)
    result = heldout.evaluate(study(tmp_path, ending, table), "segmentation", **COLUMNS)
    assert result.metrics == of_arrays(table).metrics


def test_nifti_gives_its_spacing(tmp_path):
    table, spacing = cases(4, shape=(9, 12, 14)), (2.5, 0.75, 0.5)
    result = heldout.evaluate(study(tmp_path, ".nii.gz", table, spacing), "segmentation", **COLUMNS)
    arrays = of_arrays(table, spacing=spacing)
    assert result.metrics == arrays.metrics
    assert heldout.compare(result, arrays).differences["hausdorff95"].value == 0


def test_nifti_on_another_grid_is_refused(tmp_path):
    mask = cases(1, shape=(9, 12, 14))["true"][0]
    truth = write(tmp_path / "truth.nii", mask)
    for spacing, message in (((1, 1, 2), "spacings .* differ"), ((-1, 1, 1), "orientation")):
        with pytest.raises(heldout.InputError, match=message):
            of_pair(truth, write(tmp_path / "other.nii", mask, spacing))
    with pytest.raises(heldout.InputError, match="Leave spacing out"):
        of_pair(truth, truth, spacing="2,2,2")
    with pytest.raises(heldout.InputError, match="mix units"):
        heldout.evaluate(task="segmentation", truth=[truth, mask], prediction=[mask, mask])


def test_a_palette_gives_its_indices_and_colour_is_refused(tmp_path):
    mask = cases(1)["true"][0]
    image = Image.fromarray(mask)
    image.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    image.save(tmp_path / "palette.png")
    assert of_pair(tmp_path / "palette.png", mask).metrics["dice[2]"].value == 1
    image.convert("RGB").save(tmp_path / "colour.png")
    with pytest.raises(heldout.InputError, match="in colour"):
        of_pair(tmp_path / "colour.png", mask)


def test_bad_files_are_refused(tmp_path):
    (tmp_path / "bad.png").write_text("not an image")
    for name, message in (
        ("bad.png", "cannot be read"),
        ("gone.png", "with root"),
        ("cat", "task classification"),
    ):
        with pytest.raises(heldout.InputError, match=message):
            of_pair(name, name, root=tmp_path)


def test_python_the_command_and_a_config_write_bundles_that_need_no_masks(tmp_path, cli):
    path, also = study(tmp_path, ".png", cases()), "surface_dice(tolerance=2.5)"
    options = COLUMNS | {"unit": "patient", "by": "site", "fold": "fold", "weight": "w"}
    options |= {"also": also, "id": "mask"}
    frame = pd.read_csv(path)
    for column in COLUMNS.values():
        frame[column] = [str(tmp_path / name) for name in frame[column]]
    result = heldout.evaluate(frame, "segmentation", **options, spacing=(2, 1))
    heldout.save(result, tmp_path / "python")
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    flags += ["--spacing", "2,1", "--root", tmp_path, "--out", tmp_path / "command"]
    cli("evaluate", "segmentation", path, *flags)
    keys = options | {"task": "segmentation", "table": path.name, "spacing": [2, 1]}
    (tmp_path / "run.toml").write_text("\n".join(f"{k} = {json.dumps(x)}" for k, x in keys.items()))
    heldout.run(tmp_path / "run.toml", tmp_path / "config")
    shutil.rmtree(tmp_path / "masks")
    for bundle in (tmp_path / name for name in ("python", "command", "config")):
        cli("validate", bundle, "--recompute")
        (checked,) = heldout.validate(bundle, recompute=True)
        assert (checked.valid, checked.recomputed) == (True, "fully")
        loaded = heldout.load(bundle)
        assert loaded.metrics == result.metrics and f"{also}[1]" in loaded.metrics
        assert tmp_path.name not in loaded.predictions.to_csv()
        assert not any(tmp_path.name.encode() in x.read_bytes() for x in bundle.iterdir())
        assert "The worst cases" in (bundle / "report.html").read_text()


def test_the_picture_shows_errors_and_overlap_of_the_worst_structure():
    true = np.zeros((5, 8, 8), np.uint8)
    true[1:4, :2, :2], true[1:4, 4:6, 4:6] = 1, 2
    predicted = true.copy()
    predicted[2, 4:6, 4], predicted[2, 4:6, 6] = 0, 2
    (worst,) = of_pair(true, predicted, spacing=(3, 2, 1)).tables["worst_cases"].itertuples()
    pixels, aspect = pixels_of(worst.picture)
    assert (worst.worst_label, aspect) == ("2", 3)
    assert pixels.tolist() == [[3, 3, 0], [1, 3, 2], [3, 3, 0]]


def test_suggest_names_the_masks(tmp_path, cli):
    found = json.loads(cli("suggest", study(tmp_path, ".png", cases()), "--json").stdout)
    assert found["task"] == "segmentation" and not found["unsure"]
    assert found["options"] == COLUMNS | {"unit": "patient", "fold": "fold"}


def test_masks_are_not_kept(tmp_path):
    mask = np.zeros((100, 100, 100), np.uint8)
    mask[40:50, 40:50, 40:50] = 1
    paths = [write(tmp_path / "mask.npy", mask)] * 100
    of_pair(mask, mask)  # so that no import is counted
    tracemalloc.start()
    try:
        heldout.evaluate(task="segmentation", truth=paths, prediction=paths)
        assert tracemalloc.get_traced_memory()[1] < 30 * mask.nbytes
    finally:
        tracemalloc.stop()


def test_a_huge_mask_is_refused_before_it_is_read(tmp_path):
    path = tmp_path / "huge.npy"
    np.lib.format.open_memmap(path, "w+", np.uint8, (1300, 1300, 1300))  # a sparse file
    with pytest.raises(heldout.InputError, match="the limit is 2,000,000,000"):
        heldout.evaluate(task="segmentation", truth=[path], prediction=[path])
