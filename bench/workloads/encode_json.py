"""For each line of its input, which is a number, this encodes the same records as JSON so many
times, and prints the seconds that this took."""

import json
import sys
import time

records = [
    {
        "id": number,
        "name": f"user {number}",
        "score": number / 7,
        "tags": ["red", "green", str(number)],
        "address": {"street": f"{number} High Street", "floor": None, "is_main": True},
    }
    for number in range(2000)
]
for line in sys.stdin:
    started = time.perf_counter()
    for _ in range(int(line)):
        json.dumps(records)
        json.dumps(records[:200], indent=1)  # with an indent, the encoder is the one in Python
    print("seconds", time.perf_counter() - started, flush=True)
