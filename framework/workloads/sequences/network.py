"""A run's network and vocabulary: learnt afresh, an earlier run's, or a public model's."""

import json

from framework.architectures.libraries import TEXT_ADVICE, explain_load_errors
from framework.architectures.transformer import (
    PublicConfig,
    TransformerArchitecture,
    TransformerSettings,
)
from framework.data.text.problem import Corpus, Problem
from framework.data.text.public import PublicVocabulary
from framework.data.text.sequences import Codec
from framework.data.text.vocabulary import Vocabulary, learn_vocabulary, recorded_vocabulary
from framework.errors import UserError
from framework.runs.derived import read_derived
from framework.runs.weights import read_weights
from framework.workloads.sequences.settings import Seq2SeqSettings, SequenceSettings


def network_and_codec(
    settings: SequenceSettings, problem: Problem, train: Corpus, source: str | None
) -> tuple[TransformerArchitecture, Codec]:
    """`source` is the run whose weights are taken, which mean nothing under another vocabulary."""
    model, dataset, task = settings.model, settings.dataset, settings.task
    assert isinstance(task, Seq2SeqSettings)
    if problem.modality != "text" and (model.is_public or task.prefix):
        chosen = "model=huggingface" if model.is_public else "task.prefix"
        raise UserError(f"{chosen} needs text as input, which dataset={dataset.name} lacks.")
    vocabulary: Vocabulary
    public, prefix = None, ""
    if source:
        weights = read_weights(source)
        theirs, public = (
            Codec.restore(weights.preprocessing),
            getattr(weights.architecture, "public", None),
        )
        vocabulary, prefix = theirs.vocabulary, theirs.prefix
        if bool(public) != model.is_public:
            raise UserError(f"init_from={source} holds another kind of model.\nLeave out model.")
    elif model.is_public:
        architecture, vocabulary = published(model)
        public = architecture.public
    else:
        record = read_derived(dataset.from_run).get("vocabulary", {})
        recorded = recorded_vocabulary(dataset, record)
        vocabulary = recorded or learn_vocabulary(dataset, train, problem.data_dir)
    prefix = prefix if task.prefix is None else task.prefix
    codec = Codec(vocabulary, problem.modality, task.max_length, problem.patch, prefix)
    patch_values = problem.patch[0] * problem.patch[1]
    sizes = len(vocabulary), problem.modality, patch_values
    return TransformerArchitecture(model, *sizes, public), codec


def published(model: TransformerSettings) -> tuple[TransformerArchitecture, PublicVocabulary]:
    """Read all but the weights, which the engine loads."""
    with explain_load_errors("huggingface", model.name, TEXT_ADVICE) as transformers:
        config = transformers.AutoConfig.from_pretrained(model.name, trust_remote_code=False)
    if not config.is_encoder_decoder:
        raise UserError(f"model.name={model.name} has no encoder and decoder.\n{TEXT_ADVICE}")
    values = json.loads(config.to_json_string(use_diff=False))
    for key in ("_name_or_path", "transformers_version"):
        values.pop(key, None)
    words = PublicVocabulary.published(model.name, model.options)
    public = PublicConfig(values, words.start, words.padding, words.forced)
    return TransformerArchitecture(model, len(words), public=public), words
