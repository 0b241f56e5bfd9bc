import numpy as np
import pytest
import replicas
from helpers import block

from mmfood import InputError
from mmfood.data import public, unimib
from mmfood.data.classes import read_classes
from mmfood.data.dishes import list_mafood


def masks_of(split):
    assert split.problems == []
    return [sample.mask(split.classes) for sample in split.samples]


@pytest.mark.parametrize("named", [".", "data", "data/UECFoodPixComplete", ".."])
def test_uec(tmp_path, named):
    root = replicas.uec(tmp_path / "UECFOODPIXCOMPLETE", inner="UECFoodPixComplete")
    split = public.list_uec((root / named).resolve(), "train", "UECFoodPIXCOMPLETE")
    assert (len(split.classes), split.classes[0], split.classes[102]) == (103, "background", "dish 102")
    assert [mask.max() for mask in masks_of(split)] == [36, 102, 102, 102, 0, 102, 102, 102]
    assert [sample.upright for sample in split.samples[:3]] == [False, True, False]


def test_grabcut_masks_never_pass_for_the_corrected_ones(tmp_path):
    with pytest.raises(InputError, match="UECFoodPIXCOMPLETE/train is missing"):
        public.list_uec(replicas.uec(tmp_path, "UECFoodPIX"), "train", "UECFoodPIXCOMPLETE")


@pytest.mark.parametrize("as_mat", [False, True])
def test_unimib(tmp_path, as_mat):
    if as_mat:
        pytest.importorskip("matio")
    split = unimib.list_unimib(replicas.unimib(tmp_path, as_mat), "train")
    expected = np.zeros((24, 32), np.uint8)
    expected[2:13, 3:] = split.classes.index("pane")
    assert len(split.classes) == 74 and split.samples[1].photo.stem.endswith("(0)")
    assert np.array_equal(masks_of(split)[1], expected)


@pytest.mark.parametrize("named", [".", ".."])
def test_food201(tmp_path, named):
    split = public.list_food201((replicas.food201(tmp_path) / named).resolve(), "train")
    assert (len(split.classes), split.classes[37], split.classes[208]) == (209, "unnamed 37", "food 208")
    assert [sample.name for sample in split.samples] == [
        "sushi/train0",
        "pizza/train0",
        "sushi/train1",
        "pizza/train1",
    ]
    assert np.array_equal(masks_of(split)[1], block(37))


@pytest.mark.parametrize("named", [".", "Images"])
def test_foodseg103(tmp_path, named):
    split = public.list_foodseg103((replicas.foodseg103(tmp_path) / named).resolve(), "train")
    assert (len(split.classes), split.classes[2], len(masks_of(split))) == (104, "egg tart 2", 4)
    assert "00000004.jpg: left out" in split.notes[0]


def test_mafood(tmp_path):
    split = list_mafood(replicas.mafood(tmp_path, 3, 2), "val")
    assert (split.classes[0], split.cuisines) == ("dish_0", ("thai", "american", "style_2"))
    assert split.cuisine_of_dish == (1, 2, 0, 1, 2, 0)
    american = split.only("American")
    assert (american.classes, [sample.name for sample in american.samples]) == (
        ("dish_0", "dish_3"),
        ["dish_0/val"],
    )


def test_the_real_annotation_files(real_data):
    formats = real_data / "formats"
    stems = [unimib.read_stems(formats / f"unimib2016/split/{name}Set.mat") for name in ("Training", "Test")]
    outlines = unimib.read_outlines(formats / "unimib2016/annotations.json")
    foods = [outline.label for photo in outlines.values() for outline in photo]
    assert ([len(part) for part in stems], len(foods), len(set(foods))) == ([650, 360], 3616, 73)
    assert {stem.removesuffix("(0)") for part in stems for stem in part} <= set(outlines)
    assert len(public.read_ids(formats / "uecfoodpix/train9000.txt")) == 9000
    assert len(read_classes(formats / "uecfoodpix/UECFOODPIXCOMPLETE_category_id.txt")) == 103
    assert len(read_classes(formats / "food201/mask_value_to_name.csv")) == 209
    assert len(read_classes(formats / "foodseg103/foodseg103_category_id.txt")) == 104


def test_unimibs_native_file_holds_what_its_export_does(real_data):
    pytest.importorskip("matio")
    native, exported = (
        {stem: [outline.content() for outline in photo] for stem, photo in unimib.read_outlines(path).items()}
        for path in (real_data / f"formats/unimib2016/annotations.{suffix}" for suffix in ("mat", "json"))
    )
    assert native == exported


def test_myfood_ignores_other_foods_and_numbers_its_nine(tmp_path):
    listing = public.list_myfood(replicas.myfood(tmp_path), "val")
    masks = [sample.mask(listing.classes) for sample in listing.samples]
    assert [listing.classes[mask[5, 5]] for mask in masks] == ["apple", "steak"] and len(listing.classes) == 10
    assert (masks[0][-4:] == 255).all() and masks[0][0, 0] == 0
