"""Running ONNX models, one thread to a call: workers scale by processes, and a spinning pool would only waste CPU."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sayso.schemas.arrays import Floats


@cache
def open_session(model: Path) -> Any:
    import onnxruntime  # 30 MB that the decision worker does without

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would remember a plan for every length of phrase
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_frames(session: Any, planes: Floats) -> Floats:
    """The output of one of our networks, as (frames, width)."""
    return np.ascontiguousarray(session.run(None, {"planes": planes[None]})[0][0, :, 0].T)
