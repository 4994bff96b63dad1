"""Running a TFLite file in LiteRT, one thread to a process."""

import functools
import threading
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter

from mer_tf.conventions import FloatArray
from mer_tf.system.console import muted


class LiteFunction:
    """The one signature of a TFLite model, as a function of one example. Threads take turns."""

    def __init__(self, content: bytes) -> None:
        self._lock = threading.Lock()
        self._interpreter = Interpreter(model_content=content, num_threads=1)
        with muted():
            self._interpreter.allocate_tensors()
            self._run: Any = self._interpreter.get_signature_runner()
        self.inputs: list[str] = sorted(self._run.get_input_details())

    def __call__(self, *example: FloatArray) -> dict[str, FloatArray]:
        """An array of any shape for each of `inputs`. Neither they nor the outputs have a batch axis."""
        with self._lock:
            outputs = self._run(
                **{name: x[None] for name, x in zip(self.inputs, example, strict=True)}
            )
        return {name: value[0] for name, value in outputs.items()}


@functools.lru_cache(maxsize=4)
def opened(path: Path) -> LiteFunction:
    """For a worker process, which is given the same few files again and again."""
    return LiteFunction(path.read_bytes())
