"""The schemas of the `model` and `optimizer` groups, and of a whole network."""

from dataclasses import dataclass, field

from omegaconf import MISSING


@dataclass
class ModelSettings:
    _target_: str = "framework.engines.{engine}.models.resnet.ResNet"
    name: str = MISSING  # for the run folder's name only
    depth: int = MISSING
    width: float = 1.0
    stem: str = "auto"  # imagenet or cifar; auto takes cifar up to 32 px
    sk_ratio: float = 0.0
    se_ratio: float = 0.0
    global_bn: bool = True  # BatchNorm statistics span all replicas


@dataclass
class HeadSettings:
    mode: str = "nonlinear"  # none, linear or nonlinear
    layers: int = 3
    out_dim: int = 128
    selector: int = 0  # the activation that feeds the classifier; 0 is the encoder's output


@dataclass
class Architecture:
    """All that either engine needs to rebuild a network."""

    model: ModelSettings
    image_size: int
    num_classes: int  # 0: no classifier
    head: HeadSettings = field(default_factory=HeadSettings)


@dataclass
class OptimizerSettings:
    name: str = MISSING  # lars, sgd or adamw
    lr: float = MISSING
    lr_scaling: str = "none"  # linear: lr * batch_size / 256; sqrt: lr * sqrt(batch_size)
    warmup_epochs: float = 0.0
    weight_decay: float = 0.0
    momentum: float = 0.9  # lars, sgd
    nesterov: bool = False  # lars, sgd
    classic_momentum: bool = True  # lars: the rate sits inside the momentum buffer
    trust_coefficient: float = 0.001  # lars
    beta1: float = 0.9  # adamw
    beta2: float = 0.999  # adamw
    eps: float = 1e-8  # adamw
