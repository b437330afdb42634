"""Hugging Face's encoder-decoder models, called as Tandem's Transformer is."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.architectures.libraries import TEXT_ADVICE, explain_load_errors
from framework.architectures.transformer import TransformerArchitecture
from framework.errors import UserError, install_hint

_DROPOUTS = {  # our setting: its names in a model's config
    "dropout": ("dropout", "dropout_rate"),
    "attention_dropout": ("attention_dropout",),
    "relu_dropout": ("activation_dropout",),
}


class PublicTransformer(nn.Module):
    """Calling it gives the logits [B,T,V] of each target token, given those before it."""

    def __init__(self, architecture: TransformerArchitecture) -> None:
        super().__init__()
        settings, public = architecture.model, architecture.public
        assert public
        self.public, self.padding_id = public, public.padding
        with explain_load_errors("huggingface", settings.name, TEXT_ADVICE) as transformers:
            config = transformers.AutoConfig.for_model(**public.harmless_config())
            for ours, names in _DROPOUTS.items():
                rate = getattr(settings, ours)
                config.update({x: rate for x in names if rate is not None and hasattr(config, x)})
            loader = transformers.AutoModelForSeq2SeqLM
            options = {"dtype": torch.float32, "trust_remote_code": False}
            self.model: Any = (
                loader.from_pretrained(settings.name, config=config, **options)
                if settings.pretrained
                else loader.from_config(config, **options)
            )
        if settings.lora_rank:
            self.model = _with_adapters(self.model, settings.lora_rank)
        self.register_state_dict_post_hook(_drop_tied)
        self.train()

    def forward(self, inputs: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        attention_mask = torch.arange(inputs.shape[1], device=inputs.device) < lengths[:, None]
        return self.model(
            input_ids=inputs.long(),
            attention_mask=attention_mask.long(),
            decoder_input_ids=functional.pad(
                targets[:, :-1].long(), (1, 0), value=self.public.start
            ),
            use_cache=False,
        ).logits

    def merged(self) -> Any:
        """Return the library's own model, with any adapters added into its weights for good."""
        if hasattr(self.model, "merge_and_unload"):
            self.model = self.model.merge_and_unload()
        return self.model

    def save_pretrained(self, folder: Path) -> None:
        model = self.merged()
        model.generation_config.decoder_start_token_id = self.public.start
        model.generation_config.forced_bos_token_id = self.public.forced
        model.generation_config._from_model_config = False  # or loading would undo those
        model.save_pretrained(folder)


def _with_adapters(model: Any, rank: int) -> Any:
    try:
        import peft
    except ImportError as error:
        raise UserError("model.lora_rank needs peft.\n" + install_hint("huggingface")) from error
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    return peft.get_peft_model(model, config)


def _drop_tied(network: nn.Module, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    """Keep a matrix that embeddings and logits share under its first name only."""
    first = dict(network.named_parameters())
    for name, _parameter in network.named_parameters(remove_duplicate=False):
        if name not in first:
            state.pop(prefix + name, None)
