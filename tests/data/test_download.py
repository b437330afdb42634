import hashlib
import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import framework
from framework.data.download import Remote, download, extract
from framework.errors import UserError
from tests.data.sources.layouts import noise, tar_of
from tests.data.sources.server import serving

CONTENT = noise(50_000).tobytes()
ARCHIVE = tar_of({"set/a.bin": CONTENT, "set/b.bin": b"b"}, "w:gz")
SHA256 = hashlib.sha256(ARCHIVE).hexdigest()

RANK = """
import sys
from pathlib import Path
from framework.data.download import Remote, download, extract
url, sha256, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
download([Remote(url, sha256)], folder)
extract(folder / "set.tar.gz", folder / "set")
assert len((folder / "set" / "a.bin").read_bytes()) == 50_000
"""


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


@pytest.mark.slow
def test_ranks_that_start_together_download_once(tmp_path):
    with serving({"set.tar.gz": ARCHIVE}) as (url, requested):
        command = [sys.executable, "-c", RANK, f"{url}/set.tar.gz", SHA256, tmp_path]
        root = Path(framework.__file__).parents[1]
        ranks = [subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE) for _ in range(3)]
        shown = b"".join(rank.communicate(timeout=60)[1] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0, 0, 0], shown
    assert requested == ["set.tar.gz"]
    assert b"100%" in shown
    assert (tmp_path / "set" / "a.bin").read_bytes() == CONTENT


@pytest.mark.parametrize(("files", "cause"), [({"set.tar.gz": b"other"}, "checksum"), ({}, "404")])
def test_a_bad_download_leaves_nothing(tmp_path, files, cause):
    with serving(files) as (url, _), pytest.raises(UserError, match=cause):
        download([Remote(f"{url}/set.tar.gz", SHA256)], tmp_path)
    assert visible(tmp_path) == []


def test_offline_the_message_says_what_to_put_where(tmp_path):
    with serving({}) as (url, _):
        remotes = [Remote(f"{url}/{name}", SHA256) for name in ("have.gz", "one.gz", "two.gz")]
    (tmp_path / "have.gz").touch()
    with pytest.raises(UserError, match=r"one\.gz") as caught:
        download(remotes, tmp_path)
    message = str(caught.value)
    assert all(text in message for text in (str(tmp_path), remotes[1].url, remotes[2].url))
    assert "have.gz" not in message


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    archive = tmp_path / "data" / "set.tar"
    archive.parent.mkdir()
    with tarfile.open(archive, "w") as tar:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        tar.addfile(link)
        for name in ("../../outside/up", f"{outside}/absolute", "link/through", ".."):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    extract(archive, tmp_path / "data" / "set")
    assert list(outside.iterdir()) == []
    assert visible(tmp_path / "data" / "set") == ["absolute", "through", "up"]


@pytest.mark.parametrize(
    "damaged",
    [ARCHIVE[:20_000], ARCHIVE[:-8] + bytes(8), tar_of({"a": b"a", "b": b"b"})[:1024], b"text"],
    ids=["cut", "wrong checksum", "cut between members", "no archive"],
)
def test_a_damaged_archive_is_named_and_leaves_no_folder(tmp_path, damaged):
    archive = tmp_path / "set.tar.gz"
    archive.write_bytes(damaged)
    with pytest.raises(UserError, match=r"set\.tar\.gz"):
        extract(archive, tmp_path / "set")
    assert not (tmp_path / "set").exists()
    archive.write_bytes(ARCHIVE)
    extract(archive, tmp_path / "set")
    assert visible(tmp_path / "set") == ["a.bin", "b.bin"]


def test_a_data_dir_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="data_dir"):
        download([], tmp_path / "file" / "data")
