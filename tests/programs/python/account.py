"""The interpreter's own account of a thread's frames."""

import json
import sys
import threading
import traceback


def of_caller(name, outer="{}"):
    """As a line of JSON. `outer` is the account of the interpreter that has entered this one."""
    frames = [
        [getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_code.co_filename, line]
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    frames += json.loads(outer).get("frames", [])
    return json.dumps({"name": name, "thread": threading.get_native_id(), "frames": frames})
