"""Training a tree one node at a time, for very many classes and for several labels a row.

``hierarchy`` shares the classes out among nodes, with ``k_means``. Each node's units then depend on no other
node of its level, so threads can fit them: ``learning`` by stochastic gradient descent on the rows under the
node, or ``centroids`` from class means alone. ``training`` chooses, and makes ``tree.parameters`` of them.
"""
