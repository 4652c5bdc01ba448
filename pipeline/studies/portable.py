"""A copy of a study's definition with the files that it names, which runs from any folder."""

import os
import shutil
from collections.abc import Mapping
from datetime import timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from coldchain.files.atomic import real_path, replacing_folder
from coldchain.instance.model import Instance, as_instance
from coldchain.instance.parquet_form import is_parquet, open_parquet, read_header
from coldchain.platform.model import PRESETS, Platform, load_platform
from coldchain.profile.model import Profile
from coldchain.simulator.plugins.rule_files import RuleFile
from coldchain.simulator.policy import Policy, split_parts
from coldchain.units import as_text
from generators.timing.rate_curve import curve_text
from generators.workflows.documents import definition_text
from pipeline.studies.plan import Plan

_MOST_COPIED = 64 << 20  # bytes of one instance or profile


def write_definition(output: Path, fields: Mapping[str, Any], folder: Path, plan: Plan) -> None:
    """Paths in `fields` count from `folder`."""
    with replacing_folder(output) as draft:
        copier = _Copier(folder, draft)
        keys = {str(key).strip().lower().replace("-", "_"): value for key, value in fields.items()}
        for key, copy in (("workloads", copier.workload), ("platforms", copier.platform), ("policies", copier.policy)):
            if keys.get(key) is not None:
                keys[key] = [
                    copy(entry) for entry in (keys[key] if isinstance(keys[key], list | tuple) else [keys[key]])
                ]
        keys["metrics"] = {name: copier.rule(metric) for name, metric in plan.measures.metrics.items()} or None
        text = tomli_w.dumps(copier.plain(keys | {"baseline": plan.baseline}))
        notes = ["Run it again with: coldchain study study.toml -o FOLDER", *copier.notes]
        comments = "".join(f"# {' '.join(note.split())}\n" for note in dict.fromkeys(notes))
        (draft / "study.toml").write_text(f"{comments}\n{text}", encoding="utf-8")


class _Copier:
    """Each method gives what stands for its argument in the copy."""

    def __init__(self, folder: Path, draft: Path) -> None:
        self._folder, self._draft = folder, draft
        self._places: dict[object, str] = {}
        self.notes: list[str] = []

    def workload(self, entry: Any) -> dict[str, Any]:
        table = (
            {str(k).lower().replace("-", "_"): v for k, v in entry.items()}
            if isinstance(entry, Mapping)
            else {"file": entry}
        )
        for key in table.keys() & {"file", "instance", "profile", "shapes_from"}:
            table[key] = self._data(table[key])
        if "workflow" in table:
            text = definition_text(table["workflow"], self._folder)
            table["workflow"] = self._written(text, "workflow.json", text.encode())
        curves = table.get("rate_curve")
        if curves:
            texts = [curve_text(one, self._folder) for one in (curves if isinstance(curves, list) else [curves])]
            table["rate_curve"] = texts if isinstance(curves, list) else texts[0]
        return table

    def platform(self, entry: Any) -> Any:
        if not isinstance(entry, Mapping):
            return entry if self._is_preset(entry) else self._keys_of(entry)
        table = {str(key).strip().lower(): value for key, value in entry.items()}
        if "policy" in table:
            table["policy"] = self._spelt(table["policy"], self._folder)
        base = table.get("extends")
        if base:
            table["extends"] = list(map(self._base, base)) if isinstance(base, list | tuple) else self._base(base)
        return table

    def policy(self, entry: Any) -> Any:
        if isinstance(entry, Mapping):
            return dict(entry) | {"policy": self._spelt(entry["policy"], self._folder)}
        if isinstance(entry, Policy):
            return {"policy": "+".join(map(self.rule, entry.chosen_parts())), "name": entry.name}
        return self._spelt(entry, self._folder)

    def rule(self, part: Any) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, RuleFile):
            return f"{self._written(part.source, Path(part.path).name, part.source)}:{part.label}"
        name = getattr(part, "__name__", type(part).__name__)
        self.notes.append(f"{name} was given from Python. Put it in a file, and name that here.")
        return f"FILE.py:{name}"

    def plain(self, value: Any) -> Any:
        """As TOML can hold it."""
        if isinstance(value, Mapping):
            return {str(key): self.plain(inner) for key, inner in value.items() if inner is not None}
        if isinstance(value, list | tuple | range):
            return ["" if inner is None else self.plain(inner) for inner in value]
        if isinstance(value, bool | str):
            return value
        if isinstance(value, Real):
            return int(value) if isinstance(value, Integral) else float(value)
        if not isinstance(value, timedelta | Path):
            self.notes.append(f"A {type(value).__name__} was given from Python, and cannot be written here.")
        return as_text(value)

    def _spelt(self, policy: Any, folder: Path) -> str:
        if isinstance(policy, str) and ".py" not in policy.lower():
            return policy
        return "+".join(map(self.rule, split_parts(policy, folder)))

    def _is_preset(self, entry: object) -> bool:
        return isinstance(entry, str) and entry.strip().lower().replace("_", "-") in PRESETS

    def _keys_of(self, entry: Any) -> dict[str, Any]:
        platform = entry if isinstance(entry, Platform) else load_platform(entry, self._folder)
        keys = {"name": platform.name} | platform.to_dict()
        return keys | ({"policy": self._spelt(keys["policy"], platform.folder)} if "policy" in keys else {})

    def _base(self, entry: Any) -> Any:
        """A platform's name is that of its file, so the copy keeps it."""
        if self._is_preset(entry):
            return entry
        keys = self._keys_of(entry)
        name = f"{keys.pop('name')}.toml"
        text = tomli_w.dumps(self.plain(keys))
        return self._written(text, name, text.encode())

    def _data(self, given: Any) -> str:
        if isinstance(given, Instance | pd.DataFrame):
            copy_name = self._name_copy(id(given), "instance.parquet")
            as_instance(given).save(self._draft / copy_name)
            return copy_name
        if not isinstance(given, str | Path | Profile):
            self.notes.append("A stream was given from Python. Save it, and name its file here.")
            return "FILE.parquet"
        if str(given).startswith("bundled:"):
            return str(given)
        path = real_path(given.path if isinstance(given, Profile) else self._folder / given)
        files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
        if sum(file.stat().st_size for file in files) > _MOST_COPIED or not _is_redistributable(path):
            self.notes.append(f"{path.name} is too large to copy, or must not be passed on. Give its new place below.")
            return str(path)
        copy_name = self._name_copy(path, path.name)
        for file in files:
            # A folder of ours lists its files, and this one is to list those of all that it holds.
            copy = self._draft / copy_name / file.relative_to(path)
            if not file.name.startswith(".") and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
        return copy_name

    def _written(self, key: object, name: str, content: bytes) -> str:
        copy_name = self._name_copy((key, name), name)
        (self._draft / copy_name).write_bytes(content)
        return copy_name

    def _name_copy(self, key: object, name: str) -> str:
        """Different things of one name are numbered."""
        if key not in self._places:
            taken = {"study.toml", *map(str.lower, self._places.values())}
            stem, suffix = os.path.splitext(name)  # noqa: PTH122
            numbered = (f"{stem}-{number}{suffix}" for number in range(2, len(taken) + 3))
            self._places[key] = next(one for one in (name, *numbered) if one.lower() not in taken)
        return self._places[key]


def _is_redistributable(path: Path) -> bool:
    if path.is_dir():
        return Profile.load(path).facts.redistributable
    if not is_parquet(path):
        return True
    with open_parquet(path) as file:
        return read_header(path, file).is_redistributable
