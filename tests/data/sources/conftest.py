import pytest

from framework.data.sources import cifar, mnist


@pytest.fixture(autouse=True)
def no_real_data_sources(monkeypatch, tmp_path):
    """A test that downloads must give the address of its own server."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tensorflow_datasets"))
    for catalog in (cifar.Cifar10, cifar.Cifar100):
        monkeypatch.delattr(catalog, "remote")
    for catalog in (mnist.Mnist, mnist.FashionMnist):
        monkeypatch.delattr(catalog, "url")
