"""An encoder's or a classifier's part of the code that `recipes.export` prints."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from framework.augment import operations as ops
from framework.data.pixels.reading import PixelReading
from framework.evaluation.target import CLASS, MULTILABEL, NUMBER
from framework.workloads.inference import standalone
from framework.workloads.inference.preprocessing import class_of
from framework.workloads.inference.script import arguments, joined, reading_caveats, reading_code

_PREPARE = '''
def prepare(image):
    """Return the network's input [H,W,3] for an image's path, or its samples."""
    pixels = read(image, **READING)
{steps}
    return pixels
'''
_EMBED = '''
def embed(image):
    """Return the encoder's features."""
    return run(prepare(image)[None])["features"][0]
'''
_ONE_VIEW = """
def outputs_for(image):
    return run(prepare(image)[None])[{name!a}][0].astype(float)
"""
_VIEWS = '''
def outputs_for(image):
    """Average the outputs over the test-time views."""
    pixels, views = prepare(image), NOTES["preprocessing"]["views"]
    images = np.stack([pixels[view["rows"]][:, view["columns"]] for view in views])
    return np.array([view["weight"] for view in views]) @ run(images)[{name!a}]
'''
_PREDICT = {
    CLASS: '''
def predict(image):
    """Return the likeliest class, and the probability of each of NOTES["classes"]."""
    logits = outputs_for(image)
    probabilities = np.exp(logits - np.logaddexp.reduce(logits))
    return NOTES["classes"][logits.argmax()], probabilities
''',
    MULTILABEL: '''
def predict(image):
    """Return the labels that apply, and the probability of each of NOTES["classes"]."""
    probabilities = np.exp(-np.logaddexp(0, -outputs_for(image)))
    return [name for name, p in zip(NOTES["classes"], probabilities) if p >= 0.5], probabilities
''',
    NUMBER: '''
def predict(image):
    """Return the numbers by name, in their own units."""
    return dict(zip(NOTES["classes"], outputs_for(image).tolist()))
''',
}
_MAIN = """
if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(path, {answer}, sep="\\t")
"""
_ANSWERS = {CLASS: "predict(path)[0]", MULTILABEL: "*predict(path)[0]", NUMBER: "predict(path)"}


class Step(NamedTuple):
    """A function of `standalone`, and what it takes beside the pixels."""

    function: Callable[..., Any]
    given: dict[str, Any]


def step_for(entry: Mapping[str, Any], size: int) -> Step | None:
    """Translate an operation that is spelt out. A random one, or a user's own, has no step."""
    operation, method = class_of(entry), {"interpolation": entry.get("interpolation")}
    if operation is ops.Resize or (operation is ops.CenterCrop and size <= entry["whole_up_to"]):
        return Step(standalone.resize, {"height": size, "width": size} | method)
    if operation is ops.CenterCrop:
        return Step(standalone.center_crop, {"size": size, "fraction": entry["fraction"]} | method)
    if operation is ops.NativeCrop and entry["center"]:
        return Step(standalone.native_crop, {"size": size} | method)
    if operation is ops.ResizeCenterCrop:
        given = {"size": size, "side": entry["resize"]}
        given |= {key: entry[key] for key in ("keep_aspect", "round_down")}
        return Step(standalone.resize_center_crop, given | method)
    if operation is ops.Letterbox:
        given = {"size": entry["size"], "side": entry["resize"], "fill": entry["fill"]}
        return Step(standalone.letterbox, given | method)
    if operation is ops.Normalize:
        return Step(standalone.normalize, {key: entry[key] for key in ("mean", "std")})
    return None


def export_code(
    preprocessing: Mapping[str, Any], reading: PixelReading, answer: str | None
) -> tuple[str, list[str]]:
    """Return the code, and what it cannot do. `answer` names a classifier's output."""
    functions: list[Callable[..., Any]] = [standalone.resize]
    lines, caveats = [], reading_caveats(reading)
    for entry in preprocessing["operations"]:
        if step := step_for(entry, preprocessing["image_size"]):
            functions.append(step.function)
            lines.append(f"pixels = {step.function.__name__}(pixels, {arguments(**step.given)})")
            continue
        lines.append(f"raise NotImplementedError({f'Apply this to the pixels: {entry}'!a})")
        is_ours = class_of(entry).__module__.startswith(ops.__name__)
        caveats.append(
            f"The code does not reproduce recipes.predict yet: {entry['_target_']} "
            f"{'draws at random' if is_ours else 'is your own Python code'}, so `prepare` stops "
            "in its place. Write that step there, on float32 pixels [H,W,3] from 0 to 1."
        )
    prepare = _PREPARE.format(steps="\n".join(f"    {line}" for line in lines))
    parts = [*reading_code(reading), *functions, prepare, _EMBED]
    if answer is None:
        return joined([*parts, _MAIN.format(answer="*embed(path)")]), caveats
    kind, outputs = (
        preprocessing["target"]["kind"],
        _VIEWS if "views" in preprocessing else _ONE_VIEW,
    )
    parts += [outputs.format(name=answer), _PREDICT[kind], _MAIN.format(answer=_ANSWERS[kind])]
    return joined(parts), caveats
