"""Run the shipped networks with ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

WEIGHTS = Path(__file__).with_name("weights")


@dataclass(frozen=True)
class Memory:
    """What the network keeps of one target's support rows and holes."""

    rows: np.ndarray
    film: np.ndarray


def read_context(weights: Path | None, contexts: Sequence[dict[str, np.ndarray]]) -> list[Memory]:
    """Read some targets in one pass."""
    inputs = {name: np.stack([context[name] for context in contexts]) for name in contexts[0]}
    outputs = zip(*_session(weights, "context").run(None, inputs), inputs["support_used"], strict=True)
    return [Memory(rows[used > 0], film) for rows, film, used in outputs]


def read_holes(weights: Path | None, signs: dict[str, np.ndarray]) -> np.ndarray:
    """For each column, the chances that its holes are its lowest values, low, ignorable, high, or its highest."""
    return _session(weights, "reader").run(None, signs)[0]


def answer(
    weights: Path | None, memory: Memory, queries: np.ndarray, anchors: np.ndarray, frame: np.ndarray, tail: int
) -> list[np.ndarray]:
    """The ignorable mixture, then a soft and a hard `tail`'s: queries x (weights, means, scales) x components."""
    inputs = {
        "queries": queries,
        "anchors": anchors,
        "memory": memory.rows,
        "film": memory.film,
        "frame": frame,
        "tail": [tail],
    }
    ignorable, shifted = _session(weights, "answer").run(
        None, {k: np.asarray(x, np.float32) for k, x in inputs.items()}
    )
    return [ignorable, *shifted]


@cache
def _session(weights: Path | None, graph: str) -> onnxruntime.InferenceSession:
    """On one thread: callers run columns in parallel, on as many threads as they were given."""
    path = (weights or WEIGHTS) / f"{graph}.onnx"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise RuntimeError(f"The network's weights in {path} do not load. Reinstall cellfill. ({error})") from error
