"""Reinforced decision trees, on numba kernels.

``model`` is a trained tree, made of ``parameters`` and read by the kernels of ``search`` and ``greedy``.
``training`` makes one: it starts nodes and leaves with ``growth``, runs ``epoch`` many times on their
``units``, and ``pruning`` keeps what is used.
"""
