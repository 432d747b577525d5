#!/usr/bin/env bash
# Render long videos of several kinds for scripts/benchmark.py, from a folder of short real clips.
#
# Usage: benchmark_videos.sh CLIPS OUT        (needs the ffmpeg program)
#
# The clips are joined end to end, so cuts fall anywhere between the codec's keyframes.
set -euo pipefail
[[ $# -eq 2 ]] || { echo "usage: ${0##*/} CLIPS OUT" >&2; exit 2; }
out=$2
mkdir -p -- "$out"
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
ff() { ffmpeg -nostdin -v error -y "$@"; }

# Every seventh clip in turn, so that neighbours differ.
clips=("$1"/*)
for ((i = 0; i < ${#clips[@]}; i++)); do
  ff -i "${clips[i * 7 % ${#clips[@]}]}" -an -vf fps=30,scale=640:360,setsar=1 -c:v libx264 -preset ultrafast -crf 16 "$work/$i.mp4"
  echo "file $i.mp4"
done >"$work/list.txt"
ff -f concat -i "$work/list.txt" -c copy "$work/joined.mp4"

# render NAME SECONDS SIZE OPTIONS...
render() { ff -i "$work/joined.mp4" -t "$2" -vf "scale=$3" "${@:4}" "$out/$1"; }
render hevc_4k.mp4 40 3840:2160 -c:v libx265 -preset ultrafast -b:v 20M -x265-params log-level=error:keyint=30
render vp9_720p.webm 120 1280:720 -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 2M
SVT_LOG=0 render av1_720p.mp4 120 1280:720 -c:v libsvtav1 -preset 12 -crf 35
render prores_1080p.mov 60 1920:1080 -c:v prores -profile:v 1
render fixed_spacing_720p.mp4 120 1280:720 -c:v libx264 -preset veryfast -b:v 2500k -maxrate 2500k -bufsize 2500k -g 60 -sc_threshold 0
render one_keyframe_720p.mp4 120 1280:720 -c:v libx264 -preset veryfast -b:v 2500k -g 99999 -sc_threshold 0
# The hue keeps turning, so that no picture comes back.
ff -stream_loop -1 -i "$work/joined.mp4" -t 3600 -vf hue=h=t/10 -c:v libx264 -preset superfast -crf 25 "$out/hour_360p.mp4"
