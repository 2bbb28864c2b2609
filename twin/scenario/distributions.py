"""Random values in a scenario: `{uniform: [0, 1]}` and its kin, wherever a value can stand."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from statistics import NormalDist
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from ..core.errors import Place, ScenarioError
from .fields import Number

KEY_BITS = 52  # so that a key is exact as a float
_MOST_CHOICES_CHECKED = 1000
_Whole = Annotated[int, Field(ge=-(2**KEY_BITS), le=2**KEY_BITS)]
_PAIR, _WHOLE_PAIR = TypeAdapter(tuple[Number, Number]), TypeAdapter(tuple[_Whole, _Whole])

QUANTILES: dict[str, Callable[[Any, float], Any]] = {
    "uniform": lambda ends, u: ends[0] + u * (ends[1] - ends[0]),
    "log_uniform": lambda ends, u: ends[0] * (ends[1] / ends[0]) ** u,
    "integer": lambda ends, u: min(ends[0] + int(u * (ends[1] - ends[0] + 1)), ends[1]),
    "normal": lambda shape, u: shape[0] + shape[1] * NormalDist().inv_cdf(u),
    "choice": lambda options, u: options[min(int(u * len(options)), len(options) - 1)],
}


class Random(NamedTuple):
    """A distribution, and the name of the random stream that belongs to its place."""

    kind: str
    arguments: list[Any]
    stream: str


def stream_key(seed: int, stream: str) -> int:
    """Return the key of one part's random stream; no other part's draws can move it."""
    digest = blake2b(f"{seed}/{stream}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> (64 - KEY_BITS)


def mark_distributions(tree: Any, place: Place = (), stream: str = "") -> Any:
    """Return the tree with each distribution checked and replaced by a `Random`."""
    if isinstance(tree, list):
        return [
            mark_distributions(item, (*place, row), f"{stream}/{_identity(item, row)}")
            for row, item in enumerate(tree)
        ]
    if type(tree) is not dict:  # a pandapowerNet is a dict too
        return tree
    if len(tree) == 1 and (kind := next(iter(tree))) in QUANTILES:
        arguments = _checked(kind, tree[kind], (*place, kind))
        return Random(kind, mark_distributions(arguments, (*place, kind), stream), stream)
    return {k: mark_distributions(v, (*place, k), f"{stream}/{k}") for k, v in tree.items()}


def draw(tree: Any, seed: int) -> Any:
    return _realise(tree, lambda value: (stream_key(seed, value.stream) + 0.5) / 2**KEY_BITS)


def drawn_values(tree: Any, seed: int) -> dict[str, Any]:
    """Return what each distribution gives, by a key such as `inverters.inv1.p_w`."""
    if type(tree) is Random:
        return {tree.stream[1:].replace("/", "."): draw(tree, seed)}
    return {key: x for part in _parts(tree) for key, x in drawn_values(part, seed).items()}


def _parts(tree: Any) -> Iterable[Any]:
    return tree.values() if type(tree) is dict else tree if type(tree) is list else ()


def is_random(tree: Any) -> bool:
    return type(tree) is Random or any(map(is_random, _parts(tree)))


def extremes(tree: Any) -> Iterator[Any]:
    """Yield draws that take both ends of each range and every choice; none if nothing is random."""
    sizes = [0]

    def at_end(end: int) -> Callable[[Random], float]:
        def pick(value: Random) -> float:
            sizes.append(len(value.arguments))
            if value.kind == "choice":
                return (end % len(value.arguments) + 0.5) / len(value.arguments)
            return 0.5 if value.kind == "normal" else end % 2

        return pick

    first = _realise(tree, at_end(0))
    for end in range(min(max(sizes), _MOST_CHOICES_CHECKED)):
        yield _realise(tree, at_end(end)) if end else first


def _realise(tree: Any, pick: Callable[[Random], float]) -> Any:
    kind = type(tree)
    if kind is dict:
        return {key: _realise(value, pick) for key, value in tree.items()}
    if kind is list:
        return [_realise(item, pick) for item in tree]
    if kind is Random:
        return _realise(QUANTILES[tree.kind](tree.arguments, pick(tree)), pick)
    return tree


def _identity(item: Any, row: int) -> Any:
    """A named item keeps its draws when others are added before it."""
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else row


def _checked(kind: str, arguments: Any, place: Place) -> list[Any]:
    if kind == "choice":
        if not isinstance(arguments, list) or not arguments:
            raise ScenarioError(place, "needs a list of one or more options")
        return arguments
    try:
        first, second = (_WHOLE_PAIR if kind == "integer" else _PAIR).validate_python(arguments)
    except ValidationError:
        form = "[mean, standard deviation]" if kind == "normal" else "[low, high]"
        cause = f"needs two {'whole ' * (kind == 'integer')}numbers, {form}"
        raise ScenarioError(place, cause) from None
    if kind == "normal" and second < 0:
        raise ScenarioError(place, "has a negative standard deviation")
    if kind != "normal" and first > second:
        raise ScenarioError(place, f"has its low end ({first:g}) above its high end ({second:g})")
    if kind == "log_uniform" and first <= 0:
        raise ScenarioError(place, "needs ends above zero")
    return [first, second]
