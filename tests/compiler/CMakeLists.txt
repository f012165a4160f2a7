hotgraph_test(passes_test FOLDERS passes LINK hotgraph hotgraph_passes)
