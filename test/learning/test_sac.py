"""The hand-written gradients and optimiser, against autograd and torch.optim."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform

from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.sac.algorithm import Sac
from furuta_ros.learning.sac.networks import Mlp
from furuta_ros.learning.sac.optimizers import Adam, Soap
from furuta_ros.learning.sac.replay import Batch, ReplayBuffer
from furuta_ros.policy.actor import untrained_actor

INPUTS, SIZE = 5, 32


def generator(seed=0):
    return np.random.default_rng(seed)


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


def assert_close(ours, theirs, **tolerances):
    """It also holds ours to single precision, which is twice as quick."""
    torch.testing.assert_close(torch.from_numpy(ours), theirs, **tolerances)


def plain_forward(mlp, vector, inputs, normalize=False, units=torch.relu):
    """Each copy on its own, with torch's own layers."""
    outputs, shapes = [], [part.shape for layer in mlp.layers for part in layer]
    parts = vector.split([int(np.prod(shape)) for shape in shapes])
    parts = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
    pairs = list(zip(parts[::2], parts[1::2], strict=True))
    for copy in range(len(mlp.layers[0][0])):
        hidden = inputs.T
        *layers, last = [(weight[copy], bias[copy, :, 0]) for weight, bias in pairs]
        for layer in layers:
            hidden = torch.nn.functional.linear(hidden, *layer)
            if normalize:
                hidden = torch.nn.functional.rms_norm(hidden, hidden.shape[1:], eps=1e-5)
            hidden = units(hidden)
        outputs.append(torch.nn.functional.linear(hidden, *last).T)
    return torch.stack(outputs)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("units", [torch.relu, torch.tanh])
@pytest.mark.parametrize("sizes", [(INPUTS, 16, 8, 1), (INPUTS, 7, 2)])
def test_backward_pass_matches_autograd(normalize, units, sizes):
    random = generator()
    mlp = Mlp(sizes, 2, random, normalize, tanh_units=units is torch.tanh)
    inputs = torch.tensor(normal(random, INPUTS, SIZE), requires_grad=True)
    slope = normal(random, 2, sizes[-1], SIZE)
    vector = torch.tensor(mlp.parameters, requires_grad=True)
    expected = plain_forward(mlp, vector, inputs, normalize, units)
    expected.backward(torch.tensor(slope))

    assert_close(mlp.forward(inputs.detach().numpy()), expected)
    mlp.backward(slope)
    assert_close(mlp.gradient, vector.grad, atol=1e-4, rtol=1e-4)
    assert_close(mlp.last_input_slope(slope), inputs.grad[-1:])


def test_adam_matches_torch():
    random = generator()
    ours, gradient = normal(random, 20), np.zeros(20, "f4")
    theirs = torch.tensor(ours)
    adam, reference = Adam(ours, gradient), torch.optim.Adam([theirs], lr=0.01)
    for _ in range(30):
        gradient[:] = normal(random, 20)
        theirs.grad = torch.tensor(gradient)
        adam.step(0.01)
        reference.step()
    assert_close(ours, theirs)


def test_soap_fits_inputs_that_move_together_far_sooner_than_adam():
    def error_after_fitting(optimizer_of):
        random = generator()
        mlp = Mlp((4, 16, 1), 2, random)
        optimizer = optimizer_of(mlp)
        for step in range(200):
            small = normal(random, 4, 128)
            error = mlp.forward(normal(random, 128) + 0.02 * small)
            error -= small[0] - small[1]
            mlp.backward(error / 128)
            optimizer.step(0.05 * (1 - step / 200))
        return np.square(error).mean()

    adam_error = error_after_fitting(lambda mlp: Adam(mlp.parameters, mlp.gradient))
    assert error_after_fitting(Soap) < adam_error / 10


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_idle_units_leave_no_subnormal_numbers_to_slow_learning_down(optimizer):
    sac, _ = new_sac(optimizer=optimizer)
    batch = random_batch()
    sac.update(batch, 0.0)
    sac.critics.layers[0][1][:, 0] = -100
    for _ in range(1000):
        sac.update(batch, 0.0, critics_only=True)
    sizes = np.abs(np.concatenate([each.ravel() for each in sac.state().values()]))
    assert sizes[sizes > 0].min() > np.finfo(np.float32).smallest_normal


def test_soap_leaves_a_diverged_network_to_be_reported():
    sac, _ = new_sac(optimizer="soap")
    sac.critics.parameters.fill(float("nan"))
    sac.update(random_batch(), 0.01)
    assert sac.has_diverged()


