from tests.recipes.cases import Case

CASE = Case(
    "seq2seq",
    tiny=(
        *("hardware=cpu", "log_every=1", "optimizer.warmup_steps=0"),
        *("model.layers=1", "model.width=16", "model.feed_forward=24", "model.heads=2"),
        # Rows of 13 and 7 or so, which divide among no number of devices.
        *("dataset.examples=100", "dataset.length=6", "batch_size=56", "task.buckets=2"),
        *("dataset.eval_split='validation[:9]'", "task.extra_length=1"),
    ),
    variants={"accumulated": ("accumulate=2", "optimizer.clip_norm=0.5", "task.beam_size=2")},
    stateful=("model.dropout=0.2", "dataset.eval_split=none"),
    compiled=("loader=graph", "model.attention_dropout=0.1"),
)
