"""Files beside a video that other programs read, merged with what is already there."""
