#!/usr/bin/env bash
# Train on the sample videos, then tag a clip that was not among them. No model is downloaded.
set -euo pipefail
source "$(dirname "$0")/setup.sh" ""

set -x
vidtag train sample_videos sample_videos/tags.csv --features classic -o models/demo.vidtag
vidtag tag sample_videos/unseen.mp4 --model models/demo.vidtag
