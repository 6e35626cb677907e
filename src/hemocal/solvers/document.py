"""solver.xml as a tree: read as people save it, and respelt so that the solver reads what they meant."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hemocal.errors import HemocalError
from hemocal.files import read_text
from hemocal.numerals import parse_number

GENERAL = "GeneralSimulationParameters"

_TEXT_TAGS = re.compile(r"path|file$|name|prefix|folder|library|block|face|xml", re.IGNORECASE)
_INTEGER_TAGS = re.compile(r"^Number_of|^Increment_in|^Start_saving|_iterations$|_dimension$")
_REAL_TAGS = re.compile(
    r"^(Value|Capacitance|Time_step_size|(Proximal|Distal|Initial)_(resistance|pressure))$"
    r"|(?i:tolerance|density|_factor|_coefficient)$|^Spectral_radius"
)
_FLAG_TAGS = {"Impose_flux", "Zero_out_perimeter", "Ramp_function", "Coupled"}
_LISTS = {"Fiber_direction", "Fiber_direction_file_path"}
_WORDS = {
    "Type": {"dir": "Dir", "dirichlet": "Dir", "neu": "Neu", "neumann": "Neu"},
    "Time_dependence": {"rcr": "RCR", "windkessel": "RCR"}
    | {word.lower(): word for word in ("Steady", "Unsteady", "Resistance", "Coupled")},
    "Profile": {"flat": "Flat", "parabolic": "Parabolic"},
}
_FLAGS = {"true": "true", "1": "true", "false": "false", "0": "false"}
_MAX_INCLUDE_DEPTH = 8


def read_document(path: Path, folder: Path) -> Element:
    """The checked tree, with its comments, and with included files (looked for in `folder`) in place."""
    root = _parse(path, folder, depth=0)
    if root.find(GENERAL) is None:
        raise HemocalError(f"{path} is not an svMultiPhysics input: it has no <{GENERAL}>.")
    try:
        _respell(root, "")
    except HemocalError as error:
        raise HemocalError(f"{path}: {error}") from None
    return root


def to_text(root: Element) -> str:
    return f'<?xml version="1.0" encoding="UTF-8" ?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def children(parent: Element) -> list[Element]:
    """Without comments."""
    return [child for child in parent if isinstance(child.tag, str)]


def word(parent: Element, path: str, default: str = "") -> str:
    return parent.findtext(path, "").strip() or default


def canonical(element: Element) -> str | float:
    """An element's value, the same however it is spelt."""
    text = (element.text or "").strip()
    text = _WORDS.get(element.tag, {}).get(text.lower(), text)
    number = parse_number({"true": "1", "false": "0"}.get(text, text))
    return "".join(text.split()) if number is None else number


def choice(parent: Element, tag: str, default: str = "") -> str:
    """A keyword in the first of its spellings, as in "Dir" for "Dirichlet"."""
    element = parent.find(tag)
    return default if element is None else str(canonical(element))


def flag(parent: Element, tag: str, default: bool = False) -> bool:
    return _FLAGS[word(parent, tag, str(default).lower())] == "true"


def child(parent: Element, tag: str, **attributes: str) -> Element:
    """The first such child, made if there is none."""
    for found in parent.findall(tag):
        if attributes.items() <= found.attrib.items():
            return found
    made = Element(tag, attributes)
    if len(parent):
        made.tail, parent[-1].tail = parent[-1].tail, parent.text
    parent.append(made)
    return made


def assign(parent: Element, **values: str | float | bool) -> None:
    for tag, value in values.items():
        child(parent, tag).text = str(value).lower() if isinstance(value, bool) else str(value)


def remove(parent: Element, *tags: str) -> None:
    parent[:] = [element for element in parent if element.tag not in tags]


def file_elements(root: Element) -> Iterator[Element]:
    """The elements that name an input file."""
    for element in root.iter():
        tag = str(element.tag)
        if tag.endswith(("_file_path", "Configuration_file")) and (element.text or "").strip():
            yield element


def locate(element: Element, folder: Path) -> Path:
    return folder / (element.text or "").strip().replace("\\", "/")


def _parse(path: Path, folder: Path, depth: int) -> Element:
    # The solver allows rules of dashes in comments, and XML does not.
    text = re.sub(
        r"(?s)(?<=<!--).*?(?=-->)", lambda comment: re.sub(r"-(?=-|$)", "=", comment[0]), read_text(path)
    )
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    try:
        root = ElementTree.fromstring(text.lstrip(), parser)
    except ElementTree.ParseError as error:
        raise HemocalError(f"{path} is not valid XML: {error}.") from None
    for parent in list(root.iter()):
        for include in parent.findall("Include_xml"):
            if depth == _MAX_INCLUDE_DEPTH:
                raise HemocalError(f"{path} includes itself. Remove the <Include_xml> that does so.")
            included = _parse(locate(include, folder), folder, depth + 1)
            place = list(parent).index(include)
            parent[place : place + 1] = list(included) if included.tag == parent.tag else [included]
    return root


def _respell(parent: Element, place: str) -> None:
    seen: dict[str, Element] = {}
    for element in children(parent):
        if children(element) or element.attrib:
            _respell(element, f" of '{element.get('name')}'" if element.get("name") else place)
            continue
        # A comment inside an element splits its value in two.
        text = ((element.text or "") + "".join(comment.tail or "" for comment in element)).strip()
        clean = _spelling(element.tag, text, f"<{element.tag}>{place}")
        if clean != text or len(element):
            element.text, element[:] = clean, []
        first = seen.setdefault(element.tag, element)
        if first is not element and element.tag not in _LISTS:
            if canonical(first) != canonical(element):
                raise HemocalError(
                    f"<{element.tag}>{place} is given twice, with different values. Delete one of them."
                )
            parent.remove(element)


def _spelling(tag: str, text: str, name: str) -> str:
    if tag in _WORDS:
        known = _WORDS[tag].get(text.lower(), text)
        return known if known.lower() == text.lower() else text.capitalize()
    if _INTEGER_TAGS.search(tag):
        if not re.fullmatch(r"\+?\d{1,9}(\.0*)?", text, re.ASCII):
            raise HemocalError(
                f"{name} is '{text:.40}', which the solver would misread. Write a whole number in digits."
            )
        return text.partition(".")[0]
    if tag in _FLAG_TAGS and text.lower() not in _FLAGS:
        raise HemocalError(f"{name} must be true or false, not '{text:.40}'.")
    if _TEXT_TAGS.search(tag) and not text.lower().startswith(("true", "false")):
        return text
    if _REAL_TAGS.search(tag) or (re.match(r"[+\-.\d]", text) and "direction" not in tag):
        if parse_number(text) is None:
            raise HemocalError(
                f"{name} is '{text:.40}', which the solver would misread. Write a plain number, as in 2.3e-4."
            )
        return re.sub("[dD]", "e", text)
    return text.lower() if text.lower() in _FLAGS else text
