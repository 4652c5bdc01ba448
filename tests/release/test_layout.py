"""What import-linter's layers do not see."""

import grimp
import networkx as nx


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("coldchain", "generators", "pipeline", "trace_adapters", cache_dir=None)
    imports = nx.DiGraph(
        (one, other) for one in graph.modules for other in graph.find_modules_directly_imported_by(one)
    )
    assert [circle for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []
