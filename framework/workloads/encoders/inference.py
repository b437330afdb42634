"""Putting an encoder or a classifier to use."""

from framework.workloads.encoders.exporting import prepare_export
from framework.workloads.encoders.predicting import predict
from framework.workloads.encoders.scores import evaluate

__all__ = ["evaluate", "predict", "prepare_export"]
