"""Score WAV files over REST, with nothing but the standard library.

python export/rest_client.py http://127.0.0.1:8501 song.wav
"""

import base64
import json
import sys
import urllib.error
import urllib.request
from pathlib import Path


def predict(server: str, wav: bytes) -> dict[str, float]:
    body = {
        "signature_name": "wav",
        "instances": [{"wav": {"b64": base64.b64encode(wav).decode()}}],
    }
    url = f"{server}/v1/models/mer_tf:predict"
    request = urllib.request.Request(
        url, json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=120) as response:
        return dict(json.load(response)["predictions"][0])


if __name__ == "__main__":
    for name in sys.argv[2:]:
        try:
            print(json.dumps({"file": name} | predict(sys.argv[1], Path(name).read_bytes())))
        except urllib.error.HTTPError as error:
            sys.exit(f"{name}: {error.read().decode()}")
