"""`mer-tf serve` under load, beside `mer-tf predict` on the same files.

python -m benchmarks.service
"""

import collections
import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks import common, inputs

SONGS, CLIENTS, ROUNDS = 160, 8, 3


@contextlib.contextmanager
def serving(*options: object) -> Iterator[tuple[str, int]]:
    """The address and the process id of a server that is ready."""
    command = [common.MER_TF, "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", line := server.stderr.readline())
            assert address, line
            httpx.get(f"{address[0]}healthz", timeout=60, trust_env=False).raise_for_status()
            yield address[0], server.pid
        finally:
            server.terminate()


def family(process: int) -> list[int]:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [process, *(int(x) for path in lists for x in path.read_text().split())]


def own_megabytes(process: int) -> float:
    """Resident."""
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def megabytes(process: int) -> float:
    """With its workers."""
    return sum(map(own_megabytes, family(process)))


def send(address: str, bodies: list[bytes], clients: int) -> list[tuple[int, float]]:
    """Each one's status and seconds."""
    limits = httpx.Limits(max_connections=clients)
    with (
        httpx.Client(timeout=600, limits=limits, trust_env=False) as client,
        ThreadPoolExecutor(clients) as pool,
    ):
        answers = pool.map(lambda body: client.post(f"{address}v1/predict", content=body), bodies)
        return [(answer.status_code, answer.elapsed.total_seconds()) for answer in answers]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, serving() as (address, process):
        song = inputs.write_song(Path(scratch, "song.mp3"), 60)
        folder, content = common.linked(Path(scratch, "many"), [song], SONGS), song.read_bytes()
        rows = []
        for number in range(1, ROUNDS + 1):
            alone = common.run(common.MER_TF, "predict", folder).seconds
            bodies = [
                body for _ in range(SONGS // 8) for body in (*[content] * 8, os.urandom(50_000))
            ]
            start = time.perf_counter()
            codes = [code for code, _ in send(address, bodies, CLIENTS)]
            served = time.perf_counter() - start
            assert codes == [200 if body is content else 422 for body in bodies]
            rows.append(
                [
                    number,
                    f"{alone:.1f} s",
                    f"{served:.1f} s",
                    f"{alone / served:.0%}",
                    f"{megabytes(process):.0f}",
                ]
            )
        common.print_table(
            ["Round", "predict", "serve", "Throughput", "MB of all its processes"], rows
        )
        flood = send(address, [content] * 200, 100)
        slowest = max((seconds for code, seconds in flood if code == 503), default=0)
        counts = dict(collections.Counter(code for code, _ in flood))
        print(
            f"100 clients: {counts}, the slowest refusal {slowest:.2f} s, then {megabytes(process):.0f} MB"
        )


if __name__ == "__main__":
    main()
