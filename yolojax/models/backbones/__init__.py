"""Backbones. Each has a stem and five stages, of which stage N ends at stride 2^N."""
