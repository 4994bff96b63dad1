import numpy as np
import pytest

from mer_tf.adaptation.adda import WassersteinADDA
from mer_tf.backend import keras, tf
from mer_tf.models import thesis
from mer_tf.models.layers import ClipWeights
from mer_tf.models.network import copy_of


def linear(weights, **options):
    model = keras.Sequential(
        [
            keras.Input((len(weights),)),
            keras.layers.Dense(len(weights[0]), use_bias=False, **options),
        ]
    )
    model.set_weights([np.array(weights, "f4")])
    return model


def by_update(*arrays):
    """From (clips, updates, ...) arrays to a batch for each update."""
    return tuple(tuple(np.array(x, "f4").swapaxes(0, 1)) for x in arrays)


def one_step(adda, source, target, rate=0.1):
    adda.compile(keras.optimizers.SGD(rate), keras.optimizers.SGD(rate))
    batch = tf.data.Dataset.from_tensors(by_update(source, target))
    return {
        name: values[0]
        for name, values in adda.fit(batch, verbose=0, shuffle=False).history.items()
    }


@pytest.mark.trains
def test_one_step_worked_by_hand():
    """Two clips, two critic updates, and an encoder that starts as the identity.

    Update 1: source mean (2, 1), target mean (1, 1).    w = (.1, -.1) + .1 (1, 0)   = (.2, -.1)
    Update 2: source mean (3, 0), target mean (1, -.5).  w = (.2, -.1) + .1 (2, .5)  = (.4, -.05)
              Its estimate is (2, .5) . (.2, -.1) = .35, and the clip makes w (.3, -.05).
    Encoder:  target mean m = (1, 2). The loss is -m . w = -.2, and the kernel gains .1 m w'.
    """
    critic = linear([[0.1], [-0.1]], kernel_constraint=ClipWeights(0.3))
    encoder = linear(np.eye(2))
    adda = WassersteinADDA(
        linear(np.eye(2)),
        encoder,
        linear([[1], [1]]),
        critic,
    )
    source = [[[1, 2], [4, 0]], [[3, 0], [2, 0]]]
    target = [[[0, 1], [1, 0], [2, 1]], [[2, 1], [1, -1], [0, 3]]]
    logs = one_step(adda, source, target)
    np.testing.assert_allclose(critic.get_weights()[0], [[0.3], [-0.05]], atol=1e-6)
    np.testing.assert_allclose(encoder.get_weights()[0], [[1.03, -0.005], [0.06, 0.99]], atol=1e-6)
    assert logs == pytest.approx(
        {"wasserstein": 0.35, "critic_loss": -0.35, "encoder_loss": -0.2, "anchor": 0}
    )


def test_the_gradient_penalty_worked_by_hand():
    """A linear critic's slope is |w| = 5 everywhere: the penalty is .5 (5 - 1)², its gradient 4 w / 5."""
    critic = linear([[3], [4]])
    adda = WassersteinADDA(
        linear(np.eye(2)),
        linear(np.eye(2)),
        linear([[1], [1]]),
        critic,
        penalty=0.5,
    )
    logs = one_step(adda, [[[1, 1]]], [[[1, 1], [0, 0]]])
    assert logs["critic_loss"] == pytest.approx(8)
    np.testing.assert_allclose(critic.get_weights()[0], [[2.76], [3.68]], atol=1e-5)


def test_the_anchor_counts_a_change_of_shape_but_not_of_place():
    """Doubling moves each clip by its own value, so both relative changes are 1."""
    adda = WassersteinADDA(
        linear(np.eye(2)),
        linear(2 * np.eye(2)),
        linear([[1], [1]]),
        linear([[0], [0]]),
        anchor=1,
    )
    assert one_step(adda, [[[0, 0]]] * 2, [[[0, 0], [5, 6]], [[0, 0], [7, 9]]])[
        "anchor"
    ] == pytest.approx(2)


@pytest.mark.parametrize("update_statistics", [False, True])
@pytest.mark.trains
def test_frozen_weights_stay_put_and_the_critics_stay_in_bounds(update_statistics):
    keras.utils.set_random_seed(0)
    source_encoder, regressor = thesis.build_encoder(8), thesis.build_regressor((128, 3), 2)
    encoder, critic = copy_of(source_encoder), thesis.build_critic((128, 3), clip=0.01)
    start, frozen = encoder.get_weights(), source_encoder.get_weights() + regressor.get_weights()
    adda = WassersteinADDA(
        source_encoder,
        encoder,
        regressor,
        critic,
        anchor=1,
        update_statistics=update_statistics,
    )
    adda.compile(keras.optimizers.RMSprop(1e-2), keras.optimizers.RMSprop(1e-2))
    rng = np.random.default_rng(0)
    batch = by_update(rng.normal(size=(4, 2, 128, 3)), rng.normal(size=(4, 3, 230, 8)))
    adda.fit(tf.data.Dataset.from_tensors(batch).repeat(3), verbose=0, shuffle=False)

    for before, after in zip(
        frozen, source_encoder.get_weights() + regressor.get_weights(), strict=True
    ):
        np.testing.assert_array_equal(before, after)
    assert max(np.abs(weight).max() for weight in critic.get_weights()) == pytest.approx(0.01)
    moved = {
        w.name
        for w, before in zip(encoder.weights, start, strict=True)
        if not np.array_equal(w, before)
    }
    assert "kernel" in moved
    assert ("moving_mean" in moved) == update_statistics
