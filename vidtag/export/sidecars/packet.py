"""The lists in an XMP packet, wherever and however another program has put them."""

from pathlib import Path

from lxml import etree

from vidtag.export.sidecars import elements, files

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "vidtag": "urn:vidtag:xmp:1.0#",
}
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
  <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/>
</x:xmpmeta>""".encode()


class Packet:
    """An XMP document. Properties are named as in `dc:subject`."""

    def __init__(self, content: bytes | None, path: Path) -> None:
        self.root = elements.parse_xml(_EMPTY if content is None else content, path)
        self._rdf = next(self.root.iter(_qualified("rdf:RDF")), None)
        if self._rdf is None:
            raise files.refusal(path, "holds no XMP")

    def values(self, name: str) -> list[str]:
        """A list's items. Some programs write a list of one as plain text or as an attribute."""
        path = f"*/{name}/*/rdf:li | */{name}[not(*)] | */@{name}"
        found = (
            item.strip() if isinstance(item, str) else elements.text_of(item) for item in self._find(path)
        )
        return [value for value in found if value]

    def add(self, name: str, value: str) -> None:
        lists = self._find(f"*/{name}/*[self::rdf:Bag or self::rdf:Seq]")
        elements.append(lists[0] if lists else self._start_list(name), _qualified("rdf:li"), value)

    def remove(self, name: str, value: str) -> None:
        """Remove an item, and a list that it leaves empty."""
        for item in self._find(f"*/{name}/*/rdf:li"):
            if elements.text_of(item) == value:
                items = item.getparent()
                elements.remove(item if len(items) > 1 else items.getparent())

    def _start_list(self, name: str) -> etree._Element:
        plain = self.values(name)
        for element in self._find(f"*/{name}[not(*)]"):
            elements.remove(element)
        for description in self._find(f"*[@{name}]"):
            del description.attrib[_qualified(name)]
        if not self._find("rdf:Description"):
            elements.append(self._rdf, _qualified("rdf:Description")).set(_qualified("rdf:about"), "")
        prefix, description = name.partition(":")[0], self._find("rdf:Description")[0]
        element = elements.append(description, _qualified(name), **{prefix: _NAMESPACES[prefix]})
        items = elements.append(element, _qualified("rdf:Seq" if prefix == "digiKam" else "rdf:Bag"))
        for value in plain:
            elements.append(items, _qualified("rdf:li"), value)
        return items

    def _find(self, path: str) -> list:
        return etree.XPath(path, namespaces=_NAMESPACES)(self._rdf)


def _qualified(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
