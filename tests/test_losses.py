import keras
import numpy as np
import pytest
import tensorflow as tf

from losses import CCE, DM, NMW

IS_CROP = [True, True, False, False]
MAIZE, BEET, GRASS, DOCK, UNKNOWN = ONE_HOT = np.eye(5, dtype=np.float32)


def gradient(loss, labels, logits):
    logits = tf.Variable(logits)
    with tf.GradientTape() as tape:
        value = loss(labels, logits)
    return tape.gradient(value, logits).numpy()


def batch(seed):
    rng = np.random.default_rng(seed)
    return ONE_HOT[rng.integers(5, size=16)], rng.normal(0, 3, (16, 5)).astype(np.float32)


def test_nmw_ranks_mistakes_by_their_harm():
    cases = [(MAIZE, MAIZE), (MAIZE, BEET), (MAIZE, UNKNOWN), (GRASS, MAIZE), (MAIZE, GRASS)]
    costs = [float(NMW(IS_CROP)(label[None], 14 * answer[None])) for label, answer in cases]
    assert costs == sorted(set(costs))


def test_the_papers_score_forgives_the_group_and_unknown():
    answers = [MAIZE, BEET, UNKNOWN, GRASS]
    assert [float(NMW(IS_CROP).score(MAIZE[None], answer[None])) for answer in answers] == [1, 1, 1, 0]


@pytest.mark.parametrize("loss", [CCE(), NMW(IS_CROP)], ids=["cce", "nmw"])
def test_the_stated_slope_is_the_gradient(loss):
    labels, logits = batch(0)
    np.testing.assert_allclose(loss.slope(labels, logits) / 16, gradient(loss, labels, logits), atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_dm_follows_both_objectives_equally(seed):
    labels, logits = batch(seed)
    cce, nmw, dm = (gradient(loss, labels, logits).ravel() for loss in (CCE(), NMW(IS_CROP), DM(IS_CROP)))
    along = [dm @ part / np.linalg.norm(part) for part in (cce, nmw)]
    assert along[0] == pytest.approx(along[1], rel=1e-3)
    assert along[0] > 0


@pytest.mark.parametrize("loss", [CCE(), NMW(IS_CROP), DM(IS_CROP)], ids=["cce", "nmw", "dm"])
def test_each_is_an_ordinary_keras_loss(loss):
    labels, logits = batch(1)
    assert np.isfinite(gradient(loss, labels, 100 * logits)).all()
    model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(5)])
    model.compile(keras.optimizers.Adam(0.1), keras.losses.deserialize(keras.losses.serialize(loss)))
    model.fit(labels, labels, epochs=40, verbose=0)
    assert (model(labels).numpy().argmax(axis=1) == labels.argmax(axis=1)).all()
