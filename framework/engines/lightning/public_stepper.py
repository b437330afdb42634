"""Hugging Face's encoder-decoder models, such as T5, behind the same cached step."""

import inspect

import numpy as np
import torch

from framework.decoding.search import Step, TopTokens
from framework.engines.lightning.models.public_text import PublicTransformer
from framework.engines.lightning.stepper import Stepper, decoding_mode, top_log_probs


class PublicStepper(Stepper):
    def __init__(self, wrapper: PublicTransformer, device: torch.device) -> None:
        self._model = network = wrapper.merged()
        super().__init__(wrapper, device)
        self._forced = wrapper.public.forced
        renamed = "cache" in inspect.signature(network.forward).parameters  # in later releases
        self._cache_key = "cache" if renamed else "past_key_values"

    def begin(self, inputs: np.ndarray, lengths: np.ndarray) -> Step:
        network, cache, sentences = self._model, None, np.arange(len(inputs))

        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.tensor(array, dtype=torch.int64, device=network.device)

        with decoding_mode():
            mask = tensor(np.arange(inputs.shape[1]) < lengths[:, None])
            encoded = network.get_encoder()(tensor(inputs), attention_mask=mask)[0]

        @decoding_mode()
        def step(parents: np.ndarray, tokens: np.ndarray, top: int) -> TopTokens:
            nonlocal cache, mask, encoded, sentences
            rows, before, sentences = tensor(parents), sentences, sentences[parents]
            if not np.array_equal(sentences, before):  # all beams of a sentence read one source
                mask, encoded = mask[rows], encoded[rows]
                if cache is not None:
                    cache.cross_attention_cache.reorder_cache(rows)
            if cache is not None and not np.array_equal(parents, np.arange(len(before))):
                cache.self_attention_cache.reorder_cache(rows)
            given = tensor(tokens)[:, None]
            if cache is None and self._forced is not None:
                given = torch.nn.functional.pad(given, (0, 1), value=self._forced)
            outputs = network(
                encoder_outputs=(encoded,),
                attention_mask=mask,
                decoder_input_ids=given,
                use_cache=True,
                **{self._cache_key: cache},
            )
            cache = outputs[self._cache_key]
            return top_log_probs(outputs.logits[:, -1], top)

        return step
