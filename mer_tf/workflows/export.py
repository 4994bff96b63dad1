"""The steps of `mer-tf export --tflite`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from mer_tf.datasets import read_audio
from mer_tf.errors import UsageError
from mer_tf.inference import model_folder
from mer_tf.inference.model import Model
from mer_tf.workflows.destination import Destination
from mer_tf.workflows.left_out import LeftOut

if TYPE_CHECKING:
    from mer_tf.export.quantize import Precision


def write_device_folder(
    model: Model, precision: Precision, music: Path | None, out: Path, overwrite: bool
) -> LeftOut:
    """Several precisions of one model may share a folder."""
    songs, main = read_audio(music) if music else None, f"model-{precision}.tflite"
    names = [main, "LICENSE", model_folder.TIMELINE, model_folder.CARD]
    earlier = model_folder.device_id(out)
    is_same = earlier == model.card.id
    others = sorted({x.name for x in out.glob("model-*.tflite")} - {main})
    if earlier and not is_same and others:
        raise UsageError(f"{out / others[0]}: is another model's; delete it, or give another --out")
    with contextlib.ExitStack() as stack:
        destinations = {
            name: stack.enter_context(
                Destination(out / name, overwrite, lambda _: is_same).claimed()
            )
            for name in names
        }
        from mer_tf.export import device, quantize
        from mer_tf.models.trained import Trained

        trained, left_out = Trained.load(model.folder), LeftOut(songs)
        variant = left_out.after(quantize.measure_variant(trained, precision, songs))
        description = quantize.describe_variant(variant, out / main, is_synthetic=songs is None)
        for name, content in (
            {main: variant.content} | device.companions(model, trained, variant.content)
        ).items():
            with destinations[name].draft() as draft:
                draft.write_bytes(content)
    print(description)
    return left_out
