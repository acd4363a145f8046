import gzip
import io
import os
import tarfile
import zipfile

import pytest

from mapmill_jobs.core.errors import InvalidRequestError, TooLargeError
from mapmill_jobs.runtimes import archives
from mapmill_jobs.runtimes.file_installation import install_job_file


def make_tar(*members, mode="w:gz"):
    """A member is (name, bytes), or (name, tar type, link target)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, *rest in members:
            info = tarfile.TarInfo(name)
            if len(rest) == 1:
                info.size = len(rest[0])
                archive.addfile(info, io.BytesIO(rest[0]))
            else:
                info.type, info.linkname = rest
                archive.addfile(info)
    return buffer.getvalue()


def make_zip(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def files(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def install_archive(files, archive, content):
    install_job_file(files, "lib", io.BytesIO(content), archive=archive)


def test_file_is_installed_unchanged_and_executable(files):
    content = b"\xff\xfea\0\r\0\n\0"
    install_job_file(files, "données/a b.txt", io.BytesIO(content))
    assert (files / "données/a b.txt").read_bytes() == content
    assert os.access(files / "données/a b.txt", os.X_OK)


@pytest.mark.parametrize("name", ["", ".", "../x", "/x", "a/../../x", "a//b", ".mapmill/x", "a\0", "x" * 300])
def test_invalid_name_is_rejected(files, name):
    with pytest.raises(InvalidRequestError) as raised:
        install_job_file(files, name, io.BytesIO(b"x"))
    assert raised.value.field == "files"
    assert list(files.parent.rglob("*")) == [files]


@pytest.mark.parametrize("second", ["a/b", "a", "a/b/c"])
def test_conflicting_name_is_rejected(files, second):
    install_job_file(files, "a/b", io.BytesIO(b"first"))
    install_job_file(files, "a/b", io.BytesIO(b"first"))
    with pytest.raises(InvalidRequestError, match="conflicts with another file"):
        install_job_file(files, second, io.BytesIO(b"second"))
    assert (files / "a/b").read_bytes() == b"first"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.zip", make_zip(("sub/a.txt", "hi"))),
        ("windows.ZIP", make_zip(("sub\\", ""), ("sub\\a.txt", "hi"))),
        ("x.jar", make_zip(("sub/a.txt", "hi"))),
        ("x.tar", make_tar((".", tarfile.DIRTYPE, ""), ("./sub/a.txt", b"hi"), mode="w")),
        ("x.tgz", make_tar(("sub/a.txt", b"old"), ("sub/a.txt", b"hi"))),
        ("x.tar.bz2", make_tar(("sub/a.txt", b"hi"), mode="w:bz2")),
        ("x.tar.xz", make_tar(("sub/a.txt", b"hi"), mode="w:xz")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_is_unpacked(files, name, content):
    install_archive(files, name, content)
    assert (files / "lib/sub/a.txt").read_text() == "hi"
    assert os.access(files / "lib/sub/a.txt", os.X_OK)
    assert list(files.iterdir()) == [files / "lib"]


def test_non_archive_listed_in_archives_is_installed_as_a_file(files):
    install_job_file(files, "mapper.py", io.BytesIO(b"pass"), archive="mapper.py")
    assert (files / "mapper.py").read_text() == "pass"


def test_links_within_an_archive_work(files):
    links = [("bin/a", tarfile.SYMTYPE, "../a"), ("b", tarfile.LNKTYPE, "a"), ("sh", tarfile.SYMTYPE, "/bin/sh")]
    install_archive(files, "x.tgz", make_tar(("a", b"hi"), *links))
    assert (files / "lib/bin/a").read_text() == (files / "lib/b").read_text() == "hi"
    assert (files / "lib/sh").samefile("/bin/sh")


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", b"x")],
        [("{outside}/escaped", b"x")],
        [("link", tarfile.SYMTYPE, "..")],
        [("link", tarfile.SYMTYPE, "{outside}")],
        [("link", tarfile.SYMTYPE, "/usr/bin/../..{outside}/secret")],
        [("link", tarfile.LNKTYPE, "../../secret")],
        [("link", tarfile.LNKTYPE, "{outside}/secret")],
        [("here", tarfile.SYMTYPE, "."), ("here/up", tarfile.SYMTYPE, "..")],
        [("here", tarfile.SYMTYPE, "."), ("up", tarfile.SYMTYPE, "here/../..")],
        [("pipe", tarfile.FIFOTYPE, "")],
        [("a", b"x"), ("a/b", b"x")],
        [("x" * 300, b"x")],
    ],
)
def test_archive_with_unsafe_member_is_rejected(files, tmp_path, members):
    (tmp_path / "secret").write_text("secret")
    formatted_members = [
        [part.format(outside=tmp_path) if isinstance(part, str) else part for part in member] for member in members
    ]
    with pytest.raises(InvalidRequestError, match=r"Cannot unpack x\.tgz") as raised:
        install_archive(files, "x.tgz", make_tar(*formatted_members))
    assert raised.value.field == "archives"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["files", "secret"]


def test_zip_member_with_parent_path_is_rejected(files):
    with pytest.raises(InvalidRequestError, match="outside"):
        install_archive(files, "x.zip", make_zip(("..\\escaped", "x")))


def test_chain_of_links_cannot_escape_the_archive(files):
    install_archive(files, "x.tgz", make_tar(("a/up", tarfile.SYMTYPE, ".."), ("trick", tarfile.SYMTYPE, "a/up/..")))
    assert (files / "lib/trick").resolve().is_relative_to(files / "lib")


@pytest.mark.parametrize("name", ["x.zip", "x.tar", "x.tgz", "x.tar.bz2", "x.tar.xz"])
def test_file_that_is_not_an_archive_is_rejected(files, name):
    with pytest.raises(InvalidRequestError, match="damaged, or not what its name says"):
        install_archive(files, name, b"only text\n" * 100)
    assert not any(files.iterdir())


def test_truncated_archive_is_rejected(files):
    with pytest.raises(InvalidRequestError, match="damaged"):
        install_archive(files, "x.tgz", make_tar(("a", os.urandom(100_000)))[:50_000])


@pytest.mark.parametrize(("name", "pack"), [("x.zip", make_zip), ("x.tgz", make_tar)])
def test_expansion_is_limited(files, monkeypatch, name, pack):
    monkeypatch.setattr(archives, "SHARED_QUOTA_BYTES", 1 << 20)
    with pytest.raises(TooLargeError, match="1 MiB unpacked"):
        install_archive(files, name, pack(("zeros", bytes(2 << 20))))
    install_archive(files, name, pack(("noise", os.urandom(2 << 20))))


@pytest.mark.parametrize(("name", "pack"), [("x.zip", make_zip), ("x.tgz", make_tar)])
def test_the_number_of_members_is_limited(files, monkeypatch, name, pack):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 10)
    with pytest.raises(TooLargeError, match="10 files and directories"):
        install_archive(files, name, pack(*((f"{number}", b"") for number in range(11))))
    assert not any(files.iterdir())


def test_oversized_header_is_rejected_without_being_read(files):
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 4 << 30
    with pytest.raises(TooLargeError, match="header"):
        install_archive(files, "x.tgz", gzip.compress(header.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 16)))


def test_archives_of_a_job_share_one_quota(files, monkeypatch):
    monkeypatch.setattr(archives, "SHARED_QUOTA_BYTES", 3 << 20)
    content = make_zip(("zeros", bytes(2 << 20)))
    install_job_file(files, "first", io.BytesIO(content), archive="x.zip")
    with pytest.raises(TooLargeError):
        install_job_file(files, "second", io.BytesIO(content), archive="x.zip")
