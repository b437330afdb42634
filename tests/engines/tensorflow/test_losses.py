import math
import pickle
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import tensorflow as tf

from framework.engines.tensorflow import losses
from framework.engines.tensorflow.losses import nt_xent
from tests.engines import formulas
from tests.engines.pretraining_formulas import LOSSES
from tests.launching import run


@pytest.mark.parametrize("normalize", [True, False])
def test_the_loss_and_metrics_follow_the_formula(normalize):
    a, noise = np.random.default_rng(0).normal(size=(2, 9, 5))
    expected = formulas.nt_xent(a, a + noise, 0.3, normalize).mean(1)
    actual = nt_xent(tf.constant(a), tf.constant(a + noise), 0.3, normalize)
    assert 0 < expected[1] < 1
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16, tf.float16])
def test_equal_embeddings_give_the_closed_form_in_float32(dtype):
    loss, _, entropy = nt_xent(tf.ones((8, 4), dtype), tf.ones((8, 4), dtype), 0.1)
    assert loss.dtype == tf.float32
    assert float(loss) == pytest.approx(2 * math.log(15))
    assert float(entropy) == pytest.approx(math.log(8))


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    file = tmp_path_factory.mktemp("losses") / "references"
    run(file, cwd=file.parent, command=(sys.executable, "-m", "tests.engines.pretraining_formulas"))
    return pickle.loads(file.read_bytes())


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("lightly"), reason="needs the bench extra")
@pytest.mark.parametrize("name", LOSSES)
def test_each_methods_loss_equals_its_reference_in_value_and_gradient(name, references):
    loss, (wanted, gradient) = LOSSES[name], references[name]
    inputs = [tf.constant(x) for x in loss.inputs()]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = loss.ours(losses, tf.constant, *inputs)
    first, *others = tape.gradient(value, inputs)
    assert abs(float(value) - wanted) < 1e-6
    np.testing.assert_allclose(first, gradient, rtol=0, atol=1e-6)
    assert not others or name.startswith("mae") or others[0] is None  # a teacher's output
