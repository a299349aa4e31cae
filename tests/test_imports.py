"""import-linter orders the packages. This orders the modules."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports within functions count, and so do those for type checkers."""
    graph = grimp.build_graph("noisyor", cache_dir=None)
    # The top module only lists the public names, and loads each when it is asked for.
    imports = {m: graph.find_modules_directly_imported_by(m) for m in graph.modules - {"noisyor"}}
    order = list(TopologicalSorter(imports).static_order())  # Its error names the circle.
    assert order.index("noisyor.errors") < order.index("noisyor.training.fit")
