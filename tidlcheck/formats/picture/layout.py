"""Runs Graphviz, in the helper process. pygraphviz's wheels bundle it."""


def lay_out(sources: list[str]) -> list[str]:
    import pygraphviz

    graphs = (pygraphviz.AGraph(string=source) for source in sources)
    return [graph.draw(format="svg", prog="dot").decode() for graph in graphs]
