"""A platform: machines, and the rules by which their environments run calls."""

import copy
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from coldchain import limits
from coldchain.arrays import NEVER
from coldchain.display import as_html
from coldchain.errors import ColdchainError, blaming, unknown
from coldchain.files.atomic import real_path
from coldchain.files.toml import read_toml
from coldchain.platform.keys import LISTS, REAL_UNITS, TABLES, TOP_KEYS, checked_table, key_name, unknown_key
from coldchain.units import Amount, as_text, with_times_as_text

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
PLAIN = "plain"
_SINGLE_TABLES = [name for name in TABLES if name not in (*LISTS, "families")]
FITTED_TO, FITTED_AT = "Fitted to the profile ", "Fitted at a load of up to "


@dataclass(frozen=True, repr=False)
class Platform:
    """Get one from `Platform.load`. With no keys it is the plain platform, which still needs its machines."""

    name: str = PLAIN
    # The file's keys as typed, with all that it extends merged in.
    keys: dict[str, Any] = field(default_factory=dict)
    # Where a file that its `policy` names is looked for.
    folder: Path = field(default=Path(), compare=False)
    # The hashes of the profiles that it was fitted to, and the files that it was read from.
    fitted_to: tuple[str, ...] = field(default=(), compare=False)
    files: tuple[Path, ...] = field(default=(), compare=False)
    # The most calls a second that those profiles had, or 0.
    fitted_rate: float = field(default=0, compare=False)

    @classmethod
    def load(cls, source: "Platform | str | Path | Mapping[str, Any]") -> "Platform":
        """From a preset's name, a TOML file, or a dict with the keys of one."""
        source = getattr(source, "platform", source)  # as a calibration has
        return source if isinstance(source, Platform) else load_platform(source, Path())

    def to_dict(self) -> dict[str, Any]:
        """Its keys, with nothing left to `extends`. `load` takes them back."""
        return copy.deepcopy(self.keys)

    @property
    def users(self) -> int | None:
        """How many there are, if they decide when jobs arrive."""
        users: int = TABLES["clients"]["users"].read(
            self.keys.get("clients", {}).get("users", "none"), REAL_UNITS, "users"
        )
        return None if users == NEVER else users

    @property
    def has_ways_to_fail(self) -> bool:
        """Whether any of its keys could make a job fail."""
        keys = {"max_wait", "max_queue", "timeout", "error_rate", "patience", "down"}
        return any(keys & table.keys() for _, table in self.tables())

    def extends(self, preset: str) -> bool:
        """Whether it is that preset, or was read from a file or a dict that extends it."""
        return PRESETS[preset] in self.files

    def is_plain(self) -> bool:
        """Whether it is no more than `machines` and `capacity` would say."""
        groups = self.keys.get("machines", [])
        has_more = self.keys.keys() - {"machines"} or any(group.keys() - {"count", "memory"} for group in groups)
        return self.name == PLAIN and len(groups) == 1 and not has_more

    def replacing(
        self, machines: int | None = None, capacity: Amount | None = None, keep_alive: Amount | None = None
    ) -> Self:
        """A copy with this many machines, this much memory on each, and this keep-alive for every family.

        Machines are taken from the groups in order, and the last group supplies any more.
        """
        keys = dict(self.keys)
        if machines is not None or capacity is not None:
            keys["machines"] = _resized(keys.get("machines", []), machines, capacity)
        if keep_alive is not None:
            keys["environments"] = keys.get("environments", {}) | {"keep_alive": _as_typed(keep_alive)}
            if "families" in keys:
                keys["families"] = {
                    name: {key: value for key, value in own.items() if key != "keep_alive"}
                    for name, own in keys["families"].items()
                }
        return replace(self, keys=keys)

    def tables(self) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
        """In the order of a file, each with its key path, such as `("families", "resize")`. The top one has none."""
        yield (), {key: value for key, value in self.keys.items() if key == "policy"}
        yield from ((("machines",), group) for group in self.keys.get("machines", []))
        yield from (((name,), self.keys[name]) for name in _SINGLE_TABLES if name in self.keys)
        yield from ((("families", name), own) for name, own in self.keys.get("families", {}).items())
        yield from ((("events",), event) for event in self.keys.get("events", []))

    def dotted_keys(self) -> dict[str, Any]:
        """Such as `calls.overhead`. Groups of machines and events count from 1, if there are several."""
        numbers, found = {name: itertools.count(1) for name in LISTS}, dict[str, Any]()
        for key_path, table in self.tables():
            if key_path and key_path[0] in LISTS and len(self.keys[key_path[0]]) > 1:
                key_path = (key_path[0], str(next(numbers[key_path[0]])))
            found |= {".".join([*key_path, key]): value for key, value in table.items()}
        return found

    def _repr_html_(self) -> str:
        rows = [(key, str(value)) for key, value in self.dotted_keys().items()]
        return as_html(f"The platform {self.name}", {"": pd.DataFrame(rows, columns=["key", "value"])})

    def __repr__(self) -> str:
        return f"<Platform {self.name}: {self.keys}>"


PlatformLike = Platform | str | Path | Mapping[str, Any]


