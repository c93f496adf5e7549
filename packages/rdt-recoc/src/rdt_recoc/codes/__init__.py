"""Reinforced error-correcting output codes.

``model`` is a trained coder, made of ``parameters``, which may search stored codes with an ``index``.
These need numpy alone. ``training`` makes one from the torch modules of ``networks``.
"""
