"""`recipes.evaluate`: a model's full metrics, on its own dataset or another."""

import logging
from dataclasses import asdict
from pathlib import Path

from framework.commands.families import family_of
from framework.evaluation.findings import FINDINGS
from framework.evaluation.formatting import printable
from framework.evaluation.summary import summary_text
from framework.files import write_json
from framework.runs.outputs import output_folder
from framework.workloads.inference.commands import EvaluateSettings
from framework.workloads.inference.source import digest_of, title_of, trusted_weights

_NOT_THE_RESULT = (
    "run",
    "checkpoint",
    "run_dir",
    "cache_dir",
    "hardware",
    "batch_size",
    "trust_code",
    "overwrite",
)

_log = logging.getLogger(__name__)


def evaluate(settings: EvaluateSettings) -> Path:
    weights = trusted_weights(settings)
    key = {name: value for name, value in asdict(settings).items() if name not in _NOT_THE_RESULT}
    name = f"{settings.dataset.name}-{title_of(settings)}"
    folder = output_folder(settings, name, (key, weights and digest_of(weights)))
    metrics, details = family_of(weights).evaluate(settings, weights, folder)
    record = {
        "format": 1,
        "status": "finished",
        "step": weights and weights.step,
        "metrics": metrics,
        "details": details,
        "settings": asdict(settings),
    }
    write_json(folder / "result.json", record)
    _log.info("%s", summary_text(metrics, details.get("signatures")))
    for finding in details.get(FINDINGS, ()):
        _log.warning("%s", printable(finding))
    return folder
