"""Runs Graphviz, in the helper process. pygraphviz's wheels bundle it."""

import pygraphviz


def lay_out(sources: list[str]) -> list[str]:
    graphs = (pygraphviz.AGraph(string=source) for source in sources)
    return [graph.draw(format="svg", prog="dot").decode() for graph in graphs]