def new_sac(**recipe):
    actor = untrained_actor(np.ones(INPUTS, "f4"), (16, 16), np.random.default_rng(0))
    random = generator()
    return Sac(TrainingSettings(hidden=(16, 16), **recipe), actor, random), random


def random_batch():
    values = generator(1).random((2 * INPUTS + 4, SIZE), np.float32)
    return Batch(*np.split(values, np.cumsum([INPUTS + 1, INPUTS, 1, 1])))


@pytest.mark.parametrize("upright_smoothness", [0.0, 1.5])
def test_an_update_descends_the_losses_of_the_paper(upright_smoothness):
    sac, random = new_sac(upright_smoothness=upright_smoothness)
    batch, twin_random = random_batch(), deepcopy(random)
    is_upright = torch.arange(SIZE) % 2
    batch.state_action[INPUTS - 4] = is_upright.numpy()
    plain, batch = batch, Batch(*map(torch.tensor, batch))
    actor = torch.tensor(sac.actor.parameters, requires_grad=True)
    critics = torch.tensor(sac.critics.parameters, requires_grad=True)

    def act(observations):
        mean, log_std = plain_forward(sac.actor, actor, observations)[0].split(1)
        raw = mean + log_std.exp() * torch.tensor(normal(twin_random, 1, SIZE))
        squash = TanhTransform().log_abs_det_jacobian(raw, raw.tanh())
        return raw.tanh(), Normal(mean, log_std.exp()).log_prob(raw) - squash, mean.tanh()

    def values(*inputs):
        return plain_forward(sac.critics, critics, torch.cat(inputs), normalize=True)

    temperature, observations = sac.recipe.initial_temperature, batch.state_action[:-1]
    action, log_density, _ = act(batch.later)
    future = values(batch.later, action).amin(0) - temperature * log_density
    errors = values(batch.state_action) - (batch.total + batch.discount * future).detach()
    critic_loss = errors.square().mean((1, 2)).sum() / 2
    action, log_density, best = act(observations)
    smoothness = sac.recipe.smoothness + upright_smoothness * is_upright
    jump = smoothness * (best - batch.previous_action).square()
    actor_loss = (temperature * log_density - values(observations, action).mean(0) + jump).mean()

    sac.update(plain, rate=0.0)
    for mlp, loss, vector in (sac.critics, critic_loss, critics), (sac.actor, actor_loss, actor):
        expected = torch.autograd.grad(loss, vector)[0]
        assert_close(mlp.gradient, expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_saved_state_goes_on_exactly(optimizer):
    (first, random), (second, other_random) = (new_sac(optimizer=optimizer) for _ in range(2))
    for _ in range(5):
        first.update(random_batch(), 0.01)
    second.restore(first.state())
    other_random.bit_generator.state = random.bit_generator.state
    for _ in range(50):
        first.update(random_batch(), 0.01)
        second.update(random_batch(), 0.01)
    np.testing.assert_equal(first.state(), second.state())


def test_warming_up_leaves_the_actor_alone():
    sac, _ = new_sac()
    actor, critics = sac.actor.parameters.copy(), sac.critics.parameters.copy()
    for _ in range(4):
        sac.update(random_batch(), 0.01, critics_only=True)
    assert np.array_equal(sac.actor.parameters, actor)
    assert not np.array_equal(sac.critics.parameters, critics)


def test_replay_keeps_the_newest_rows_and_mirrors_half():
    replay = ReplayBuffer(5, np.array([2.0]), np.array([-1]), generator())
    rows = np.arange(1, 9, dtype="f4")[:, None].repeat(6, axis=1)
    replay.add(rows[:4])
    replay.add(rows[4:])
    np.testing.assert_array_equal(replay.newest(9), rows[3:])
    batch = replay.sample(40)
    signs = np.array([-1.0] * 20 + [1.0] * 20)
    assert set(batch.total[0].tolist()) == {4, 5, 6, 7, 8}
    assert np.array_equal(batch.later, 2 * signs * batch.total)
    assert np.array_equal(batch.state_action[1:], signs * batch.total)


def test_the_actor_s_mean_limit_holds_in_learning_too():
    actor = untrained_actor(np.ones(INPUTS, "f4"), (16, 16), np.random.default_rng(0))
    actor.layers[-1][1][:] = 10, -10  # A large mean, and next to no noise.
    sac = Sac(TrainingSettings(hidden=(16, 16)), replace(actor, mean_limit=0.5), generator())
    actions = sac._act(random_batch().later).action
    np.testing.assert_allclose(actions, np.tanh(0.5), atol=0.03)
