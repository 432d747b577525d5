"""Get the bags of many videos: from the cache, from local worker processes, or from a cluster."""

from vidtag.extraction.batch import digests, extract
from vidtag.extraction.settings import ResourceOptions, Resources

__all__ = ["ResourceOptions", "Resources", "digests", "extract"]
