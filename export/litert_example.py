"""Score the first 10 s of a 16-bit mono WAV file at 22,050 Hz, with LiteRT alone.

python export/litert_example.py model.tflite song.wav
"""

import sys
import wave

import numpy as np
from ai_edge_litert.interpreter import Interpreter

with wave.open(sys.argv[2]) as file:
    if file.getparams()[:3] != (1, 2, 22_050):
        sys.exit(f"{sys.argv[2]}: convert it to 16-bit mono at 22,050 Hz")
    # One window: model.json gives its length as window_samples.
    samples = np.frombuffer(file.readframes(220_500), np.int16).astype(np.float32) / 32_768

outputs = Interpreter(sys.argv[1]).get_signature_runner()(audio=samples[None])
print(f"valence {outputs['valence'][0]:.4f} arousal {outputs['arousal'][0]:.4f}")
