"""Reinforced decision trees, on numba kernels.

``model`` is a trained tree, made of ``parameters`` and read by the kernels of ``greedy``, and of ``search``
and ``label_search``, which share a ``walk``. ``training`` makes a joint one: it starts nodes and leaves with
``growth``, runs ``epoch`` many times on their ``units``, and ``pruning`` keeps what is used.
"""
