"""The real inputs of a workbench's runs."""

from typing import TYPE_CHECKING

from onnxlens.core.workbench.context import FeatureState

if TYPE_CHECKING:
    from onnxlens.core.inputs.sample_sets import SampleSet


class Feeding(FeatureState):
    samples: "SampleSet | None" = None  # the set that a person has chosen. Iterate over it in a job.
