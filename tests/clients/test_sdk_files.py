"""Objects and transfers, on a real service."""

import io
import os
import stat
from pathlib import Path

import pytest

from mapmill import Conflict, Forbidden, Invalid, LocalError, NotFound, Transfer
from mapmill.localfiles import LocalFile, resolve_within
from tests.support.command_line import read_directory_files, write_files

TREE = {"a.txt": b"one", "deep/er/é 100%+#?.txt": b"two", "_hidden": b"", "big": os.urandom(3 << 20)}
TREE_BYTES = sum(map(len, TREE.values()))


def test_bytes_text_and_streams_round_trip(sdk):
    sdk.objects.write("bytes", b"\x00\xff")
    sdk.objects.write("text", "é\n")
    sdk.objects.write("stream", io.BytesIO(TREE["big"]))
    sdk.objects.write("pieces", iter([b"a", b"", b"b"]))

    names = ["bytes", "text", "stream", "pieces"]
    assert [sdk.objects.read(name) for name in names] == [b"\x00\xff", "é\n".encode(), TREE["big"], b"ab"]
    with sdk.objects.open("stream") as file:
        assert file.read(10) == TREE["big"][:10]
    assert repr(sdk.objects.stat("bytes")) == "Object(path='bytes', size=2)"


def test_each_error_has_its_type(sdk):
    sdk.objects.write("folder/a", "x")
    for error, call in [
        (NotFound, lambda: sdk.objects.open("absent")),
        (Conflict, lambda: sdk.objects.read("folder")),
        (Conflict, lambda: sdk.objects.write("folder/a", "y", overwrite=False)),
        (Conflict, lambda: sdk.objects.delete("folder")),
        (Forbidden, lambda: sdk.objects.write("/user/admin/x", TREE["big"])),
        (Invalid, lambda: sdk.objects.delete("folder/..", recursive=True)),
        (Invalid, lambda: sdk.objects.stat("..")),
    ]:
        with pytest.raises(error):
            call()
    assert sdk.objects.read("folder/a") == b"x"


def test_exact_name_takes_precedence_over_glob(sdk):
    for name in ["d1/a.txt", "d1/b.csv", "d2/c.txt", "d2/[c].txt", "e/a.txt"]:
        sdk.objects.write(name, "")

    def match_glob(pattern):
        return [item.path for item in sdk.objects.glob(pattern)]

    assert match_glob("d?/[^b].*") == ["d1/a.txt", "d2/c.txt"]
    assert match_glob("{d1,e}/a.txt") == ["d1/a.txt", "e/a.txt"]
    assert match_glob("d2/[c].txt") == ["d2/[c].txt"]
    assert match_glob("d*") == ["d1/", "d2/"]
    assert match_glob("absent/*") == []


def test_directory_round_trips(sdk, workdir):
    write_files("data", TREE)
    Path("data/empty").mkdir()
    progress_events = []

    assert sdk.upload("data", on_progress=lambda *now: progress_events.append(now)) == Transfer("data", 4, TREE_BYTES)
    assert sdk.download("data", "copy") == Transfer("copy", 4, TREE_BYTES)

    assert read_directory_files(workdir / "copy") == TREE
    assert Path("copy/empty").is_dir()
    assert progress_events[-1] == (TREE_BYTES, TREE_BYTES)


@pytest.mark.parametrize("beside", [{}, {"data/other": TREE["big"] * 2}])
def test_only_changed_files_transfer_despite_equal_size_and_time(sdk, workdir, beside):
    write_files("data", TREE)
    sdk.upload("data")
    sdk.download("data", "copy")
    for name, content in beside.items():
        sdk.objects.write(name, content)
    before = Path("data/a.txt").stat()
    Path("data/a.txt").write_bytes(b"ONE")
    os.utime("data/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert sdk.upload("data", overwrite=True) == Transfer("data", files=1, size=3, skipped=3)
    assert sdk.download("data", "copy", overwrite=True).skipped == 3
    assert Path("copy/a.txt").read_bytes() == b"ONE"


def test_file_keeps_its_name_in_target_directory(sdk):
    write_files(".", {"a.txt": "x", "down/other": ""})
    assert sdk.upload("a.txt", "up/").path == "up/a.txt"
    sdk.download("up/a.txt", "down")
    assert Path("down/a.txt").read_text() == "x"


@pytest.mark.parametrize("path", ["data", "data/a"])
def test_transfer_skips_equal_files_and_requires_overwrite(sdk, workdir, path):
    write_files("data", {"a": "old"})
    sdk.upload("data")
    assert sdk.upload(path, path) == sdk.download(path, path) == Transfer(path, files=0, size=0, skipped=1)
    write_files("data", {"0": "first", "a": "new"})
    with pytest.raises(Conflict, match=r"data/a.*overwrite=True"):
        sdk.upload(path, path)
    with pytest.raises(LocalError, match=r"exists.*overwrite=True"):
        sdk.download(path, path)
    assert sdk.objects.read("data/a") == b"old"
    assert [item.path for item in sdk.objects.list("data")] == ["data/a"]
    assert read_directory_files(workdir / "data") == {"0": b"first", "a": b"new"}


def test_download_follows_no_symlink_out_of_its_directory(sdk, workdir):
    sdk.objects.write("data/sub/a", "x")
    Path("outside").mkdir()
    Path("copy").mkdir()
    Path("copy/sub").symlink_to(workdir / "outside")
    with pytest.raises(LocalError, match="would not be saved inside"):
        sdk.download("data", "copy")
    assert read_directory_files(workdir) == {}


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/etc/x", "a//x", ""])
def test_name_from_service_cannot_escape_target_directory(workdir, name):
    with pytest.raises(LocalError):
        resolve_within(workdir, name)


def test_a_download_keeps_a_private_file_private_and_a_pipe_a_pipe(sdk):
    sdk.objects.write("a", "new")
    Path("private").touch(mode=0o600)
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)

    sdk.download("a", "private", overwrite=True)
    sdk.download("a", "pipe")

    assert (Path("private").read_text(), stat.S_IMODE(Path("private").stat().st_mode)) == ("new", 0o600)
    assert os.read(reader, 10) == b"new"
    os.close(reader)


@pytest.mark.parametrize(("target", "message"), [("absent", "a broken link"), (".", "links to one of its own parent")])
def test_a_bad_link_stops_an_upload_before_it_begins(sdk, target, message):
    write_files("data", {"a": "x"})
    Path("data/link").symlink_to(target)
    with pytest.raises(LocalError, match=message):
        sdk.upload("data")
    assert not sdk.objects.exists("data")


def test_file_that_shrinks_is_not_uploaded_truncated(workdir):
    write_files(".", {"a": "abc"})
    with pytest.raises(LocalError, match="shrank"):
        list(LocalFile(workdir / "a", "a", 4).read_chunks())


def test_a_stream_that_fails_stores_nothing_and_raises_its_own_error(sdk):
    def raise_error():
        yield b"half"
        raise OSError("bad disk")

    with pytest.raises(OSError, match="bad disk"):
        sdk.objects.write("a", raise_error())
    assert not sdk.objects.exists("a")


@pytest.mark.parametrize("count", [1, 2])
def test_a_listing_is_never_read_as_the_files_that_replaced_it(sdk, count):
    for part in range(count):
        sdk.objects.write(f"out/part-{part}", "old")
    listed = list(sdk.objects.list("out"))
    sdk.objects.write("out/part-0", "newer")
    with pytest.raises(Conflict, match="'part-0' has changed"):
        [list(chunks) for _, chunks in sdk.objects.contents(listed)]
