import pytest

from tests.storage.helpers import create_keys, list_keys, list_keys_recursively

# A slash sorts after '-' and '.', and before digits and letters.
KEYS = ["d/a-b", "d/a.d/x", "d/a.txt", "d/a/b/c", "d/a/b0", "d/a/e/", "d/a0", "d/e/", "d/z/y/", "d/é", "d/😀"]
TOP_LEVEL_KEYS = ["d/a-b", "d/a.d/", "d/a.txt", "d/a/", "d/a0", "d/e/", "d/z/", "d/é", "d/😀"]


def test_listing_is_in_byte_order_from_any_point(store):
    create_keys(store, "d/", "d/a/", "d/z/", *reversed(KEYS), "d.txt", "d2/other", "c")
    assert list_keys(store) == ["c", "d.txt", "d/", "d2/"]

    for after in ["", "c", "d", "d/", "d/a", "d/a.", "d/a/b", "d/a/b/", "d/m", "d0", "e", *KEYS, *TOP_LEVEL_KEYS]:
        assert list_keys(store, "d", after=after) == [key for key in TOP_LEVEL_KEYS if key > after], after
        assert list_keys(store, "d", after=after, recursive=True) == [key for key in KEYS if key > after], after


@pytest.mark.parametrize("page_keys", [2, 3])
def test_listing_is_complete_wherever_a_page_ends(s3, monkeypatch, page_keys):
    create_keys(s3, "d/", "d/a/", "d/z/", *KEYS)
    monkeypatch.setattr("mapmill_storage.s3.objects.MAX_PAGE_KEYS", page_keys)

    assert (list_keys(s3, "d"), list_keys_recursively(s3, "d")) == (TOP_LEVEL_KEYS, KEYS)


def test_listing_is_empty_except_for_a_nonempty_directory(store):
    assert store.is_directory("")
    assert list_keys(store) == []
    create_keys(store, "file", "empty/", "out2/a")
    for directory in ["file", "empty", "out", "file/below"]:
        assert list_keys(store, directory) == list_keys_recursively(store, directory) == []
    assert [store.is_directory(key) for key in ["file", "empty", "out", "out2"]] == [False, True, False, True]


def test_directory_exists_until_it_is_deleted(store):
    create_keys(store, "a/b/file")
    store.delete(["a/b/file"])
    assert list_keys_recursively(store) == ["a/b/"]
    store.delete(["a/b/"])
    assert list_keys_recursively(store) == ["a/"]
    store.delete(["a/"])
    assert list_keys_recursively(store) == []


def test_delete_ignores_missing_keys_and_keys_of_the_other_type(store):
    create_keys(store, "full/", "full/a", "file", "empty/")
    store.delete(["nothing", "no/such/file", "no/such/", "full", "full/", "file/", "file/a", "empty", "", "/"])

    assert list_keys_recursively(store) == ["empty/", "file", "full/a"]
