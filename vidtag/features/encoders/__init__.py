"""Pretrained encoders: finding their weights, converting them, and running them."""
