"""Parse and edit XML, keeping the comments and the layout that it came with."""

from pathlib import Path

from lxml import etree

from vidtag.export.sidecars import refusal


def parse_xml(content: bytes, path: Path) -> etree._Element:
    """The root element, with comments and layout kept. Nothing outside `content` is ever read."""
    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True, strip_cdata=False)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise refusal(path, f"is not well-formed XML ({error.msg})") from None
    doctype = root.getroottree().docinfo.internalDTD
    if doctype is not None and (doctype.entities() or doctype.system_url):
        raise refusal(path, "declares XML entities")
    return root


def xml_bytes(root: etree._Element) -> bytes:
    return etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"


def text_of(element: etree._Element) -> str:
    return "".join(element.itertext()).strip()


def append(parent: etree._Element, name: str, text: str = "", **namespaces: str) -> etree._Element:
    """Add a last child on a line of its own, indented like its siblings."""
    margin = "\n" + "  " * len(list(parent.iterancestors()))
    indent = margin + "  " if len(parent) == 0 or (parent.text or "x").strip() else parent.text
    if len(parent) == 0:
        parent.text = (parent.text or "").rstrip() + indent
    elif not (parent[-1].tail or "").strip():
        margin, parent[-1].tail = parent[-1].tail, indent
    child = etree.SubElement(parent, name, nsmap=namespaces)
    child.text, child.tail = text or None, margin
    return child


def remove(element: etree._Element) -> None:
    """Take an element out, keeping the text and the indentation that follow it."""
    parent, previous, tail = element.getparent(), element.getprevious(), element.tail or ""
    if previous is None:
        parent.text = (parent.text or "").rstrip() + tail
    else:
        previous.tail = (previous.tail or "").rstrip() + tail
    parent.remove(element)
