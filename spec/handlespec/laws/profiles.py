"""A profile as plain text, so that a project can pin it."""

from pathlib import Path

from handlespec.core.errors import InputError
from handlespec.core.traces import numbered_lines
from handlespec.laws.contract import Profile
from handlespec.laws.monitor import Topic

_HEADER = "# What this backend does where the laws leave a choice. Each line is matter = choice."


def _matter(topic: Topic) -> str:
    return ", ".join(map(str, topic))


def write_profile(profile: Profile) -> str:
    lines = sorted(f"{_matter(topic)} = {choice}" for topic, choice in profile.items())
    return "\n".join([_HEADER, *lines, ""])


def read_profile(path: Path) -> dict[Topic, str]:
    profile: dict[Topic, str] = {}
    for number, text in numbered_lines(path):
        matter, _, choice = (" ".join(part.split()) for part in text.partition("="))
        if not (matter and choice):
            example = "second map = refused"
            raise InputError(f"{path}:{number}: expected a matter and a choice, as in '{example}'")
        words = (word.strip() for word in matter.split(","))
        topic = tuple(int(word) if word.isdecimal() and len(word) < 19 else word for word in words)
        if topic in profile:
            raise InputError(f"{path}:{number}: '{matter}' is given twice; remove one")
        profile[topic] = choice
    if not profile:
        raise InputError(f"{path}: there is no choice to pin; write 'matter = choice'")
    return profile


def changes(pinned: Profile, found: Profile) -> list[str]:
    """Each pinned choice that is no longer made. Matters that are not pinned may change."""
    return [
        f"{_matter(topic)}: {found.get(topic, 'not seen')} (pinned: {choice})"
        for topic, choice in pinned.items()
        if found.get(topic) != choice
    ]
