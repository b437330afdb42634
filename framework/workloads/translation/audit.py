"""The audit of the two domains of a translation."""

from dataclasses import replace
from pathlib import Path

from framework.architectures.translator import TranslatorArchitecture
from framework.audit.findings import EVAL, TEST, TRAIN, Audit, open_test
from framework.audit.images import audit_sources
from framework.audit.inspection import Inspected
from framework.audit.preview import previews
from framework.config.dataset import DOMAINS
from framework.data.domains import Domains, open_domains
from framework.data.sources.scanning import noting_skipped
from framework.data.subsets import Subset
from framework.workloads.translation.images import policies
from framework.workloads.translation.settings import Pix2PixSettings, TranslationSettings
from framework.workloads.translation.sizes import check_equal_sizes, with_own_size


def audit_domains(settings: TranslationSettings) -> Audit:
    dataset, data_dir = settings.dataset, Path(settings.data_dir)
    with noting_skipped() as skipped:
        domains = open_domains(dataset, data_dir)
        if isinstance(settings.task, Pix2PixSettings):
            domains = domains.paired()
        test = None
        if domains.eval_name != "test":
            test = open_test(dataset, lambda own: open_domains(own, data_dir).eval)
    settings = with_own_size(settings, domains.train)
    parts = {TRAIN: domains.train, EVAL: domains.eval, TEST: test or {}}
    sources = {f"{name} {d.upper()}": part.get(d) for name, part in parts.items() for d in DOMAINS}
    audit, inspected = audit_sources(
        settings, sources, skipped, domains.eval_name, settings.train_size
    )
    audit.understood = domains.understood
    training = dict(zip(DOMAINS, inspected, strict=False))
    a, b = (_channels(domains, domain, split) for domain, split in training.items())
    architecture = TranslatorArchitecture(settings.model, *settings.size, a, b)
    train = policies(
        architecture, settings.augmentation.train, "augmentation.train", settings.train_size
    )
    scored = policies(architecture, settings.augmentation.eval, "augmentation.eval")
    if isinstance(settings.task, Pix2PixSettings):
        check_equal_sizes(domains.train, train["a"])
    audit.pictures[:0] = [
        picture
        for domain, split in training.items()
        for picture in previews(split, train[domain], scored[domain], settings.seed)
    ]
    return audit


def _channels(domains: Domains, domain: str, split: Inspected) -> int:
    """Count a domain's channels as a run will, once the unreadable images are gone."""
    return replace(domains, train={domain: Subset(split.source, split.readable)}).channels(domain)
