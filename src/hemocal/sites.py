"""The names that a study may use for places in the anatomy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from hemocal.circuits.network import Network
from hemocal.errors import HemocalError, suggest
from hemocal.settings.selection import Member


@dataclass(frozen=True)
class Sites:
    outlets: Sequence[str]
    others: Sequence[str]
    """The inlet, and vessels or planes."""
    aliases: Mapping[str, str]
    """Second names: the inlet's face, or an outlet's name in the 0D file."""
    network: Network | None
    """For subtrees."""
    walls: Sequence[str]

    @property
    def _unchecked(self) -> bool:
        """With only tables and functions there is no anatomy, and a site is a mere label."""
        return not self.outlets and self.network is None

    def one(self, name: str, key: str) -> str:
        name = self.aliases.get(name, name)
        if name in self.outlets or name in self.others or self._unchecked:
            return name
        if self.network and name in self.network.sites:
            raise HemocalError(
                f"{key}: '{name}' is a 0D vessel, which the 3D model cannot place. Add a plane of that name "
                "under `planes`."
            )
        raise HemocalError(
            f"{key}: there is no site '{name}'. {suggest(name, [*self.others, *self.outlets])}"
        )

    def group(self, members: Iterable[Member], key: str, outlets_only: bool = False) -> list[str]:
        found: list[str] = []
        for member in members:
            name = self.aliases.get(member.name or "", member.name or "")
            if member.below is not None:
                found += self._below(member.below, key)
            elif self._unchecked:
                found.append(name)
            elif not outlets_only and (name in self.others or (self.network and name in self.network.sites)):
                found.append(self.one(name, key))
            else:
                found += matching(name, self.outlets, "outlet", key)
        return list(dict.fromkeys(found))

    def _below(self, vessel: str, key: str) -> Sequence[str]:
        if self.network is None:
            raise HemocalError(f"{key}: `below` needs a 0D model. List the outlets instead.")
        try:
            return self.network.outlets_below(vessel)
        except HemocalError as error:
            raise HemocalError(f"{key}: {error}") from None


def matching(pattern: str, names: Sequence[str], noun: str, key: str) -> list[str]:
    found = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
    if not found:
        raise HemocalError(f"{key}: there is no {noun} '{pattern}'. {suggest(pattern, names)}")
    return found
