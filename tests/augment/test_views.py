"""`augmentation.views` and patch masks. The renderers' own tests check their pixels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import framework
from framework.augment.lazy_image import LazyImage
from framework.augment.policy import build_policy
from framework.augment.views import check_views, displayed_views, training_policy
from framework.config.schema import AugmentationSettings
from framework.data.feed import Feed, Shard
from framework.data.loader import host_batches
from framework.data.source import InPack
from framework.errors import UserError
from framework.rng.namespace import NUMPY
from framework.runs.trust import check_config
from framework.training.job import identify, prepare
from framework.workloads.encoders.audit import audit_images
from framework.workloads.encoders.workload import ImageWorkload
from tests.augment.reference import NORMALIZE, SIMCLR, Pictures, assert_conforms, op, picture
from tests.augment.test_policy import shipped

IMAGES = [picture(30, 34, seed=seed) for seed in range(5)]
LOCAL = {"name": "local_image", "count": 3, "size": 20}
OWN = {"_target_": "numpy.flipud"}


def policy_of(*views, train=SIMCLR, size=24, multiple=1):
    return training_policy(AugmentationSettings(train, views=list(views)), size, 2, multiple)


def load(policy, source=None, shard=Shard(), threads=1):  # noqa: B008
    feed = Feed(source or Pictures(IMAGES), policy, 4, start=1, stop=2)
    (batch,) = host_batches(feed, shard, threads=threads)
    return batch


@pytest.mark.parametrize("train", [SIMCLR, [op("AreaCrop"), op("AlternatingFlip"), op("Repeat")]])
def test_the_same_views_listed_apart_have_the_bits_of_none_listed(train):
    unset, listed = (load(policy_of(*views, train=train)) for views in ([], [{}, {}, LOCAL]))
    assert listed.pop("local_image").shape == (4, 3, 20, 20, 3)
    np.testing.assert_equal(listed, unset)


def test_no_two_views_share_their_draws():
    views = load(policy_of({}, {"name": "more", "count": 2}, {}))
    views = np.concatenate([views["image"], views["more"]], 1)
    assert len({view.tobytes() for row in views for view in row}) == 16


def test_one_decode_serves_all_views():
    decoded = []

    class Encoded(Pictures):
        def open(self, index):
            return LazyImage((30, 34), 1, lambda: decoded.append(index) or IMAGES[index]), 0

    batch = load(policy_of({}, {"operations": [OWN]}, LOCAL), Encoded(IMAGES))
    assert decoded == batch["id"].tolist()


class Packed(Pictures):
    def storage(self):
        places = np.array([(row * IMAGES[0].size, 30, 34, 3) for row in range(len(IMAGES))])
        return InPack(np.stack(IMAGES).ravel(), places, np.arange(len(IMAGES)))


@pytest.mark.parametrize("source", [Pictures(IMAGES), Pictures(IMAGES, True), Packed(IMAGES)])
def test_a_users_operation_reaches_its_own_views_from_any_storage(source):
    before, after = {"operations": [OWN, op("Resize")]}, {"operations": [op("Resize"), OWN]}
    policy = policy_of({}, before, after, {}, LOCAL, train=[NORMALIZE])
    batch = load(policy, source, threads=2)
    plain, *turned, last = batch["image"].swapaxes(0, 1)
    np.testing.assert_allclose(turned, [plain[:, ::-1]] * 2, atol=1e-5)
    np.testing.assert_array_equal(last, plain)
    np.testing.assert_equal(load(policy, source, Shard(1, 2)), {k: x[2:] for k, x in batch.items()})
    with pytest.raises(UserError, match=r"views\.1\.operations\.0 \(flipud\)"):
        policy.refuse_callables("graph")


def test_a_pass_pads_every_column():
    feed = Feed.one_pass(Pictures(IMAGES), replace(policy_of({}, LOCAL), patches=4), 3)
    batches = list(host_batches(feed, threads=2))
    assert_conforms(batches, feed)
    assert not batches[-1]["local_image"][-1].any()


def test_patch_orders_are_uniform_permutations_that_depend_on_every_index():
    policy = replace(build_policy([], image_size=8, views=2), patches=4)
    orders = policy.draw_patch_order(NUMPY, 0, 0, np.arange(6000))
    assert (np.sort(orders) == np.arange(4)).all()
    _, counts = np.unique(orders.reshape(-1, 4), axis=0, return_counts=True)
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > 1e-3
    others = [policy.draw_patch_order(NUMPY, *x, np.arange(6000)) for x in ((1, 0), (0, 1))]
    for other in (*others, orders[:, ::-1], np.roll(orders, 1, 0)):
        assert (other == orders).all(-1).mean() == pytest.approx(1 / 24, abs=0.012)


@pytest.mark.parametrize(
    ("size", "multiple", "local"), [(224, 1, 96), (224, 16, 96), (224, 14, 98), (32, 16, 16)]
)
def test_local_views_follow_the_image_size_in_whole_patches(size, multiple, local):
    policy = training_policy(shipped("dino"), size, 2, multiple)
    assert policy.shapes == {"image": (2, size, size, 3), "local_image": (8, local, local, 3)}


def test_the_shortcuts_of_local_views():
    fewer = training_policy(shipped("dino", local_views=3, local_size=64), 224, 2)
    assert fewer.shapes["local_image"] == (3, 64, 64, 3)
    assert list(training_policy(shipped("dino", local_views=0), 224, 2).shapes) == ["image"]
    with pytest.raises(UserError, match=r"augmentation\.local_views=2"):
        shipped("byol", local_views=2)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (["image"], r"views\.0: 'image'"),
        ([{"cuont": 2}], r"views\.0: .*cuont.*count"),
        ([{}, {"count": -1}], r"views\.1: count=-1"),
        ([{"size": 20}], r"views\.0: size=20.*\n.*24"),
        ([{}, LOCAL, LOCAL | {"size": 16}], r"views\.2: size=16.*\n.*20"),
        ([{}, LOCAL | {"size": 21}], r"size=21.*\n.*multiple of 4"),
        ([LOCAL], "called image"),
        ([{"count": 0}], "called image"),
        ([{"operations": "Flip"}], "operations='Flip'"),
        ([{"operations": [op("Flip", p=1)]}], r"views\.0\.operations\.0 \(Flip\)"),
        ([{"operations": [NORMALIZE]}], r"(?s)Normalize.*augmentation\.train"),
        ([{"operations": [op("Mix")]}], "Mix"),
    ],
)
def test_a_mistake_is_named(views, message):
    with pytest.raises(UserError, match=message):
        policy_of(*views, multiple=4)


def test_a_task_gets_only_the_views_that_it_takes():
    policy = policy_of({"count": 2}, LOCAL)
    check_views(policy, "dino", 2, ["local_image"])
    for views, extra in ((2, []), (None, ["local_image"])):
        with pytest.raises(UserError, match=r"3 called local_image.*task=mine"):
            check_views(policy, "mine", views, extra)


def test_smaller_views_are_shown_at_their_size():
    policy = policy_of({}, LOCAL, train=[NORMALIZE])
    batch = load(policy)
    shown = displayed_views(policy, batch)
    assert shown.shape == (4, 4, 24, 24, 3) and (shown[:, 1:, :2] == 255).all()
    np.testing.assert_array_equal(shown[:, 1:, 2:22, 2:22], policy.to_display(batch["local_image"]))


def test_code_among_the_views_needs_trust_and_its_engine():
    with pytest.raises(UserError, match=r"numpy\.flipud"):
        check_config({"augmentation": {"views": [{"operations": [OWN]}]}}, "run", False)
    views = "augmentation.views=[{count:2,operations:[{_target_:torchvision.transforms.Pad}]}]"
    with pytest.raises(UserError, match="engine=lightning"):
        framework.compose("simclr", ["engine=tensorflow", views])


def test_views_are_hashed_only_when_listed():
    unset, listed = (
        identify(prepare(framework.compose("simclr", chosen)))
        for chosen in ([], ["augmentation.views=[{count:2}]"])
    )
    assert "augmentation.views" not in unset
    assert listed == unset | {"augmentation.views": [{"count": 2}]}


def test_inherited_normalisation_and_the_pictures_reach_every_view():
    settings = framework.compose("simclr", ["augmentation=dino_digits"])
    settings.inherit_preprocessing({"image_size": 12, "operations": [NORMALIZE]}, ())
    with pytest.raises(UserError, match="local_image"):
        prepare(settings)
    abstract = dict.fromkeys(ImageWorkload.__abstractmethods__)
    workload = type("Mine", (ImageWorkload,), abstract)(settings, 2, extra_views=["local_image"])
    assert {x.normalize.mean for x in workload.train_policy.entries} == {(*NORMALIZE["mean"],)}
    assert workload.view_sheet(1).shape[1] > 4 * 96
    assert "4 training views" in audit_images(settings).pictures[1].caption
