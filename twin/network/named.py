"""Networks from `pandapower.networks`, cached on disk because making one takes seconds."""

import inspect
import json
import random
import warnings
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from importlib.metadata import version
from typing import Any

from platformdirs import user_cache_path

from ..core.atomic import replacing
from ..core.errors import InputError, ScenarioError, suggest
from ..scenario.trees import is_pandapower_net
from .network import Network

MOST_IN_A_FEEDER = 1000


def named_network(call: str, read: Callable[[bytes], Network]) -> Network:
    """Read a network as pandapower saves it. `call` is a JSON object of `name` and arguments."""
    key = blake2b(f"{version('pandapower')}{call}".encode(), digest_size=16).hexdigest()
    path = user_cache_path("gridtwin") / f"{key}.json"
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return read(path.read_bytes())  # a copy that is missing or damaged is made again
    content = make_network_json(**json.loads(call))
    with suppress(OSError, InputError):  # a read-only home costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(content)
    return read(content)


def make_network_json(name: str, **arguments: Any) -> bytes:
    import pandapower.networks

    makers = {
        key: function
        for key, function in vars(pandapower.networks).items()
        if inspect.isfunction(function)
        and function.__module__.startswith("pandapower.networks")
        and not key.startswith(("_", "get_", "sorted_"))
    }
    if name not in makers:
        cause = f"{name!r} is no file and not in pandapower.networks{suggest(name, makers)}"
        raise ScenarioError(("network",), cause)
    parameters = inspect.signature(makers[name]).parameters.values()
    known = [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
    if unknown := [key for key in arguments if key not in known]:
        cause = f"{name} takes no such argument{suggest(unknown[0], known)}"
        raise ScenarioError(("network", unknown[0]), cause)
    for key, value in arguments.items():
        if key.startswith("n_") and isinstance(value, int | float) and value > MOST_IN_A_FEEDER:
            cause = f"is {value:,}, but a feeder of {name} has at most {MOST_IN_A_FEEDER:,} lines"
            raise ScenarioError(("network", key), cause)
    # Kerber networks draw from the global generator; a name must always mean the same network.
    state = random.getstate()
    random.seed(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            net = makers[name](**arguments)
    except Exception as error:
        raise ScenarioError(("network",), f"pandapower.networks.{name} failed: {error}") from error
    finally:
        random.setstate(state)
    if not is_pandapower_net(net):
        raise ScenarioError(("network",), f"pandapower.networks.{name} does not return one network")
    return str(pandapower.to_json(net)).encode()
