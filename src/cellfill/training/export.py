"""Write the networks as the three ONNX graphs that `cellfill.model.runtime` runs."""

import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from cellfill.model.signs import COLUMN, PARTNER, PARTNERS
from cellfill.model.stack import BASES
from cellfill.model.tokens import HOLES, LABEL, ROW, VALUES
from cellfill.training.network import Network
from cellfill.training.reader import Reader


class ContextGraph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.encoder, self.context = network.encoder, network.context

    def forward(
        self, support: Tensor, labels: Tensor, support_used: Tensor, holes: Tensor, holes_used: Tensor,
        value_summary: Tensor, hole_summary: Tensor,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        rows = self.encoder(support), labels, support_used, self.encoder(holes), holes_used
        return self.context(*rows, value_summary, hole_summary)


class AnswerGraph(nn.Module):
    """One column, so no column axis."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.encoder, self.answer = network.encoder, network.answer

    def forward(
        self, queries: Tensor, anchors: Tensor, memory: Tensor, film: Tensor, frame: Tensor, tail: Tensor
    ) -> tuple[Tensor, Tensor]:
        inputs = self.encoder(queries), anchors, memory, torch.ones_like(memory[:, 0]), film, frame
        ignorable, shifted = self.answer(*(x[None] for x in inputs), tail)
        return ignorable[0], shifted[:, 0]


class ReaderGraph(nn.Module):
    """One table. It is also read negated, so that low and high tails are treated alike."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader

    def forward(self, columns: Tensor, partners: Tensor) -> Tensor:
        members = torch.ones_like(columns[:, :1]).T
        negated = (
            torch.cat([-x[..., :odd], x[..., odd:]], -1) for x, odd in ((columns, COLUMN[0]), (partners, PARTNER[0]))
        )
        return (
            self.reader(columns, partners, members).softmax(-1) + self.reader(*negated, members).softmax(-1).flip(-1)
        ) / 2


def export(network: Network, reader: Reader, folder: Path) -> None:
    token = network.answer.out.in_features
    context = {
        "support": ("C", "S", sum(ROW)), "labels": ("C", "S", sum(LABEL)), "support_used": ("C", "S"),
        "holes": ("C", "H", sum(ROW)), "holes_used": ("C", "H"),
        "value_summary": ("C", sum(VALUES)), "hole_summary": ("C", sum(HOLES)),
    }  # fmt: skip
    answer = {
        "queries": ("Q", sum(ROW)), "anchors": ("Q", 1 + len(BASES)), "memory": ("S", 2 * token),
        "film": (4 * token,), "frame": (3,), "tail": (1,),
    }  # fmt: skip
    folder.mkdir(parents=True, exist_ok=True)
    _write(ContextGraph(network), context, folder / "context.onnx")
    _write(AnswerGraph(network), answer, folder / "answer.onnx")
    signs = {"columns": ("C", sum(COLUMN)), "partners": ("C", PARTNERS, sum(PARTNER))}
    _write(ReaderGraph(reader), signs, folder / "reader.onnx")


def _write(graph: nn.Module, shapes: dict[str, tuple], path: Path) -> None:
    """Axes named by a letter are dynamic."""
    lengths = {"C": 5, "S": 7, "H": 9, "Q": 11}
    inputs = tuple(torch.ones([lengths.get(axis, axis) for axis in shape]) for shape in shapes.values())
    dynamic = [
        {k: torch.export.Dim.DYNAMIC for k, axis in enumerate(shape) if axis in lengths} for shape in shapes.values()
    ]
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # the exporter trips PyTorch's own notices
        program = torch.onnx.export(
            graph.eval(), inputs, input_names=list(shapes), dynamic_shapes=dynamic, verbose=False
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that exported
    program.save(path)
