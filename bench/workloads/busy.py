"""busy.py SECONDS: keeps the interpreter busy with a mix of ordinary work."""

import ast
import difflib
import inspect
import json
import pickle
import re
import sys
import time
import zlib


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def work(source: str) -> None:
    words = re.findall(r"\w+", source)
    records = [{"word": word, "at": at, "parts": list(word)} for at, word in enumerate(words)]
    records = json.loads(json.dumps(records))
    records.sort(key=lambda record: (record["word"], -record["at"]))
    pickle.loads(zlib.decompress(zlib.compress(pickle.dumps(records))))
    compile(ast.unparse(ast.parse(source)), "source", "exec")
    difflib.SequenceMatcher(None, words[:2000], words[500:2500]).ratio()
    fibonacci(24)


if __name__ == "__main__":
    while time.process_time() < float(sys.argv[1]):
        work(inspect.getsource(difflib))
