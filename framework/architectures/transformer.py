"""The sizes of the Transformer."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from framework.architectures.encoders import library_of
from framework.config.bounds import BelowOne, Count, Index, OneOf, check_fields
from framework.config.network import NetworkSettings
from framework.config.schema import ENGINES
from framework.config.values import applies_only, require

LAYER_NORM_EPSILON = 1e-6


@dataclass
class TransformerSettings(NetworkSettings):
    """A Transformer."""

    _target_: str = "framework.engines.{engine}.models.transformer.Transformer"
    layers: Index = 0  # in the encoder, and as many in the decoder
    width: Index = 0  # of a token
    feed_forward: Index = 0  # the width of that sublayer
    heads: Index = 0  # of attention
    # Of the embeddings, and of what each sublayer adds. It replaces a public model's rate, whose
    # layers are never skipped at random.
    dropout: BelowOne = 0.1
    attention_dropout: BelowOne | None = None  # unset: as dropout
    relu_dropout: BelowOne | None = None  # unset: as dropout
    # A public model, which has its own sizes, starts from its published weights.
    pretrained: bool = False
    # For its tokeniser: `src_lang` and `tgt_lang`, which hold for all of a run's corpora.
    options: dict[str, Any] = field(default_factory=dict)
    lora_rank: Count | None = None  # train only low-rank adapters of its linear layers

    @property
    def is_public(self) -> bool:
        return library_of(self) == "huggingface"

    @property
    def is_shipped(self) -> bool:
        ours = TransformerSettings._target_
        return self._target_ in (ours, *(ours.format(engine=x) for x in ENGINES))

    def check(self) -> None:
        super().check()
        sizes = {key: getattr(self, key) for key in ("layers", "width", "feed_forward", "heads")}
        if self.is_public:
            for key, size in sizes.items():
                applies_only("Tandem's own Transformer", f"model.{key}", size, 0)
            return
        wanted = "a Transformer, or model=huggingface"
        require(not library_of(self), "model._target_", self._target_, wanted)
        for key in ("pretrained", "options", "lora_rank"):
            applies_only("model=huggingface", f"model.{key}", getattr(self, key) or None)
        for key, size in sizes.items():
            require(size > 0, f"model.{key}", size, "a whole number from 1 up")
        require(
            self.width >= 4 and self.width % 2 == 0 and self.width % self.heads == 0,
            "model.width",
            self.width,
            f"an even number from 4 up that is a multiple of model.heads={self.heads}",
        )

    def rate(self, key: str) -> float:
        """Return one of the three dropout rates."""
        rate: float | None = getattr(self, key)
        return self.dropout if rate is None else rate


@dataclass
class PublicConfig:
    """What rebuilds a public model without its repository."""

    config: dict[str, Any]  # its config.json
    start: int  # token ids
    padding: int
    forced: int | None = None  # follows the start token

    def harmless_config(self) -> dict[str, Any]:
        """Leave out what could name code to fetch, and the random skipping of layers."""
        risky = ("auto_map", "implementation", "quantization_config")
        kept = {key: x for key, x in self.config.items() if not any(y in key for y in risky)}
        return kept | {key: 0.0 for key in kept if key.endswith("layerdrop")}


@dataclass
class TransformerArchitecture:
    kind: ClassVar[str] = "transformer"
    builder: ClassVar[str] = "framework.engines.{engine}.models.transformer.build_network"

    model: TransformerSettings
    vocab_size: int
    modality: Annotated[str, OneOf("text", "image", "none")] = "text"  # of the inputs
    patch_values: int = 0  # image: the pixels at each position
    public: PublicConfig | None = None

    def check(self) -> None:
        self.model.check()
        check_fields(self)
