"""Where each family's calls go, and with which headers. Both may hold secrets, so no message or output repeats them."""

import base64
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from yarl import URL

from coldchain.errors import ColdchainError, blaming, warn
from coldchain.files.sheet import find_title, read_sheet
from coldchain.files.toml import read_toml

Addresses = Mapping[str, str] | str | Path
_FAMILY = "{family}"
_EXAMPLE = "--url 'http://HOST/{family}'"
_OWN_HEADERS = {"Content-Type": "application/json", "User-Agent": "coldchain"}
_FRAMING = ("content-length", "transfer-encoding")
_AS_TYPED = "%/:?[]@!$&'()*+,;="


class Endpoint(NamedTuple):
    address: URL  # with no user
    headers: dict[str, str]


def endpoints_of(
    families: list[str], template: str | None, mapping: Addresses | None, headers: Mapping[str, str]
) -> dict[str, Endpoint]:
    """At the mapping's addresses, and at the template's for the rest."""
    if not template and mapping is None:
        raise ColdchainError(f"There is no default address. Give one: {_EXAMPLE}, or --urls FILE.")
    own = _read_mapping(Path(mapping)) if isinstance(mapping, str | Path) else dict(mapping or {})
    _warn_of_strangers(sorted(own.keys() - set(families)))
    lacking = [family for family in families if family not in own]
    if lacking and not template:
        more = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        raise ColdchainError(f"--urls has no address for {lacking[0]!r}{more}. Add it, or give --url for the rest.")
    return {family: _endpoint(str(own.get(family, template)), family, headers) for family in families}


def hosts_of(endpoints: Mapping[str, Endpoint]) -> list[str]:
    """With no path or query."""
    return list(dict.fromkeys(str(endpoint.address.origin()) for endpoint in endpoints.values()))


def headers_of(given: Mapping[str, str] | None, from_environment: Mapping[str, str] | None) -> dict[str, str]:
    pairs = list((given or {}).items())
    for number, (name, variable) in enumerate((from_environment or {}).items(), start=1):
        if not os.environ.get(variable):
            # A token may have been typed in place of its variable's name.
            shown = (
                variable if re.fullmatch("[A-Z][A-Z_]*[0-9]{0,2}", variable) else f"that --header-env {number} names"
            )
            raise ColdchainError(f"The environment variable {shown} is not set.")
        pairs.append((name, os.environ[variable]))
    headers = {name.strip().lower(): (name, value) for name, value in (*_OWN_HEADERS.items(), *pairs)}
    for name, (_, value) in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not value.strip().isprintable():
            raise ColdchainError("A header has a character that HTTP does not allow. Write it like 'Name: value'.")
        if name in _FRAMING:
            raise ColdchainError(f"The header {name} follows from each call's body. Leave it out.")
    return {name.strip(): value.strip() for name, value in headers.values()}


def _warn_of_strangers(names: list[str]) -> None:
    if names:
        # With its columns the wrong way round, a file has addresses for names.
        first = "" if re.search("://|[?=@]", names[0]) else f", such as {names[0]!r:.80}"
        warn(f"--urls has families that the instance lacks ({len(names):,}{first}). Their addresses are not called.")


def _endpoint(template: str, family: str, common: Mapping[str, str]) -> Endpoint:
    address = _address(template, family)
    headers = {name: value.replace(_FAMILY, family) for name, value in common.items()}
    if not all(value.isprintable() for value in headers.values()):
        raise ColdchainError(f"The family {family!r} cannot stand in a header.")
    if address.user or address.password:
        if "authorization" in map(str.lower, headers):
            raise ColdchainError("Give a user in the address or an Authorization header, not both.")
        credentials = f"{address.user or ''}:{address.password or ''}".encode()
        headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
    return Endpoint(address.with_user(None), headers)


def _address(template: str, family: str) -> URL:
    other = re.search(r"\{(?!family\})\w{1,20}\}", template)
    if other:
        raise ColdchainError(f"An address can hold only {_FAMILY}, not {other[0]}.")
    host = re.split("[/?#]", template.partition("://")[2])[0]
    # Escaping cannot make these safe: a name would choose the host, or climb the path.
    if _FAMILY in template and (
        family in (".", "..") or (_FAMILY in host and not re.fullmatch(r"[\w-]{1,63}", family, re.ASCII))
    ):
        raise ColdchainError(f"The family {family!r} cannot stand there in an address. Give it its own, with --urls.")
    filled = template.strip().replace(_FAMILY, quote(family, safe=""))
    try:
        parsed = URL(filled)
        # Parsing would rewrite escapes such as %2F, and so spoil a signed address.
        path, _, query = re.sub(r"^[^/]*//[^/?#]*|#.*", "", filled).partition("?")
        parts = {"path": quote(path, _AS_TYPED), "query_string": quote(query, _AS_TYPED)}
        address = URL.build(scheme=parsed.scheme, authority=parsed.raw_authority, **parts, encoded=True)  # type: ignore[arg-type]
        is_sound = address.scheme in ("http", "https") and bool(address.host) and bool(address.port)
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ColdchainError(f"The address for {family!r} is not an http or https one. Write it like {_EXAMPLE}.")
    return address


def _read_mapping(path: Path) -> dict[str, str]:
    try:
        with blaming(path):
            rows = list(_rows(path))
    except ColdchainError as error:
        # A reader's own message may quote the file.
        line = re.search(r"[Ll]ine (\d+)", str(error).removeprefix(str(path)))
        raise ColdchainError(
            f"{path}: {f'line {line[1]}' if line else 'it'} cannot be read. It must be UTF-8 text: a CSV with the "
            "header family,url, or JSON or TOML with one address for each family."
        ) from None
    mapping: dict[str, str] = {}
    for where, family, url in rows:
        if not (family and url and isinstance(url, str)) or mapping.setdefault(family, url) != url:
            raise ColdchainError(f"{path}: {where}: each family needs exactly one address, as text.")
    return mapping


def _rows(path: Path) -> Iterable[tuple[str, str | None, object]]:
    """Each family and address, after the words for where they stand."""
    if path.suffix.lower() in (".json", ".toml"):
        is_json = path.suffix.lower() == ".json"
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple) if is_json else tuple(read_toml(path).items())
        if not isinstance(pairs, tuple):
            raise ColdchainError("It is no JSON object.")
        return [(f"Entry {number}", family, url) for number, (family, url) in enumerate(pairs, start=1)]
    sheet = read_sheet(path, ["family", "url"])
    families, urls = (sheet.table[find_title(sheet.table.column_names, name)] for name in ("family", "url"))
    return zip((f"Line {line}" for line in sheet.lines), families.to_pylist(), urls.to_pylist(), strict=True)
