"""`gridtwin export`: convert a model, check it, and write it."""

from pathlib import Path

from ...datasets.generation import simulate_dataset, sized
from ...diagnosis.core.diagnoser import Diagnoser, load_model
from ...diagnosis.core.graph import INPUT
from ...diagnosis.data.spec import Floats32
from ...diagnosis.export import OUTPUT, TOLERANCE, differences, made_up_rows, to_onnx
from ...twin.core.errors import InputError
from ..terminal import CommandResult, progress_bar
from .onnx_files import checked_outputs, write_outputs

_CASES, _MADE_UP_ROWS = 24, 64


def export_model(name: str, outputs: list[Path]) -> CommandResult:
    outputs, model = checked_outputs(name, outputs), load_model(name)
    with progress_bar("Exporting") as progress:
        progress(0.05)
        content = to_onnx(model)
        progress(0.7)
        x, origin = _rows(model)
        found = differences(model, content, x)
    if not (found <= TOLERANCE).all():
        cause = f"its probabilities in ONNX Runtime are off by {found.max():.2g}"
        raise InputError(f"{name} cannot be exported faithfully: {cause}")
    spec = model.spec
    shape = ", ".join(map(str, ("rows", *spec.shape)))
    facts = [
        [f"input {INPUT}", f"float32[{shape}], in SI units"],
        ["columns", ", ".join(spec.columns)],
        [f"output {OUTPUT}", f"float32[rows, {len(spec.classes)}]"],
        ["classes", ", ".join(spec.classes)],
        ["largest difference", f"{found.max():.1e} in ONNX Runtime, over {len(x)} {origin} rows"],
    ]
    text = write_outputs(name, outputs, content, facts)
    result = {"model": name, "files": list(map(str, outputs)), "input": INPUT, "output": OUTPUT}
    checked = {"largest_difference": float(found.max()), "rows": len(x)}
    return result | checked | {"spec": spec.model_dump(mode="json")}, text


def _rows(model: Diagnoser) -> tuple[Floats32, str]:
    """Return rows of the model's own plant, if that is at hand."""
    if source := model.source:
        try:
            ideal = sized(source.model_copy(update={"world": None}), _CASES)
            return model.checked(simulate_dataset(ideal, is_test=True).x), "simulated"
        except InputError:
            pass
    return made_up_rows(model, _MADE_UP_ROWS), "made-up"
