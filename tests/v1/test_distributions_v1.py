"""tf.compat.v1.distributions against TensorFlow's."""

import numpy as np
import pytest

import tensorbrook
from tests.v1.conftest import assert_alike

A, B = np.float32([[0.5, 1.5, 3.0]]), np.float32([[2.5], [1.2]])
X = np.float32([0.2, 0.3, 0.5])
CASES = [
    ("Normal", {"loc": A, "scale": B}, np.float32([-40, 0.3, 9])),
    ("Laplace", {"loc": A, "scale": B}, X * 4),
    ("StudentT", {"df": A, "loc": A / 3, "scale": 1.5}, X),
    ("Uniform", {"low": -A, "high": B}, X * 4),
    ("Gamma", {"concentration": A, "rate": B}, X),
    ("Exponential", {"rate": A}, X),
    ("Beta", {"concentration1": A[0], "concentration0": X * 5}, X),
    ("Dirichlet", {"concentration": A[0] + 1}, X),
    ("Bernoulli", {"logits": A - B}, [0, 1, 1]),
    ("Bernoulli", {"probs": X}, [0, 1, 1]),
    ("Categorical", {"logits": A * B}, [2, 0]),
    ("Categorical", {"probs": X}, [2, 0, 1, 1]),
    ("Multinomial", {"total_count": 4.0, "logits": A * B}, [1.0, 0, 3]),
]
IDS = [case[0] for case in CASES]
STATISTICS = "mean mode stddev variance covariance entropy batch_shape_tensor event_shape_tensor"
FUNCTIONS = "prob log_prob cdf log_cdf survival_function log_survival_function"


@pytest.mark.parametrize(("kind", "parameters", "x"), CASES, ids=IDS)
def test_statistics_and_functions(real_tf, kind, parameters, x):
    ours, theirs = (
        getattr(tf.compat.v1.distributions, kind)(**parameters) for tf in (tensorbrook, real_tf)
    )
    halved = {key: value / 2 for key, value in parameters.items()}
    calls = [
        *(lambda d, name=name: getattr(d, name)() for name in STATISTICS.split()),
        *(lambda d, name=name: getattr(d, name)(x) for name in FUNCTIONS.split()),
        lambda d: d.kl_divergence(d.copy(**halved)),
    ]
    for call in calls:
        try:
            expected = call(theirs).numpy()
        except NotImplementedError:
            continue
        assert_alike(call(ours).numpy(), expected)
    drawn, wanted = ours.sample([2, 1]), theirs.sample([2, 1])
    assert (drawn.shape.as_list(), drawn.dtype.name) == (wanted.shape.as_list(), wanted.dtype.name)


@pytest.mark.parametrize(("kind", "parameters", "x"), CASES, ids=IDS)
def test_samples_follow_the_density(kind, parameters, x):
    distribution = getattr(tensorbrook.compat.v1.distributions, kind)(**parameters)
    draws = distribution.sample(4000, seed=1)
    if kind == "Multinomial":
        np.testing.assert_allclose(np.mean(draws, 0), distribution.mean(), atol=0.1)
    else:
        surprise = -np.mean(distribution.log_prob(draws), 0)
        np.testing.assert_allclose(surprise, distribution.entropy(), atol=0.2)


def test_a_policy_gradient(agree):
    def program(tf, session):
        x, weights = (
            tf.placeholder(tf.float32, [None, 3]),
            tf.Variable(A.T * [1, -1], dtype="float"),
        )
        policy = tf.distributions.Normal(x @ weights, tf.nn.softplus(x @ weights))
        action = tf.squeeze(policy.sample(1, seed=2), 0)
        loss = policy.log_prob(tf.stop_gradient(action)) + policy.entropy()
        session.run(weights.initializer)
        return session.run([action, tf.gradients(loss, weights)], {x: [X]}), action.shape[1]

    agree(program)
