from tests.graded import NUMBERS
from tests.recipes.cases import Case
from tests.recipes.cases.labels import MIXED, SMALL

CASE = Case(
    "classify",
    name="numbers",
    tiny=(*SMALL, *NUMBERS, "optimizer.lr=0.01"),
    variants={"numbers": ("task.fit_classifier=true", "accumulate=2", *MIXED)},
    stateful=("task.fit_classifier=true",),
    compiled=("dataset.eval_split=validation",),
)
