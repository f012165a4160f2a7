hotgraph_layer(hotgraph_ptx_syntax FOLDERS . PUBLIC hotgraph_support)
