"""A stand-in for `dot -TFORMAT`, on the Graphviz inside pygraphviz. It is run as a script."""

import sys

if __name__ == "__main__":
    import pygraphviz

    graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode("utf-8"))
    sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog=sys.argv[2]))
