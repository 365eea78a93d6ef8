"""Activations and losses."""

import numpy as np

from support.runtime_quirks import quirk


@quirk("Celu", "runtime values")
def no_alpha(case):
    """The definition divides by alpha. Which of the results is NaN differs between its own versions."""
    return case.attribute("alpha") == 0


@quirk("Softmax LogSoftmax Hardmax", "runtime runs it")
def empty_input(case):
    """It returns an empty input before it looks at the axis."""
    x = case.inputs[0]
    return not x.size and not -x.ndim <= case.attribute("axis", 1) < x.ndim


@quirk("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "runtime runs it")
def weights_of_other_classes(case):
    """There must be one weight for each class. It gathers from any tensor that is long enough."""
    return case.input(2) is not None and case.inputs[2].shape != case.inputs[0].shape[1:2]


@quirk("SoftmaxCrossEntropyLoss", "runtime values")
def certain_class(case):
    """It rounds the loss of a class that leads all others by far to exactly 0."""
    ranked = np.sort(case.inputs[0], 1)
    return ranked.shape[1] > 1 and (ranked[:, -1] - ranked[:, -2] > 10).any()


@quirk("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "runtime values")
def mean_of_nothing(case):
    """Its ReduceMean of no elements is 0, and ours is NaN."""
    return not case.inputs[1].size and case.attribute("reduction", b"mean") == b"mean"
