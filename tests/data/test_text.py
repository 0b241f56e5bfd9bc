import csv
import io
from pathlib import Path

import pytest
from helpers import read_csv, save
from hypothesis import given
from hypothesis import strategies as st

from mmfood import InputError
from mmfood.data.classes import read_classes
from mmfood.data.dishes import read_hierarchy
from mmfood.data.folders import name_key, unique_names
from mmfood.data.review import excluded_names
from mmfood.data.text import read_table
from mmfood.files import csv_text


@pytest.mark.parametrize(
    "text",
    [
        "background\nrice\n7 up, iced\n",
        "\ufeffbackground\r\n\r\nrice \r\n7 up, iced",
        "Name\nbackground;\nrice;\n;\n7 up, iced;\n",
        "__ignore__\nbackground\nrice\n7 up, iced\n",
        "id\tname\n1\trice \n2\t7 up, iced\n",
        "Our foods\nID;Name\n0;background\n2;7 up, iced\n1;rice\n",
        '0,background\n1,rice\n2,"7 up, iced"\n255,ignore\n',
        "0 background\n1 rice\n2 7 up, iced\n",
        "name;id\nrice;1\n7 up, iced;2\n",
        "1. rice\n2. 7 up, iced\n",
        "1) rice\n2) 7 up, iced\n",
        "#our foods\nbackground\nrice\n# drinks\n7 up, iced\n",
    ],
)
def test_class_lists_as_people_save_them(text):
    assert read_classes(save("classes.txt", text)) == ("background", "rice", "7 up, iced")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 rice\n1 soup\n", "line 2.*twice"),
        ("1 rice\n300 soup\n", "line 2.*stop at 254"),
        ("0 background\n1 rice\nsoup\n3 fish\n", "line 3.*no id"),
        ("\n", "no foods"),
        ("rice\nsalad\nsoup\n", "both ways: 'rice' may be the background"),
        ("background\nrice\nRice\n", "line 3: 'Rice' is also on line 2"),
        ("1 rice\n2 rice\n", "line 2: 'rice' is also on line 1"),
        ("background\n#rice\nsoup\n", "line 2.*a name or a comment"),
        ("background\n" + "x" * 140_000, "line 2: over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_ambiguous_class_lists_name_the_cause(text, cause):
    with pytest.raises(InputError, match=rf"classes\.txt.*{cause}"):
        read_classes(save("classes.txt", text))


def test_names_that_look_like_comments_or_ids():
    names = ("background", "#1 combo", "1.5 litres", "soup")
    assert read_classes(save("classes.txt", "\n".join(names))) == names


def test_other_encodings_are_refused():
    Path("classes.txt").write_bytes("background\ncrème\n".encode("utf-16"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_classes(Path("classes.txt"))


names = st.text('ab é米,;"', min_size=1, max_size=6).map(lambda name: f"x{name}x")


@given(
    st.lists(st.tuples(names, names), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "Our menu\n\n"]),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_a_table_reads_the_same_however_it_was_saved(rows, separator, line_end, lead, case):
    text = io.StringIO()
    table = [
        [case("dish"), "note", case("cuisine")],
        ["", "", ""],
        *([dish, "", cuisine] for cuisine, dish in rows),
    ]
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(table)
    read = read_table(save("table.csv", lead + text.getvalue()), ["cuisine", "dish"])
    assert [tuple(cells) for _, cells in read] == rows


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("thai,curry\nindian,Curry\n", "line 3: 'Curry' is under 'indian', but under 'thai' on line 2"),
        ("thai,curry\n,pho\n", "line 3: the dish 'pho' has no cuisine"),
        ("thai,fish, fried\n", "line 2: more cells"),
    ],
)
def test_a_broken_hierarchy_names_the_row(rows, cause):
    with pytest.raises(InputError, match=cause):
        read_hierarchy(save("hierarchy.csv", "cuisine,dish\n" + rows))


def test_review_lists():
    path = save("review.csv", "Image;Mark\na;keep\nb;Fix\n'=c;drop\n")
    assert excluded_names(path, ["a", "b", "=c", "d"]) == {"b", "=c"}
    with pytest.raises(InputError, match="line 3: 'b' is not a photo"):
        excluded_names(path, ["a"])


def test_names_stay_text_in_a_spreadsheet():
    save("out.csv", csv_text(["food", "share"], [dict(food="=1+1", share=-0.5), dict(food="@a")]))
    assert read_csv("out.csv") == [dict(food="'=1+1", share="-0.5"), dict(food="'@a", share="")]


def test_clashing_output_names_get_folders_and_suffixes():
    paths = [Path(name).resolve() for name in ("a/1.jpg", "b/1.jpg", "b/2.jpg", "b/2.png", "b/v1.5.jpg")]
    assert unique_names(paths, [path.parent for path in paths]) == ["a/1", "b/1", "2.jpg", "2.png", "v1.5"]


@given(
    st.sets(
        st.tuples(*map(st.sampled_from, (["a", "b", "a/b"], ["1", "1.jpg", "b/1", "B/1"], [".jpg", ".JPG", ".png"])))
    )
)
def test_output_names_never_clash(parts):
    paths = [Path("/photos", folder, stem + suffix) for folder, stem, suffix in sorted(parts)]
    found = unique_names(paths, [Path("/photos", folder) for folder, *_ in sorted(parts)])
    assert len(set(map(name_key, found))) == len(paths)
