import numpy as np

import vidtag


def test_embed_yields_each_video_s_tracks_with_their_times(library):
    (library / "empty.mp4").touch()
    paths = [library / "red-blue.mp4", library / "empty.mp4"]
    good, bad = vidtag.embed(paths, features="moments+histogram", jobs=1)
    assert (bad.status, bad.duration, bad.tracks) == ("error", None, {})
    assert (good.path, list(good.tracks)) == (str(paths[0]), ["moments", "histogram"])
    track = good.tracks["moments"]
    assert (track.vectors.shape, track.vectors.dtype) == ((2, 384), np.float32)
    assert (track.spans[0, 0], track.spans[-1, 1]) == (0, good.duration)
    assert np.all(
        (track.spans[:, 0] <= track.times[track.rows]) & (track.times[track.rows] < track.spans[:, 1])
    )
