#!/usr/bin/env bash
# Render long videos of several kinds for scripts/benchmark.py, from short real clips.
#
# Usage: benchmark_videos.sh DATA OUT [SET [MINUTES [KIND...]]]        (needs the ffmpeg program)
#
# SET is 0 for the clips that thresholds were chosen on, and 1 (the default) for others.
set -euo pipefail
[[ $# -ge 2 ]] || { echo "usage: ${0##*/} DATA OUT [SET [MINUTES [KIND...]]]" >&2; exit 2; }
data=$1 out=$2 set=${3:-1} minutes=${4:-3} kinds=("${@:5}")
((${#kinds[@]})) || kinds=(camera_1080p edited_1080p edited_720p long_360p one_keyframe_720p vp9_720p hevc_1080p sound_720p)
mkdir -p -- "$out"
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
export LC_ALL=C
ff() { ffmpeg -nostdin -v error -y "$@"; }

# Three clips in five come from kinetics, one from ucf and one from sky. The two sets share none.
kinetics=("$data"/kinetics/videos/*) ucf=("$data"/ucf/videos/*) sky=("$data"/sky/videos/*) clips=()
for ((i = 0; i < 16; i++)); do
  clips+=("${kinetics[6 * i + set]}" "${ucf[(i * 28 + 2 * set) % 88]}" "${kinetics[6 * i + 2 + set]}")
  clips+=("${sky[(i * 26 + set) % 96]}" "${kinetics[6 * i + 4 + set]}")
done

# edit FILE SIZE SECONDS_A_SHOT SECONDS OPTIONS...: one clip a shot, looped if it is too short.
# Each minute is rendered by itself. Once the clips are used up, they come back in other colours.
edit() {
  local per_minute=$((60 / $3)) minute shot
  for ((minute = 0; minute < $4 / 60; minute++)); do
    local inputs=() graph="" labels=""
    for ((shot = 0; shot < per_minute; shot++)); do
      local n=$((minute * per_minute + shot))
      inputs+=(-threads 1 -stream_loop -1 -t "$3" -i "${clips[n % ${#clips[@]}]}")
      graph+="[$shot:v:0]hue=h=$((n / ${#clips[@]} * 120)),fps=30,scale=$2,setsar=1,format=yuv420p[s$shot];"
      labels+="[s$shot]"
    done
    ff "${inputs[@]}" -filter_complex "$graph${labels}concat=n=$per_minute" -r 30 -frames:v 1800 \
      -c:v libx264 -preset veryfast "${@:5}" "$work/$minute.mp4"
    echo "file $minute.mp4"
  done >"$work/list.txt"
  ff -f concat -i "$work/list.txt" -c copy "$out/$1"
}

# again SOURCE FILE OPTIONS...: the first two minutes of a rendered video, saved in another way.
again() { ff -t 120 -i "$out/$1" "${@:3}" "$out/$2"; }

for kind in "${kinds[@]}"; do
  case $kind in
    camera_1080p) edit "$kind.mp4" 1920:1080 10 $((minutes * 60)) -b:v 12M -g 30 -bf 0 -sc_threshold 0 ;;
    edited_1080p) edit "$kind.mp4" 1920:1080 4 $((minutes * 60)) -b:v 5M ;;
    edited_720p) edit "$kind.mp4" 1280:720 4 $((minutes * 60)) -b:v 2500k ;;
    long_360p) edit "$kind.mp4" 640:360 6 $((minutes * 240)) -crf 25 ;;
    one_keyframe_720p) again edited_720p.mp4 "$kind.mp4" -c:v libx264 -preset veryfast -b:v 2500k -g 99999 -sc_threshold 0 ;;
    vp9_720p) again edited_720p.mp4 "$kind.webm" -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 2M ;;
    hevc_1080p) again edited_1080p.mp4 "$kind.mp4" -t 60 -c:v libx265 -preset ultrafast -b:v 4M -x265-params log-level=error:keyint=30 ;;
    sound_720p) ff -i "$out/edited_720p.mp4" -stream_loop -1 -i "${clips[0]}" -map 0:v -map 1:a -c:v copy -t $((minutes * 60)) "$out/$kind.mp4" ;;
    *) echo "unknown kind: $kind" >&2; exit 2 ;;
  esac
done
