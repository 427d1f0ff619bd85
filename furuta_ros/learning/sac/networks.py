"""Small perceptrons with their backward pass written out.

At this size torch spends longer dispatching operations than computing them. Writing the backward
pass by hand, and keeping all weights in one vector, leaves few operations. A test holds the
gradients to autograd's.
"""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from furuta_ros.errors import UserError

_tanh_backward: Callable[..., Tensor] = torch.ops.aten.tanh_backward.default
_threshold_backward: Callable[..., Tensor] = torch.ops.aten.threshold_backward.default


@contextlib.contextmanager
def keeping_torch_settings() -> Iterator[None]:
    """Undo what `generator_on` does to torch in this block, for a caller that uses torch too."""
    threads = torch.get_num_threads()
    flushes = sys.float_info.min / 2 == 0  # torch cannot be asked, but a subnormal result shows it.
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(flushes)


def generator_on(device: str, seed: int) -> torch.Generator:
    """The source of a learner's random numbers, which also tells it its device.

    It also sets torch up for small networks, for the whole process.
    """
    torch.set_num_threads(1)  # The products are too small to share out.
    torch.set_flush_denormal(True)  # Adam's moments for idle units decay into slow subnormals.
    try:
        torch.ones(1, device=device).item()
        return torch.Generator(device).manual_seed(seed)
    except Exception as error:  # Each back end raises types of its own.
        reason = str(error).strip().splitlines()[0][:200]
        raise UserError(f"device '{device}' cannot be used: {reason}") from None


class Mlp:
    """E perceptrons of one shape, evaluated as one batched product. A batch is B columns."""

    def __init__(
        self,
        sizes: Sequence[int],
        copies: int,
        generator: torch.Generator,
        normalize: bool = False,
        tanh_units: bool = False,
    ) -> None:
        """`normalize` divides each hidden layer by its root mean square, before the units."""
        self._shapes = [
            (copies, outputs, width) for inputs, outputs in pairwise(sizes) for width in (inputs, 1)
        ]
        self._normalize, self._tanh_units = normalize, tanh_units
        self.parameters = torch.empty(sum(map(math.prod, self._shapes)), device=generator.device)
        self.gradient = torch.zeros_like(self.parameters)
        self.layers = self.split(self.parameters)
        self._layer_gradients = self.split(self.gradient)
        self._transposed = [weight.mT for weight, _ in self.layers]
        self._averages = [torch.full_like(bias.mT, 1 / bias.shape[1]) for _, bias in self.layers]
        self._floor = torch.tensor(1e-5, device=generator.device)
        self.inputs: list[Tensor] = []
        """Each layer's, (E, inputs, B), in the last forward pass."""
        self._norms: list[tuple[Tensor, Tensor]] = []
        for weight, bias in self.layers:
            bound = weight.shape[2] ** -0.5
            weight.uniform_(-bound, bound, generator=generator)
            bias.uniform_(-bound, bound, generator=generator)

    def split(self, vector: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of a parameter vector: weights (E, outputs, inputs) and biases (E, outputs, 1)."""
        parts = vector.split([math.prod(shape) for shape in self._shapes])
        views = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))

    def forward(self, inputs: Tensor) -> Tensor:
        """Outputs (E, outputs, B) for inputs (inputs, B). Keeps what the backward pass needs."""
        hidden = inputs.expand(self._shapes[0][0], -1, -1)
        self.inputs, self._norms = [hidden], []
        for (weight, bias), average in zip(self.layers[:-1], self._averages, strict=False):
            hidden = torch.bmm(weight, hidden).add_(bias)
            if self._normalize:
                inverse_rms = torch.bmm(average, hidden * hidden).add_(self._floor).rsqrt_()
                self._norms.append((hidden.mul_(inverse_rms), inverse_rms))
            hidden = hidden.tanh() if self._tanh_units else hidden.relu()
            self.inputs.append(hidden)
        return torch.bmm(self.layers[-1][0], hidden).add_(self.layers[-1][1])

    def backward(self, slope: Tensor) -> None:
        """Fill `gradient`, given the loss's slope (E, outputs, B) at the last outputs."""
        for index in reversed(range(len(self.layers))):
            weight_gradient, bias_gradient = self._layer_gradients[index]
            torch.bmm(slope, self.inputs[index].mT, out=weight_gradient)
            torch.sum(slope, 2, keepdim=True, out=bias_gradient)
            if index:
                slope = self._through(index, slope)

    def last_input_slope(self, slope: Tensor) -> Tensor:
        """The loss's slope (1, B) at the last input, given that at the last outputs."""
        for index in range(len(self.layers) - 1, 0, -1):
            slope = self._through(index, slope)
        return torch.bmm(self._transposed[0][:, -1:].contiguous(), slope).sum(0)

    def _through(self, index: int, slope: Tensor) -> Tensor:
        """Carry a slope from layer `index`'s product back to that of the layer before."""
        weight, units = self._transposed[index], self.inputs[index]
        # For one output the product is an outer one, at which `bmm` is ten times slower.
        slope = weight * slope if slope.shape[1] == 1 else torch.bmm(weight, slope)
        if self._tanh_units:
            slope = _tanh_backward(slope, units)
        else:
            slope = _threshold_backward(slope, units, 0)
        if self._normalize:
            normed, inverse_rms = self._norms[index - 1]
            along = torch.bmm(self._averages[index - 1], slope * normed)
            slope.addcmul_(normed, along, value=-1).mul_(inverse_rms)
        return slope
