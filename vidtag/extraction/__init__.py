"""Get the bags of many videos: from the store, from local worker processes, or from a cluster."""

from vidtag.extraction.batch import extract
from vidtag.extraction.cache import digests, stored, thumbnails
from vidtag.extraction.settings import ResourceOptions, Resources

__all__ = ["ResourceOptions", "Resources", "digests", "extract", "stored", "thumbnails"]
