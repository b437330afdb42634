import math

import numpy as np
import pytest
import tensorflow as tf

from framework.engines.tensorflow.losses import nt_xent
from tests.engines import formulas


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
