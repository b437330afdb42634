import pytest

from tests.data.sources.sharded_sets import as_folder, examples
from tests.launching import ENGINES
from tests.three_forms import resume_each, same_data

pytestmark = pytest.mark.exhaustive


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_shards_and_parquet_equal_the_folder_and_resume_bit_for_bit(engine, tmp_path):
    folder = as_folder(tmp_path / "folder", {"train": examples(30), "val": examples(6, 100)})
    places, _ = same_data(folder, tmp_path)
    del places["folder"]  # the other tests of resuming cover it
    resume_each(places, engine, tmp_path)