def load_platform(source: str | Path | Mapping[str, Any], folder: Path, within: tuple[Path, ...] = ()) -> Platform:
    """Paths count from `folder`. `within` are the files that extend this one."""
    if isinstance(source, Mapping):
        return _from_keys(source, None, folder, within)
    if not isinstance(source, str | Path):
        raise ColdchainError(f"A platform is a preset's name, a file or a dict, not {source!r:.60}.")
    path = file_of(source, folder)
    if real_path(path) in within:
        raise ColdchainError(f"{path} extends itself. Remove one `extends`.")
    with blaming(path):
        keys = read_toml(path)
        if not keys:
            raise ColdchainError(
                "This platform file sets nothing. Begin from a preset: `coldchain platform` lists them."
            )
        platform = _from_keys(keys, path.stem, path.parent, (*within, real_path(path)))
    text = path.read_text(encoding="utf-8-sig")
    hashes = re.findall(rf"^# {FITTED_TO}(\w+)", text, re.MULTILINE)
    rates = re.findall(rf"^# {FITTED_AT}(\d+(?:\.\d+)?(?:e[+-]\d+)?) ", text, re.MULTILINE)
    rate = max([platform.fitted_rate, *map(float, rates)])
    return replace(platform, fitted_to=(*platform.fitted_to, *hashes), files=(*platform.files, path), fitted_rate=rate)


def file_of(source: str | Path, folder: Path = Path()) -> Path:
    preset = PRESETS.get(source.strip().lower().replace("_", "-")) if isinstance(source, str) else None
    if preset:
        return preset
    if (folder / source).is_file():
        return folder / source
    if Path(source).suffix or len(Path(source).parts) > 1:
        raise ColdchainError(f"The platform file {folder / source} does not exist.")
    raise unknown("platform (a preset or a file)", str(source), PRESETS)


def _from_keys(given: Mapping[str, Any], name: str | None, folder: Path, within: tuple[Path, ...]) -> Platform:
    own = {key_name(key): value for key, value in with_times_as_text(given).items()}
    for key in own:
        if key not in TOP_KEYS:
            raise unknown_key(key, "", list(TOP_KEYS))
    base = load_platform(own.pop("extends"), folder, within) if "extends" in own else Platform("custom")
    keys = base.to_dict()
    for key, value in own.items():
        if key == "policy":
            if not isinstance(value, str):
                raise ColdchainError(f'policy names one policy, such as "fifo", not {value!r:.60}.')
            keys[key] = value
        elif key == "machines":
            keys[key] = _groups(value)
        elif key == "events":
            keys[key] = [_event(event, f"events.{n}") for n, event in enumerate(_as_list(value), start=1)]
        elif key == "families":
            keys[key] = _families(value, keys.get(key, {}))
        else:
            keys[key] = keys.get(key, {}) | checked_table(key, value, key)
    name = name or (f"{base.name}, changed" if own and base.keys else base.name)
    return replace(base, name=name, keys=keys, folder=folder if "policy" in own else base.folder)


def _groups(given: object) -> list[dict[str, Any]]:
    groups = [checked_table("machines", group, "machines") for group in _as_list(given)]
    limits.require_within(
        "machines.count, in all", sum(int(group.get("count", 1)) for group in groups), limits.MACHINES
    )
    return groups


def _as_list(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _event(given: object, where: str) -> dict[str, Any]:
    event = checked_table("events", given, where)
    if "from" not in event:
        raise ColdchainError(f"{where}.from is missing. Say when it begins, counted from the first arrival.")
    keys = event.keys() - {"from", "until"}
    if keys not in ({"machines", "down"}, {"machines", "speed"}, {"machines", "down", "speed"}, {"family", "minimum"}):
        raise ColdchainError(f"{where} needs `machines` with `down` or `speed`, or else `family` with `minimum`.")
    return event


def _families(given: object, inherited: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise ColdchainError("families has a table for each family, as in [families.NAME].")
    return inherited | {
        str(name): inherited.get(str(name), {}) | checked_table("families", own, f"families.{name}")
        for name, own in given.items()
    }


def _resized(groups: list[dict[str, Any]], machines: int | None, capacity: Amount | None) -> list[dict[str, Any]]:
    if not groups and (machines is None or capacity is None):
        given, missing = ("capacity", "machines") if machines is None else ("machines", "capacity")
        raise ColdchainError(f"This platform lists no machines, so --{given} needs --{missing} too.")
    groups = [group | ({} if capacity is None else {"memory": _as_typed(capacity)}) for group in groups or [{}]]
    if machines is None:
        return groups
    left, resized = limits.require_count("machines", machines, limits.MACHINES), []
    for number, group in enumerate(groups, start=1):
        count = left if number == len(groups) else min(left, int(group.get("count", 1)))
        if count:
            resized.append(group | {"count": count})
            left -= count
    return resized


def _as_typed(amount: Amount) -> Amount:
    return amount if type(amount) in (int, float) else as_text(amount)


def describe_cluster(machines: int | None, platform: str | None) -> str:
    """Such as `16 machines`, `aws-lambda` or `16 machines of edge`."""
    names = [
        f"{machines:,} machine{'' if machines == 1 else 's'}" if machines else None,
        None if platform == PLAIN else platform,
    ]
    return " of ".join(filter(None, names))
