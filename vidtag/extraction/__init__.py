"""Get the bags of many videos: from the store, from local worker processes, or from a cluster.

`batch.extract` is the way in. Nothing is imported here, so that a worker can be started before NumPy loads.
"""
