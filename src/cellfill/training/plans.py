"""How the two networks are trained."""

from functools import partial

from cellfill.training.loop import Plan
from cellfill.training.loss import WEIGHTS, losses
from cellfill.training.network import SIZES, Network
from cellfill.training.reader import Reader


def network_plan(size: str, steps: int) -> Plan[Network]:
    return Plan(partial(Network, SIZES[size]), losses, WEIGHTS, steps, examples=80)


def reader_plan(size: str, steps: int) -> Plan[Reader]:
    return Plan(partial(Reader, SIZES[size].reader), Reader.losses, {"side": 1.0, "tail": 0.5}, steps, examples=48)
