"""Each method's loss, as lightly has it or as slow loops over its paper's formula."""

import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

LABELS = np.array([0, 1, -1, 0, -1, 2, 0])
TEMPERATURE, REDUNDANCY = 0.25, 0.02


class Loss(NamedTuple):
    """`ours` gets an engine's losses and tensors. The gradient is that of the first input."""

    shapes: list[tuple[int, ...]]
    ours: Callable
    lightly: Callable | None = None
    numpy: Callable | None = None

    def inputs(self):
        rng = np.random.default_rng(0)
        return [rng.normal(0.1, 0.9, shape) for shape in self.shapes]


def _weighted(terms, *weights):
    return sum(weight * term for weight, term in zip(weights, terms, strict=True))


def _byol(theirs, p, z):
    similarity = theirs.NegativeCosineSimilarity()
    return sum(2 + 2 * similarity(p[:, view], z[:, 1 - view]) for view in (0, 1))


def _dino(theirs, student, teacher, center):
    loss = theirs.DINOLoss(len(center), student_temp=0.1).double()
    loss.center += center
    return loss(list(teacher.unbind(1)), list(student.unbind(1)), teacher_temp=TEMPERATURE)


def _dino_sinkhorn(theirs, student, teacher):
    codes = theirs.swav_loss.sinkhorn(teacher.flatten(0, 1), 3, TEMPERATURE)
    return _dino(theirs, student, TEMPERATURE * codes.log().view_as(teacher), 0 * codes[0])


def _cosine(a, b):
    return a @ b / np.sqrt((a @ a) * (b @ b))


def _moco(q, k):
    total = 0.0
    for view in (0, 1):
        for row, query in enumerate(q[:, view]):
            odds = [np.exp(_cosine(query, key) / TEMPERATURE) for key in k[:, 1 - view]]
            total -= 2 * TEMPERATURE * np.log(odds[row] / sum(odds)) / len(q)
    return total


def _supcon(z):
    views, losses = [(image, view) for image in range(len(z)) for view in (0, 1)], []
    for i in views:
        odds = {j: np.exp(_cosine(z[i], z[j]) / TEMPERATURE) for j in views if j != i}
        positives = [j for j in odds if j[0] == i[0] or LABELS[j[0]] == LABELS[i[0]] >= 0]
        losses.append(-np.mean([np.log(odds[j] / sum(odds.values())) for j in positives]))
    return np.mean(losses)


def _mae(predicted, patches):
    errors = [
        np.mean((predicted[at] - (x - x.mean()) / np.sqrt(x.var(ddof=1) + 1e-6)) ** 2)
        for at in np.ndindex(patches.shape[:2])
        for x in [patches[at]]
    ]
    return np.mean(errors)


_VIEWS = 7, 2, 5
LOSSES = {
    "simclr": Loss(
        [_VIEWS],
        lambda ours, _, z: ours.nt_xent(z[:, 0], z[:, 1], TEMPERATURE)[0] / 2,
        lightly=lambda theirs, z: theirs.NTXentLoss(TEMPERATURE)(z[:, 0], z[:, 1]),
    ),
    "byol": Loss(
        [_VIEWS, _VIEWS],
        lambda ours, _, p, z: sum(ours.normalized_error(p[:, v], z[:, 1 - v]) for v in (0, 1)),
        lightly=_byol,
    ),
    "moco": Loss([_VIEWS] * 2, lambda ours, _, *x: ours.info_nce(*x, TEMPERATURE)[0], numpy=_moco),
    "barlow_twins": Loss(
        [_VIEWS],
        lambda ours, _, z: _weighted(ours.barlow_twins(z), 1, REDUNDANCY),
        lightly=lambda theirs, z: theirs.BarlowTwinsLoss(REDUNDANCY)(z[:, 0], z[:, 1]),
    ),
    "vicreg": Loss(
        [_VIEWS],
        lambda ours, _, z: _weighted(ours.vicreg(z), 25, 20, 1),
        lightly=lambda theirs, z: theirs.VICRegLoss(25, 20, 1)(z[:, 0], z[:, 1]),
    ),
    "supcon": Loss(
        [_VIEWS],
        lambda ours, tensor, z: ours.supcon_loss(z, tensor(LABELS), TEMPERATURE),
        numpy=_supcon,
    ),
    "supcon_unlabelled": Loss(
        [_VIEWS],
        lambda ours, tensor, z: ours.supcon_loss(z, tensor(0 * LABELS - 1), TEMPERATURE),
        lightly=lambda theirs, z: theirs.NTXentLoss(TEMPERATURE)(z[:, 0], z[:, 1]),
    ),
    "dino": Loss(
        [(7, 5, 6), (7, 2, 6), (6,)],
        lambda ours, _, *x: ours.dino_loss(*x, 0.1, TEMPERATURE)[0],
        lightly=_dino,
    ),
    "dino_sinkhorn": Loss(
        [(7, 5, 6), (7, 2, 6)],
        lambda ours, _, student, teacher: ours.dino_loss(
            student, teacher, ours.sinkhorn_center(teacher, TEMPERATURE, 3), 0.1, TEMPERATURE
        )[0],
        lightly=_dino_sinkhorn,
    ),
    "mae": Loss([(3, 4, 12)] * 2, lambda ours, _, *x: ours.patch_error(*x, True), numpy=_mae),
    "mae_pixels": Loss(
        [(3, 4, 12)] * 2,
        lambda ours, _, *x: ours.patch_error(*x, False),
        numpy=lambda predicted, patches: np.mean((predicted - patches) ** 2),
    ),
    "distill_features": Loss(
        [(7, 5)] * 2,
        lambda ours, _, *x: ours.normalized_error(*x),
        lightly=lambda theirs, *x: 2 + 2 * theirs.NegativeCosineSimilarity()(*x),
    ),
}


def reference(loss):
    """Return the reference's value and gradient: by autograd, or by central differences."""
    first, *others = loss.inputs()
    if loss.numpy:
        nudges = 1e-5 * np.eye(first.size).reshape(-1, *first.shape)
        rises = [loss.numpy(first + x, *others) - loss.numpy(first - x, *others) for x in nudges]
        return loss.numpy(first, *others), np.reshape(rises, first.shape) / 2e-5
    import lightly.loss
    import torch

    first = torch.tensor(first, requires_grad=True)
    value = loss.lightly(lightly.loss, first, *map(torch.tensor, others))
    value.backward()
    return value.item(), first.grad.numpy()


if __name__ == "__main__":  # for TensorFlow's tests, which must not import torch
    Path(sys.argv[1]).write_bytes(pickle.dumps({name: reference(x) for name, x in LOSSES.items()}))
