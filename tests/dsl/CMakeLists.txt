hotgraph_test(dsl_tests LINK hotgraph_nodes)
