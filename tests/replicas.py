"""Small copies of the public datasets' layouts, with their quirks."""

import numpy as np
from helpers import block, exif, noise, save
from scipy.io import savemat


def uec(root, inner="UECFoodPIXCOMPLETE", train=8):
    data = root / "data"
    save(data / "category.txt", "id\tname\n" + "".join(f"{i}\tdish {i} \n" for i in range(1, 103)))
    for split, listed, ids in (
        ("train", "train9000.txt", range(1, train + 1)),
        ("test", "test1000.txt", (501, 502)),
    ):
        save(data / listed, "\n".join(map(str, ids)))
        for position, number in enumerate(ids):
            folder, mask = data / inner / split, block(102 if position else 36)
            if position == 1:  # The mask fits only the turned photo.
                save(folder / "img" / f"{number}.jpg", noise(32, 24, number), exif=exif(6))
            else:  # The mask describes the stored pixels, whatever the tag says.
                save(folder / "img" / f"{number}.jpg", noise(seed=number), exif=exif(8 if position == 2 else 1))
            in_red = np.dstack([mask * (position != 4), 0 * mask, 0 * mask])
            save(folder / "mask" / f"{number}.png", mask if position == 3 else in_red)
    return root


def unimib(root, as_mat=False):
    foods = ["patate/pure", "pane", "torta_salata_(alla_valdostana)", *(f"cibo {i}" for i in range(70))]
    stems = [f"20151127_1145{i:02}" for i in range(7)]
    xs, ys = [3, 40, 40, 3], [2, 2, 12, 12]  # past the border
    photos = {stem: [foods[i % 3]] for i, stem in enumerate(stems[:-1])} | {stems[-1]: foods}
    for index, stem in enumerate(stems[:-1]):
        name = f"{stem}(0).jpg" if index == 1 else f"{stem}.jpg"
        save(root / "UNIMIB2016-images/original" / name, noise(seed=index), exif=exif(6 if index % 2 else 3))
    if as_mat:
        from matio import save_to_mat
        from matio.utils.matclass import MatlabContainerMap

        flat = np.column_stack([xs, ys]).reshape(1, -1).astype(float)
        cells = {}
        for stem, names in photos.items():
            cells[stem] = np.empty((len(names), 6), object)
            for row, name in zip(cells[stem], names, strict=True):
                row[:] = [np.array(["food"]), np.array([name]), np.array([name]), np.array(["x"]), flat, flat]
        save_to_mat(str(root / "annotations.mat"), dict(annotations=MatlabContainerMap(cells)), version="v7")
    else:
        entries = []
        for stem, names in photos.items():
            objects = [dict(type=name, polygon_x=xs, polygon_y=ys) for name in names]
            entries.append(dict(filename=stem, objects=objects[0] if stem == stems[0] else objects))
        save(root / "annotations.json", entries)
    (root / "split").mkdir()
    for name, part in (("TrainingSet", stems[:4]), ("TestSet", stems[4:6])):
        savemat(root / "split" / f"{name}.mat", {f"final_{name}": np.array(part, object)[:, None]})
    return root


def food201(parent):
    root = parent / "food201"
    unnamed = (25, 37, 62, 71, 125, 135, 144)
    save(
        root / "pixel_annotations_map.csv",
        "".join(f"{i},food {i}\n" for i in range(1, 209) if i not in unnamed),
    )
    for split, count in (("train", 4), ("test", 2)):
        rows = [f"{dish}/{split}{i}" for i in range(count // 2) for dish in ("sushi", "pizza")]
        save(root / f"{split}_multilabel.csv", "".join(f"{row}.jpg 3 14\n" for row in [*rows, "sushi/no_mask"]))
        for index, row in enumerate(rows):
            save(parent / "food-101/images" / f"{row}.jpg", noise(seed=index))
            save(root / "pixel_annotations" / f"{row}.png", block(37 if index else 208))
    return root


def foodseg103(root):
    save(
        root / "category_id.txt",
        "0\tbackground\r\n" + "".join(f"{i}{chr(9 if i % 2 else 32)}egg tart {i}\r\n" for i in range(1, 104)),
    )
    for split, count in (("train", 5), ("test", 2)):
        for index in range(count):
            photo = noise(32, 24) if index > 2 else noise(seed=index)  # Swapped, with a tag and without.
            save(root / f"Images/img_dir/{split}/{index:08}.jpg", photo, exif=exif(6 if index == 3 else 1))
            save(root / f"Images/ann_dir/{split}/{index:08}.png", block(103))
    return root


def mafood(root, cuisines=11, dishes=11):
    """A cuisine's dishes are spread over the ids, and the lists end their lines with CRLF."""

    def write(name, rows):
        save(root / "annotations" / name, "".join(f"{row}\r\n" for row in rows))

    ids = range(cuisines * dishes)
    write("dishes.txt", [f"d_dish_{i}" for i in ids])
    write("cuisinestyles.txt", ["sty_thai", "sty_american", *(f"sty_style_{i}" for i in range(2, cuisines))])
    for split, part in (("train", ids), ("val", ids[:3]), ("test", ids[-4:])):
        write(f"{split}.txt", [f"dish_{i}/{split}.jpg" for i in part])
        write(f"{split}_lbls_d.txt", part)
        write(f"{split}_lbls_cs.txt", [(i + 1) % cuisines for i in part])
        for i in part:
            save(root / f"images/dish_{i}/{split}.jpg", noise(seed=i))
    return root


def myfood(root):
    for split, count in (("train", 4), ("val", 2), ("test", 2)):
        for index in range(count):
            mask = block((2, 10)[index % 2])
            mask[-4:] = 1  # Another food
            opaque = np.full_like(mask, 255)
            save(root / f"MyFood Dataset/{split}/{split}_{index}.png", np.dstack([noise(seed=index), opaque]))
            save(root / f"MyFood Dataset/{split}_ann/{split}_{index}.png", np.dstack([mask, mask, mask, opaque]))
    return root
