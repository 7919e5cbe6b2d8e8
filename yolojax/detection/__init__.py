"""Anchors, box coding, matching and the YOLO objective: pure, and written for one image."""
