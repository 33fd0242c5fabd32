"""Test-time augmentation of real PyTorch modules."""

import numpy as np
import pytest

import heldout
from heldout import InputError
from heldout_tta import predict

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")
IMAGES = torch.arange(64.0).reshape(4, 1, 4, 4) / 64


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(16, 2)
        )
        self.switches = []

    def forward(self, x):
        return torch.nn.functional.dropout(self.layers(x), training=self.training)

    def train(self, mode=True):
        self.switches.append(mode)
        return super().train(mode)


FORMS = {
    "module": lambda net: net,
    "method": lambda net: net.forward,
    "function": lambda net: lambda x: net(x),
    "exported": lambda net: torch.export.export(net.eval(), (IMAGES,)).module(),
    "frozen": lambda net: torch.jit.freeze(torch.jit.trace(net.eval(), IMAGES)),
}


@pytest.mark.parametrize("form", FORMS)
def test_dropout_is_off(form):
    net = Net()
    found = predict(FORMS[form](net), IMAGES, output="logits", channels="first").values[:, 0]
    np.testing.assert_allclose(found, net.eval()(IMAGES).detach(), rtol=1e-5)


def test_each_mode_is_restored_through_train():
    net = Net()
    net.layers[1].eval()
    predict(lambda x: net(x), IMAGES, output="logits", channels="first")
    assert (net.switches, net.layers.training, net.layers[1].training) == (
        [False, True],
        True,
        False,
    )


def test_a_model_that_was_exported_in_training_mode_is_refused():
    with pytest.raises(InputError, match="exported in training mode"):
        predict(
            torch.export.export(Net(), (IMAGES,)).module(),
            IMAGES,
            output="logits",
            channels="first",
        )


def test_tensors_as_arrays():
    chances = torch.tensor(
        [[0.75, 0.25], [0.5, 0.5], [0.125, 0.875]], dtype=torch.bfloat16, requires_grad=True
    )
    result = heldout.evaluate(
        task="classification", truth=list(torch.tensor([0, 0, 1])), probabilities=chances
    )
    assert result.metrics["roc_auc"].value == 1
